"""The polar geometric context descriptor."""

from collections.abc import Sequence
from typing import Self

from ctxdet._utils.arrays import Floats
from ctxdet._utils.records import Record
from ctxdet.cues import TrainingImage
from ctxdet.cues.polar import Polar


class PolarDescriptor(Polar):
    """Every bin's mean feature as it stands, the box's included."""

    def to_record(self) -> Record:
        return super().to_record() | {"paper": True}

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        self.mean = self.pool_best(images).mean(axis=0)  # for explanations
        return self

    def project(self, rows: Floats) -> Floats:
        return rows
