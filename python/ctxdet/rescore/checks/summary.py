"""What one pass over many images' candidates shows, in bounded memory."""

import math
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ctxdet._utils.arrays import Floats, ranking
from ctxdet._utils.text import listing
from ctxdet.data.boxes import iou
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


class BatchSummary:
    """Totals over all the images, and an evenly spaced sample of them.

    All but `counts` and `labels` is about the candidates of `classes` alone.

    Attributes:
        counts: of each image's candidates.
        labels: how many candidates each class has.
        images, rows: how many images have candidates, and how many those are.
        lowest, highest: of the scores.
        farthest: the largest coordinate, in pixels.
        outside: how many images have boxes that lie wholly outside them.
        transposed: how many images' boxes fit only if their width and height are swapped.
        rescored: whether any carry the column that rescoring adds.
        sample: of (image size, candidates).
    """

    def __init__(
        self, classes: Collection[str], images: Iterable[tuple[tuple[int, int], Detections]]
    ) -> None:
        """`images` are pairs of a size and candidates."""
        self._classes = frozenset(classes)
        self._stride, self._sampled_rows = 1, 0
        self.counts: list[int] = []
        self.labels: Counter[str] = Counter()
        self.images = self.rows = self.outside = self.transposed = 0
        self.lowest, self.highest, self.farthest = math.inf, -math.inf, 0.0
        self.rescored = False
        self.sample: list[tuple[tuple[int, int], Detections]] = []
        for size, found in images:
            self._add(size, found)

    def warn_of_other_classes(self, rescored: Sequence[str]) -> None:
        if raw := sorted(self.labels.keys() - set(rescored)):
            counts = listing([f"{name} ({self.labels[name]:,})" for name in raw], _NAMED_CLASSES)
            warnings.warn(
                f"the model was not fitted on the class {counts}, so "
                f"{sum(self.labels[name] for name in raw):,} of {self.labels.total():,} rows "
                "keep the detector's raw scores, to which the model's threshold does not apply; "
                f"only those of {listing(rescored, _NAMED_CLASSES)} are calibrated",
                DataWarning,
                stacklevel=4,
            )

    def _add(self, size: tuple[int, int], found: Detections) -> None:
        self.counts.append(len(found))
        self.labels.update(labels := found.labels.tolist())
        if not self._classes.issuperset(labels):
            found = found[[label in self._classes for label in labels]]
        if not len(found):
            return
        # On an image's few rows, argmax takes a fraction of max's time.
        scores, xyxy = found.scores, found.xyxy
        right, bottom = xyxy.item(xyxy[:, 2].argmax(), 2), xyxy.item(xyxy[:, 3].argmax(), 3)
        self.lowest = min(self.lowest, scores.item(scores.argmin()))
        self.highest = max(self.highest, scores.item(scores.argmax()))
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
        self.rows += len(found)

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
        return np.vstack([found.xyxy / (*size, *size) for size, found in self.sample])

    def overlaps(self, lowest_score: float) -> Floats:
        """For the sample's strongest candidates, the highest IoU with a stronger of their class."""
        overlaps = []
        for _, found in self.sample:
            rows = ranking(found.scores)[: min(_STRONGEST, (found.scores >= lowest_score).sum())]
            xyxy, labels = found.xyxy[rows], found.labels[rows]
            pairs = np.triu(iou(xyxy, xyxy) * (labels[:, None] == labels), 1)
            overlaps.append(pairs.max(axis=0, initial=0))
        return np.concatenate(overlaps)
