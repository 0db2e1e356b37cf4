"""The public face of the context localizer."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Literal, Self

from ctxdet._utils.files import PathLike
from ctxdet._utils.records import Record
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.groups import image_groups
from ctxdet.data.images import ImageSource
from ctxdet.detectors.dense import DenseDetector
from ctxdet.detectors.held_out import HeldOut
from ctxdet.detectors.localizer.exact_search import ExactSearch
from ctxdet.detectors.localizer.explanation import RingExplanation
from ctxdet.detectors.localizer.grid import SearchGrid
from ctxdet.detectors.localizer.images import bounded, labelled_maps, with_only
from ctxdet.detectors.localizer.rare_classes import RareClasses
from ctxdet.detectors.localizer.refined import Refined, RefinedFitter
from ctxdet.detectors.proposer import Proposer
from ctxdet.errors import ConvergenceWarning, InputError
from ctxdet.evaluation.thresholds import HeldOutCounts
from ctxdet.features import Backbone, FeatureMap, SiftWords, extract
from ctxdet.features.extractor import ExtractorFunction
from ctxdet.features.saving import extractor_from_record, extractor_record
from ctxdet.features.source import FeatureMaps, FeatureSource, map_features
from ctxdet.learn.dense import affordable
from ctxdet.learn.folds import FOLDS, assign_folds
from ctxdet.learn.model import Model, fitting

_SIFT = SiftWords(words=2048, branches=32, max_side=None)


class Localizer(Model):
    """A detector that learns from boxes alone: by exact search in context, or by a dense head.

    Args:
        classes: those to learn; all by default.
        features: "sift", "dinov2", or any extractor.
        kernel_weights: how the box, its ring and the whole image are weighed: "learned" by
            multiple kernel learning, "flat", or "restriction" for the box alone.
        theta: the ring's width, in box sides. By default chosen on held-out images.
        cost: the structured SVM's C. Likewise.
        pyramid: the box's parts along each side; 1 for none.
        refine: whether to move the search's boxes and score them again. If not, each box is the
            exact optimum of its score, and that score is a margin and not a probability.
        proposer: one to use in place of the exact search.
        dense_head: whether one proposes too, which needs torch and features that are vectors. By
            default, with a `Backbone` and `refine`. The search then helps only with rare classes.
        cache: a folder in which to keep feature maps. It is not saved with the model.

    Attributes:
        classes_: those that it learned.
        theta_: as chosen.
        cost_: likewise.
        kernel_weights_: for each class, the three kernels' weights, which add up to 1.
        converged_: whether every class's duality gap came within its tolerance.
        report_: AP by class on images that were held out; None if they were too few.
        threshold_: the score with the best F1 on those.
        search_: the detector that searches, if it has one.
        dense_: the detector with a dense head, if it has one.
    """

    kind = "localizer"

    def __init__(
        self,
        classes: Sequence[str] | None = None,
        *,
        features: str | ExtractorFunction = "sift",
        kernel_weights: Literal["learned", "flat", "restriction"] = "learned",
        theta: float | None = None,
        cost: float | None = None,
        pyramid: int = 2,
        refine: bool = True,
        proposer: Proposer | None = None,
        dense_head: bool | None = None,
        cache: PathLike | None = None,
        seed: int = 0,
    ) -> None:
        self.classes = classes
        self.features = features
        self.kernel_weights = kernel_weights
        self.theta = theta
        self.cost = cost
        self.pyramid = pyramid
        self.refine = refine
        self.proposer = proposer
        self.dense_head = dense_head
        self.cache = cache
        self.seed = seed

    @fitting
    def fit(self, dataset: Dataset, *, feature_maps: FeatureMaps | None = None) -> Self:
        """`feature_maps`, by image id, are used in place of running an extractor."""
        search = ExactSearch(
            self.kernel_weights, self.theta, self.cost, self.pyramid, bool(self.refine), self.seed
        )
        fitter = RefinedFitter(
            self.proposer or search, self.kernel_weights, bool(self.refine), self.seed
        )
        classes = dataset.learnable_classes(self.classes)
        source = FeatureSource.fitted(
            self.features, _SIFT, with_only(dataset, classes), feature_maps, self.cache, self.seed
        )
        is_deep = isinstance(source.extractor, Backbone) and self.refine
        has_head = is_deep if self.dense_head is None else self.dense_head
        dataset = (affordable if has_head else bounded)(dataset, classes, self.seed)
        groups = image_groups(dataset)
        folds = assign_folds(groups, FOLDS, self.seed).tolist()
        self.search_: Refined | None
        self.dense_: DenseDetector | None = None
        self.report_: HeldOut | None
        if has_head:
            if not self.refine:
                raise InputError("a dense head's boxes are always refined; drop refine=False")
            with source.extracting_once() as cached:
                rare = RareClasses.fitted(fitter, dataset, folds, classes, cached)
                self.dense_, self.report_ = DenseDetector.fitted(
                    dataset, groups, classes, cached, rare, self.seed
                )
            self.search_ = rare.whole if rare else None
        else:
            images = labelled_maps(dataset, folds, classes, source)
            self.search_, self.report_ = fitter.calibrated(fitter.fit(images, classes), images)
        self.extractor_, self.classes_ = source.extractor, classes
        self.threshold_ = 0.5 if self.refine else 0.0
        if self.report_:
            self.threshold_ = self.report_.operating_point.threshold
        if not self.converged_:
            message = "some classes did not converge; see summary()"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    @property
    def theta_(self) -> float | None:
        return self._search.theta

    @property
    def cost_(self) -> float | None:
        return self._search.cost

    @property
    def kernel_weights_(self) -> dict[str, dict[str, float]]:
        reports = zip(self._search.classes, self._search.reports, strict=True)
        return {name: report["kernel_weights"] for name, report in reports}

    @property
    def converged_(self) -> bool:
        reports = getattr(self.search_ and self.search_.proposer, "reports", ())
        return all(report["converged"] for report in reports)

    def summary(self) -> str:
        """The held-out AP and the settings of each class, as text."""
        self._require_fit()
        parts = (self.search_ and self.search_.proposer.summary(), self.report_)
        return "\n".join(str(part) for part in parts if part)

    def detect(self, image: ImageSource | FeatureMap) -> Detections:
        """Boxes and their probabilities, best first. Keep those above `threshold_`, or your own."""
        self._require_fit()
        return self._detect(extract(self.extractor_, image, self.cache))

    def detect_all(
        self, dataset: Dataset, feature_maps: FeatureMaps | None = None
    ) -> Iterator[tuple[str, Detections]]:
        """Yields (image id, detections) in order, using all workers. Wrap it in `dict` to keep it.

        An image that cannot be decoded is left out, with an `UnreadableImageWarning`.
        """
        self._require_fit()
        source = FeatureSource(self.extractor_, self.cache, feature_maps)
        return map_features(self._detect, source, dataset, dataset.ids, "detecting")

    def explain(
        self, image: ImageSource | FeatureMap, detections: Detections, index: int
    ) -> RingExplanation:
        """Splits the search's score for one detection among the box, its ring and the image."""
        self._require_fit()
        if (label := str(detections.labels[index])) not in self.classes_:
            raise InputError(f"the model does not know the class {label!r}")
        if not self.search_ or label not in self.search_.classes:
            raise InputError(
                f"only the search explains its scores; fit {label!r} with dense_head=False"
            )
        grid = SearchGrid(extract(self.extractor_, image, self.cache), self._search.grid_side)
        return RingExplanation.of(self._search, grid, detections.xyxy[index], label)

    def export(self, path: PathLike) -> None:
        """The same as `save`: the C++ library's `ctxdet::Localizer` reads model files."""
        self.save(path)

    def to_record(self) -> Record:
        return super().to_record() | {
            "extractor": extractor_record(self.extractor_),
            "search": self.search_.to_record() if self.search_ else None,
            "dense": self.dense_.to_record() if self.dense_ else None,
            "report": asdict(self.report_) if self.report_ else None,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model = super().from_record(record)
        model.extractor_ = extractor_from_record(record["extractor"])
        model.search_ = Refined.from_record(record["search"]) if record["search"] else None
        model.dense_ = DenseDetector.from_record(record["dense"]) if record["dense"] else None
        model.report_ = HeldOut.from_record(record["report"]) if record["report"] else None
        if model.search_ and not isinstance(model.search_.proposer, ExactSearch):
            model.proposer = model.search_.proposer  # so that fitting again keeps it
        return model

    def _held_out_counts(self, add_boxes: bool) -> HeldOutCounts | None:
        return self.report_.counts if self.report_ else None

    @property
    def _search(self) -> ExactSearch:
        if not (self.search_ and isinstance(self.search_.proposer, ExactSearch)):
            raise AttributeError("only the exact search has that, and this model does without it")
        return self.search_.proposer

    def _detect(self, features: FeatureMap, _: object = None) -> Detections:
        searched = self.search_.detect(features) if self.search_ else Detections.empty()
        found = self.dense_.detect(features, searched) if self.dense_ else searched
        return Detections.unchecked(found.xyxy, found.scores, found.labels, {})
