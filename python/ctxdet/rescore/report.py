"""What a rescorer's fit found, and what it noticed about the candidates."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Bools, Floats
from ctxdet._utils.records import Record
from ctxdet._utils.text import table
from ctxdet.errors import ConvergenceWarning, DataWarning
from ctxdet.evaluation.comparison import Estimate
from ctxdet.evaluation.operating_point import OperatingPoint
from ctxdet.evaluation.text import points, with_interval
from ctxdet.evaluation.thresholds import HeldOutCounts
from ctxdet.evaluation.tradeoff import Tradeoff
from ctxdet.evaluation.verdict import Verdict
from ctxdet.rescore.gains import Gain
from ctxdet.rescore.recipe import ClassFit, LearningCurve
from ctxdet.rescore.training_set import ClassExamples
from ctxdet.rescore.verdict import verdict

_ENOUGH_OBJECTS = 30  # to give advice on
_MEMORISED_AP = 0.96  # hardly any detector reaches it on new images
_RAISED_THRESHOLD = 0.09  # as a score; a few points of recall lie below it
_HIGH_THRESHOLD = 0.2  # as a score, and as the share of the weakest candidates that are true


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
    def of(cls, examples: ClassExamples, fit: ClassFit) -> "ClassReport":
        objects, held_out = int(examples.objects.sum()), fit.held_out[~examples.added]
        examples = examples.given
        return cls(
            len(examples),
            objects,
            float(examples.true.sum() / max(objects, 1)),
            examples.average_precision(examples.prior),
            examples.average_precision(held_out),
            context_risk(examples.prior, examples.true),
            context_risk(held_out, examples.true),
            fit.kept_because,
            fit.converged,
            fit.details,
        )


@dataclass(frozen=True)
class FitReport:
    """Attributes:
    cue_weights: each cue's share of the kernel; 0 for those that added nothing.
    settings: those chosen for all classes.
    advice: how to export better candidates, if these look unfit.
    gain, gain_with_moved_boxes: in mean AP, out of fold. Models of release 0.2 have none.
    unshrunk_gain: what context measured before it was held back to `settings["trust"]`.
    box_trust: the share of each move that the box head makes.
    could_use_dinov2: whether there were photos, and only SIFT was tried on them.
    gain_with_added_boxes: with boxes moved too; None without a second opinion.
    cut_at: the lowest score, if a lower export threshold would add useful candidates.
    learning_curve: measured only where the gain is small.
    counts, counts_with_added_boxes: what `thresholds` goes by.
    """

    classes: dict[str, ClassReport]
    cue_weights: dict[str, float]
    settings: dict[str, float]
    operating_point: OperatingPoint
    advice: list[str]
    gain: Gain | None = None
    gain_with_moved_boxes: Gain | None = None
    unshrunk_gain: Gain | None = None
    box_trust: float = 0.0
    could_use_dinov2: bool = False
    gain_with_added_boxes: Gain | None = None
    images: int = 0
    cut_at: float | None = None
    tradeoff: Tradeoff | None = None
    learning_curve: LearningCurve | None = None
    counts: HeldOutCounts | None = field(default=None, compare=False, repr=False)
    counts_with_added_boxes: HeldOutCounts | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        classes = {name: ClassReport(**figures) for name, figures in record["classes"].items()}
        gains = {
            key: Gain(*(Estimate(*figures) for figures in record[key]))
            for key in ("gain", "gain_with_moved_boxes", "gain_with_added_boxes", "unshrunk_gain")
            if record.get(key)
        }
        parts: Record = {
            "classes": classes,
            "operating_point": OperatingPoint(**record["operating_point"]),
        }
        for key, kind in (("tradeoff", Tradeoff), ("learning_curve", LearningCurve)):
            parts[key] = kind(*record[key]) if record.get(key) else None
        for key in ("counts", "counts_with_added_boxes"):
            parts[key] = HeldOutCounts.from_record(record.get(key))
        return cls(**{**record, **gains, **parts})

    @property
    def means(self) -> tuple[float, float, float]:
        """Of the classes' `max_recall`, `ap_before` and `ap_after`."""
        scored = [figures for figures in self.classes.values() if figures.objects]
        rows = [(own.max_recall, own.ap_before, own.ap_after) for own in scored]
        max_recall, before, after = np.mean(rows or [(0, 0, 0)], axis=0).tolist()
        return max_recall, before, after

    @property
    def verdict(self) -> Verdict | None:
        return verdict(self)

    def warn(self) -> None:
        for advice in self.advice:
            warnings.warn(advice, DataWarning, stacklevel=4)
        if not all(figures.converged for figures in self.classes.values()):
            message = "some fits did not converge; see summary()"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def __str__(self) -> str:
        rows = [
            [
                name,
                f"{figures.candidates:,}",
                *map(points, (figures.ap_before, figures.ap_after, figures.max_recall)),
                f"keeps the detector's order: {figures.kept_because}"
                if figures.kept_because
                else "",
            ]
            for name, figures in self.classes.items()
        ]
        max_recall, before, after = self.means
        rows.append(["mean", "", *map(points, (before, after, max_recall)), ""])
        weights = ", ".join(f"{cue} {weight:.2f}" for cue, weight in self.cue_weights.items())
        lines = [f"{summary}\n"] if (summary := self.verdict) else []
        lines += [
            "AP50 out of fold:",
            table(["class", "candidates", "before", "after", "best possible", ""], rows),
            *self.gain_lines(),
            f"Cue weights: {weights}",
            str(self.operating_point),
        ]
        if unconverged := [name for name, figures in self.classes.items() if not figures.converged]:
            lines.append(f"Not converged: {', '.join(unconverged)}")
        return "\n".join(lines)

    def gain_lines(self) -> list[str]:
        """A line for each metric, with the 95% intervals."""
        if self.gain is None:
            return []
        gains = {"new scores": self.gain}
        if self.box_trust and self.gain_with_moved_boxes:
            gains["and boxes moved"] = self.gain_with_moved_boxes
        if self.gain_with_added_boxes:
            gains["and boxes added"] = self.gain_with_added_boxes
        lines = [
            f"Gain in {metric}: "
            + "; ".join(f"{name} {with_interval(gain[index], '+')}" for name, gain in gains.items())
            for index, metric in enumerate(("AP50", "COCO AP"))
        ]
        if not self.box_trust:
            lines.append("Moving boxes shows no gain, so they stay where they are.")
        return lines


def context_risk(scores: Floats, true: Bools) -> float:
    """The share of (true, false) pairs where the true one does not score higher."""
    false = np.sort(scores[~true])
    not_below = len(false) - np.searchsorted(false, scores[true], side="left")
    return float(not_below.sum() / max(1, len(false) * true.sum()))


def cut_at(classes: Sequence[ClassExamples], probabilities: bool) -> float | None:
    """The lowest score, if weaker candidates would often be true."""
    scores, true = _scores_and_outcomes(classes)
    if true.sum() < _ENOUGH_OBJECTS:
        return None
    is_high = probabilities and scores.min() >= _RAISED_THRESHOLD
    return float(scores.min()) if is_high or _weakest(scores, true) > _HIGH_THRESHOLD else None


def _scores_and_outcomes(classes: Sequence[ClassExamples]) -> tuple[Floats, Bools]:
    scores = np.concatenate([examples.matches.detections.scores for examples in classes])
    return scores, np.concatenate([examples.true for examples in classes])


def _weakest(scores: Floats, true: Bools) -> float:
    """The share of the weakest candidates that are true."""
    return float(true[np.argsort(scores)[: max(10, len(scores) // 10)]].mean())


def advice_on(classes: Sequence[ClassExamples], probabilities: bool) -> list[str]:
    scores, true = _scores_and_outcomes(classes)
    objects = np.array([examples.objects.sum() for examples in classes])
    if objects.sum() < _ENOUGH_OBJECTS or not len(scores):
        return []
    advice, aps = [], [examples.average_precision(examples.prior) for examples in classes]
    if (ap := np.average(aps, weights=objects)) > _MEMORISED_AP:
        advice.append(
            f"the detector's AP on these images is {100 * ap:.0f}, so they look like its own "
            "training set, where it makes too few mistakes to learn from; export candidates from "
            "images that it was not trained on"
        )
    weakest = _weakest(scores, true)
    starts_high = probabilities and min(scores.min(), true.mean()) >= _HIGH_THRESHOLD
    if weakest > _HIGH_THRESHOLD or starts_high:
        advice.append(
            f"the lowest score is {scores.min():.2g}, and {weakest:.0%} of the weakest candidates "
            "are true, so they look cut at a high threshold; export them again at a low one, such "
            "as 0.01, so that context has weak candidates to raise"
        )
    return advice
