"""The public face of the context localizer."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from typing import Literal, Self

from scipy.special import expit

import ctxdet._core as _core
from ctxdet._utils.arrays import ranking
from ctxdet._utils.files import PathLike
from ctxdet._utils.records import Record, part_from_record
from ctxdet.data.boxes import suppress_by_class
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.images import ImageSource
from ctxdet.detectors.localizer.exact_search import ExactSearch
from ctxdet.detectors.localizer.explanation import RingExplanation
from ctxdet.detectors.localizer.grid import SearchGrid
from ctxdet.detectors.localizer.images import labelled_maps
from ctxdet.detectors.proposer import Proposer
from ctxdet.errors import ConvergenceWarning, InputError
from ctxdet.features import FeatureMap, SiftWords, extract
from ctxdet.features.extractor import ExtractorFunction
from ctxdet.features.saving import extractor_from_record, extractor_record
from ctxdet.features.source import FeatureMaps, FeatureSource, map_features
from ctxdet.learn.model import Model, fitting
from ctxdet.rescore.linear import CUE_TYPES, LinearFitter
from ctxdet.rescore.stage import SecondStage

# Those that a model file can name.
PROPOSERS: dict[str, type[Proposer]] = {ExactSearch.name: ExactSearch}

_SIFT = SiftWords(words=2000)


class Localizer(Model):
    """A detector that searches exactly for the boxes that score best with their context.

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
        cache: a folder in which to keep feature maps. It is not saved with the model.

    Attributes:
        classes_, theta_, cost_: as fitted.
        kernel_weights_: for each class, the three kernels' weights, which add up to 1.
        converged_: whether every class's duality gap came within its tolerance.
        proposer_, second_stage_: the two stages. The second is None without `refine`.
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
        self.cache = cache
        self.seed = seed

    @fitting
    def fit(self, dataset: Dataset, *, feature_maps: FeatureMaps | None = None) -> Self:
        """`feature_maps`, by image id, are used in place of running an extractor."""
        search = ExactSearch(
            self.kernel_weights, self.theta, self.cost, self.pyramid, bool(self.refine), self.seed
        )
        proposer = copy.deepcopy(self.proposer) or search
        classes = dataset.learnable_classes(self.classes)
        source = FeatureSource.fitted(
            self.features, _SIFT, dataset, feature_maps, self.cache, self.seed
        )
        images = labelled_maps(dataset, classes, source, self.seed)
        proposer.fit(images, classes)
        second_stage = LinearFitter(
            images,
            classes,
            proposer.propose,
            proposer.score_weight,
            uses_context=self.kernel_weights != "restriction",
            learns_kernel_weights=self.kernel_weights == "learned",
            seed=self.seed,
        )
        self.second_stage_ = second_stage.fit() if self.refine else None
        self.proposer_, self.extractor_ = proposer, source.extractor
        self.classes_, self.threshold_ = classes, 0.5 if self.refine else 0.0
        if isinstance(proposer, ExactSearch) and not self.converged_:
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
        reports = zip(self.classes_, self._search.reports, strict=True)
        return {name: report["kernel_weights"] for name, report in reports}

    @property
    def converged_(self) -> bool:
        return all(report["converged"] for report in self._search.reports)

    def summary(self) -> str:
        self._require_fit()
        return self.proposer_.summary()

    def detect(self, image: ImageSource | FeatureMap) -> Detections:
        """A few boxes for each class, best first. Keep those above `threshold_`, or your own."""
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
        grid = SearchGrid(extract(self.extractor_, image, self.cache))
        return RingExplanation.of(self._search, grid, detections.xyxy[index], label)

    def export(self, path: PathLike) -> None:
        """The same as `save`: the C++ library's `ctxdet::Localizer` reads model files."""
        self.save(path)

    def to_record(self) -> Record:
        if PROPOSERS.get(self.proposer_.name) is not type(self.proposer_):
            raise InputError(f"to save the proposer {self.proposer_.name!r}, add it to PROPOSERS")
        return super().to_record() | {
            "extractor": extractor_record(self.extractor_),
            "proposer": self.proposer_.to_record(),
            "second_stage": self.second_stage_.to_record() if self.second_stage_ else None,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model, stage = super().from_record(record), record["second_stage"]
        model.extractor_ = extractor_from_record(record["extractor"])
        model.proposer_ = part_from_record(record["proposer"], PROPOSERS, "proposer")
        model.second_stage_ = SecondStage.from_record(stage, CUE_TYPES) if stage else None
        if not isinstance(model.proposer_, ExactSearch):
            model.proposer = model.proposer_  # so that fitting again keeps it
        return model

    @property
    def _search(self) -> ExactSearch:
        if not isinstance(self.proposer_, ExactSearch):
            raise AttributeError(f"only the exact search has that, not {self.proposer_.name!r}")
        return self.proposer_

    def _detect(self, features: FeatureMap, _: object = None) -> Detections:
        features = features.in_single_precision()
        found = self.proposer_.propose(features, self.classes_, _core.PROPOSAL_COUNT)
        if others := set(found.labels.tolist()) - set(self.classes_):
            raise InputError(
                f"the proposer gave the class {min(others)!r}, which was not asked for"
            )
        xyxy, scores, labels = found.xyxy, found.scores, found.labels
        if self.second_stage_ is not None and len(found):
            xyxy, log_odds, _ = self.second_stage_.apply(
                found, features.image_size, features, move=True
            )
            kept, xyxy = suppress_by_class(
                xyxy, log_odds, labels, _core.FINAL_IOU, _core.VOTING_IOU
            )
            scores, labels = expit(log_odds[kept]), labels[kept]
        order = ranking(scores)
        return Detections(xyxy[order], scores[order], labels[order])
