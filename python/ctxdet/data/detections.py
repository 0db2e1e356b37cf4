"""One image's scored, labelled boxes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Floats, Ints, as_array, finite_array
from ctxdet.data.boxes import box_array
from ctxdet.data.conventions import Conventions
from ctxdet.errors import InputError

CONFIDENCE = "context_confidence"  # the column that rescoring adds, and by which it is known
PROPOSER = "proposer"  # an optional column that names the detector of each box
TRACKER_ID = "tracker_id"  # another, by supervision's name
# Keys in `metadata`, which `read_detections` sets.
CONVENTIONS, SOURCE = "ctxdet_conventions", "ctxdet_source"


def column(values: ArrayLike, name: str, count: int, dtype: Any = None) -> Array:
    """`values` as an array with one entry for each of `count` boxes."""
    array = np.asarray(as_array(values, name), dtype=dtype)
    if array.shape[:1] != (count,):
        raise InputError(f"{name} must have one entry for each of {count} boxes, not {array.shape}")
    return array


def label_column(labels: ArrayLike, count: int) -> Array:
    """Class names, one for each box. One name stands for all, and ids become their digits."""
    array = as_array(labels, "labels")
    if array.dtype.kind == "f" and (array == np.round(array)).all():
        array = array.astype(np.int64)
    if array.ndim > 1:
        raise InputError(f"labels must be a 1-D array, but has shape {array.shape}")
    return column(np.full(count, array) if array.ndim == 0 else array, "labels", count, str)


def _score_column(scores: ArrayLike, count: int) -> Floats:
    return column(finite_array(scores, "scores", 1), "scores", count, float)


def _joined(columns: list[Array], name: str) -> Array:
    if len(shapes := {values.shape[1:] for values in columns}) > 1:
        raise InputError(f"the parts' {name!r} entries differ in shape: {sorted(shapes)}")
    return np.concatenate(columns)


class Detections:
    """Parallel arrays with one row for each box.

    Attributes:
        xyxy: (n, 4) boxes, 0-based and half-open, in the pixels of the upright image.
        scores: (n,) confidences on any scale; higher is surer.
        labels: (n,) class names.
        data: further columns by name. They follow the boxes through indexing and rescoring.
        metadata: what holds for the whole image, such as its camera. It follows them too.
    """

    __slots__ = ("data", "labels", "metadata", "scores", "xyxy")

    def __init__(
        self,
        xyxy: ArrayLike,
        scores: ArrayLike,
        labels: ArrayLike,
        data: Mapping[str, ArrayLike] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.xyxy: Floats = box_array(xyxy)
        count = len(self.xyxy)
        self.scores: Floats = _score_column(scores, count)
        self.labels: Array = label_column(labels, count)
        self.data = {name: column(values, name, count) for name, values in (data or {}).items()}
        self.metadata = dict(metadata) if metadata else {}

    @classmethod
    def unchecked(
        cls,
        xyxy: Floats,
        scores: Floats,
        labels: Array,
        data: dict[str, Array],
        metadata: dict[str, Any] | None = None,
    ) -> "Detections":
        """From arrays that are already as the attributes must be, such as rows of checked ones."""
        found = cls.__new__(cls)
        found.xyxy, found.scores, found.labels, found.data = xyxy, scores, labels, data
        found.metadata = metadata.copy() if metadata else {}
        return found

    @classmethod
    def empty(cls) -> "Detections":
        """Those of an image in which nothing was found."""
        return cls([], [], [])

    @classmethod
    def concatenate(cls, parts: Iterable["Detections"]) -> "Detections":
        """All the rows of `parts`, with the `data` columns that they share.

        Where their `metadata` differs, the first part's stands.
        """
        parts = list(parts)
        filled = [part for part in parts if len(part)] or parts[:1]
        if not filled:
            return cls.empty()
        shared = [name for name in filled[0].data if all(name in part.data for part in filled)]
        return cls(
            np.concatenate([part.xyxy for part in filled]),
            np.concatenate([part.scores for part in filled]),
            np.concatenate([part.labels for part in filled]),
            {name: _joined([part.data[name] for part in filled], name) for name in shared},
            {key: value for part in parts[::-1] for key, value in part.metadata.items()},
        )

    def followed_by(self, more: "Detections") -> "Detections":
        """With all of its own columns. In those that `more` lacks, it gets -1, 0 or None."""
        own, data = self.data | {PROPOSER: self.proposers}, {}
        for name, values in own.items():
            blank = {"i": -1, "O": None, "U": ""}.get(values.dtype.kind, 0)
            rest = more.data.get(name, np.full((len(more), *values.shape[1:]), blank, values.dtype))
            data[name] = np.concatenate([values, rest])
        pairs = zip(
            (self.xyxy, self.scores, self.labels),
            (more.xyxy, more.scores, more.labels),
            strict=True,
        )
        xyxy, scores, labels = map(np.concatenate, pairs)
        return Detections.unchecked(xyxy, scores, labels, data, self.metadata)

    @property
    def conventions(self) -> Conventions | None:
        """What their file's numbers meant, if `read_detections` gave them."""
        return self.metadata.get(CONVENTIONS)

    @property
    def proposers(self) -> Array:
        """`data["proposer"]`, for boxes of several detectors; else "detector" for every box."""
        return self.data[PROPOSER] if PROPOSER in self.data else np.full(len(self), "detector")

    def numbered(self, classes: Sequence[str]) -> tuple[Floats, Floats, Ints]:
        """The boxes, the scores, and the labels as positions in `classes`, or -1."""
        return self.xyxy, self.scores, _core.label_positions(self.labels, classes)

    def with_scores(self, scores: ArrayLike, **data: ArrayLike) -> "Detections":
        """The same boxes in the same order, with new scores and any further columns."""
        count = len(self)
        more = {name: column(values, name, count) for name, values in data.items()}
        return Detections.unchecked(
            self.xyxy, _score_column(scores, count), self.labels, self.data | more, self.metadata
        )

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: int | slice | ArrayLike) -> "Detections":
        """The rows chosen by a number, a slice, a list of numbers or a boolean mask."""
        if hasattr(index, "__array__"):  # NumPy would take a tensor of one boolean for a number
            index = as_array(index, "the index")
        rows = np.atleast_1d(np.arange(len(self))[index])  # type: ignore[index]
        data = {name: values[rows] for name, values in self.data.items()}
        return Detections.unchecked(
            self.xyxy[rows], self.scores[rows], self.labels[rows], data, self.metadata
        )

    def __eq__(self, other: object) -> bool:
        """Whether boxes, scores and labels are equal. `data` and `metadata` do not count."""
        return isinstance(other, Detections) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("xyxy", "scores", "labels")
        )

    def __repr__(self) -> str:
        return f"Detections(xyxy={self.xyxy!r}, scores={self.scores!r}, labels={self.labels!r})"


class DetectionSet(dict[str, Detections]):
    """Detections by image id, from a source that may say which classes its detector looks for.

    Any other mapping serves as well, and leaves `classes` unknown.
    """

    classes: tuple[str, ...] | None = None
    description: str = ""  # of what was read, for a person
