"""How a result file's surest rows lie on a dataset's objects."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxdet._utils.arrays import Array, Bools, Floats, Ints, ranking
from ctxdet.data.dataset import Dataset
from ctxdet.data.tables import DetectionTable, TruthTable
from ctxdet.evaluation.matching import MATCH_IOU, Matches
from ctxdet.io.rows import Rows

_SUREST_ROWS = 1500  # enough to show any pattern, however large the file


@dataclass(frozen=True)
class Overlaps:
    """For the surest rows of images that have objects, image by image from the highest score down.

    Attributes:
        labels: each row's own, as a position in `Rows.labels`.
        objects, classes, iou: of the object that it overlaps most, whatever its class.
        leading: whether fewer rows of its label come before it than the image has objects.
    """

    labels: Ints
    objects: Ints
    classes: Array
    iou: Floats
    leading: Bools

    @cached_property
    def _finders(self) -> Ints:
        """The surest row on each object."""
        on = np.flatnonzero(self.iou >= MATCH_IOU)
        return on[np.unique(self.objects[on], return_index=True)[1]]

    @property
    def fit(self) -> float:
        """Unlike a count of the objects found, this tells a video's frame from the next one."""
        return float(self.iou[self._finders].sum())

    def votes(self, label_count: int) -> list[Counter[str]]:
        """For each label, how many objects of each class it is the first to find."""
        votes = [Counter[str]() for _ in range(label_count)]
        labels, classes = self.labels[self._finders], self.classes[self._finders]
        for label, name in zip(labels.tolist(), classes.tolist(), strict=True):
            votes[label][name] += 1
        return votes

    def tries_and_hits(self, label_count: int) -> tuple[Ints, Ints]:
        """For each label, its leading rows, and those of them that lie on an object."""
        tries = self.labels[self.leading]
        hits = tries[self.iou[self.leading] >= MATCH_IOU]
        return np.bincount(tries, minlength=label_count), np.bincount(hits, minlength=label_count)


class Evidence:
    def __init__(self, rows: Rows, dataset: Dataset, placed: Array) -> None:
        """`placed` says which of `rows.images` may be in the dataset."""
        self._rows, self._dataset, self._placed = rows, dataset, placed
        self._known: dict[bytes, Overlaps] = {}

    @cached_property
    def _surest(self) -> Array:
        kept = self._rows.read(0, 0)
        for _, records in self._rows.batches():
            rows = np.flatnonzero(self._placed[records["image"]])
            rows = rows[ranking(records["score"][rows])[:_SUREST_ROWS]]
            kept = np.concatenate([kept, records.take(rows)])
            kept = kept.take(ranking(kept["score"])[:_SUREST_ROWS])
        return kept

    def overlaps(self, positions: Ints) -> Overlaps:
        """If each of `rows.images` is the dataset's image at that position."""
        if (key := positions.tobytes()) not in self._known:
            self._known[key] = self._overlaps(positions)
        return self._known[key]

    def _overlaps(self, positions: Ints) -> Overlaps:
        records = self._surest[positions[self._surest["image"]] >= 0]
        records = records[np.argsort(positions[records["image"]], kind="stable")]
        used, images = np.unique(positions[records["image"]], return_inverse=True)
        samples = [self._dataset[position] for position in used.tolist()]
        counts = np.array([len(sample.truth) for sample in samples], dtype=np.intp)
        if not counts.any():
            nothing = np.empty(0, dtype=np.intp)
            return Overlaps(nothing, nothing, nothing, np.empty(0), np.empty(0, dtype=bool))
        records, images = records[counts[images] > 0], images[counts[images] > 0]
        xyxy = records["xyxy"]
        if self._rows.normalised:
            xyxy = xyxy * np.tile([sample.size for sample in samples], 2)[images]
        no_class = np.full(len(images), -1)
        detections = DetectionTable((), len(samples), images, no_class, xyxy, records["score"])
        matches = Matches.of(detections, TruthTable.of(samples, ()))
        nearest, iou = matches.nearest_of_any_class, matches.iou_with_any_class
        classes = np.concatenate([sample.truth.labels for sample in samples])[nearest]
        image_and_label = images * len(self._rows.labels) + records["label"]
        leading = _earlier_alike(image_and_label) < counts[images]
        return Overlaps(records["label"], nearest, classes, iou, leading)


def _earlier_alike(values: Ints) -> Ints:
    """For each value, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts
