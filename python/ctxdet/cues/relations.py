"""Which other classes the box lies in, holds, or stands beside."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.classes import ByClassCue


class Relations(ByClassCue):
    name = "relations"

    def transform(self, candidates: Candidates) -> Floats:
        return _core.relation_features(*self.arguments(candidates))
