"""What lies just outside each of the box's edges."""

from ctxdet.cues.cue import PooledCue
from ctxdet.cues.measured import CoreCue


class Edges(CoreCue, PooledCue):
    name = "edges"
