"""Putting right what annotation files get wrong, and saying so once."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.boxes import mirror
from ctxdet.dataset import Annotations
from ctxdet.errors import DataWarning, ImageError, InputError
from ctxdet.images import QUARTER_TURNS, exif_orientation, image_size

Box = Sequence[float]


class Mender:
    def __init__(self) -> None:
        self._places: dict[str, list[object]] = defaultdict(list)

    def note(self, what: str, place: object) -> None:
        self._places[what].append(place)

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
        boxes: Floats,
        image: Path | None,
        stated: Sequence[float],
        size: tuple[int, int],
        place: object,
    ) -> Floats:
        """Turns boxes that were drawn on a photo's stored pixels, before its EXIF rotation.

        Some tools state the stored size but show the photo upright, so the boxes must say so too.
        """
        if image is None or not len(boxes) or size[0] == size[1] or tuple(stated) != size[::-1]:
            return boxes
        if (orientation := exif_orientation(image)) not in QUARTER_TURNS:
            return boxes
        if (boxes[:, 2:] <= np.add(size, 1)).all():
            self.note(
                "photos are stated in their size before EXIF rotation; check their boxes", place
            )
            return boxes
        self.note("photos' boxes were drawn before EXIF rotation, and were turned", place)
        boxes = boxes[:, [1, 0, 3, 2]]
        if orientation in (6, 7):
            boxes = mirror(boxes, size[0])
        if orientation in (7, 8):
            boxes = mirror(boxes[:, [1, 0, 3, 2]], size[1])[:, [1, 0, 3, 2]]
        return boxes

    def ordered(self, box: Box, place: object) -> Box:
        x0, y0, x1, y1 = box
        if x1 < x0 or y1 < y0:
            self.note("reversed boxes were turned round", place)
            return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
        return box

    def all_ordered(self, boxes: Floats, place: Callable[[int], object]) -> Floats:
        """Mends the boxes in place. `place` names a row."""
        for row in np.flatnonzero(
            (boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1])
        ).tolist():
            boxes[row] = self.ordered(boxes[row].tolist(), place(row))
        return boxes

    def from_voc(self, box: Box, place: object) -> Box:
        """A 1-based inclusive box as a 0-based half-open one."""
        x0, y0, x1, y1 = self.ordered(box, place)
        return x0 - 1, y0 - 1, x1, y1

    def annotations(
        self, objects: Sequence[tuple[Box, str, bool]], size: tuple[int, int], place: object
    ) -> Annotations:
        """(box, label, difficult) triples, cut to the image, less those left without area."""
        width, height = size
        kept = []
        for (x0, y0, x1, y1), label, difficult in objects:
            cut = (max(x0, 0), max(y0, 0), min(x1, width), min(y1, height))
            if cut[2] <= cut[0] or cut[3] <= cut[1]:
                self.note("boxes without area in the image were dropped", place)
                continue
            if min(x0, y0, width - x1, height - y1) < -0.01:
                self.note("boxes that leave the image were cut to it", place)
            kept.append((cut, label, difficult))
        boxes, labels, flags = zip(*kept, strict=True) if kept else ((), (), ())
        return Annotations(np.array(boxes, dtype=float), labels, flags)

    def report(self, source: Path) -> None:
        if self._places:
            lines = [
                f"\n  {len(places):,} {what} (first: {places[0]})"
                for what, places in self._places.items()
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
