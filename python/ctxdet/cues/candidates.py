"""What a cue gets to see."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.boxes import iou
from ctxdet.data.tables import Columns
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.learn.dense import Opinion

_ROWS_AT_ONCE = 256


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
        opinion: a dense head's boxes, if the model has one and the image could be read.
    """

    size: tuple[int, int]
    features: FeatureMap | None
    class_count: int
    xyxy: Floats
    labels: Ints
    scores: Floats
    logits: Floats
    proposers: Array
    opinion: Opinion | None = None

    def __len__(self) -> int:
        return len(self.xyxy)

    def in_parts(self) -> Iterator[Self]:
        """A few at a time, which bounds the memory of a cue with much to hold for each."""
        if len(self) <= _ROWS_AT_ONCE:
            return iter([self])
        starts = range(0, len(self), _ROWS_AT_ONCE)
        return (self.take(slice(start, start + _ROWS_AT_ONCE)) for start in starts)

    @cached_property
    def opinion_ious(self) -> Floats:
        """With each of the opinion's boxes."""
        return iou(self.xyxy, self.opinion.xyxy if self.opinion else np.zeros((0, 4)))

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
