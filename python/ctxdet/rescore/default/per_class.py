"""Each class's own functions, on top of the shared ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.learn.design import BlockFit, Design, Variances, Weights
from ctxdet.learn.folds import NO_FOLD
from ctxdet.learn.kernels import Expansion
from ctxdet.learn.mkl import learn_kernel_weights
from ctxdet.rescore.default.shared import MKL_ROUNDS, SharedFit, blocks_of, mean_ap
from ctxdet.rescore.default.subsampling import Subsample
from ctxdet.rescore.embedding import BIAS, PRIOR, Embedding
from ctxdet.rescore.paper.confidence import Ambiguity, Confidence
from ctxdet.rescore.recipe import ClassFit

_VARIANCES = (0.04, 0.2, 1.0)  # as the shared ones, and smaller: a class has less to learn from
_SHARED_CONTEXT = "(shared context)"  # a column that lets the class make more or less of that
# How far a class may depart from the shared model. Classes differ most in their base rates.
_DEPARTURES = {PRIOR: 0.1, BIAS: 0.5, _SHARED_CONTEXT: 0.03}
_ONE_CLASS_NU = 0.5


class _Trial(NamedTuple):
    """One class under one setting. `weights` include the shared ones."""

    weights: Weights
    confidence: Expansion | None
    held_out: Floats
    converged: bool


@dataclass(frozen=True)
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
            held_out[:, test] = self.embedding.margins(examples, test, models)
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
    """Learns the kernel weights, and then chooses the variance by out-of-fold AP."""

    def __init__(
        self, embedding: Embedding, subsamples: Sequence[Subsample], shared: SharedFit
    ) -> None:
        self._embedding = embedding
        self._shared_converged = all(fit.converged for fit in shared.by_fold.values())
        self._problems = [
            _Problem(embedding, part, shared.of_class(position))
            for position, part in enumerate(subsamples)
        ]
        self.kernel_weights, _ = learn_kernel_weights(
            self._own_weights,
            dict.fromkeys(embedding.cues, float(np.median(_VARIANCES))),
            MKL_ROUNDS,
        )
        classes = [part.examples for part in subsamples]
        options = self._cross_validate(_VARIANCES, d=0)
        self.variance, self._without_confidence = max(
            options.items(),
            key=lambda option: mean_ap(classes, [trial.held_out for trial in option[1]]),
        )

    def fits(self, d: float) -> list[ClassFit]:
        variance = self.variance
        trials = self._cross_validate([variance], d)[variance] if d else self._without_confidence
        return [
            ClassFit(
                self._embedding.model(trial.weights, trial.confidence),
                trial.held_out,
                {"d": d if trial.confidence else 0.0},
                trial.converged and self._shared_converged,
            )
            for trial in trials
        ]

    def _own_weights(self, variances: Variances, _: Weights | None) -> list[Weights]:
        fit = partial(_Problem.own_weights, variances=variances)
        return list(map_tasks(fit, self._problems, "weighing the classes' cues"))

    def _cross_validate(
        self, variances: Sequence[float], d: float
    ) -> dict[float, Sequence[_Trial]]:
        """By variance, each class's trial."""
        path = [
            {cue: variance * weight for cue, weight in self.kernel_weights.items()}
            for variance in variances
        ]
        fit = partial(_Problem.cross_validate, path=path, d=d)
        by_class = map_tasks(fit, self._problems, "fitting classes")
        return dict(zip(variances, zip(*by_class, strict=True), strict=True))
