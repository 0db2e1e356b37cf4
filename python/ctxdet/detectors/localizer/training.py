"""Training the exact search: choosing its settings on held-out images, then fitting on all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import map_tasks
from ctxdet._utils.records import Record
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.data.detections import Detections
from ctxdet.detectors.localizer.grid import KERNELS, JointLayout
from ctxdet.detectors.localizer.images import shown_classes
from ctxdet.detectors.localizer.structured import GridImage, StructuredSVM
from ctxdet.errors import InputError
from ctxdet.evaluation.matching import match
from ctxdet.evaluation.precision import Curve

STARTING_WEIGHTS = {
    "learned": (1.0, 1.0, 1.0),
    "flat": (1.0, 1.0, 1.0),
    "restriction": (1.0, 0.0, 0.0),
}
THETAS = ((2**0.5 - 1) / 2, 2**-0.5)  # a ring of the box's own area, and the paper's

_COSTS = (0.4, 1.2, 3.6)
_UNTESTED_COST = 1.2
_CLEARLY_BETTER = 0.003  # in AP; what a higher cost must gain, since it converges more slowly
_TOLERANCE = 0.1  # the duality gap, as a share of the objective
_TRIAL_PASSES, _FINAL_PASSES = 8, 100
_HELD_OUT_FOLD = 0


class ClassWeights(NamedTuple):
    """`report` has beta of Eq. 4 as shares, and how far the solver got."""

    on_joint_features: Floats
    on_global_features: Floats
    bias: float
    report: Record


@dataclass(frozen=True)
class Trainer:
    images: Sequence[GridImage]
    weighting: str
    seed: int

    def choose(
        self, classes: Sequence[str], layout: JointLayout, cost: float | None, theta: float | None
    ) -> tuple[JointLayout, float]:
        """Whichever of cost and theta is None, by mean AP: one class's own is too noisy."""
        costs = list(_COSTS) if cost is None else _path_to(cost)
        other_thetas = THETAS[1:] if theta is None and self.weighting != "restriction" else ()
        train, test = self._split()
        testable = shown_classes(test, shown_classes(train, classes))
        if not testable or (cost is not None and not other_thetas):
            return layout, _UNTESTED_COST if cost is None else cost

        def mean_aps(trial: JointLayout, path: Sequence[float], what: str) -> Floats:
            by_class = map_tasks(partial(self._try, trial, path), testable, f"choosing {what}")
            return np.mean(list(by_class), axis=0)

        by_cost = mean_aps(layout, costs, "the cost")
        if cost is None:
            costs = costs[: 1 + np.argmax(by_cost >= by_cost.max() - _CLEARLY_BETTER)]
        layouts = [layout._replace(theta=other) for other in other_thetas]
        by_layout = [by_cost[len(costs) - 1], *(mean_aps(t, costs, "theta")[-1] for t in layouts)]
        return [layout, *layouts][np.argmax(by_layout)], costs[-1]

    def fit(self, layout: JointLayout, cost: float, label: str) -> ClassWeights:
        if not shown_classes(self.images, [label]):
            raise InputError(f"no image that shows the class {label!r} could be read")
        svm = self._svm(layout, self.images, label)
        for step in _path_to(cost):
            converged = svm.fit(step, _TOLERANCE, _FINAL_PASSES if step == cost else _TRIAL_PASSES)
        shares = (svm.kernel_weights / svm.kernel_weights.sum()).tolist()
        report = {
            "kernel_weights": dict(zip(KERNELS, shares, strict=True)),
            "converged": converged,
            "passes": svm.passes,
            "gap": float(svm.relative_gap),
        }
        return ClassWeights(svm.box_weights, svm.global_weights, svm.bias, report)

    def _split(self) -> tuple[list[GridImage], list[GridImage]]:
        train = [image for image in self.images if image.fold != _HELD_OUT_FOLD]
        held_out = (image for image in self.images if image.fold == _HELD_OUT_FOLD)
        return train, [image for image in held_out if not image.mirrored]

    def _svm(self, layout: JointLayout, images: Sequence[GridImage], label: str) -> StructuredSVM:
        start, learn = np.array(STARTING_WEIGHTS[self.weighting]), self.weighting == "learned"
        return StructuredSVM(layout, images, label, start, learn, self.seed)

    def _try(self, layout: JointLayout, costs: Sequence[float], label: str) -> list[float]:
        """The AP of each held-out image's best box, at each cost."""
        train, test = self._split()
        svm = self._svm(layout, train, label)
        dataset = Dataset(
            Sample(str(index), None, image.grid.features.image_size, image.truth)
            for index, image in enumerate(test)
        )
        results, no_truths = [], np.empty((0, 4))
        for cost in costs:
            svm.fit(cost, _TOLERANCE, _TRIAL_PASSES)
            found = {}
            for key, image in zip(dataset.ids, test, strict=True):
                box, score = image.grid.core.best_box(layout, svm.box_weights, no_truths, -np.inf)
                score += svm.global_weights @ image.global_features
                found[key] = Detections(image.grid.to_pixels(box), score, label)
            [curve] = Curve.by_class(match(dataset, found, [label]))
            results.append(curve.average_precision())
        return results


def _path_to(cost: float) -> list[float]:
    """Rising costs that end in `cost`. Each one's solution is a good start for the next."""
    return [*(step for step in _COSTS if step < cost), cost]
