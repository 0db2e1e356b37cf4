"""Training the context localizer: choosing its settings on held-out images, then fitting on all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import map_tasks
from ctxdet._utils.store import stored
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.data.detections import Detections
from ctxdet.detectors.localizer.joint import KERNELS, JointLayout, Photo
from ctxdet.detectors.localizer.refinement import fit_refinement
from ctxdet.detectors.localizer.structured import StructuredSVM
from ctxdet.errors import InputError
from ctxdet.evaluation.matching import match
from ctxdet.evaluation.precision import Curve
from ctxdet.learn.kernels import Nystrom

STARTING_WEIGHTS = {
    "learned": (1.0, 1.0, 1.0),
    "flat": (1.0, 1.0, 1.0),
    "restriction": (1.0, 0.0, 0.0),
}
THETAS = ((2**0.5 - 1) / 2, 2**-0.5)  # a ring of the box's own area, and the paper's

_COSTS = (0.4, 1.2, 3.6)
_UNTESTED_COST = _COSTS[1]
_SEARCH_WEIGHT = 2.5
_TOLERANCE = 0.1  # the duality gap, as a share of the objective
_TRIAL_PASSES, _FINAL_PASSES = 8, 100


@stored("refiner")
@dataclass(frozen=True, eq=False)
class Refiner:
    """`search_weight` is how much a box's score from the search counts in its new log-odds."""

    weights: Floats
    global_term: tuple[Floats, float]
    search_weight: float


@stored("localizer class")
@dataclass(frozen=True, eq=False)
class ClassModel:
    """Attributes:
    box_weights: on the joint features.
    global_term: (coefficients on the global kernel's basis, constant).
    kernel_weights: beta of Eq. 4, adding up to 1.
    gap: the duality gap at the end, as a share of the objective.
    """

    box_weights: Floats
    global_term: tuple[Floats, float]
    refinement: Refiner | None
    kernel_weights: dict[str, float]
    converged: bool
    passes: int
    gap: float


@dataclass(frozen=True)
class Trainer:
    photos: Sequence[Photo]
    global_kernel: Nystrom
    weighting: str
    seed: int

    def choose(
        self, classes: Sequence[str], layout: JointLayout, cost: float | None, theta: float | None
    ) -> tuple[JointLayout, float]:
        """Whichever of cost and theta is None, by mean AP: one class's own is too noisy."""
        costs = _COSTS if cost is None else _path_to(cost)
        thetas = THETAS if theta is None and self.weighting != "restriction" else [layout.theta]
        testable = [
            name
            for name in classes
            if self._shows(name, held_out=True) and self._shows(name, held_out=False)
        ]
        if not testable or (cost is not None and len(thetas) == 1):
            return layout, _UNTESTED_COST if cost is None else cost

        def mean_ap(trial: JointLayout, path: Sequence[float], what: str) -> Floats:
            return np.mean(
                list(map_tasks(partial(self._try, trial, path), testable, f"choosing {what}")),
                axis=0,
            )

        along = mean_ap(layout, costs, "the cost")
        # A higher cost converges more slowly, so it must be clearly better.
        best = int(np.argmax(along >= along.max() - 0.003)) if cost is None else len(costs) - 1
        layouts = [layout, *(replace(layout, theta=other) for other in thetas[1:])]
        scores = [
            along[best],
            *(mean_ap(one, costs[: best + 1], "theta")[-1] for one in layouts[1:]),
        ]
        return layouts[int(np.argmax(scores))], costs[best]

    def fit(self, layout: JointLayout, cost: float, refine: bool, label: str) -> ClassModel:
        if not (self._shows(label, held_out=True) or self._shows(label, held_out=False)):
            raise InputError(f"no image that shows the class {label!r} could be read")
        svm = self._svm(layout, self.photos, label)
        for step in _path_to(cost):
            converged = svm.fit(step, _TOLERANCE, _FINAL_PASSES if step == cost else _TRIAL_PASSES)
        shares = dict(
            zip(KERNELS, (svm.kernel_weights / svm.kernel_weights.sum()).tolist(), strict=True)
        )
        model = ClassModel(
            svm.box_weights,
            self._global_term(svm.global_weights, svm.bias),
            None,
            shares,
            converged,
            svm.passes,
            svm.relative_gap,
        )
        if not refine:
            return model
        del svm  # its dual solution is large
        weights, on_global, constant = fit_refinement(
            self.photos, label, layout, model.box_weights, *self._weighting, self.seed
        )
        return replace(
            model,
            refinement=Refiner(weights, self._global_term(on_global, constant), _SEARCH_WEIGHT),
        )

    @property
    def _weighting(self) -> tuple[Floats, bool]:
        return np.array(STARTING_WEIGHTS[self.weighting]), self.weighting == "learned"

    def _global_term(self, weights: Floats, constant: float) -> tuple[Floats, float]:
        coefficients, centring = self.global_kernel.expansion(weights)
        return coefficients, centring + constant

    def _shows(self, label: str, held_out: bool) -> bool:
        return any(
            label in one.truth.labels[~one.truth.ignored]
            for one in self.photos
            if one.held_out == held_out
        )

    def _svm(self, layout: JointLayout, photos: Sequence[Photo], label: str) -> StructuredSVM:
        return StructuredSVM(layout, photos, label, *self._weighting, self.seed)

    def _try(self, layout: JointLayout, costs: Sequence[float], label: str) -> list[float]:
        """The AP of each held-out image's best box, at each cost."""
        svm = self._svm(layout, [one for one in self.photos if not one.held_out], label)
        test = [one for one in self.photos if one.held_out and not one.mirrored]
        dataset = Dataset(
            Sample(str(i), None, one.scene.map.image_size, one.truth) for i, one in enumerate(test)
        )
        results = []
        for cost in costs:
            svm.fit(cost, _TOLERANCE, _TRIAL_PASSES)
            found = {}
            for sample, (scene, _, global_features, *_) in zip(dataset, test, strict=True):
                best = scene.core.best_box(layout.core, svm.box_weights, np.empty((0, 4)), -np.inf)
                scores = best[:, 4] + svm.global_weights @ global_features
                found[sample.id] = Detections(scene.to_pixels(best[:, :4]), scores, label)
            results.append(Curve.by_class(match(dataset, found, [label]))[0].average_precision())
        return results


def _path_to(cost: float) -> list[float]:
    """Rising costs that end in `cost`. Each one's solution is a good start for the next."""
    return [*(step for step in _COSTS if step < cost), cost]
