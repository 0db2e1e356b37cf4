"""What lies in each direction around the box."""

from collections.abc import Sequence

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import PooledCue
from ctxdet.cues.measured import CoreCue


class Polar(CoreCue, PooledCue):
    """`FeatureMap.polar` says where the bins lie."""

    name = "polar"
    landmarks = 384

    def __init__(self, directions: int = 4, radii: Sequence[float] = (0.5, 1.0, 2.0)) -> None:
        super().__init__()
        self.directions, self.radii = directions, list(map(float, radii))

    def occlusions(self, candidate: Candidates) -> Floats:
        """One candidate's row again for each bin, with that bin replaced by the average."""
        [row], dimension = self.pool(candidate), candidate.feature_map.dimension
        occluded = np.eye(len(row) // dimension, dtype=bool).repeat(dimension, axis=1)
        return self.project(np.where(occluded, self.mean, row))
