"""The box's size and its contact with the border, beside its score."""

from ctxdet.cues.cue import ScaledCue
from ctxdet.cues.measured import CoreCue


class Size(CoreCue, ScaledCue):
    name = "size"
    landmarks = 128
