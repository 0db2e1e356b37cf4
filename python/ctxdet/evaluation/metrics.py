"""Average precision of a dataset's detections."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ctxdet.dataset import Dataset
from ctxdet.detections import Detections
from ctxdet.errors import InputError
from ctxdet.evaluation.coco import coco_metrics
from ctxdet.evaluation.matching import Matches, match
from ctxdet.evaluation.precision import Curve
from ctxdet.evaluation.sanity import check_fit

METRICS = {
    "voc07": "VOC07 11-point AP at IoU 0.5",
    "voc": "VOC all-point AP at IoU 0.5",
    "coco": "COCO AP at IoU 0.5 to 0.95",
}


@dataclass(frozen=True)
class Evaluation:
    """Attributes:
    metric: "voc07", "voc" or "coco".
    ap: from 0 to 1, for each evaluated class that has objects to find.
    summary: COCO's further figures, such as "AP50"; empty for the VOC metrics.
    """

    metric: str
    ap: dict[str, float]
    summary: dict[str, float]
    matches: Matches = field(repr=False)
    image_count: int = field(repr=False)

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """Precision and recall at IoU 0.5, by class."""
        curves = zip(
            self.matches.classes, Curve.by_class(self.matches, self.image_count), strict=True
        )
        return {name: curve for name, curve in curves if curve.objects.any()}

    @property
    def mean_ap(self) -> float:
        return sum(self.ap.values()) / len(self.ap)

    def to_dict(self) -> dict[str, Any]:
        figures = {"metric": self.metric, "mean_ap": self.mean_ap, "ap": self.ap}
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
        classes: those to average over. By default all, or, for detections read from devkit
            files, those that have a file.
    """
    if not isinstance(detections, Mapping):
        detections = dict(detections)
    metric = (metric or dataset.metric).lower()
    if metric not in METRICS:
        raise InputError(f"the metric must be voc07, voc or coco, not {metric!r}")
    if classes is None and (claimed := getattr(detections, "classes", None)):
        classes = [name for name in dataset.classes if name in claimed] or None
    names = dataset.select_classes(classes)
    matches = match(dataset, detections, names)
    if not (matches.truths.label[~(matches.truths.difficult | matches.truths.crowd)] >= 0).any():
        raise InputError("the dataset has no labelled objects of these classes to evaluate on")
    check_fit(dataset, detections, matches)
    if metric == "coco":
        return Evaluation(metric, *coco_metrics(dataset, matches), matches, len(dataset))
    result = Evaluation(metric, {}, {}, matches, len(dataset))
    result.ap.update(
        {name: curve.average_precision(metric) for name, curve in result.curves.items()}
    )
    return result
