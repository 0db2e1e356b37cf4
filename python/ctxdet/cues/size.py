"""The box's size and its contact with the border, beside its score."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue


class Size(ScaledCue):
    name = "size"

    def measure(self, candidates: Candidates) -> Floats:
        return _core.size_features(candidates.xyxy, candidates.logits, candidates.size)
