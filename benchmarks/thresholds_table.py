"""Whether thresholds that were set on `train` keep their promise on `val`, for the whole panel."""

import argparse
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import ctxdet
from ctxdet.evaluation.precision import Curve
from ctxdet.evaluation.text import points
from panel import DATA_HELP, cases
from tables import print_row

_GOALS = (("precision", 0.95), ("precision", 0.9), ("recall", 0.8))


def naive(curves: Mapping[str, Curve], measure: str, goal: float) -> dict[str, float]:
    """Where each class's held-out curve just reaches the goal."""
    thresholds = {}
    for name, curve in curves.items():
        if len(passing := np.flatnonzero(getattr(curve, measure) >= goal)):
            thresholds[name] = curve.scores[passing[-1 if measure == "precision" else 0]]
    return thresholds


def delivered(curves: Mapping[str, Curve], thresholds: Mapping[str, float], measure: str):
    """By class: the true detections that pass, and what `measure` divides them by."""
    counts = []
    for name in thresholds.keys() & curves.keys():
        curve = curves[name]
        hits = curve.hits[curve.scores >= thresholds[name]]
        counts.append((hits.sum(), len(hits) if measure == "precision" else curve.objects.sum()))
    return np.reshape(counts, (-1, 2)).T


def cell(curves, thresholds, measure: str, goal: float) -> str:
    found, totals = delivered(curves, thresholds, measure)
    if not totals.sum():
        return "unreachable"
    return f"{points(found.sum() / totals.sum())} ({(found >= goal * totals).sum()}/{len(found)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ctxdet.errors.DataWarning)  # some goals are unreachable
    header = (text for measure, goal in _GOALS for text in (f"{measure} {goal:.0%}", "naive"))
    print_row("Case", *header, header=True)
    for name, train, val in cases(arguments.data, arguments.only):
        model = ctxdet.Rescorer().fit(*train)
        curves = ctxdet.evaluate(val.dataset, model.rescore_all(*val), "voc").curves
        held_out = ctxdet.evaluation.Evaluation.at_half_iou(model.held_out_.matches()[1]).curves
        cells = []
        for measure, goal in _GOALS:
            table = model.threshold_table(**{"precision": None, "recall": None, measure: goal})
            promised = {key: own.score for key, own in table.by_class.items() if own.reaches_goal}
            for thresholds in (promised, naive(held_out, measure, goal)):
                cells.append(cell(curves, thresholds, measure, goal))
        print_row(name, *cells)


if __name__ == "__main__":
    main()
