"""A sliding-window detector on HOG features (Dalal and Triggs, 2005)."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Pixels, ranking
from ctxdet._utils.records import Record
from ctxdet._utils.text import table
from ctxdet.data.boxes import clip, suppress
from ctxdet.data.dataset import Dataset, Sample, map_samples
from ctxdet.data.detections import Detections, DetectionSet
from ctxdet.data.groups import image_groups
from ctxdet.data.images import ImageSource, load_image
from ctxdet.detectors.hog.scan import HogPyramid, Template
from ctxdet.detectors.hog.training import train_templates
from ctxdet.errors import InputError
from ctxdet.evaluation.matching import match
from ctxdet.evaluation.precision import Curve
from ctxdet.evaluation.thresholds import HeldOutCounts
from ctxdet.learn.calibration import Platt, fit_platt
from ctxdet.learn.folds import NO_FOLD, assign_folds
from ctxdet.learn.model import Model, fitting

_FOLDS = 3
_LOWEST_MARGIN = -4.0  # far below the decision boundary: rescoring needs the weak candidates
_NMS_IOU = 0.3
_WINDOWS_PER_DETECTION = 30  # go into suppression
# The templates' logistic output is nearly calibrated, but for the share of true windows.
_UNCALIBRATED, _CALIBRATION_VARIANCES = Platt(1.0, 0.0), Platt(slope=1.0, intercept=9.0)


@dataclass(frozen=True)
class _ClassModel:
    templates: list[Template]
    platt: Platt = _UNCALIBRATED


class HogDetector(Model):
    """Linear templates, scanned over an image pyramid.

    Args:
        classes: those to learn; all by default.
        shapes: the most templates for each class, each for one range of aspect ratios.
        max_detections: for each class and image.
        max_side: larger images are scaled down to this many pixels first.

    Attributes:
        held_out_: the training images' candidates, each from templates that did not see that
            image. Fit a `Rescorer` on these. They are not saved with the model.
    """

    kind = "hog"

    def __init__(
        self,
        classes: Sequence[str] | None = None,
        *,
        shapes: int = 3,
        max_detections: int = 20,
        max_side: int = 640,
        seed: int = 0,
    ) -> None:
        self.classes = classes
        self.shapes = shapes
        self.max_detections = max_detections
        self.max_side = max_side
        self.seed = seed

    @fitting
    def fit(self, dataset: Dataset) -> Self:
        """Learns each class's templates, and `held_out_`."""
        if min(self.shapes, self.max_detections, self.max_side) < 1:
            raise InputError("shapes, max_detections and max_side must be at least 1")
        classes = dataset.learnable_classes(self.classes)
        groups = image_groups(dataset)
        fold = assign_folds(groups, _FOLDS, self.seed)
        trained = train_templates(dataset, classes, fold, self.shapes, self.max_side, self.seed)

        margins: dict[str, Detections] = {}
        for number in np.unique(fold).tolist():
            models = {name: _ClassModel(by_fold[number]) for name, by_fold in trained.items()}
            scan = partial(self._scan_sample, models)
            for sample, found in map_samples(scan, dataset[fold == number], "calibrating"):
                margins[sample.id] = found
        curves = Curve.by_class(match(dataset, margins, classes))
        self.models_, calibrated = {}, {}
        for name, curve in zip(classes, curves, strict=True):
            platt = fit_platt(curve.scores, curve.hits, _UNCALIBRATED, _CALIBRATION_VARIANCES)
            self.models_[name] = _ClassModel(trained[name][NO_FOLD], platt)
            calibrated[name] = replace(curve, scores=platt(curve.scores))
        self._counts: HeldOutCounts | None = HeldOutCounts.of(calibrated, groups)
        self.threshold_ = 0.5
        self.classes_ = classes
        self.held_out_ = DetectionSet(
            {key: self._calibrated(margins[key]) for key in dataset.ids if key in margins}
        )
        self.held_out_.classes = classes
        return self

    def detect(self, image: ImageSource) -> Detections:
        """Candidates down to a low probability, after non-maximum suppression, best first."""
        self._require_fit()
        return self._calibrated(self._scan(self.models_, load_image(image)))

    def detect_all(self, dataset: Dataset) -> Iterator[tuple[str, Detections]]:
        """As `Localizer.detect_all`."""
        self._require_fit()
        for sample, margins in map_samples(
            partial(self._scan_sample, self.models_), dataset, "detecting"
        ):
            yield sample.id, self._calibrated(margins)

    def summary(self) -> str:
        """Each class's templates, as text."""
        self._require_fit()
        rows = [
            [name, ", ".join("{1}x{0}".format(*own.weights.shape) for own in model.templates)]
            for name, model in self.models_.items()
        ]
        return table(["class", "templates, in cells"], rows)

    def to_record(self) -> Record:
        models = [
            {"templates": list(map(asdict, model.templates)), **model.platt._asdict()}
            for model in self.models_.values()
        ]
        return super().to_record() | {
            "class_models": models,
            "counts": self._counts and asdict(self._counts),
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        detector = super().from_record(record)
        detector.models_, detector._counts = {}, HeldOutCounts.from_record(record.get("counts"))
        for name, model in zip(detector.classes_, record["class_models"], strict=True):
            templates = [Template(**template) for template in model["templates"]]
            detector.models_[name] = _ClassModel(
                templates, Platt(model["slope"], model["intercept"])
            )
        return detector

    def _held_out_counts(self, add_boxes: bool) -> HeldOutCounts | None:
        return self._counts

    def _scan_sample(self, models: dict[str, _ClassModel], sample: Sample) -> Detections:
        return self._scan(models, load_image(sample.require_image()))

    def _scan(self, models: dict[str, _ClassModel], pixels: Pixels) -> Detections:
        zooms = (template.zoom for model in models.values() for template in model.templates)
        pyramid = HogPyramid(pixels, self.max_side, max(zooms, default=1))
        parts, most = [], _WINDOWS_PER_DETECTION * self.max_detections
        for name, model in models.items():
            if model.templates:
                scans = [pyramid.scan(own, _LOWEST_MARGIN, most) for own in model.templates]
                boxes = clip(np.vstack([hits.boxes for hits in scans]), pyramid.image_size)
                margins = np.concatenate([hits.margins for hits in scans])
                kept = suppress(boxes, margins, _NMS_IOU, self.max_detections)
                parts.append(Detections(boxes[kept], margins[kept], name))
        return Detections.concatenate(parts)

    def _calibrated(self, margins: Detections) -> Detections:
        scores = np.empty(len(margins))
        for name, model in self.models_.items():
            own = margins.labels == name
            scores[own] = model.platt(margins.scores[own])
        return margins.with_scores(scores)[ranking(scores)]
