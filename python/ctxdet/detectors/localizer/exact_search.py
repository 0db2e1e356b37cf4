"""The paper's model as a proposer: the boxes that score best under its three kernels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import map_tasks
from ctxdet._utils.records import Record, flattened
from ctxdet._utils.text import table
from ctxdet.data.detections import PROPOSER, Detections
from ctxdet.data.object_sizes import small_object_side
from ctxdet.detectors.localizer.grid import KERNELS, LEAST_SIDE, JointLayout, SearchGrid
from ctxdet.detectors.localizer.size_bands import size_bands
from ctxdet.detectors.localizer.structured import GridImage
from ctxdet.detectors.localizer.training import STARTING_WEIGHTS, THETAS, Trainer
from ctxdet.detectors.proposer import Proposer
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.features.source import LabelledMap
from ctxdet.learn.kernels import Nystrom, term_record

_LANDMARKS = 1000  # of the global kernel
_CELLS_ON_A_SMALL_OBJECT, _MOST_SIDE = 3, 160
_LEAST_GOOD_SCORE = -1.0  # where training puts the best box of an image without objects


class ExactSearch(Proposer):
    """The arguments are `Localizer`'s. Fitting fills in `theta` and `cost`.

    Attributes:
        of_each_size: whether to give overlapping boxes of several sizes, for a second stage.
        grid_side: the search grid's cells along the long side.
        bands: for each class, its `size_bands`.
        weights: for each class, on the joint features.
        global_term: each class's function of the whole image (Eq. 3), bias included.
    """

    name = "search"
    score_weight = 2.5  # its margins are near 1 where the log-odds are a few

    classes: list[str]
    average: Floats
    share_scale: float
    grid_side: int
    bands: Floats
    weights: Floats
    global_term: Record
    reports: list[Record]

    def __init__(
        self,
        weighting: str = "learned",
        theta: float | None = None,
        cost: float | None = None,
        pyramid: int = 2,
        of_each_size: bool = True,
        seed: int = 0,
    ) -> None:
        if weighting not in STARTING_WEIGHTS:
            raise InputError(
                f"kernel_weights must be learned, flat or restriction, not {weighting!r}"
            )
        if not (cost is None or cost > 0):
            raise InputError(f"cost must be positive, not {cost}")
        if not (theta is None or 0 <= theta <= 100) or pyramid not in range(1, 9):
            raise InputError("theta must be from 0 to 100, and pyramid from 1 to 8")
        self.weighting, self.theta, self.cost, self.pyramid = weighting, theta, cost, pyramid
        self.of_each_size, self.seed = of_each_size, seed

    def fit(self, images: Sequence[LabelledMap], classes: Sequence[str]) -> Self:
        sizes = (
            (image.truth[np.isin(image.truth.labels, classes)], image.features.image_size)
            for image in images
        )
        self.grid_side = int(
            np.clip(_CELLS_ON_A_SMALL_OBJECT / small_object_side(sizes), LEAST_SIDE, _MOST_SIDE)
        )
        grids = [SearchGrid(image.features, self.grid_side) for image in images]
        wholes = np.array([grid.core.whole for grid in grids])
        originals = wholes[[not image.mirrored for image in images]]
        kernel = Nystrom.of(np.random.default_rng(self.seed).permutation(originals)[:_LANDMARKS])
        on_grids = [
            GridImage(grid, features, image.truth, image.fold, image.mirrored)
            for grid, features, image in zip(grids, kernel(wholes), images, strict=True)
        ]
        trainer = Trainer(on_grids, self.weighting, self.seed)
        theta = THETAS[0] if self.theta is None else self.theta
        layout = JointLayout.of(originals, theta, self.pyramid)
        layout, self.cost = trainer.choose(classes, layout, self.cost, self.theta)
        fits = list(map_tasks(partial(trainer.fit, layout, self.cost), classes, "fitting"))

        self.classes, self.reports = list(classes), [fit.report for fit in fits]
        self.average, self.share_scale, self.theta, _ = layout
        self.weights = np.array([fit.on_joint_features for fit in fits])
        self.bands = np.array([size_bands(images, name, _LEAST_GOOD_SCORE) for name in classes])
        terms = {}
        for label, fit in enumerate(fits):
            term = kernel.expansion(fit.on_global_features)
            terms[label] = replace(term, constant=term.constant + fit.bias)
        self.global_term = term_record(terms)
        return self

    def with_its_choices(self) -> Self:
        """An unfitted search that need not choose its cost and theta."""
        return type(self)(
            self.weighting, self.theta, self.cost, self.pyramid, self.of_each_size, self.seed
        )

    def propose(self, features: FeatureMap, classes: Sequence[str], count: int) -> Detections:
        wanted = [self.classes.index(name) for name in classes]
        xyxy, scores, labels = self._search.propose(
            features.values, features.vocabulary, features.image_size, wanted, count
        )
        names, proposers = np.array(self.classes)[labels], np.full(len(labels), self.name)
        return Detections.unchecked(xyxy, scores, names, {PROPOSER: proposers})

    @property
    def layout(self) -> JointLayout:
        assert self.theta is not None, "it is fitted"
        return JointLayout(self.average, self.share_scale, self.theta, self.pyramid)

    def summary(self) -> str:
        rows = [
            [
                name,
                *(f"{weight:.2f}" for weight in report["kernel_weights"].values()),
                str(report["passes"]),
                f"{report['gap']:.1%}",
                "converged" if report["converged"] else "not converged",
            ]
            for name, report in zip(self.classes, self.reports, strict=True)
        ]
        settings = f"cost {self.cost:g} and theta {self.theta:.3f}"
        heading = f"Kernel weights ({self.weighting}), with {settings}:"
        return heading + "\n" + table(["class", *KERNELS, "passes", "duality gap", ""], rows)

    @cached_property
    def _search(self) -> _core.ExactSearch:
        return _core.ExactSearch(*flattened(self.to_record()))
