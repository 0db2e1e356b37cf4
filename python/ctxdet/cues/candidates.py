"""What a cue gets to see."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.tables import Columns
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    """All of one image's boxes, best first.

    Attributes:
        size: the image's (width, height).
        features: its feature map; None where no cue reads one, or the image is unreadable.
        xyxy: in the image's pixels.
        labels: positions in the model's classes; `class_count` stands for any other class.
        scores: the proposer's, from 0 to 1 whatever its own scale.
        logits: the same as log-odds, standardised.
        proposers: the name of the detector that proposed each; see `Detections.proposers`.
    """

    size: tuple[int, int]
    features: FeatureMap | None
    class_count: int
    xyxy: Floats
    labels: Ints
    scores: Floats
    logits: Floats
    proposers: Array

    def __len__(self) -> int:
        return len(self.xyxy)

    @property
    def columns(self) -> tuple[Floats, Ints, Floats, Floats]:
        """As the core's cues of pairs take them."""
        return self.xyxy, self.labels, self.scores, self.logits

    @property
    def feature_map(self) -> FeatureMap:
        if self.features is None:
            raise InputError("a cue that reads the feature map must give False for accepts(None)")
        return self.features

    @cached_property
    def map_xyxy(self) -> Floats:
        """The boxes in the feature map's pixels, which are a resized image's for some detectors."""
        return self.xyxy * np.tile(np.divide(self.feature_map.image_size, self.size), 2)

    @cached_property
    def cells(self) -> Ints:
        return self.feature_map.cells(self.map_xyxy)


class TrainingImage(NamedTuple):
    """Attributes:
    true: whether each candidate is the first to find an object.
    object_xyxy, object_labels: the true objects of the model's classes.
    """

    candidates: Candidates
    true: Bools
    object_xyxy: Floats
    object_labels: Ints
    fold: int
