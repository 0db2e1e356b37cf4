"""The box's position, shape, and size for its position."""

from ctxdet.cues.cue import ScaledCue
from ctxdet.cues.measured import CoreCue


class Geometry(CoreCue, ScaledCue):
    name = "geometry"
    landmarks = 128
