"""The functions that all classes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.learn.design import FREE, BlockFit, Design, Variances, Weights
from ctxdet.learn.folds import NO_FOLD
from ctxdet.learn.mkl import learn_kernel_weights
from ctxdet.rescore.default.subsampling import Subsample
from ctxdet.rescore.embedding import BIAS, PRIOR, Embedding
from ctxdet.rescore.training_set import ClassExamples

MKL_ROUNDS = 3  # later ones move the kernel weights by little

# Of a cue's part of the margin, before its kernel weight. The path starts from the middle one.
_VARIANCES = (0.3, 1.5, 7.0)
_CLASS_BIASES, _CLASS_BIAS_VARIANCE = "(class biases)", 1.0


@dataclass(frozen=True)
class SharedFit:
    """`by_fold` has the fit that did not see each fold, and under `NO_FOLD` that of all."""

    variance: float
    kernel_weights: dict[str, float]
    by_fold: dict[int, BlockFit]

    def of_class(self, position: int) -> dict[int, Weights]:
        """By fold, the weights on the cues, the prior and the bias for one of the classes."""
        by_fold = {}
        for fold, fit in self.by_fold.items():
            by_fold[fold] = weights = dict(fit.weights)
            weights[BIAS] = weights[BIAS] + weights.pop(_CLASS_BIASES)[position]
        return by_fold


def blocks_of(embedding: Embedding, part: Subsample) -> dict[str, Floats]:
    prior = part.examples.prior[part.rows]
    return embedding(part.examples.cue_rows, part.rows) | {PRIOR: prior, BIAS: np.ones_like(prior)}


def mean_ap(classes: Sequence[ClassExamples], margins: Sequence[Floats]) -> float:
    pairs = zip(classes, margins, strict=True)
    return float(np.mean([examples.average_precision(own) for examples, own in pairs]))


def fit_shared(embedding: Embedding, subsamples: Sequence[Subsample]) -> SharedFit:
    """Learns the kernel weights, and then chooses the variance by out-of-fold AP."""
    classes, problem = [part.examples for part in subsamples], _Problem.of(embedding, subsamples)
    kernel_weights, start = learn_kernel_weights(
        lambda variances, start: [problem.fit(variances, NO_FOLD, start).weights],
        dict.fromkeys(embedding.cues, float(np.median(_VARIANCES))),
        MKL_ROUNDS,
    )
    folds = np.unique(np.concatenate([examples.fold for examples in classes])).tolist()
    path = partial(problem.fit_path, kernel_weights)
    # Folds keep the workers evenly busy. The fit on all rows then shares its own work out.
    paths = dict(zip(folds, map_tasks(path, folds, "fitting what classes share"), strict=True))
    paths[NO_FOLD] = path(NO_FOLD, start)

    options = [
        SharedFit(variance, kernel_weights, {fold: fits[variance] for fold, fits in paths.items()})
        for variance in _VARIANCES
    ]
    by_class = map_tasks(partial(_held_out, embedding, options), list(enumerate(classes)))
    by_option = zip(*by_class, strict=True)
    return options[np.argmax([mean_ap(classes, margins) for margins in by_option])]


@dataclass(frozen=True)
class _Problem:
    design: Design
    targets: Floats
    counts: Floats
    fold: Ints

    @classmethod
    def of(cls, embedding: Embedding, subsamples: Sequence[Subsample]) -> "_Problem":
        indicators = np.eye(len(subsamples), dtype=np.float32)
        parts = (
            blocks | {_CLASS_BIASES: np.tile(indicators[position], (len(blocks[BIAS]), 1))}
            for position, blocks in enumerate(map_tasks(partial(blocks_of, embedding), subsamples))
        )
        targets = np.concatenate([part.targets for part in subsamples])
        counts = np.concatenate([part.counts for part in subsamples])
        fold = np.concatenate([part.fold for part in subsamples])
        return cls(Design.stacked(parts, len(targets)), targets, counts, fold)

    def fit(self, variances: Variances, left_out: int, start: Weights | None) -> BlockFit:
        variances = {**variances, PRIOR: FREE, BIAS: FREE, _CLASS_BIASES: _CLASS_BIAS_VARIANCE}
        counts = np.where(self.fold == left_out, 0, self.counts)
        return self.design.fit(self.targets, variances, counts=counts, start=start)

    def fit_path(
        self, kernel_weights: dict[str, float], left_out: int, start: Weights | None = None
    ) -> dict[float, BlockFit]:
        """A fit for each variance, each of which starts from the last."""
        fits = {}
        for variance in _VARIANCES:
            variances = {cue: variance * weight for cue, weight in kernel_weights.items()}
            fits[variance] = self.fit(variances, left_out, start)
            start = fits[variance].weights
        return fits


def _held_out(
    embedding: Embedding, options: Sequence[SharedFit], task: tuple[int, ClassExamples]
) -> Floats:
    """One class's out-of-fold margins under each option."""
    position, examples = task
    margins = np.empty((len(options), len(examples)))
    for fold in np.unique(examples.fold).tolist():
        rows = np.flatnonzero(examples.fold == fold)
        models = [embedding.model(option.of_class(position)[fold]) for option in options]
        margins[:, rows] = embedding.margins(examples, rows, models)
    return margins
