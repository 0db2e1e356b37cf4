"""Which other classes the box lies in, holds, or stands beside."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import Cue


class Relations(Cue):
    """Every column is a score from 0 to 1, so none needs a scale."""

    name = "relations"

    def transform(self, candidates: Candidates) -> Floats:
        return _core.relation_features(*candidates.columns, candidates.class_count + 1)
