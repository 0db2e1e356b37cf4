"""One image's true objects."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.boxes import areas, box_array
from ctxdet.data.detections import column, label_column

_COLUMNS = ("xyxy", "labels", "difficult", "crowd", "area")


class Annotations:
    """Parallel arrays with one row for each object.

    Attributes:
        xyxy: (n, 4) boxes, 0-based and half-open.
        labels: (n,) class names.
        difficult: VOC's flag. Finding or missing such an object counts neither way.
        crowd: COCO's flag. The box holds many objects, and detections inside it are ignored.
        area: each object's area for COCO's size ranges; the box's area unless given.
    """

    __slots__ = (*_COLUMNS, "_end", "_start", "_table")
    _table: object
    _start: int
    _end: int

    def __init__(
        self,
        xyxy: ArrayLike = (),
        labels: ArrayLike = (),
        difficult: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        area: ArrayLike | None = None,
    ) -> None:
        self.xyxy: Floats = box_array(xyxy)
        count = len(self.xyxy)
        unset = np.zeros(count, dtype=bool)
        self.labels: Array = label_column(labels, count)
        self.difficult: Bools = column(
            unset if difficult is None else difficult, "difficult", count, bool
        )
        self.crowd: Bools = column(unset if crowd is None else crowd, "crowd", count, bool)
        self.area: Floats = column(areas(self.xyxy) if area is None else area, "area", count, float)

    @property
    def ignored(self) -> Bools:
        """Which objects a detector is neither asked to find nor blamed for finding."""
        return self.difficult | self.crowd

    @classmethod
    def view(cls, table: object, start: int, end: int) -> "Annotations":
        """Of some rows of a `TruthTable`."""
        view = cls.__new__(cls)
        view._table, view._start, view._end = table, start, end
        return view

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Array:
            # A view takes its columns when first asked: detecting and rescoring never do.
            if name not in _COLUMNS:
                raise AttributeError(f"'Annotations' object has no attribute {name!r}")
            setattr(self, name, values := getattr(self._table, name)[self._start : self._end])
            return values

    def __reduce__(self) -> tuple[Any, ...]:
        return Annotations, tuple(getattr(self, name) for name in _COLUMNS)

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: slice | Ints | Bools) -> "Annotations":
        return Annotations(**{name: getattr(self, name)[rows] for name in _COLUMNS})

    def __repr__(self) -> str:
        return f"Annotations(xyxy={self.xyxy!r}, labels={self.labels!r})"
