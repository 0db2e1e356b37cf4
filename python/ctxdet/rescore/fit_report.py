"""What a rescorer's fit found, and what it noticed about the candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxdet._utils.arrays import Bools, Floats
from ctxdet._utils.store import stored
from ctxdet._utils.text import table
from ctxdet.rescore.candidates import Candidates
from ctxdet.rescore.probabilities import OperatingPoint

_ENOUGH_OBJECTS = 30


@stored("class report")
@dataclass(frozen=True)
class ClassReport:
    """Figures are out of fold, at IoU 0.5.

    Attributes:
        max_recall: the share of objects that some candidate finds. No rescoring can exceed it.
        ap_before, ap_after: all-point AP. They are equal where the detector's order is kept.
        risk_before, risk_after: Eq. 1, as the share of (true, false) pairs in the wrong order.
        kept_because: why the class keeps the detector's order; None if it is rescored.
        details: the settings chosen for it.
    """

    candidates: int
    objects: int
    max_recall: float
    ap_before: float
    ap_after: float
    risk_before: float
    risk_after: float
    kept_because: str | None
    converged: bool
    details: dict[str, float]

    @classmethod
    def of(
        cls,
        one: Candidates,
        after: Floats,
        kept_because: str | None,
        converged: bool,
        details: dict[str, float],
    ) -> "ClassReport":
        objects = int(one.objects.sum())
        return cls(
            len(one),
            objects,
            float(one.true.sum() / max(objects, 1)),
            one.average_precision(one.prior),
            one.average_precision(after),
            context_risk(one.prior, one.true),
            context_risk(after, one.true),
            kept_because,
            converged,
            details,
        )


@stored("fit report")
@dataclass(frozen=True)
class FitReport:
    """Attributes:
    cue_weights: each cue's share of the kernel; 0 for those that added nothing.
    settings: those chosen for all classes.
    advice: how to export better candidates, if these look unfit.
    """

    classes: dict[str, ClassReport]
    cue_weights: dict[str, float]
    settings: dict[str, float]
    operating_point: OperatingPoint
    advice: list[str]

    def __str__(self) -> str:
        scored = [one for one in self.classes.values() if one.objects]
        rows = [
            [
                name,
                f"{one.candidates:,}",
                *(f"{100 * value:.1f}" for value in (one.max_recall, one.ap_before, one.ap_after)),
                f"{one.risk_before:.3f} > {one.risk_after:.3f}",
                f"keeps the detector's order: {one.kept_because}" if one.kept_because else "",
            ]
            for name, one in self.classes.items()
        ]
        means = np.mean(
            [(one.max_recall, one.ap_before, one.ap_after) for one in scored] or [(0, 0, 0)], axis=0
        )
        rows.append(["mean", "", *(f"{100 * value:.1f}" for value in means), "", ""])
        header = ["class", "candidates", "max recall", "AP before", "AP after", "context risk", ""]
        point = self.operating_point
        lines = [
            "Out-of-fold all-point AP at IoU 0.5:",
            table(header, rows),
            "Cue weights: "
            + ", ".join(f"{cue} {weight:.2f}" for cue, weight in self.cue_weights.items()),
            f"Recommended threshold {point.threshold:.2f}: expect precision {point.precision:.0%} "
            f"and recall {point.recall:.0%}",
        ]
        if unconverged := [name for name, one in self.classes.items() if not one.converged]:
            lines.append(f"Not converged: {', '.join(unconverged)}")
        return "\n".join(lines)


def context_risk(scores: Floats, true: Bools) -> float:
    """The share of (true, false) pairs where the true one does not score higher."""
    false = np.sort(scores[~true])
    not_below = len(false) - np.searchsorted(false, scores[true], side="left")
    return float(not_below.sum() / max(1, len(false) * true.sum()))


def advice_on(classes: Sequence[Candidates], probabilities: bool) -> list[str]:
    scores, true = (
        np.concatenate([one.matches.detections.scores for one in classes]),
        np.concatenate([one.true for one in classes]),
    )
    objects = np.array([one.objects.sum() for one in classes])
    if objects.sum() < _ENOUGH_OBJECTS or not len(scores):
        return []
    advice = []
    if (
        ap := np.average([one.average_precision(one.prior) for one in classes], weights=objects)
    ) > 0.96:
        advice.append(
            f"the detector's AP on these images is {100 * ap:.0f}, so they look like its own "
            "training set, where it makes too few mistakes to learn from; export candidates from "
            "images that it was not trained on"
        )
    weakest = true[np.argsort(scores)[: max(10, len(scores) // 10)]].mean()
    if weakest > 0.2 or (probabilities and scores.min() >= 0.2 and true.mean() > 0.2):
        advice.append(
            f"the lowest score is {scores.min():.2g}, and {weakest:.0%} of the weakest candidates "
            "are true, so they look cut at a high threshold; export them again at a low one, such "
            "as 0.01, so that context has weak candidates to raise"
        )
    return advice
