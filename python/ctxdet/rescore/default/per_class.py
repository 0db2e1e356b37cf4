"""Each class's own functions, on top of the shared ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.learn.design import BlockFit, Design, Variances, Weights
from ctxdet.learn.folds import NO_FOLD
from ctxdet.learn.kernels import Expansion
from ctxdet.learn.mkl import learn_kernel_weights
from ctxdet.rescore.default.shared import Effort, SharedFit, blocks_of, log_losses
from ctxdet.rescore.default.subsampling import Subsample
from ctxdet.rescore.embedding import BIAS, PRIOR, Embedding
from ctxdet.rescore.paper.confidence import Ambiguity, Confidence
from ctxdet.rescore.recipe import ClassFit

_SHARED_CONTEXT = "(shared context)"  # a column that lets the class make more or less of that
# How far a class may depart from the shared model. Classes differ most in their base rates.
_DEPARTURES = {PRIOR: 0.1, BIAS: 0.5, _SHARED_CONTEXT: 0.03}
_ONE_CLASS_NU = 0.5
_TUNING_CLASSES = 10


class _Trial(NamedTuple):
    """One class under one setting. `weights` include the shared ones."""

    weights: Weights
    confidence: Expansion | None
    held_out: Floats
    converged: bool


@dataclass(frozen=True, eq=False)
class _Problem:
    """One class's. `shared` has the shared weights by fold."""

    embedding: Embedding
    subsample: Subsample
    shared: dict[int, Weights]

    def own_weights(self, variances: Variances) -> Weights:
        [fit] = self._fit_path(self._design(), NO_FOLD, [variances], None)
        return fit.weights

    def cross_validate(self, path: Sequence[Variances], d: float) -> list[_Trial]:
        """A trial for each step of the path. Where `d` is not 0, with a confidence function."""
        examples, design = self.subsample.examples, self._design()
        ambiguity = self._ambiguity(d)
        held_out, converged = np.zeros((len(path), len(examples))), True
        # A fold's model also differs in its level, the more so the more true rows it did not see.
        # That would rank whole folds above others, which the final model cannot do.
        unsure = (
            expit(design[PRIOR].ravel()) * expit(-design[PRIOR].ravel()) * self.subsample.counts
        )
        for fold in self.shared:  # the last is NO_FOLD, whose fit is kept
            confidence = (
                ambiguity.fit(self._training_rows(fold), d, _ONE_CLASS_NU) if ambiguity else None
            )
            function = confidence.function if confidence else None
            fits = self._fit_path(design, fold, path, confidence)
            totals = [self._with_shared(fit.weights, fold) for fit in fits]
            converged = converged and all(fit.converged for fit in fits)
            test = np.flatnonzero(examples.fold == fold)
            models = [self.embedding.model(weights, function) for weights in totals]
            levels = np.array([[design.margins(own, own) @ unsure] for own in totals])
            levels /= unsure.sum() + 1e-12
            held_out[:, test] = self.embedding.margins(examples, test, models) - levels
        held_out += levels
        pairs = zip(totals, held_out, strict=True)
        return [_Trial(weights, function, margins, converged) for weights, margins in pairs]

    def _design(self) -> Design:
        unfilled = {_SHARED_CONTEXT: np.zeros(len(self.subsample.rows))}
        return Design.of(blocks_of(self.embedding, self.subsample) | unfilled)

    def _training_rows(self, left_out: int) -> Ints:
        return np.flatnonzero(self.subsample.fold != left_out)

    def _ambiguity(self, d: float) -> Ambiguity | None:
        """None unless the final model has a confidence function: the folds must test its kind."""
        if d == 0:
            return None
        examples, rows = self.subsample.examples, self.subsample.rows
        joined = np.hstack([examples.cue_rows[cue][rows] for cue in self.embedding.cues])
        ambiguity = Ambiguity("gaussian", joined, examples.true[rows])
        return ambiguity if ambiguity.fit(self._training_rows(NO_FOLD), d, _ONE_CLASS_NU) else None

    def _fit_path(
        self, design: Design, fold: int, path: Sequence[Variances], confidence: Confidence | None
    ) -> list[BlockFit]:
        train = confidence.confident if confidence else self._training_rows(fold)
        design, shared = design.take(train), self.shared[fold]
        if confidence is not None:
            for cue in self.embedding.cues:
                design[cue][:] *= confidence.values[train, None]
        context = design.margins(shared, self.embedding.cues)
        design[_SHARED_CONTEXT][:, 0] = context
        offsets = context + design.margins(shared, (PRIOR, BIAS))
        targets, counts = self.subsample.targets[train], self.subsample.counts[train]
        fits: list[BlockFit] = []
        for variances in path:
            start = fits[-1].weights if fits else None
            everything = {**variances, **_DEPARTURES}
            fits.append(
                design.fit(targets, everything, counts=counts, offsets=offsets, start=start)
            )
        return fits

    def _with_shared(self, own: Weights, fold: int) -> Weights:
        shared, gain = self.shared[fold], 1 + own[_SHARED_CONTEXT]
        on_cues = {cue: gain * shared[cue] + own[cue] for cue in self.embedding.cues}
        return on_cues | {name: shared[name] + own[name] for name in (PRIOR, BIAS)}


class PerClass:
    """Learns the kernel weights, and then chooses the variance by out-of-fold loss."""

    def __init__(
        self,
        embedding: Embedding,
        subsamples: Sequence[Subsample],
        shared: SharedFit,
        effort: Effort,
        d: float,
    ) -> None:
        by_fold = {fold: fit.weights for fold, fit in shared.by_fold.items()}
        problems = [_Problem(embedding, part, by_fold) for part in subsamples]
        # The commonest classes settle what holds for all.
        common = sorted(problems, key=lambda own: -own.subsample.examples.true.sum())[
            :_TUNING_CLASSES
        ]

        def own_weights(variances: Variances, _: Weights | None) -> list[Weights]:
            return list(map_tasks(partial(_Problem.own_weights, variances=variances), common))

        variances = effort.class_variances
        middle = dict.fromkeys(embedding.cues, float(np.median(variances)))
        self.kernel_weights, _ = learn_kernel_weights(own_weights, middle, effort.mkl_rounds)
        by_variance = self._cross_validate(common, variances, d)
        classes = [problem.subsample.examples for problem in common]
        self.variance = min(
            variances,
            key=lambda own: log_losses(
                classes, [trial.held_out for trial in by_variance[own]]
            ).sum(),
        )
        trials = dict(zip(common, by_variance[self.variance], strict=True))
        if rest := [problem for problem in problems if problem not in trials]:
            trials |= zip(
                rest, self._cross_validate(rest, [self.variance], d)[self.variance], strict=True
            )

        converged = all(fit.converged for fit in shared.by_fold.values())
        self.fits = [
            ClassFit(
                embedding.model(trial.weights, trial.confidence),
                trial.held_out,
                {"d": d if trial.confidence else 0.0},
                trial.converged and converged,
            )
            for trial in map(trials.__getitem__, problems)
        ]

    def _cross_validate(
        self, problems: Sequence[_Problem], variances: Sequence[float], d: float
    ) -> dict[float, Sequence[_Trial]]:
        """By variance, each class's trial."""
        path = [
            {cue: variance * weight for cue, weight in self.kernel_weights.items()}
            for variance in variances
        ]
        fit = partial(_Problem.cross_validate, path=path, d=d)
        by_class = map_tasks(fit, problems, "fitting classes")
        return dict(zip(variances, zip(*by_class, strict=True), strict=True))
