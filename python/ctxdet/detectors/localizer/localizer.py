"""The public face of the context localizer."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Literal, Self

import ctxdet._core as _core
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileOutput
from ctxdet._utils.parallel import map_tasks
from ctxdet._utils.store import stored
from ctxdet._utils.text import table
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.images import ImageSource
from ctxdet.detectors.localizer.explanation import RingExplanation
from ctxdet.detectors.localizer.export import EXPORT, exported
from ctxdet.detectors.localizer.joint import KERNELS, JointLayout, Scene
from ctxdet.detectors.localizer.photos import prepare
from ctxdet.detectors.localizer.training import STARTING_WEIGHTS, THETAS, Trainer
from ctxdet.errors import ConvergenceWarning, InputError
from ctxdet.features import Extractor, FeatureMap, SiftWords, extract
from ctxdet.features.extraction import FeatureMaps, FeatureSource, map_features
from ctxdet.learn.model import Model, fitting

_SIFT = SiftWords(words=2000)


@stored("localizer")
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
        cache: a folder in which to keep feature maps. It is not saved with the model.

    Attributes:
        classes_, theta_, cost_: as fitted.
        kernel_weights_: for each class, the three kernels' weights, which add up to 1.
        converged_: whether every class's duality gap came within its tolerance.
    """

    def __init__(
        self,
        classes: Sequence[str] | None = None,
        *,
        features: str | Extractor = "sift",
        kernel_weights: Literal["learned", "flat", "restriction"] = "learned",
        theta: float | None = None,
        cost: float | None = None,
        pyramid: int = 2,
        refine: bool = True,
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
        self.cache = cache
        self.seed = seed

    @fitting
    def fit(self, dataset: Dataset, *, feature_maps: FeatureMaps | None = None) -> Self:
        """`feature_maps`, by image id, are used in place of running an extractor."""
        self._check_settings()
        classes = dataset.learnable_classes(self.classes)
        source = FeatureSource.fitted(
            self.features, _SIFT, dataset, feature_maps, self.cache, self.seed
        )
        photos, kernel = prepare(dataset, classes, source, self.seed)
        wholes = [one.scene.core.whole for one in photos if not one.mirrored]
        layout = JointLayout.of(
            wholes, THETAS[0] if self.theta is None else self.theta, self.pyramid
        )
        trainer = Trainer(photos, kernel, self.kernel_weights, self.seed)
        self.layout_, self.cost_ = trainer.choose(classes, layout, self.cost, self.theta)
        models = map_tasks(
            partial(trainer.fit, self.layout_, self.cost_, self.refine), classes, "fitting"
        )
        self.models_ = dict(zip(classes, models, strict=True))
        self.basis_, self.extractor_ = kernel.basis, source.extractor
        self.threshold_ = 0.5 if self.refine else 0.0
        self.classes_ = classes
        if not self.converged_:
            warnings.warn(
                "some classes did not converge; see summary()", ConvergenceWarning, stacklevel=3
            )
        return self

    @property
    def theta_(self) -> float:
        return self.layout_.theta

    @property
    def kernel_weights_(self) -> dict[str, dict[str, float]]:
        return {name: model.kernel_weights for name, model in self.models_.items()}

    @property
    def converged_(self) -> bool:
        return all(model.converged for model in self.models_.values())

    def summary(self) -> str:
        self._require_fit()
        rows = [
            [
                name,
                *(f"{weight:.2f}" for weight in model.kernel_weights.values()),
                *(
                    str(model.passes),
                    f"{model.gap:.1%}",
                    "converged" if model.converged else "not converged",
                ),
            ]
            for name, model in self.models_.items()
        ]
        settings = f"cost {self.cost_:g} and theta {self.theta_:.3f}"
        heading = f"Kernel weights ({self.kernel_weights}), with {settings}:"
        return heading + "\n" + table(["class", *KERNELS, "passes", "duality gap", ""], rows)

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
        if (label := str(detections.labels[index])) not in self.models_:
            raise InputError(f"the model does not know the class {label!r}")
        scene = Scene(extract(self.extractor_, image, self.cache))
        return RingExplanation.of(
            scene, detections.xyxy[index], label, self.models_[label], self.layout_, self.basis_
        )

    def export(self, path: PathLike) -> None:
        """Writes the codebook and weights for the C++ library's `ctxdet::Localizer`."""
        self._require_fit()
        with FileOutput(path, EXPORT).open() as file:
            file.write(self._exported())

    def _exported(self) -> bytes:
        return exported(self.extractor_, self.layout_, self.basis_, self.models_)

    @cached_property
    def _detector(self) -> _core.Localizer:
        return _core.Localizer(self._exported())

    def _detect(self, features: FeatureMap, _: object = None) -> Detections:
        rows, labels = self._detector.detect(
            features.values, features.vocabulary, features.image_size
        )
        return Detections(rows[:, :4], rows[:, 4], [self.classes_[label] for label in labels])

    def _check_settings(self) -> None:
        if self.kernel_weights not in STARTING_WEIGHTS:
            raise InputError(
                f"kernel_weights must be learned, flat or restriction, not {self.kernel_weights!r}"
            )
        if not (self.cost is None or self.cost > 0):
            raise InputError(f"cost must be positive, not {self.cost}")
        if not (self.theta is None or 0 <= self.theta <= 100) or self.pyramid not in range(1, 9):
            raise InputError("theta must be from 0 to 100, and pyramid from 1 to 8")
