"""Putting right what annotation files get wrong, and saying so once."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from typing import TypeVar

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.boxes import mirror, reversed_rows
from ctxdet.errors import DataWarning, ImageError, InputError
from ctxdet.images import QUARTER_TURNS, exif_orientation, image_size

Box = Sequence[float]
Boxes = TypeVar("Boxes", bound=Sized)


class Mender:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._firsts: dict[str, object] = {}

    def note(self, what: str, place: object) -> None:
        self._counts[what] += 1
        self._firsts.setdefault(what, place)

    def size(self, image: Path | None, stated: Sequence[float], place: object) -> tuple[int, int]:
        """The image's true size, or the stated one where the image is missing or unreadable."""
        width, height = map(int, stated)
        known = width > 0 and height > 0
        try:
            if image is not None:
                size = image_size(image)
                if known and size != (width, height):
                    self.note("sizes differ from the upright image's, which is used", place)
                return size
        except ImageError:
            if not known:
                raise
        if not known:
            raise InputError(f"{place}: no size is stated, and the image was not found")
        if image is None:
            self.note("images were not found, so only their boxes can be used", place)
        return width, height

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
        turned = np.asarray(boxes)[:, [1, 0, 3, 2]]
        if orientation in (6, 7):
            turned = mirror(turned, size[0])
        if orientation in (7, 8):
            turned = mirror(turned[:, [1, 0, 3, 2]], size[1])[:, [1, 0, 3, 2]]
        return turned

    def ordered(self, box: Box, place: object) -> Box:
        x0, y0, x1, y1 = box
        if x1 < x0 or y1 < y0:
            self.note("reversed boxes were turned round", place)
            return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
        return box

    def all_ordered(self, boxes: Floats, place: Callable[[int], object]) -> Floats:
        """Mends the boxes in place. `place` names a row."""
        for row in reversed_rows(boxes):
            boxes[row] = self.ordered(boxes[row].tolist(), place(row))
        return boxes

    def from_voc(self, box: Box, place: object) -> Box:
        """A 1-based inclusive box as a 0-based half-open one."""
        x0, y0, x1, y1 = self.ordered(box, place)
        return x0 - 1, y0 - 1, x1, y1

    def report(self, source: Path) -> None:
        if self._counts:
            lines = [
                f"\n  {count:,} {what} (first: {self._firsts[what]})"
                for what, count in self._counts.items()
            ]
            warnings.warn(
                f"mended while reading {source}:{''.join(lines)}", DataWarning, stacklevel=4
            )


def warn_of_losses(format_name: str, losses: dict[str, int]) -> None:
    """Says what writing a format could not hold, from a count for each kind of loss."""
    if lost := [f"{count:,} {what}" for what, count in losses.items() if count]:
        warnings.warn(
            f"{format_name} cannot hold everything: {'; '.join(lost)}", DataWarning, stacklevel=4
        )
