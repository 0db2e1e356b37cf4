"""Added boxes for a copy of a result file, under that file's own names for images and classes."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.io.by_image import ROW
from ctxdet.io.rows import Rows, StatedImage


class Addition(NamedTuple):
    """`image` is None if the file has no row of the image `key`."""

    key: str
    image: StatedImage | None
    label: Hashable
    xyxy: Floats
    score: float


class Additions:
    """Added boxes have no row of the file. They learn its names from those that have one."""

    def __init__(self, rows: Rows, dataset: Dataset) -> None:
        self._rows, self._dataset = rows, dataset
        self._added: dict[str, Detections] = {}
        self._row_of_image: dict[str, int] = {}
        self._row_of_class: dict[str, int] = {}

    def set_aside(
        self, results: Iterable[tuple[str, Detections]]
    ) -> Iterator[tuple[str, Detections]]:
        """Yields the rest."""
        for key, found in results:
            if (places := found.data.get(ROW)) is not None:
                if (is_added := places < 0).any():
                    new, found, places = found[is_added], found[~is_added], places[~is_added]
                    self._added[key] = Detections.unchecked(new.xyxy, new.scores, new.labels, {})
                if len(places):
                    self._row_of_image[key] = int(places[0])
                self._row_of_class.update(zip(found.labels.tolist(), places.tolist(), strict=True))
            yield key, found

    @cached_property
    def stated_images(self) -> dict[str, StatedImage]:
        """By the dataset's ids, those that have rows."""
        stated = self._rows.stated_images
        return {key: stated[own] for key, own in self._fields(self._row_of_image, "image").items()}

    def __iter__(self) -> Iterator[Addition]:
        if not self._added:
            return
        labels = self._rows.stated_labels
        stated = {
            name: labels[own] for name, own in self._fields(self._row_of_class, "label").items()
        }
        for key, found in self._added.items():
            image = self.stated_images.get(key)
            for name, xyxy, score in zip(
                found.labels.tolist(), found.xyxy, found.scores.tolist(), strict=True
            ):
                if name not in stated:
                    stated[name] = self._absent_label(name)
                yield Addition(key, image, stated[name], xyxy, score)

    def _fields(self, rows: dict[str, int], field: str) -> dict[str, int]:
        values: dict[int, int] = {}
        for _, batch in self._rows.batches():
            own = batch[np.isin(batch["row"], list(rows.values()))]
            values.update(zip(own["row"].tolist(), own[field].tolist(), strict=True))
        return {key: values[row] for key, row in rows.items()}

    def __bool__(self) -> bool:
        return bool(self._added)

    def _absent_label(self, name: str) -> Hashable:
        """For a class of which the file has no row."""
        if self._rows.format in ("voc", "mot"):
            return name
        trained = self._dataset.origin.conventions
        names = self._rows.class_names or (
            trained.class_names_in(self._rows.format) if trained else {}
        )
        for key in (key for key, own in names.items() if own == name):
            return int(key) if key.isdecimal() else key
        raise InputError(
            f"{self._rows.path} does not tell its id for the class {name!r}, which a box was added "
            "for; write another format"
        )
