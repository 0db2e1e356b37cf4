"""One cue, the exact kernel, and each class alone. Every result is kept, gain or not."""

from collections.abc import Sequence
from functools import partial

from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import map_tasks
from ctxdet.errors import InputError
from ctxdet.features import SiftWords
from ctxdet.learn.kernels import Kernel
from ctxdet.rescore.paper.descriptor import PolarDescriptor
from ctxdet.rescore.paper.hinge import HingeProblem, Settings
from ctxdet.rescore.recipe import UNLIKE_MARGINS, ClassFit, Recipe, Solution
from ctxdet.rescore.training_set import ClassExamples, TrainingSet

# nu is infeasible above 2 min(true, false) / N, so it is tried as shares of that limit.
_NU_SHARES = (0.85, 0.6, 0.35)
_DS = (0.0, 0.1)  # none, and the paper's
_ONE_CLASS_NUS = (0.2, 0.5)


class PaperRecipe(Recipe):
    name = "paper"
    prior_form = "log"
    cue_types = {PolarDescriptor.name: PolarDescriptor}  # noqa: RUF012 (a class variable)
    sift = SiftWords(words=100, bin_sizes=(4,), colour=False, max_side=640)
    directions = 16
    max_candidates = 20_000
    min_folds = 2  # so that every fold's model has both kinds to learn from
    calibration = UNLIKE_MARGINS

    def cue_names(self, asked_for: Sequence[str] | None) -> list[str]:
        if asked_for is not None:
            raise InputError("the paper preset has the polar cue alone; leave cues out")
        return [PolarDescriptor.name]

    def fit(self, training: TrainingSet, d: float | None, seed: int) -> Solution:
        ds = _DS if d is None else (d,)
        # Chi-square is for histograms. Other vectors can be negative.
        fit_class = partial(_fit_class, "chi2" if training.has_words else "gaussian", ds)
        fits = list(map_tasks(fit_class, training.classes, "fitting"))
        return Solution(fits, {PolarDescriptor.name: 1.0}, {})


def _fit_class(kernel: Kernel, ds: Sequence[float], examples: ClassExamples) -> ClassFit:
    """Chooses nu, and then d, by out-of-fold AP."""
    problem = HingeProblem(examples, PolarDescriptor.name, kernel)
    held_out: dict[Settings, Floats] = {}

    def best_of(options: list[Settings]) -> Settings:
        for settings in options:
            if settings not in held_out:
                held_out[settings] = problem.held_out(settings)
        return max(options, key=lambda settings: examples.average_precision(held_out[settings]))

    plain = best_of([Settings(share) for share in _NU_SHARES])
    options = [plain._replace(d=d, one_class_nu=nu) for d in ds for nu in _ONE_CLASS_NUS]
    # The folds must test the kind of model that is kept in the end.
    chosen = best_of([option if problem.has_confidence(option) else plain for option in options])
    model, details = problem.final_model(chosen)
    return ClassFit(model, held_out[chosen], details, problem.converged)
