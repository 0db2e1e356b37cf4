"""What the whole image holds."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import PCA_LENGTH, PooledCue


class WholeImage(PooledCue):
    """Without `unit_length`, a map of vectors gives their mean as it is."""

    name = "image"
    landmarks = 192

    def __init__(self, length: int | None = PCA_LENGTH, unit_length: bool = True) -> None:
        super().__init__(length)
        self.unit_length = unit_length

    def pool(self, candidates: Candidates) -> Floats:
        features = candidates.feature_map
        return _core.image_features(features.values, features.vocabulary, self.unit_length)
