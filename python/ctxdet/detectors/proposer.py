"""The first stage of a detector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from ctxdet._utils.records import Part
from ctxdet.data.detections import Detections
from ctxdet.features import FeatureMap
from ctxdet.features.source import LabelledMap


class Proposer(Part, ABC):
    """It finds candidates in a feature map, for the second stage to move and score.

    Its attributes, which may be arrays and JSON values, are saved with the model.
    """

    score_weight: ClassVar[float] = 1.0  # what a unit of its scores adds to the final log-odds

    def fit(self, images: Sequence[LabelledMap], classes: Sequence[str]) -> Self:
        return self

    @abstractmethod
    def propose(self, features: FeatureMap, classes: Sequence[str], count: int) -> Detections:
        """Boxes of these classes, in the image's pixels. A higher `count` asks for more.

        Scores are margins around 0, since the second stage adds them to its own log-odds.
        """

    def summary(self) -> str:
        return f"Boxes are proposed by {self.name!r}."
