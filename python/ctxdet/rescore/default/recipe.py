"""What the default tries, and what it keeps: each addition must earn its place out of fold."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ctxdet.cues import CUES, Cue
from ctxdet.errors import InputError
from ctxdet.features import SiftWords
from ctxdet.learn.calibration import Platt
from ctxdet.rescore.default.gains import Gains
from ctxdet.rescore.default.per_class import PerClass
from ctxdet.rescore.default.shared import SharedFit, fit_shared
from ctxdet.rescore.default.subsampling import nystrom_embedding, subsample
from ctxdet.rescore.embedding import Embedding
from ctxdet.rescore.recipe import ClassFit, Recipe, Solution
from ctxdet.rescore.training_set import TrainingSet

# More rows than these add time and memory, but next to no accuracy.
_SHARED_ROWS, _CLASS_ROWS = 40_000, 4000


class DefaultRecipe(Recipe):
    name = "default"
    prior_form = "logit"
    cue_types = CUES
    sift = SiftWords(words=128, step=6, bin_sizes=(3, 6))
    directions = 4
    max_candidates = 60_000
    min_folds = 1  # the shared functions serve where a class has nothing
    calibration = Platt(slope=0.1, intercept=0.1)  # they also put all margins on one scale

    def cue_names(self, asked_for: Sequence[str] | None) -> list[str]:
        if asked_for is not None and not (len(asked_for) and set(asked_for) <= CUES.keys()):
            raise InputError(f"cues must be some of {', '.join(CUES)}, not {asked_for!r}")
        return [name for name in CUES if asked_for is None or name in asked_for]

    def fit(self, training: TrainingSet, ds: Sequence[float], seed: int) -> Solution:
        classes, random = training.classes, np.random.default_rng(seed)
        shared_subsamples = subsample(classes, _SHARED_ROWS, random)
        own_subsamples = [subsample([examples], _CLASS_ROWS, random)[0] for examples in classes]
        all_cues = nystrom_embedding(training.cues, shared_subsamples, random)

        def tuned(cues: Sequence[str]) -> Callable[[float], Solution]:
            """The solution on these cues for any d."""
            embedding = Embedding({cue: all_cues.cues[cue] for cue in cues})
            shared = fit_shared(embedding, shared_subsamples)
            per_class = PerClass(embedding, own_subsamples, shared)
            return lambda d: _solution(shared, per_class, d)

        def gains(before: Sequence[ClassFit], after: Sequence[ClassFit]) -> Gains:
            old, new = ([fit.held_out for fit in fits] for fits in (before, after))
            return Gains.of(classes, old, new, training.groups, seed)

        first_d, *other_ds = ds
        solve, *richer = map(tuned, _cue_sets(training.cues))
        best = solve(first_d)
        for other in richer:
            if gains(best.fits, (solution := other(first_d)).fits).is_significant:
                solve, best = other, solution
        for d in other_ds:
            if gains(best.fits, (solution := solve(d)).fits).is_significant:
                best = solution

        kept = [ClassFit.unchanged(own, "too little evidence of a gain") for own in classes]
        gained = gains(kept, best.fits).classes_that_gain()
        choices = zip(best.fits, kept, gained, strict=True)
        return replace(best, fits=[new if gain else old for new, old, gain in choices])


def _cue_sets(cues: Sequence[Cue]) -> list[list[str]]:
    """The box cues alone, and then all, so that noise in the pixels adds nothing."""
    names, of_boxes = [cue.name for cue in cues], [cue.name for cue in cues if cue.accepts(None)]
    return [of_boxes, names] if 0 < len(of_boxes) < len(names) else [names]


def _solution(shared: SharedFit, per_class: PerClass, d: float) -> Solution:
    variances = {
        cue: shared.variance * weight + per_class.variance * per_class.kernel_weights[cue]
        for cue, weight in shared.kernel_weights.items()
    }
    total = sum(variances.values())
    return Solution(
        per_class.fits(d),
        {cue: variance / total for cue, variance in variances.items()},
        {"shared variance": shared.variance, "class variance": per_class.variance, "d": d},
    )
