"""Whether the candidates on the same spot agree with the box, about its class and its edges."""

from ctxdet.cues.cue import ScaledCue
from ctxdet.cues.measured import CoreCue


class Agreement(CoreCue, ScaledCue):
    name = "agreement"
    landmarks = 64
