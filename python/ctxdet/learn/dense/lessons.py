"""Labelled feature maps, shortened to bytes so that thousands fit in memory."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.features.runtimes import require_deep_extra
from ctxdet.features.source import FeatureSource

_LENGTH = 384
_PCA_IMAGES, _PCA_CELLS = 150, 150  # the second in each image
_NOISE = 0.1  # as a variance, where each channel has 1; weaker axes are not magnified
_STEPS_IN_A_DEVIATION = 24
_MOST_IMAGES, _MOST_BYTES = 5000, 2.5 * 2**30


class Projection(NamedTuple):
    """A whitening PCA to signed bytes.

    Attributes:
        gains: turn the bytes into the network's input, in which strong axes count for more.
    """

    axes: Floats
    origin: Floats
    gains: Floats

    @classmethod
    def of(cls, maps: Sequence[FeatureMap], random: np.random.Generator) -> Self:
        cells = (own.values.reshape(-1, own.dimension) for own in maps)
        rows = np.vstack([random.choice(own, _PCA_CELLS) for own in cells]).astype(float)
        mean, deviations = rows.mean(axis=0), rows.std(axis=0) + 1e-6
        rows = (rows - mean) / deviations
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        spreads = np.sqrt(variances[-_LENGTH:] + _NOISE)
        axes = _STEPS_IN_A_DEVIATION * axes[:, -_LENGTH:] / spreads / deviations[:, None]
        gains = np.sqrt(spreads / spreads.mean()) / _STEPS_IN_A_DEVIATION
        return cls(*(part.astype(np.float32) for part in (axes, mean @ axes, gains)))

    def __call__(self, features: FeatureMap) -> Array:
        require_vectors(features, len(self.axes))
        cells = features.values.reshape(-1, features.dimension).astype(np.float32, copy=False)
        codes = quantised(cells, self.axes, self.origin).astype(np.int8)
        return codes.reshape(features.rows, features.columns, -1)


def require_vectors(features: FeatureMap, dimension: int) -> None:
    if features.vocabulary or features.dimension != dimension:
        raise InputError("the model was fitted on features of another dimension")


def quantised(vectors: Any, axes: Any, origin: Any) -> Any:
    """Of arrays or of tensors."""
    return (vectors @ axes - origin).round().clip(-127, 127)


class Lesson(NamedTuple):
    """One image. `xyxy`, `labels` and `ignored` are its objects, in cells."""

    codes: Array
    xyxy: Floats
    labels: Ints
    ignored: Bools
    fold: int


@dataclass(frozen=True)
class Lessons:
    projection: Projection
    images: list[Lesson]
    class_count: int

    @classmethod
    def read(
        cls,
        source: FeatureSource,
        samples: Sequence[Sample],
        folds: Sequence[int],
        classes: Sequence[str],
        seed: int,
    ) -> Self:
        """As many of the samples as fit in memory, and those of the rarest classes first."""
        require_deep_extra("The dense head")
        random = np.random.default_rng(seed)
        order = _rarest_first(samples, classes, random)
        maps = source.read([samples[index] for index in order], "features")
        first = list(itertools.islice(maps, _PCA_IMAGES))
        if first[0][1].vocabulary:
            raise InputError("a dense head needs vectors, such as DINOv2's, and not words")
        projection = Projection.of([features for _, features in first], random)
        images, held = [], 0
        for position, features in itertools.chain(first, maps):
            sample, fold = samples[order[position]], folds[order[position]]
            labels = _core.label_positions(sample.truth.labels, classes)
            truth, labels = sample.truth[labels >= 0], labels[labels >= 0]
            xyxy = truth.xyxy / features.cell_size
            images.append(Lesson(projection(features), xyxy, labels, truth.ignored, fold))
            held += images[-1].codes.nbytes
            if held > _MOST_BYTES:
                break
        return cls(projection, images, len(classes))


def affordable(dataset: Dataset, classes: Sequence[str], seed: int) -> Dataset:
    """As many images as a fit with a dense head takes, since it keeps the maps of all."""
    if len(dataset) <= _MOST_IMAGES:
        return dataset
    return dataset[
        sorted(_rarest_first(dataset, classes, np.random.default_rng(seed))[:_MOST_IMAGES])
    ]


def _rarest_first(
    samples: Sequence[Sample], classes: Sequence[str], random: np.random.Generator
) -> list[int]:
    """Classes take turns to give an image. Images without objects count as one more class."""
    seen, order, turns = np.zeros(len(classes) + 1, int), random.permutation(len(samples)), []
    for index in order.tolist():
        labels = np.unique(_core.label_positions(samples[index].truth.labels, classes))
        labels = labels[labels >= 0] if (labels >= 0).any() else np.array([-1])
        turns.append(seen[labels].min())
        seen[labels] += 1
    return order[np.argsort(turns, kind="stable")].tolist()
