"""The box's sides and their products, in cells: its geometry, as a linear model needs it."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue
from ctxdet.features import FeatureMap


class Shape(ScaledCue):
    name = "shape"

    def accepts(self, features: FeatureMap | None) -> bool:
        return features is not None

    def measure(self, candidates: Candidates) -> Floats:
        features = candidates.feature_map
        return _core.shape_features(features.values, features.vocabulary, candidates.cells)
