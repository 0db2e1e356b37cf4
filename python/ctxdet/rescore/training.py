"""From a detector's candidates to a second stage: describe, fit both heads, calibrate, report."""

from collections.abc import Sequence
from dataclasses import replace

from ctxdet.cues import Cue
from ctxdet.errors import InputError
from ctxdet.evaluation.operating_point import operating_point
from ctxdet.features.source import FeatureSource
from ctxdet.learn.calibration import Platt, fit_platt_by_class
from ctxdet.rescore.box_fitting import fit_boxes
from ctxdet.rescore.box_head import BoxHead
from ctxdet.rescore.describing import TrainingData
from ctxdet.rescore.gains import GainMeter
from ctxdet.rescore.recipe import UNLIKE_MARGINS, ClassFit, Recipe, Solution
from ctxdet.rescore.report import ClassReport, FitReport, advice_on
from ctxdet.rescore.score_head import MMC, ScoreHead
from ctxdet.rescore.stage import SecondStage
from ctxdet.rescore.training_set import TrainingSet


def training_set(
    data: TrainingData,
    recipe: Recipe,
    cues: Sequence[Cue],
    source: FeatureSource | None,
    classes: Sequence[str],
    are_named: bool,
) -> TrainingSet:
    """Without the pixel cues, if a trial on a few images shows that they will not help.

    Cues that the user `are_named` must suit the features.
    """
    of_boxes = [cue for cue in cues if cue.accepts(None)]

    def described(max_images: int | None) -> TrainingSet:
        training = data.described(cues, source, classes, recipe.max_candidates, max_images)
        if are_named and (unfit := {cue.name for cue in cues} - {c.name for c in training.cues}):
            raise InputError(
                f"the cue {min(unfit)!r} cannot read these features; DINOv2's suit every cue"
            )
        return training

    if data.opinions or not (source and of_boxes and recipe.trial_images):
        return described(None)
    trial = described(recipe.trial_images)
    if not recipe.pixels_help(trial, data.seed):
        unused = [cue.name for cue in trial.cues if not cue.accepts(None)]
        training = data.described(of_boxes, None, classes, recipe.max_candidates)
        return replace(training, unused_cues=unused)
    return trial if len(data.dataset) <= recipe.trial_images else described(None)


def fit_stage(
    data: TrainingData, training: TrainingSet, recipe: Recipe, d: float | None
) -> tuple[SecondStage, FitReport]:
    classes = {examples.name: examples for examples in training.classes}
    fits = {
        name: ClassFit.unchanged(examples, reason)
        for name, examples in classes.items()
        if (reason := examples.unfit_because(recipe.min_folds))
    }
    solution = Solution([], {}, {})
    if learnable := [name for name in classes if name not in fits]:
        subset = replace(training, classes=[classes[name] for name in learnable])
        solution = recipe.fit(subset, d, data.seed)
        fits |= zip(learnable, solution.fits, strict=True)
    held_out = {name: fits[name].held_out for name in classes}

    curves = {name: examples.curve(held_out[name]) for name, examples in classes.items()}
    rescored = [name for name in classes if not fits[name].kept_because]
    unchanged = [name for name in classes if fits[name].kept_because]
    platts: dict[str, Platt] = {}
    for names, variances in ((rescored, recipe.calibration), (unchanged, UNLIKE_MARGINS)):
        margins, hits = (
            [curves[name].scores for name in names],
            [curves[name].hits for name in names],
        )
        platts |= zip(names, fit_platt_by_class(margins, hits, variances), strict=True)
    models = {name: fits[name].model.calibrated(platts[name]) for name in classes}
    score_head = ScoreHead.of([models.get(name, MMC()) for name in data.classes])

    used = [cue for cue in training.cues if cue.name in score_head.cues]
    boxes = fit_boxes(training, [cue.name for cue in used if not cue.accepts(None)], data.seed)
    box_head = None
    if boxes.trust:
        by_name, still = dict(zip(classes, boxes.models, strict=True)), boxes.models[0].times(0)
        box_head = BoxHead.of([by_name.get(name, still) for name in data.classes])
        used.append(training.votes)

    measure = GainMeter(training.classes, training.groups, data.seed)
    gain = measure(list(held_out.values()))
    unshrunk = held_out | dict(zip(learnable, solution.unshrunk or (), strict=False))
    cue_names = [*training.unused_cues, *(cue.name for cue in training.cues)]
    calibrated = [
        own.given.curve(platts[name](held_out[name][~own.added])) for name, own in classes.items()
    ]
    scores, moved = list(held_out.values()), boxes.held_out if box_head else None
    report = FitReport(
        {name: ClassReport.of(examples, fits[name]) for name, examples in classes.items()},
        {name: solution.cue_weights.get(name, 0.0) for name in cue_names},
        solution.settings,
        operating_point(calibrated),
        advice_on([examples.given for examples in training.classes], data.prior.probabilities),
        gain,
        measure(scores, moved) if moved else gain,
        measure(list(unshrunk.values())) if solution.unshrunk else gain,
        boxes.trust,
        gain_with_added_boxes=measure(scores, moved, added=True) if data.are_added else None,
    )
    stage = SecondStage(data.classes, data.prior, training.dimension, used, score_head, box_head)
    return stage, report
