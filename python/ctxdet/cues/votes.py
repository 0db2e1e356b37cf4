"""Where the overlapping candidates would put each of the box's edges. It is for the box head."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import expit

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Floats
from ctxdet.cues.candidates import Candidates, TrainingImage
from ctxdet.cues.cue import Cue
from ctxdet.cues.geometry import Geometry

# A row is each edge's columns in turn, which begin with its votes, and then the box's own.
VOTE_KINDS, BOX_COLUMNS = 8, 7
OUTWARDS = np.array([-1, -1, 1, 1])

_OPINION_KINDS = 3
_MODULATED_KINDS = 4  # the votes whose weight may vary with the box's score and area
_LOGIT, _AREA = 0, 4  # among the box's columns
_MAX_DEVIATIONS = 3
# Distances from the border, in box sides.
_MAX_OVERHANG, _NEAR_BORDER, _AT_BORDER = 0.5, 0.05, 0.005


class Votes(Cue):
    name = "votes"

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        self.has_opinion = any(image.candidates.opinion for image in images)
        rows = np.vstack([_box_columns(image.candidates) for image in images])
        weights = np.concatenate([image.true for image in images]) + 1e-6
        self.mean = np.average(rows, axis=0, weights=weights)
        self.deviation = (
            np.sqrt(np.average((rows - self.mean) ** 2, axis=0, weights=weights)) + 1e-3
        )
        return self

    def transform(self, candidates: Candidates) -> Floats:
        box = (_box_columns(candidates) - self.mean) / self.deviation
        box = box.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        votes = _core.edge_votes(*candidates.columns)
        starts, ends = np.hsplit(candidates.xyxy, 2)
        pixel = 1 / np.tile(np.maximum(ends - starts, 1), 2)
        gaps = np.hstack([starts, candidates.size - ends]) * pixel
        by_edge: list[Array] = [
            votes,
            votes[..., :_MODULATED_KINDS] * box[:, None, [_LOGIT]],
            votes[..., :_MODULATED_KINDS] * box[:, None, [_AREA]],
            pixel,
            gaps.clip(-_MAX_OVERHANG, 0),
            np.where((gaps > 0) & (gaps < _NEAR_BORDER), gaps, 0),
            gaps < _AT_BORDER,
        ]
        if self.has_opinion:
            others = np.vstack([_opinion_votes(part) for part in candidates.in_parts()])
            by_edge += [others, others * box[:, None, [_LOGIT]], others * box[:, None, [_AREA]]]
        return np.hstack([np.dstack(by_edge).reshape(len(box), -1), box])


def _opinion_votes(candidates: Candidates) -> Floats:
    """By box and edge, how far out some weighted means of a dense head's boxes would move it."""
    if candidates.opinion is None:
        return np.zeros((len(candidates), 4, _OPINION_KINDS))
    xyxy, log_odds, labels = candidates.opinion
    ious, scores = candidates.opinion_ious, expit(log_odds)
    own = scores * (candidates.labels[:, None] == labels) * (ious > 0.5)
    sides = np.tile(np.maximum(candidates.xyxy[:, 2:] - candidates.xyxy[:, :2], 1), 2)
    votes = []
    for weights, own_weight in ((own, 0.1), (own * ious**4, 1.0), (scores * (ious > 0.75), 0.5)):
        totals = weights.sum(axis=1, keepdims=True)
        votes.append((weights @ xyxy - totals * candidates.xyxy) / (totals + own_weight))
    return np.dstack(votes) * (OUTWARDS / sides)[..., None]


def _box_columns(candidates: Candidates) -> Floats:
    return np.column_stack(
        [candidates.logits, Geometry().measure(candidates)[:, : BOX_COLUMNS - 1]]
    )
