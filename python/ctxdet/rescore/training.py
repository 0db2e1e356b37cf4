"""From a detector's candidates to a second stage: describe, fit both heads, calibrate, report."""

from collections.abc import Sequence
from dataclasses import replace

from ctxdet.cues import Cue
from ctxdet.errors import InputError
from ctxdet.evaluation.operating_point import operating_point
from ctxdet.evaluation.thresholds import HeldOutCounts
from ctxdet.evaluation.tradeoff import Tradeoff
from ctxdet.evaluation.verdict import is_small
from ctxdet.features.source import FeatureSource
from ctxdet.learn.calibration import Platt, fit_platt_by_class
from ctxdet.rescore.box_fitting import fit_boxes
from ctxdet.rescore.box_head import BoxHead
from ctxdet.rescore.describing import TrainingData
from ctxdet.rescore.gains import GainMeter
from ctxdet.rescore.held_out import HeldOutBoxes
from ctxdet.rescore.recipe import UNLIKE_MARGINS, ClassFit, Recipe, Solution
from ctxdet.rescore.report import ClassReport, FitReport, advice_on, cut_at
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
) -> tuple[SecondStage, FitReport, HeldOutBoxes]:
    classes = {examples.name: examples for examples in training.classes}
    fits = {
        name: ClassFit.unchanged(examples, reason)
        for name, examples in classes.items()
        if (reason := examples.unfit_because(recipe.min_folds))
    }
    solution = Solution([], {}, {})
    learnable = [name for name in classes if name not in fits]
    subset = replace(training, classes=[classes[name] for name in learnable])
    if learnable:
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

    stage = SecondStage(data.classes, data.prior, training.dimension, used, score_head, box_head)

    unshrunk = held_out | dict(zip(learnable, solution.unshrunk or (), strict=False))
    scores = [platts[name](held_out[name]) for name in classes]
    boxes_held_out = HeldOutBoxes.of(training, scores, boxes.held_out, data.dataset.ids)
    cue_names = [*training.unused_cues, *(cue.name for cue in training.cues)]
    given = [examples.given for examples in training.classes]
    calibrated = {
        own.name: own.given.curve(values[~own.added])
        for own, values in zip(training.classes, scores, strict=True)
    }
    measure, margins = GainMeter(training.classes, training.groups, data.seed), [*held_out.values()]
    gain, moved = measure(margins), boxes.held_out if box_head else None
    report = FitReport(
        {name: ClassReport.of(examples, fits[name]) for name, examples in classes.items()},
        {name: solution.cue_weights.get(name, 0.0) for name in cue_names},
        solution.settings,
        operating_point(list(calibrated.values())),
        advice_on(given, data.prior.probabilities),
        gain,
        measure(margins, moved) if moved else gain,
        measure(list(unshrunk.values())) if solution.unshrunk else gain,
        boxes.trust,
        images=len(data.dataset),
        cut_at=cut_at(given, data.prior.probabilities),
        tradeoff=Tradeoff.of(*boxes_held_out.pooled_curves()),
        counts=HeldOutCounts.of(calibrated, training.groups),
    )
    if learnable and is_small(gain.ap50):
        report = replace(report, learning_curve=recipe.learning_curve(subset, data.seed))
    if data.are_added:
        pairs = zip(training.classes, scores, strict=True)
        with_added = {own.name: own.curve(values) for own, values in pairs}
        report = replace(
            report,
            gain_with_added_boxes=measure(margins, moved, added=True),
            counts_with_added_boxes=HeldOutCounts.of(with_added, training.groups),
        )
    return stage, report, boxes_held_out
