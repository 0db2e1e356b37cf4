"""Average precision of a dataset's detections."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.evaluation.coco import coco_metrics
from ctxdet.evaluation.matching import Matches, match
from ctxdet.evaluation.precision import Curve
from ctxdet.evaluation.sanity import check_agreement

METRICS = {
    "voc07": "VOC07 11-point AP at IoU 0.5",
    "voc": "VOC all-point AP at IoU 0.5",
    "coco": "COCO AP at IoU 0.5 to 0.95",
}


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found.

    Attributes:
        metric: "voc07", "voc" or "coco".
        ap: from 0 to 1, for each evaluated class that has objects to find.
        summary: COCO's further figures, such as "AP50"; empty for the VOC metrics.
    """

    metric: str
    ap: dict[str, float]
    summary: dict[str, float]
    matches: Matches = field(repr=False)

    @classmethod
    def at_half_iou(cls, matches: Matches, metric: str = "voc") -> "Evaluation":
        result = cls(metric, {}, {}, matches)
        result.ap.update(
            {name: curve.average_precision(metric) for name, curve in result.curves.items()}
        )
        return result

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """Precision and recall at IoU 0.5, by class."""
        curves = zip(self.matches.truths.classes, Curve.by_class(self.matches), strict=True)
        return {name: curve for name, curve in curves if curve.objects.any()}

    @property
    def mean_ap(self) -> float:
        """Over all the classes in `ap`."""
        return sum(self.ap.values()) / len(self.ap)

    @property
    def detected(self) -> list[str]:
        """Those of the evaluated classes that have any detection."""
        found = self.matches.detections
        counts = np.bincount(found.label + 1, minlength=len(found.classes) + 1)[1:]
        return [name for name in compress(found.classes, counts) if name in self.ap]

    @property
    def mean_ap_detected(self) -> float:
        """The mean over `detected` alone, for a detector that looks for only some classes."""
        return float(np.mean([self.ap[name] for name in self.detected] or [0]))

    def to_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        figures = {
            "metric": self.metric,
            "mean_ap": self.mean_ap,
            "mean_ap_detected": self.mean_ap_detected,
            "ap": self.ap,
        }
        return figures | ({"summary": self.summary} if self.summary else {})


def evaluate(
    dataset: Dataset,
    detections: Mapping[str, Detections] | Iterable[tuple[str, Detections]],
    metric: str | None = None,
    classes: Iterable[str] | None = None,
) -> Evaluation:
    """Scores detections, given by image id. An image that is missing from them has none.

    Args:
        metric: "voc07", "voc" or "coco"; the dataset's own by default.
        classes: those to average over. By default all that have objects, detected or not.
    """
    if not isinstance(detections, Mapping):
        detections = dict(detections)
    metric = (metric or dataset.metric).lower()
    if metric not in METRICS:
        raise InputError(f"the metric must be voc07, voc or coco, not {metric!r}")
    names = dataset.select_classes(classes)
    matches = match(dataset, detections, names)
    if not (matches.truths.label[~matches.truths.ignored] >= 0).any():
        hints = dataset.origin.notes if dataset.origin.format == "images" else ()
        raise InputError(
            "; ".join(
                ["the dataset has no labelled objects of these classes to evaluate on", *hints]
            )
        )
    check_agreement(dataset, detections, matches)
    if metric == "coco":
        return Evaluation(metric, *coco_metrics(dataset, matches), matches)
    return Evaluation.at_half_iou(matches, metric)
