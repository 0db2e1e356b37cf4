"""Which other classes the detector sees in the image, and which of them on the box."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import Cue


class Classes(Cue):
    """Every column is a score from 0 to 1, so none needs a scale."""

    name = "classes"
    landmarks = 192

    def transform(self, candidates: Candidates) -> Floats:
        return _core.class_features(*candidates.columns, candidates.class_count + 1)
