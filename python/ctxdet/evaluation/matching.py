"""Which detections are true, by the VOC rules, for a whole dataset at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Bools, Floats, Ints, ranking
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.tables import Columns, DetectionTable, TruthTable

TRUE, FALSE, IGNORED = 1, 0, -1
MATCH_IOU = 0.5


@dataclass(frozen=True)
class Matches(Columns):
    """For each detection, the true objects that it overlaps most. They serve for any scores.

    Attributes:
        nearest, iou: a row of `truths` of its own class that is no crowd, or -1; and their IoU.
        nearest_of_any_class, iou_with_any_class: the same among all the image's objects.
        ignored: whether it lies on a difficult object or in a crowd.
    """

    detections: DetectionTable
    truths: TruthTable
    nearest: Ints
    iou: Floats
    nearest_of_any_class: Ints
    iou_with_any_class: Floats
    ignored: Bools

    @classmethod
    def of(cls, detections: DetectionTable, truths: TruthTable) -> Self:
        nearest, iou, nearest_of_any_class, iou_with_any_class, share_in_crowd = _core.match_boxes(
            (detections.xyxy, detections.image, detections.label),
            (truths.xyxy, truths.image, truths.label),
            truths.crowd,
        )
        on_difficult = np.append(truths.difficult, False)[nearest]
        ignored = np.where(iou >= MATCH_IOU, on_difficult, share_in_crowd >= MATCH_IOU)
        return cls(
            detections, truths, nearest, iou, nearest_of_any_class, iou_with_any_class, ignored
        )

    @property
    def on_object(self) -> Bools:
        """Whether each lies on an object of its class, even if another found that first."""
        return self.iou >= MATCH_IOU

    def outcomes(self, order: Ints | None = None, min_iou: float = MATCH_IOU) -> Ints:
        """TRUE for each object's first claimant, else FALSE or IGNORED.

        `order` ranks the detections; by default their scores do.
        """
        order = ranking(self.detections.scores) if order is None else order
        claimants = order[((self.iou >= min_iou) & ~self.ignored)[order]]
        firsts = np.full(len(self.truths), len(order))
        np.minimum.at(firsts, self.nearest[claimants], np.arange(len(claimants)))
        outcomes = np.where(self.ignored, IGNORED, FALSE)
        outcomes[claimants[firsts[firsts < len(order)]]] = TRUE
        return outcomes

    def take(self, rows: Ints | slice) -> Self:
        return replace(super().take(rows), detections=self.detections.take(rows))


def match(
    dataset: Dataset, detections: Mapping[str, Detections], classes: Sequence[str]
) -> Matches:
    return Matches.of(
        DetectionTable.of(dataset, detections, classes), TruthTable.of(dataset, classes)
    )
