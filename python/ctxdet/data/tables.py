"""A whole dataset's detections, and its true objects, as flat columns."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.annotations import Annotations
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError


@dataclass(frozen=True)
class Columns:
    """A dataclass whose arrays all have one entry for each row."""

    def take(self, rows: Ints | slice) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: column[rows] for name, column in arrays.items()})


@dataclass(frozen=True)
class _Boxes(Columns):
    """Attributes:
    image: a position in the dataset.
    label: a position in `classes`, or -1 for any other class.
    """

    classes: tuple[str, ...]
    image_count: int
    image: Ints
    label: Ints
    xyxy: Floats

    def __len__(self) -> int:
        return len(self.image)

    @classmethod
    def _joined(cls, parts: Sequence[Any], classes: Sequence[str], *names: str) -> Self:
        labels, *columns = (
            np.concatenate(list(map(attrgetter(name), parts)))
            for name in ("labels", "xyxy", *names)
        )
        image = np.repeat(np.arange(len(parts)), [len(part.xyxy) for part in parts])
        label = _core.label_positions(labels, classes)
        return cls(tuple(classes), len(parts), image, label, *columns)


@dataclass(frozen=True)
class DetectionTable(_Boxes):
    scores: Floats

    @classmethod
    def of(
        cls, dataset: Dataset, detections: Mapping[str, Detections], classes: Sequence[str]
    ) -> Self:
        """In the dataset's order. The detections of other images are left out."""
        if not len(dataset):
            raise InputError("the dataset has no images")
        check_ids(dataset, detections)
        nothing = Detections.empty()
        return cls._joined([detections.get(key, nothing) for key in dataset.ids], classes, "scores")


@dataclass(frozen=True)
class TruthTable(_Boxes):
    """The further columns are those of `Annotations`."""

    difficult: Bools
    crowd: Bools
    area: Floats

    @classmethod
    def of(cls, samples: Sequence[Sample], classes: Sequence[str]) -> Self:
        truths = [sample.truth for sample in samples]
        return cls._joined(truths, classes, "difficult", "crowd", "area")

    @cached_property
    def labels(self) -> Array:
        """The class names, in a table that has no other class."""
        return np.array(self.classes, dtype=str)[self.label]

    @cached_property
    def ignored(self) -> Bools:
        return self.difficult | self.crowd

    def objects_by_image(self, label: int) -> Ints:
        """How many objects of the class a detector should find in each image."""
        wanted = (self.label == label) & ~self.ignored
        return np.bincount(self.image[wanted], minlength=self.image_count)

    def by_image(self) -> Iterator[Annotations]:
        table = self.take(np.argsort(self.image, kind="stable"))
        starts = np.searchsorted(table.image, range(self.image_count + 1)).tolist()
        return (Annotations.view(table, start, end) for start, end in itertools.pairwise(starts))


def check_ids(dataset: Dataset, detections: Mapping[str, Detections]) -> None:
    if detections and dataset and not any(key in detections for key in dataset.ids):
        raise InputError(
            f"no image of the detections (such as {next(iter(detections))!r}) is in the dataset "
            f"(such as {dataset[0].id!r}); are they from another split?"
        )
