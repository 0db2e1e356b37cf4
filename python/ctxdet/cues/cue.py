"""What a cue is, and the three kinds to build one on."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ctxdet._utils.arrays import Floats, finite_array
from ctxdet._utils.parallel import map_tasks
from ctxdet._utils.records import Part
from ctxdet.cues.candidates import Candidates, TrainingImage
from ctxdet.cues.scales import learn_scales
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap

CueRows: TypeAlias = dict[str, Floats]  # by the cue's name

PCA_LENGTH = 128

_PCA_ROWS = 6000  # enough for the leading components


class Cue(Part, ABC):
    """One kind of context. The heads compare candidates by the distances between their rows.

    Its attributes, which may be arrays and JSON values, are saved with the model.
    """

    landmarks: ClassVar[int] = 256  # how finely its kernel is approximated

    def accepts(self, features: FeatureMap | None) -> bool:
        """Whether it works with this map, or with none. If not, it is left out."""
        return True

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        return self

    @abstractmethod
    def transform(self, candidates: Candidates) -> Floats:
        """A row for each candidate, or one row for all."""

    def without_fold(self, images: Sequence[TrainingImage], fold: int) -> Self:
        """The fitted cue as it is to describe that fold's training images."""
        return self


class ScaledCue(Cue):
    """Measurements in any units, whose scales it learns."""

    scales: Floats

    @abstractmethod
    def measure(self, candidates: Candidates) -> Floats:
        """A row for each candidate."""

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        parts = ((self.measure(image.candidates), len(image.true)) for image in images)
        rows = np.vstack([_repeated(_checked(self, part, count), count) for part, count in parts])
        self.scales = learn_scales(
            finite_array(rows, f"the rows of the cue {self.name!r}"),
            np.concatenate([image.true for image in images]),
            np.concatenate([image.candidates.scores for image in images]),
            np.concatenate([image.candidates.logits for image in images]),
        )
        return self

    def transform(self, candidates: Candidates) -> Floats:
        return self.measure(candidates) * self.scales


class SupervisedCue(ScaledCue):
    """One that learns from the labels, and so would flatter the images that it learned from."""

    @abstractmethod
    def learn(self, images: Sequence[TrainingImage]) -> None:
        """Sets the attributes that `measure` uses."""

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        self.learn(images)
        return super().fit(images)

    def without_fold(self, images: Sequence[TrainingImage], fold: int) -> Self:
        blind, others = copy.deepcopy(self), [image for image in images if image.fold != fold]
        blind.learn(others or images)  # with one fold alone, no gain can be shown anyway
        return blind


class PooledCue(Cue):
    """Long rows pooled from the feature map, which PCA shortens unless `length` is None."""

    mean: Floats
    components: Floats

    def __init__(self, length: int | None = PCA_LENGTH) -> None:
        self.length = length

    @abstractmethod
    def pool(self, candidates: Candidates) -> Floats:
        """A row for each candidate, or one row for all."""

    def accepts(self, features: FeatureMap | None) -> bool:
        return features is not None

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        if self.length is not None:
            rows = self.pool_best(images)
            self.mean, count = rows.mean(axis=0), min(self.length, *rows.shape)
            *_, axes = randomized_svd(rows - self.mean, count, n_iter=2, random_state=0)
            self.components = np.ascontiguousarray(axes.T)
        return self

    def transform(self, candidates: Candidates) -> Floats:
        return self.project(self.pool(candidates))

    def project(self, rows: Floats) -> Floats:
        return rows if self.length is None else rows @ self.components - self._origin

    def pool_best(self, images: Sequence[TrainingImage]) -> Floats:
        """The rows of each image's first few candidates."""
        count = max(1, _PCA_ROWS // len(images))
        best = (image.candidates.take(slice(count)) for image in images)
        return np.vstack(list(map_tasks(self.pool, best)))

    @cached_property
    def _origin(self) -> Floats:
        return self.mean @ self.components


def describe(cues: Iterable[Cue], candidates: Candidates) -> CueRows:
    """The rows of those cues that accept the image's features."""
    if candidates.features is not None:  # once, and not in each cue's call of the core
        candidates = replace(candidates, features=candidates.features.in_single_precision())
    described = {}
    for cue in cues:
        if cue.accepts(candidates.features):
            described[cue.name] = _checked(cue, cue.transform(candidates), len(candidates))
    return described


def _checked(cue: Cue, given: Floats, count: int) -> Floats:
    rows = np.asarray(given, dtype=np.float32)
    if rows.ndim != 2 or len(rows) not in (1, count):
        raise InputError(f"the cue {cue.name!r} must give ({count}, columns), not {rows.shape}")
    return rows


def _repeated(rows: Floats, count: int) -> Floats:
    return rows if len(rows) == count else np.broadcast_to(rows, (count, rows.shape[1]))


def for_each_candidate(described: CueRows, count: int) -> CueRows:
    """With a row that stands for all repeated, as a view."""
    return {cue: _repeated(rows, count) for cue, rows in described.items()}
