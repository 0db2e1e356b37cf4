"""A sliding-window detector on HOG features (Dalal and Triggs, 2005)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Pixels
from ctxdet._utils.store import stored
from ctxdet._utils.text import table
from ctxdet.data.boxes import clip, suppress
from ctxdet.data.dataset import Dataset, Sample, map_samples
from ctxdet.data.detections import Detections, DetectionSet
from ctxdet.data.groups import image_groups
from ctxdet.data.images import ImageSource, load_image
from ctxdet.detectors.hog.scan import HogPyramid, Template
from ctxdet.detectors.hog.training import train_templates
from ctxdet.errors import InputError
from ctxdet.evaluation.matching import IGNORED, TRUE, match
from ctxdet.learn.folds import assign_folds
from ctxdet.learn.linear import fit_logistic
from ctxdet.learn.model import Model, fitting

_FOLDS = 3
_LOWEST_MARGIN = -4.0  # far below the decision boundary: rescoring needs the weak candidates
_NMS_IOU = 0.3


@stored("hog class")
@dataclass(frozen=True)
class _ClassModel:
    """A window's probability is the logistic of `slope * margin + intercept`."""

    templates: list[Template]
    slope: float = 1.0
    intercept: float = 0.0


@stored("hog detector")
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
        if min(self.shapes, self.max_detections, self.max_side) < 1:
            raise InputError("shapes, max_detections and max_side must be at least 1")
        classes = dataset.learnable_classes(self.classes)
        fold = assign_folds(image_groups(dataset), _FOLDS, self.seed)
        trained = train_templates(dataset, classes, fold, self.shapes, self.max_side, self.seed)

        margins: dict[str, Detections] = {}
        for number in np.unique(fold).tolist():
            models = {name: _ClassModel(by_fold[number]) for name, by_fold in trained.items()}
            scan = partial(self._scan_sample, models)
            margins |= {
                one.id: found
                for one, found in map_samples(scan, dataset[fold == number], "calibrating")
            }
        matches = match(dataset, margins, classes)
        outcomes = matches.outcomes()
        self.models_ = {}
        for label, name in enumerate(classes):
            rows = (matches.detections.label == label) & (outcomes != IGNORED)
            design = np.column_stack([matches.detections.scores[rows], np.ones(rows.sum())])
            # The prior is the templates' own logistic output.
            change = fit_logistic(
                design, outcomes[rows] == TRUE, np.array([1.0, 9.0]), offsets=design[:, 0]
            ).weights
            self.models_[name] = _ClassModel(
                trained[name][-1], max(0.05, 1 + float(change[0])), float(change[1])
            )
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
        self._require_fit()
        rows = [
            [name, ", ".join("{1}x{0}".format(*one.weights.shape) for one in model.templates)]
            for name, model in self.models_.items()
        ]
        return table(["class", "templates, in cells"], rows)

    def to_state(self) -> dict[str, object]:
        return {name: value for name, value in super().to_state().items() if name != "held_out_"}

    def _scan_sample(self, models: dict[str, _ClassModel], sample: Sample) -> Detections:
        return self._scan(models, load_image(sample.require_image()))

    def _scan(self, models: dict[str, _ClassModel], pixels: Pixels) -> Detections:
        templates = [template for model in models.values() for template in model.templates]
        pyramid = HogPyramid(pixels, self.max_side, max((one.zoom for one in templates), default=1))
        parts = []
        for name, model in models.items():
            if model.templates:
                hits = [
                    pyramid.scan(one, _LOWEST_MARGIN, 30 * self.max_detections)
                    for one in model.templates
                ]
                boxes = clip(np.vstack([one.boxes for one in hits]), pyramid.image_size)
                margins = np.concatenate([one.margins for one in hits])
                kept = suppress(boxes, margins, _NMS_IOU, self.max_detections)
                parts.append(Detections(boxes[kept], margins[kept], name))
        return Detections.concatenate(parts)

    def _calibrated(self, margins: Detections) -> Detections:
        models = [self.models_[label] for label in margins.labels.tolist()]
        slopes, intercepts = (
            [getattr(one, name) for one in models] for name in ("slope", "intercept")
        )
        found = margins.with_scores(expit(margins.scores * slopes + intercepts))
        return found[np.argsort(-found.scores, kind="stable")]
