"""From a training set to a second stage: fit by the recipe, calibrate, report."""

from collections.abc import Sequence
from dataclasses import replace

from ctxdet.evaluation.operating_point import operating_point
from ctxdet.learn.calibration import Platt, fit_platt_by_class
from ctxdet.rescore.describing import TrainingData
from ctxdet.rescore.recipe import UNLIKE_MARGINS, ClassFit, Recipe, Solution
from ctxdet.rescore.report import ClassReport, FitReport, advice_on
from ctxdet.rescore.score_head import MMC, ScoreHead
from ctxdet.rescore.stage import SecondStage
from ctxdet.rescore.training_set import TrainingSet


def fit_stage(
    data: TrainingData, training: TrainingSet, recipe: Recipe, ds: Sequence[float]
) -> tuple[SecondStage, FitReport]:
    classes = {examples.name: examples for examples in training.classes}
    fits = {
        name: ClassFit.unchanged(examples, reason)
        for name, examples in classes.items()
        if (reason := examples.unfit_because(recipe.min_folds))
    }
    solution = Solution([], {}, {})
    if learnable := [examples for name, examples in classes.items() if name not in fits]:
        solution = recipe.fit(replace(training, classes=learnable), ds, data.seed)
        fits |= zip((examples.name for examples in learnable), solution.fits, strict=True)

    curves = {name: examples.curve(fits[name].held_out) for name, examples in classes.items()}
    rescored = [name for name in classes if not fits[name].kept_because]
    unchanged = [name for name in classes if fits[name].kept_because]
    platts: dict[str, Platt] = {}
    for names, variances in ((rescored, recipe.calibration), (unchanged, UNLIKE_MARGINS)):
        own_curves = [curves[name] for name in names]
        platts |= zip(names, fit_platt_by_class(own_curves, variances), strict=True)

    calibrated = [
        replace(curve, scores=platts[name](curve.scores)) for name, curve in curves.items()
    ]
    cue_weights = solution.cue_weights if rescored else {}
    report = FitReport(
        {name: ClassReport.of(examples, fits[name]) for name, examples in classes.items()},
        {cue.name: cue_weights.get(cue.name, 0.0) for cue in training.cues},
        solution.settings,
        operating_point(calibrated),
        advice_on(training.classes, data.prior.probabilities),
    )
    models = {name: fits[name].model.calibrated(platts[name]) for name in classes}
    head = ScoreHead.of([models.get(name, MMC()) for name in data.classes])
    used = [cue for cue in training.cues if any(cue.name in m.terms for m in models.values())]
    return SecondStage(data.classes, data.prior, training.dimension, used, head), report
