"""Average precision of a dataset's detections."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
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
    curves: precision and recall at IoU 0.5, by class.
    """

    metric: str
    ap: dict[str, float]
    summary: dict[str, float]
    curves: dict[str, Curve] = field(repr=False)
    matches: Matches = field(repr=False)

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
    curves = {name: Curve.of(matches, label, len(dataset)) for label, name in enumerate(names)}
    curves = {name: curve for name, curve in curves.items() if curve.objects.any()}
    if not curves:
        raise InputError("the dataset has no labelled objects of these classes to evaluate on")
    check_fit(dataset, detections, matches)
    if metric == "coco":
        ap, summary = coco_metrics(dataset, matches)
    else:
        ap, summary = {name: curve.average_precision(metric) for name, curve in curves.items()}, {}
    return Evaluation(metric, ap, summary, curves, matches)
