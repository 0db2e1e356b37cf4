"""A result file's detections as flat rows, which wait on disk when they are many."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Array, Floats
from ctxdet.io.text import id_text

# `image` and `label` are positions in `Rows.images` and `Rows.labels`.
_RECORD = np.dtype(
    [("row", "i8"), ("image", "i4"), ("label", "i4"), ("xyxy", "f8", 4), ("score", "f8")]
)
_ROWS_PER_BATCH = 2**14  # about a megabyte

StatedImage = tuple[Hashable, Hashable]  # its id and file name, as the file spells them


class ResultFiles(NamedTuple):
    """Where detections lie. `texts` has the class, image or sequence that each text file is for."""

    path: Path
    format: str
    texts: dict[str, str]


class ImageKey(NamedTuple):
    """What a row says of its image. Where it gives only one of these, that may be either."""

    id: str | None
    file_name: str | None

    @property
    def text(self) -> str:
        return self.file_name or self.id or ""


class Rows:
    """In the file's own order at first, under its own names for images and classes.

    Attributes:
        class_names: the names that the file itself gives its labels, if it does.
        classes: all that the detector looks for, if the format says.
        keypoint_fields: how many numbers follow the box in a pose model's rows.
        rescored: whether ctxdet wrote the file with a rescorer's scores.
        notes: what was mended or skipped.
        farthest: the highest coordinate.
    """

    def __init__(self, source: ResultFiles, most_bytes: int = 0) -> None:
        """Past `most_bytes`, unless that is 0, the rows move to a temporary file."""
        self.path, self.format, self.texts = source
        self.class_names: dict[str, str] = {}
        self.classes: list[str] = []
        self.normalised, self.rescored, self.keypoint_fields = False, False, 0
        self.notes: tuple[str, ...] = ()
        self._file = SpooledTemporaryFile(most_bytes)  # noqa: SIM115 (see `close`)
        self.farthest, self._count = -np.inf, 0
        self._images = defaultdict[StatedImage, int](itertools.count().__next__)
        self._labels = defaultdict[Hashable, int](itertools.count().__next__)

    def add(
        self,
        ids: Sequence[Hashable],
        labels: Sequence[Hashable],
        xyxy: Floats,
        scores: Floats,
        file_names: Sequence[Hashable] | None = None,
    ) -> None:
        """An image's id or its file name may be None."""
        records, count = np.empty(len(scores), _RECORD), len(scores)
        records["row"] = np.arange(len(self), len(self) + count)
        if file_names is None:
            own = {key: self._images[key, None] for key in dict.fromkeys(ids)}
            images = map(own.__getitem__, ids)
        else:
            images = map(self._images.__getitem__, zip(ids, file_names, strict=True))
        records["image"] = np.fromiter(images, int, count)
        records["label"] = np.fromiter(map(self._labels.__getitem__, labels), int, count)
        records["xyxy"], records["score"] = xyxy, scores
        self.farthest = xyxy.max(initial=self.farthest)
        self.write(len(self), records)
        self._count += count

    @property
    def stated_images(self) -> list[StatedImage]:
        return list(self._images)

    @property
    def stated_labels(self) -> list[Hashable]:
        return list(self._labels)

    @property
    def images(self) -> list[ImageKey]:
        return [
            ImageKey(None if key is None else id_text(key), None if name is None else id_text(name))
            for key, name in self._images
        ]

    @property
    def labels(self) -> list[str]:
        return list(map(id_text, self._labels))

    def batches(self) -> Iterator[tuple[int, Array]]:
        """Yields (start, records)."""
        for start in range(0, len(self), _ROWS_PER_BATCH):
            yield start, self.read(start, start + _ROWS_PER_BATCH)

    def read(self, start: int, end: int) -> Array:
        self._file.seek(start * _RECORD.itemsize)
        return np.frombuffer(self._file.read((end - start) * _RECORD.itemsize), _RECORD)

    def write(self, start: int, records: Array) -> None:
        self._file.seek(start * _RECORD.itemsize)
        self._file.write(records.view(np.uint8).data)

    def __len__(self) -> int:
        return self._count

    def close(self) -> None:
        self._file.close()
