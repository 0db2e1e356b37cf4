"""What a cue gets to see."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.tables import Columns
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.learn.dense import DenseHead, Opinion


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
    def proposer_numbers(self) -> Ints:
        return proposer_numbers(self.proposers)

    @cached_property
    def cells(self) -> Ints:
        return self.feature_map.cells(self.map_xyxy)


def image_context(
    size: tuple[int, int], features: FeatureMap | None, opinion: Opinion | None
) -> tuple[Any, ...]:
    """What the core's cues take beside the candidates."""
    return size, features and (features.values, features.vocabulary, features.image_size), opinion


def proposer_numbers(proposers: Array) -> Ints:
    """Their names as the core takes them."""
    if not len(proposers) or (proposers == proposers[0]).all():
        numbers = np.zeros(len(proposers), dtype=int)
    else:
        numbers = np.unique(proposers, return_inverse=True)[1]
    return np.where(proposers == DenseHead.name, _core.DENSE_HEAD, numbers)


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
