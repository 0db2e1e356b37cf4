"""The polar geometric context descriptor."""

from collections.abc import Sequence
from typing import Self

from ctxdet._utils.arrays import Floats
from ctxdet.cues import Candidates, TrainingImage
from ctxdet.cues.polar import Polar


class PolarDescriptor(Polar):
    """Every bin's mean feature as it stands, the box's included."""

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        self.mean = self.pool_best(images).mean(axis=0)  # for explanations
        return self

    def pool(self, candidates: Candidates) -> Floats:
        return self.bins(candidates).reshape(len(candidates), -1)

    def project(self, rows: Floats) -> Floats:
        return rows
