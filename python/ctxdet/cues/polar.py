"""What lies in each direction around the box."""

from collections.abc import Sequence

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import PooledCue


class Polar(PooledCue):
    """`FeatureMap.polar` says where the bins lie."""

    name = "polar"
    landmarks = 384

    def __init__(self, directions: int = 4, radii: Sequence[float] = (0.5, 1.0, 2.0)) -> None:
        super().__init__()
        self.directions, self.radii = directions, list(radii)

    def bins(self, candidates: Candidates) -> Floats:
        """As (candidates, bins, dimension). The last bin is the box itself."""
        return candidates.feature_map.polar(candidates.map_xyxy, self.directions, self.radii)

    def pool(self, candidates: Candidates) -> Floats:
        features = candidates.feature_map
        around = self.bins(candidates)[:, :-1]  # the box has a cue of its own
        rows = _core.unit_vectors(around.reshape(-1, features.dimension), bool(features.vocabulary))
        return rows.reshape(len(candidates), -1)

    def occlusions(self, candidate: Candidates) -> Floats:
        """One candidate's row again for each bin, with that bin replaced by the average."""
        [row], dimension = self.pool(candidate), candidate.feature_map.dimension
        occluded = np.eye(len(row) // dimension, dtype=bool).repeat(dimension, axis=1)
        return self.project(np.where(occluded, self.mean, row))
