"""The gain in AP that a fit measures out of fold, with its interval."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats, Ints, ranking
from ctxdet._utils.parallel import map_tasks
from ctxdet.evaluation.comparison import Estimate
from ctxdet.evaluation.matching import TRUE, Matches
from ctxdet.evaluation.precision import bootstrap_draws, resampled_aps
from ctxdet.rescore.training_set import COCO_IOUS, ClassExamples

_RESAMPLES = 100  # enough for a standard error
_ERRORS_FOR_95_PERCENT = 1.96


class Gain(NamedTuple):
    """At IoU 0.5, and over COCO's thresholds."""

    ap50: Estimate
    coco: Estimate


class GainMeter:
    """Compares scores and boxes with the detector's, on the same resamples of the images."""

    def __init__(self, classes: Sequence[ClassExamples], groups: Ints, seed: int) -> None:
        self._classes = classes
        self._draws = np.vstack([np.ones_like(groups), bootstrap_draws(groups, _RESAMPLES, seed)])
        self._before = self._mean_aps([examples.prior for examples in classes], None, False)

    def __call__(
        self,
        scores: Sequence[Floats],
        boxes: Sequence[Floats] | None = None,
        *,
        added: bool = False,
    ) -> Gain:
        """Each has an entry for each class. `added` says whether the added rows count."""
        by_iou = self._mean_aps(scores, boxes, added) - self._before
        return Gain(_estimate(by_iou[0]), _estimate(by_iou.mean(axis=0)))

    def _mean_aps(
        self, scores: Sequence[Floats], boxes: Sequence[Floats] | None, added: bool
    ) -> Floats:
        """By IoU and draw. A draw that misses a class's objects averages the others."""
        moved = [None] * len(scores) if boxes is None else boxes
        aps = map_tasks(
            partial(self._class_aps, added), list(zip(self._classes, scores, moved, strict=True))
        )
        return np.ma.masked_invalid(list(aps)).mean(axis=0).filled(0)

    def _class_aps(self, added: bool, task: tuple[ClassExamples, Floats, Floats | None]) -> Floats:
        examples, scores, boxes = task
        rows = np.flatnonzero(added | ~examples.added)
        matches, order = examples.matches.take(rows), ranking(scores[rows])
        if boxes is not None:
            matches = Matches.of(replace(matches.detections, xyxy=boxes[rows]), matches.truths)
        hits = [matches.outcomes(order, iou)[order] == TRUE for iou in COCO_IOUS]
        image = matches.detections.image[order]
        return resampled_aps(image, np.array(hits), examples.objects, self._draws)


def _estimate(observed_then_drawn: Floats) -> Estimate:
    value, reach = observed_then_drawn[0], _ERRORS_FOR_95_PERCENT * observed_then_drawn[1:].std()
    return Estimate(float(value), float(value - reach), float(value + reach))
