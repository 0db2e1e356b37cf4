"""How a result file's surest rows lie on a dataset's objects."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxdet.arrays import Array, Floats, Ints
from ctxdet.dataset import Dataset
from ctxdet.evaluation.matching import MATCH_IOU, Table, nearest_truths
from ctxdet.io.rows import Rows

_SUREST_ROWS = 1500  # enough to show any pattern, however large the file


@dataclass(frozen=True)
class Overlaps:
    """For the surest rows of each image, as many as it has objects.

    Attributes:
        labels: each row's own, as a position in `Rows.labels`.
        iou, classes: of the object that it overlaps most, whatever its class.
    """

    labels: Ints
    iou: Floats
    classes: Array

    @property
    def hits(self) -> int:
        return int((self.iou >= MATCH_IOU).sum())

    @property
    def hit_rate(self) -> float:
        return self.hits / max(1, len(self.iou))

    @property
    def fit(self) -> float:
        """Unlike `hits`, this tells a video's frame from the next one."""
        return float(self.iou[self.iou >= MATCH_IOU].sum())

    def votes(self, label_count: int) -> list[Counter[str]]:
        """For each label, how many of its rows lie on objects of each class."""
        votes, on = [Counter[str]() for _ in range(label_count)], self.iou >= MATCH_IOU
        for label, name in zip(self.labels[on].tolist(), self.classes[on].tolist(), strict=True):
            votes[label][name] += 1
        return votes


class Evidence:
    def __init__(self, rows: Rows, dataset: Dataset, placed: Array) -> None:
        """`placed` says which of `rows.images` may be in the dataset."""
        self._rows, self._dataset, self._placed = rows, dataset, placed

    @cached_property
    def _surest(self) -> Array:
        kept = self._rows.read(0, 0)
        for _, records in self._rows.batches():
            is_sure = self._placed[records["image"]]
            if is_sure.sum() > _SUREST_ROWS:
                scores = records["score"][is_sure]
                is_sure &= records["score"] >= np.partition(scores, -_SUREST_ROWS)[-_SUREST_ROWS]
            kept = np.concatenate([kept, records[is_sure]])
            kept = kept[np.argsort(-kept["score"], kind="stable")[:_SUREST_ROWS]]
        return kept

    def overlaps(self, positions: Ints) -> Overlaps:
        """If each of `rows.images` is the dataset's image at that position."""
        records = self._surest[positions[self._surest["image"]] >= 0]
        records = records[np.argsort(positions[records["image"]], kind="stable")]
        used, firsts, images = np.unique(
            positions[records["image"]], return_index=True, return_inverse=True
        )
        samples = [self._dataset[position] for position in used.tolist()]
        counts = np.array([len(sample.truth) for sample in samples], dtype=np.intp)
        if not counts.any():
            return Overlaps(np.empty(0, int), np.empty(0), np.empty(0, str))
        kept = np.arange(len(records)) - firsts[images] < counts[images]
        records, images = records[kept], images[kept]
        xyxy = records["xyxy"]
        if self._rows.normalised:
            xyxy = xyxy * np.tile([sample.size for sample in samples], 2)[images]
        owners = np.repeat(np.arange(len(samples)), counts)
        objects = np.concatenate([sample.truth.xyxy for sample in samples])
        nearest, iou = nearest_truths(
            Table(images, np.zeros_like(images), xyxy),
            Table(owners, np.zeros_like(owners), objects),
            np.ones(len(owners), dtype=bool),
        )
        classes = np.concatenate([sample.truth.labels for sample in samples])[nearest]
        return Overlaps(records["label"], iou, classes)
