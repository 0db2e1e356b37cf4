"""The box's position, shape, and size for its position."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue


class Geometry(ScaledCue):
    name = "geometry"
    landmarks = 192

    def measure(self, candidates: Candidates) -> Floats:
        return _core.geometry_features(candidates.xyxy, candidates.size)
