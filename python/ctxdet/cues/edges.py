"""What lies just outside each of the box's edges."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import PooledCue


class Edges(PooledCue):
    name = "edges"

    def pool(self, candidates: Candidates) -> Floats:
        features = candidates.feature_map
        return _core.edge_features(features.values, features.vocabulary, candidates.cells)
