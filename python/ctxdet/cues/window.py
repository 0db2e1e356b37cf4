"""What the box itself holds, as a whole and in each quarter."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import PooledCue


class Window(PooledCue):
    name = "window"
    landmarks = 512

    def pool(self, candidates: Candidates) -> Floats:
        features = candidates.feature_map
        return _core.window_features(features.values, features.vocabulary, candidates.cells)
