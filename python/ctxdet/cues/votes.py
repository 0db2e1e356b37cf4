"""Where the overlapping candidates would put each of the box's edges. It is for the box head."""

from collections.abc import Sequence
from typing import Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Floats
from ctxdet.cues.candidates import Candidates, TrainingImage
from ctxdet.cues.cue import Cue
from ctxdet.cues.geometry import Geometry

# A row is each edge's columns in turn, which begin with its votes, and then the box's own.
VOTE_KINDS, EDGE_COLUMNS, BOX_COLUMNS = 8, 20, 7

_MODULATED_KINDS = 4  # the votes whose weight may vary with the box's score and area
_LOGIT, _AREA = 0, 4  # among the box's columns
_MAX_DEVIATIONS = 3
# Distances from the border, in box sides.
_MAX_OVERHANG, _NEAR_BORDER, _AT_BORDER = 0.5, 0.05, 0.005


class Votes(Cue):
    name = "votes"

    def fit(self, images: Sequence[TrainingImage]) -> Self:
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
        return np.hstack([np.dstack(by_edge).reshape(len(box), -1), box])


def _box_columns(candidates: Candidates) -> Floats:
    return np.column_stack(
        [candidates.logits, Geometry().measure(candidates)[:, : BOX_COLUMNS - 1]]
    )
