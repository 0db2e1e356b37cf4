"""What the box itself holds, as a whole and in each quarter."""

from ctxdet.cues.cue import PooledCue
from ctxdet.cues.measured import CoreCue


class Window(CoreCue, PooledCue):
    name = "window"
    landmarks = 512
