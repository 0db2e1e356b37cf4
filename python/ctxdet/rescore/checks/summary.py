"""What one pass over many images' candidates shows, in bounded memory."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.text import listing
from ctxdet.data.detections import CONFIDENCE, Detections
from ctxdet.errors import DataWarning, InputError

OVERSHOOT = 1.05  # of an image's side; a box that ends farther out has left the image

_SAMPLED_IMAGES, _SAMPLED_ROWS = 500, 100_000  # at most; shares are then good to a few percent
_STRONGEST = 30  # of an image's candidates, whose overlaps show how they were suppressed
_TELLING_BOXES = 2  # one stray box proves nothing about its image
_NAMED_CLASSES = 10  # in one message


def require_detections(found: object) -> Detections:
    if not isinstance(found, Detections):
        raise InputError(
            "expected ctxdet.Detections; ctxdet.adapters converts other libraries' results"
        )
    return found


class KnownClasses:
    """Those that a model's cues tell apart, of which it rescores some."""

    def __init__(self, classes: Sequence[str], rescored: Sequence[str]) -> None:
        self.all, self.rescored = frozenset(classes), rescored
        self.index = _core.LabelIndex(list(dict.fromkeys([*rescored, *classes])))


class BatchSummary:
    """Totals over all the images, and an evenly spaced sample of them.

    All but `counts` and `raw` is about the candidates of known classes alone.

    Attributes:
        counts: of each image's candidates.
        raw: how many candidates each class has that is not rescored.
        images, rows: how many images have candidates, and how many those are.
        lowest, highest: of the scores.
        farthest: the largest coordinate, in pixels.
        outside: how many images have boxes that lie wholly outside them.
        transposed: how many images' boxes fit only if their width and height are swapped.
        rescored: whether any carry the column that rescoring adds.
        sample: of (image size, candidates).
    """

    def __init__(
        self, classes: KnownClasses, images: Iterable[tuple[tuple[int, int], Detections]]
    ) -> None:
        """`images` are pairs of a size and candidates."""
        self._classes = classes
        self._stride, self._sampled_rows = 1, 0
        self.counts: list[int] = []
        self.raw: dict[str, int] = {}
        self.images = self.rows = self.outside = self.transposed = 0
        self.lowest, self.highest, self.farthest = math.inf, -math.inf, 0.0
        self.rescored = False
        self.sample: list[tuple[tuple[int, int], Detections]] = []
        for size, found in images:
            self._add(size, found)

    def warn_of_other_classes(self) -> None:
        if self.raw:
            raw = [f"{name} ({count:,})" for name, count in sorted(self.raw.items())]
            warnings.warn(
                f"the model was not fitted on the class {listing(raw, _NAMED_CLASSES)}, so "
                f"{sum(self.raw.values()):,} of {sum(self.counts):,} rows "
                "keep the detector's raw scores, to which the model's threshold does not apply; "
                f"only those of {listing(self._classes.rescored, _NAMED_CLASSES)} are calibrated",
                DataWarning,
                stacklevel=4,
            )

    def _add(self, size: tuple[int, int], found: Detections) -> None:
        self.counts.append(len(found.scores))
        extremes = self._classes.index.extremes
        lowest, highest, right, bottom, last = extremes(found.xyxy, found.scores, found.labels)
        if last >= len(self._classes.rescored):
            found = self._known_ones(found)
            lowest, highest, right, bottom, _ = extremes(found.xyxy, found.scores, found.labels)
        if not len(xyxy := found.xyxy):
            return
        self.lowest, self.highest = min(self.lowest, lowest), max(self.highest, highest)
        self.farthest = max(self.farthest, right, bottom)
        self.rescored |= CONFIDENCE in found.data
        width, height = size
        if max(right / width, bottom / height) > OVERSHOOT:
            self.outside += int((xyxy[:, :2] > size).any(axis=1).sum() >= _TELLING_BOXES)
            if max(right / height, bottom / width) <= OVERSHOOT:
                over = (xyxy[:, 2:] / size > OVERSHOOT).sum()
                self.transposed += int(over >= _TELLING_BOXES)
        if self.images % self._stride == 0:
            self._keep(size, found)
        self.images += 1
        self.rows += len(xyxy)

    def _known_ones(self, found: Detections) -> Detections:
        """It counts the rows that are not rescored."""
        labels = found.labels.tolist()
        for label, count in Counter(labels).items():
            if label not in self._classes.rescored:
                self.raw[label] = self.raw.get(label, 0) + count
        return found[[label in self._classes.all for label in labels]]

    def _keep(self, size: tuple[int, int], found: Detections) -> None:
        # Copies, since a view would keep alive the whole block that it was read with.
        arrays = found.xyxy.copy(), found.scores.copy(), found.labels.copy()
        self.sample.append((size, Detections.unchecked(*arrays, {})))
        self._sampled_rows += len(found)
        if len(self.sample) > _SAMPLED_IMAGES or self._sampled_rows > _SAMPLED_ROWS:
            self.sample, self._stride = self.sample[::2], 2 * self._stride
            self._sampled_rows = sum(len(kept) for _, kept in self.sample)

    def scores(self) -> Floats:
        """Of the sample's candidates."""
        return np.concatenate([found.scores for _, found in self.sample])

    def boxes(self) -> Floats:
        """Of the sample's candidates, from 0 to 1 within their images."""
        sizes = np.tile([size for size, _ in self.sample], 2)
        boxes = [found.xyxy for _, found in self.sample]
        return np.vstack(boxes) / sizes.repeat(list(map(len, boxes)), axis=0)

    def overlaps(self, lowest_score: float) -> Floats:
        """For the sample's strongest candidates, the highest IoU with a stronger of their class."""
        rival_ious = self._classes.index.rival_ious
        return np.concatenate(
            [
                rival_ious(found.xyxy, found.scores, found.labels, lowest_score, _STRONGEST)
                for _, found in self.sample
            ]
        )
