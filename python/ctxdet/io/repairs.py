"""Putting right what annotation files get wrong, and saying so once."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from typing import TypeVar

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.data.boxes import mirror, reversed_rows
from ctxdet.data.images import QUARTER_TURNS, exif_orientation, image_size
from ctxdet.errors import DataWarning, ImageError

Box = Sequence[float]
Boxes = TypeVar("Boxes", bound=Sized)

_TRANSPOSED = [1, 0, 3, 2]  # a box's edges, with x and y swapped
_MIRRORED_ACROSS, _MIRRORED_DOWN = (6, 7), (7, 8)  # EXIF orientations, once they are transposed


class Repairs:
    """Counts each kind of repair while one dataset or result file is read."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._firsts: dict[str, object] = {}
        self._ordinary: set[str] = set()

    def note(self, what: str, place: object) -> None:
        self._counts[what] += 1
        self._firsts.setdefault(what, place)

    def remark(self, what: str, place: object) -> None:
        """Like `note`, for what is too ordinary to warn of."""
        self._ordinary.add(what)
        self.note(what, place)

    def size(self, image: Path | None, stated: Sequence[float], place: object) -> tuple[int, int]:
        """The image's true size; the stated one if it is missing or unreadable; else (0, 0)."""
        width, height = map(int, stated)
        known = width > 0 and height > 0
        if image is None:
            self.note("images were not found, so only their boxes can be used", place)
            return (width, height) if known else (0, 0)
        try:
            size = image_size(image)
        except ImageError:
            if not known:
                raise
            return width, height
        if known and size != (width, height):
            self.note("sizes differ from the upright image's, which is used", place)
        return size

    def upright(
        self,
        boxes: Boxes,
        image: Path | None,
        stated: Sequence[float],
        size: tuple[int, int],
        place: object,
    ) -> Boxes | Floats:
        """Turns boxes that were drawn on a photo's stored pixels, before its EXIF rotation.

        Some tools state the stored size but show the photo upright, so the boxes must say so too.
        """
        if image is None or not len(boxes) or size[0] == size[1] or tuple(stated) != size[::-1]:
            return boxes
        if (orientation := exif_orientation(image)) not in QUARTER_TURNS:
            return boxes
        if (np.asarray(boxes)[:, 2:] <= np.add(size, 1)).all():
            self.note(
                "photos are stated in their size before EXIF rotation; check their boxes", place
            )
            return boxes
        self.note("photos' boxes were drawn before EXIF rotation, and were turned", place)
        turned = np.asarray(boxes)[:, _TRANSPOSED]
        if orientation in _MIRRORED_ACROSS:
            turned = mirror(turned, size[0])
        if orientation in _MIRRORED_DOWN:
            turned = mirror(turned[:, _TRANSPOSED], size[1])[:, _TRANSPOSED]
        return turned

    def ordered(self, box: Box, place: object) -> Box:
        x0, y0, x1, y1 = box
        if x1 < x0 or y1 < y0:
            self.note("reversed boxes were turned round", place)
            return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
        return box

    def order(self, xyxy: Floats, place: Callable[[int], object]) -> Floats:
        """As `ordered`, in place. `place` names a row."""
        for row in reversed_rows(xyxy):
            xyxy[row] = self.ordered(xyxy[row].tolist(), place(row))
        return xyxy

    def from_voc(self, box: Box, place: object) -> Box:
        """A 1-based inclusive box as a 0-based half-open one."""
        x0, y0, x1, y1 = self.ordered(box, place)
        return x0 - 1, y0 - 1, x1, y1

    def report(self, source: object) -> tuple[str, ...]:
        """Warns of the repairs, and returns a line for each kind, the ordinary ones too."""
        lines = {
            what: f"{count:,} {what} (first: {self._firsts[what]})"
            for what, count in self._counts.items()
        }
        if odd := "".join(f"\n  {lines[what]}" for what in lines if what not in self._ordinary):
            warnings.warn(f"mended while reading {source}:{odd}", DataWarning, stacklevel=4)
        return tuple(lines.values())


def warn_of_losses(format_name: str, losses: dict[str, int]) -> None:
    """Says what writing a format could not hold, from a count for each kind of loss."""
    if lost := [f"{count:,} {what}" for what, count in losses.items() if count]:
        warnings.warn(
            f"{format_name} cannot hold everything: {'; '.join(lost)}", DataWarning, stacklevel=4
        )
