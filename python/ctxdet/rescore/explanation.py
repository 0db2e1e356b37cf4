"""Why one detection's score changed."""

from dataclasses import dataclass

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.text import table
from ctxdet.cues import Candidates
from ctxdet.cues.cue import CueRows, describe, for_each_candidate
from ctxdet.cues.polar import Polar
from ctxdet.cues.window import Window
from ctxdet.data.detections import Detections
from ctxdet.features import FeatureMap
from ctxdet.learn.dense import Opinion
from ctxdet.rescore.ordering import in_canonical_order
from ctxdet.rescore.paper.descriptor import PolarDescriptor
from ctxdet.rescore.stage import SecondStage, as_candidates


@dataclass(frozen=True)
class Explanation:
    """In log-odds, `after` is `without_context` plus the sum of `contributions`.

    Attributes:
        before: the detector's score.
        without_context: the probability from that score alone, given average context.
        contributions: by cue, in log-odds.
        confidence: how far this context was trusted; 1 without a confidence function.
        regions: for each polar bin, and last the box, how much lower the log-odds would be if
            it were blanked; None where the model has no polar cue.
    """

    label: str
    xyxy: Floats
    before: float
    without_context: float
    after: float
    contributions: dict[str, float]
    confidence: float
    regions: Floats | None
    directions: int
    radii: tuple[float, ...]

    def __str__(self) -> str:
        ranked = sorted(self.contributions.items(), key=lambda item: -abs(item[1]))
        return (
            f"{self.label}: {self.before:.3f} from the detector, "
            f"{self.without_context:.3g} in average context, {self.after:.3g} in this one\n"
        ) + table(["cue", "log-odds"], [[cue, f"{value:+.2f}"] for cue, value in ranked])


def explain(
    stage: SecondStage,
    detections: Detections,
    index: int,
    size: tuple[int, int],
    features: FeatureMap | None,
    opinion: Opinion | None,
) -> Explanation:
    found, places = in_canonical_order(detections, stage.classes)
    candidates = as_candidates(found, size, features, stage.classes, stage.prior, opinion)
    own = places[[index]]
    described = for_each_candidate(describe(stage.score_cues, candidates), len(candidates))
    rows, candidate = {cue: values[own] for cue, values in described.items()}, candidates.take(own)
    prior = stage.prior(found.scores[own])
    scores = stage.score_head(rows, candidate.labels, prior)
    without_context = stage.score_head({}, candidate.labels, prior)
    by_cue = stage.score_head.parts_by_cue(rows, candidate.labels.item(), scores.parts)
    parts = {cue: part.item() for cue, part in by_cue.items()}

    regions, polar = None, next((cue for cue in stage.cues if isinstance(cue, Polar)), Polar())
    if polar.name in parts:
        regions = parts[polar.name] - _parts_when_occluded(stage, polar, candidate, rows)
        if not isinstance(polar, PolarDescriptor):  # the box is another cue's
            regions = np.append(regions, parts.get(Window.name, 0))
    return Explanation(
        str(detections.labels[index]),
        detections.xyxy[index],
        float(detections.scores[index]),
        _core.probabilities(without_context.margins).item(),
        _core.probabilities(scores.margins).item(),
        parts,
        scores.confidences.item() if parts else 1.0,
        regions,
        polar.directions,
        tuple(polar.radii),
    )


def _parts_when_occluded(
    stage: SecondStage, polar: Polar, candidate: Candidates, rows: CueRows
) -> Floats:
    occluded = polar.occlusions(candidate)
    labels = candidate.labels.repeat(len(occluded))
    scores = stage.score_head(rows | {polar.name: occluded}, labels, np.zeros(len(labels)))
    return scores.parts[polar.name]
