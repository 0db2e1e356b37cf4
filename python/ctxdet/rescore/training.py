"""From described candidates to calibrated models: fit, test the gain, calibrate, report."""

from dataclasses import replace

from scipy.special import expit

from ctxdet._utils.parallel import map_tasks
from ctxdet.rescore.candidates import TrainingSet
from ctxdet.rescore.exact import ExactFitter
from ctxdet.rescore.fit_report import ClassReport, FitReport, advice_on
from ctxdet.rescore.mmc import DETECTOR_ALONE, MMC
from ctxdet.rescore.outcome import ClassFit, Gains, Solution
from ctxdet.rescore.probabilities import operating_point, platt_scaling
from ctxdet.rescore.scalable import fit_scalable


def train(
    training: TrainingSet, exact: bool, ds: tuple[float, ...], seed: int
) -> tuple[dict[str, MMC], FitReport]:
    """`exact` fits as the paper does, and takes every class's result whether it gains or not."""
    classes = training.classes
    kept = {one.name: reason for one in classes if (reason := one.unfit_because(alone=exact))}
    taught = [one for one in classes if one.name not in kept]
    if not taught:
        solution = Solution([], {}, {})
    elif exact:
        solution = Solution(
            list(map_tasks(ExactFitter(training.describer.histograms, ds), taught, "fitting")),
            {"polar": 1.0},
            {},
        )
    else:
        solution = fit_scalable(replace(training, classes=taught), ds, seed)
        margins = [one.prior for one in taught], [fit.held_out for fit in solution.fits]
        believable = Gains.of(taught, *margins, training.groups, seed).believable()
        kept |= {
            one.name: "too little evidence of a gain"
            for one, ok in zip(taught, believable, strict=True)
            if not ok
        }

    fits = {one.name: fit for one, fit in zip(taught, solution.fits, strict=True)}
    fits |= {
        one.name: ClassFit(DETECTOR_ALONE, one.prior, {}, True)
        for one in classes
        if one.name in kept
    }
    curves = {one.name: one.curve(fits[one.name].held_out) for one in classes}
    scaling: dict[str, tuple[float, float]] = {}
    for names, alike in (
        ([name for name in curves if name not in kept], not exact),
        (list(kept), False),
    ):
        scaling |= zip(names, platt_scaling([curves[name] for name in names], alike), strict=True)
    probabilities = [
        expit(scaling[name][0] * curve.scores + scaling[name][1]) for name, curve in curves.items()
    ]

    used = solution.cue_weights if len(kept) < len(classes) else {}
    report = FitReport(
        {
            one.name: ClassReport.of(
                one, fit.held_out, kept.get(one.name), fit.converged, fit.details
            )
            for one in classes
            if (fit := fits[one.name])
        },
        {cue: used.get(cue, 0.0) for cue in classes[0].vectors},
        solution.settings,
        operating_point(list(curves.values()), probabilities),
        advice_on(classes, training.describer.prior.probabilities),
    )
    return {name: fits[name].model.scaled(*scaling[name]) for name in curves}, report
