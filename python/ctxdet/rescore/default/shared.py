"""The functions that all classes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.learn.design import FREE, BlockFit, Design, Variances, Weights
from ctxdet.learn.folds import NO_FOLD
from ctxdet.learn.mkl import learn_kernel_weights
from ctxdet.rescore.default.subsampling import Subsample
from ctxdet.rescore.embedding import BIAS, PRIOR, Embedding
from ctxdet.rescore.training_set import ClassExamples


class Effort(NamedTuple):
    """The variances are of a cue's part of the margin, before its kernel weight."""

    shared_rows: int
    class_rows: int
    landmark_share: float
    mkl_rounds: int
    shared_variances: tuple[float, ...]
    class_variances: tuple[float, ...]  # smaller: a class has less to learn from
    image_share: float = 1.0  # to learn from


# More of anything adds time and memory, but next to no accuracy.
FULL = Effort(30_000, 3000, 1.0, 2, (0.1, 0.5, 2.5), (0.03, 0.15, 0.75))
QUICK = Effort(6000, 1000, 0.4, 0, (0.7,), (0.1,))


@dataclass(frozen=True)
class SharedFit:
    """`by_fold` has the fit that did not see each fold, and under `NO_FOLD` that of all."""

    variance: float
    kernel_weights: dict[str, float]
    by_fold: dict[int, BlockFit]


def blocks_of(embedding: Embedding, part: Subsample) -> dict[str, Floats]:
    prior = part.examples.prior[part.rows]
    return embedding(part.examples.cue_rows, part.rows) | {PRIOR: prior, BIAS: np.ones_like(prior)}


def log_losses(classes: Sequence[ClassExamples], margins: Sequence[Floats]) -> Floats:
    """Of every row. They tell models apart far more surely than AP does."""
    pairs = zip(classes, margins, strict=True)
    return np.concatenate([_log_loss(examples.targets, own) for examples, own in pairs])


def _log_loss(targets: Floats, margins: Floats) -> Floats:
    return np.logaddexp(0, margins) - targets * margins


def fit_shared(embedding: Embedding, subsamples: Sequence[Subsample], effort: Effort) -> SharedFit:
    """Learns the kernel weights, and then chooses the variance by out-of-fold loss."""
    problem = _Problem.of(embedding, subsamples)
    kernel_weights, start = learn_kernel_weights(
        lambda variances, start: [problem.fit(variances, NO_FOLD, start).weights],
        dict.fromkeys(embedding.cues, float(np.median(effort.shared_variances))),
        effort.mkl_rounds,
    )
    folds = np.unique(np.concatenate([part.examples.fold for part in subsamples])).tolist()
    path = partial(problem.fit_path, kernel_weights, effort.shared_variances)
    # Folds keep the workers evenly busy. The fit on all rows then shares its own work out.
    paths = dict(zip(folds, map_tasks(path, folds, "fitting what classes share"), strict=True))
    variance = min(
        effort.shared_variances,
        key=lambda variance: sum(problem.loss(paths[fold][variance], fold) for fold in folds),
    )
    by_fold = {fold: fits[variance] for fold, fits in paths.items()}
    by_fold[NO_FOLD] = problem.fit_path(kernel_weights, [variance], NO_FOLD, start)[variance]
    return SharedFit(variance, kernel_weights, by_fold)


@dataclass(frozen=True)
class _Problem:
    design: Design
    targets: Floats
    counts: Floats
    fold: Ints

    @classmethod
    def of(cls, embedding: Embedding, subsamples: Sequence[Subsample]) -> "_Problem":
        parts = map_tasks(partial(blocks_of, embedding), subsamples)
        targets = np.concatenate([part.targets for part in subsamples])
        counts = np.concatenate([part.counts for part in subsamples])
        fold = np.concatenate([part.fold for part in subsamples])
        return cls(Design.stacked(parts, len(targets)), targets, counts, fold)

    def fit(self, variances: Variances, left_out: int, start: Weights | None) -> BlockFit:
        variances = {**variances, PRIOR: FREE, BIAS: FREE}
        counts = np.where(self.fold == left_out, 0, self.counts)
        return self.design.fit(self.targets, variances, counts=counts, start=start)

    def fit_path(
        self,
        kernel_weights: dict[str, float],
        path: Sequence[float],
        left_out: int,
        start: Weights | None = None,
    ) -> dict[float, BlockFit]:
        """A fit for each variance, each of which starts from the last."""
        fits = {}
        for variance in path:
            variances = {cue: variance * weight for cue, weight in kernel_weights.items()}
            fits[variance] = self.fit(variances, left_out, start)
            start = fits[variance].weights
        return fits

    def loss(self, fit: BlockFit, fold: int) -> float:
        margins = self.design.margins(fit.weights, self.design.columns)
        return float(np.where(self.fold == fold, self.counts, 0) @ _log_loss(self.targets, margins))
