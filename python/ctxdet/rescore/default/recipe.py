"""The default: a blend of the kernel model and boosted trees, shrunk by the evidence for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.cues import CUES, Cue, ScaledCue
from ctxdet.errors import InputError
from ctxdet.features import SiftWords
from ctxdet.learn.calibration import Platt, fit_platt_by_class
from ctxdet.rescore.default.blending import blend_weights, ranking_evidence
from ctxdet.rescore.default.kernel import fit_kernels
from ctxdet.rescore.default.learning_curve import learning_curve
from ctxdet.rescore.default.shared import FULL, QUICK, log_losses
from ctxdet.rescore.default.trees import fit_trees
from ctxdet.rescore.evidence import standard_score, trust
from ctxdet.rescore.recipe import ClassFit, LearningCurve, Recipe, Solution
from ctxdet.rescore.score_head import MMC
from ctxdet.rescore.training_set import ClassExamples, TrainingSet

# Pixels slow every later call, so on the trial images they must save this share of the loss.
_PIXELS_SAVE, _PIXELS_EVIDENCE = 0.005, 1.5  # the second in standard errors
_BASELINE_VARIANCES = Platt(slope=0.1, intercept=0.5)


class DefaultRecipe(Recipe):
    name = "default"
    prior_form = "logit"
    cue_types = CUES
    sift = SiftWords(words=128, step=6, bin_sizes=(3, 6))
    directions = 4
    max_candidates = 60_000
    trial_images = 500
    min_folds = 1  # the shared functions serve where a class has nothing
    calibration = Platt(slope=0.1, intercept=0.1)  # they also put all margins on one scale

    def cue_names(self, asked_for: Sequence[str] | None) -> list[str]:
        if asked_for is not None and not (len(asked_for) and set(asked_for) <= CUES.keys()):
            raise InputError(f"cues must be some of {', '.join(CUES)}, not {asked_for!r}")
        return [name for name in CUES if asked_for is None or name in asked_for]

    def pixels_help(self, trial: TrainingSet, seed: int) -> bool:
        classes, _ = _on_calibrated_priors([own for own in trial.classes if len(own)])
        if not classes:
            return False
        of_boxes = [cue for cue in trial.cues if cue.accepts(None)]
        without, with_pixels = (
            _quick_losses(classes, cues, seed) for cues in (of_boxes, trial.cues)
        )
        saved, groups = without - with_pixels, np.concatenate([own.group for own in classes])
        is_sure = standard_score(saved, groups) > _PIXELS_EVIDENCE
        return is_sure and saved.sum() > _PIXELS_SAVE * without.sum()

    def learning_curve(self, training: TrainingSet, seed: int) -> LearningCurve | None:
        return learning_curve(_on_calibrated_priors(training.classes)[0], training.cues, seed)

    def fit(self, training: TrainingSet, d: float | None, seed: int) -> Solution:
        classes, baselines = _on_calibrated_priors(training.classes)
        kernels = fit_kernels(classes, training.cues, FULL, d or 0.0, seed)
        prior = np.concatenate([examples.prior for examples in classes])
        contexts = [np.concatenate([fit.held_out for fit in kernels.fits]) - prior]
        # Trees need columns that mean something alone. The confidence function is the kernel's.
        columns = [cue.name for cue in training.cues if isinstance(cue, ScaledCue)]
        trees = fit_trees(classes, columns, seed) if columns and not d else None
        if trees:
            contexts.append(np.concatenate(trees.held_out))

        evidence = ranking_evidence(classes, np.mean(contexts, axis=0))
        weights = blend_weights(classes, np.transpose(contexts))
        share = trust(evidence) if weights.any() else 0.0
        ends = np.cumsum([len(examples) for examples in classes])
        context = np.split(weights @ contexts, ends)[: len(classes)]
        measured = [examples.prior + own for examples, own in zip(classes, context, strict=True)]
        settings = kernels.settings | {"evidence": evidence, "trust": share}
        if not share:
            fits = [
                ClassFit.unchanged(own, "too little evidence of a gain") for own in training.classes
            ]
            return Solution(fits, {}, settings, measured)

        on_kernels, on_trees = share * weights[0], share * weights[1:].sum()
        fits = []
        for examples, baseline, fit, own in zip(
            classes, baselines, kernels.fits, context, strict=True
        ):
            model = _blended(fit.model, on_kernels, baseline)
            if trees and on_trees:
                model = replace(model, trees=trees.trees._replace(weight=on_trees))
            fits.append(replace(fit, model=model, held_out=examples.prior + share * own))
        tree_weights = trees.cue_weights if trees else {}
        cue_weights = {
            cue: (on_kernels * weight + on_trees * tree_weights.get(cue, 0))
            / (on_kernels + on_trees)
            for cue, weight in kernels.cue_weights.items()
        }
        return Solution(fits, cue_weights, settings, measured)


def _on_calibrated_priors(
    classes: Sequence[ClassExamples],
) -> tuple[list[ClassExamples], list[Platt]]:
    """Each class's own level and slope change no order, so all folds can share them."""
    priors, targets = [own.prior for own in classes], [own.targets for own in classes]
    platts = fit_platt_by_class(priors, targets, _BASELINE_VARIANCES)
    calibrated = [
        replace(examples, prior=platt.slope * examples.prior + platt.intercept)
        for examples, platt in zip(classes, platts, strict=True)
    ]
    return calibrated, platts


def _quick_losses(classes: Sequence[ClassExamples], cues: Sequence[Cue], seed: int) -> Floats:
    fits = fit_kernels(classes, cues, QUICK, 0, seed).fits
    return log_losses(classes, [fit.held_out for fit in fits])


def _blended(model: MMC, weight: float, baseline: Platt) -> MMC:
    """Part of the way from the calibrated prior to `model`, as a model on the plain prior."""
    alpha = 1 + weight * (model.alpha - 1)
    terms = {cue: term.times(weight) for cue, term in model.terms.items() if weight}
    bias = alpha * baseline.intercept + weight * model.bias
    return MMC(alpha * baseline.slope, bias, terms, model.confidence)
