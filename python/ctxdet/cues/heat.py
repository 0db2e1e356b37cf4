"""How well the box fits the heat map that the probe draws for its class."""

from collections.abc import Sequence

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates, TrainingImage
from ctxdet.cues.cue import SupervisedCue
from ctxdet.cues.probe import coverage, fit_probe, heat_maps
from ctxdet.features import FeatureMap

MAX_DIMENSION = 2048  # the probe's time grows with its square

# Along one axis, in units of the box's side.
_SPANS = np.array([(0, 1), (0.25, 0.75), (-0.3, 0), (1, 1.3), (0, 0.25), (0.75, 1)])
_BOX, _CORE, _BEFORE, _AFTER, _FIRST, _LAST = range(len(_SPANS))
_NOISE = 0.1  # the heat of a background cell
_WELL_COVERED = 0.3  # of the cover of the box's best cell
_EMPTY, _TINY = 1e-3, 0.1  # areas in cells, which keep means and logarithms finite


class Heat(SupervisedCue):
    name = "heat"
    probe: Floats

    def accepts(self, features: FeatureMap | None) -> bool:
        """One cell's words say too little to learn from."""
        return bool(features and not features.vocabulary and features.dimension <= MAX_DIMENSION)

    def learn(self, images: Sequence[TrainingImage]) -> None:
        self.probe = fit_probe(images)

    def measure(self, candidates: Candidates) -> Floats:
        heat = heat_maps(self.probe, candidates.feature_map)
        return np.vstack([_measure(part, heat) for part in candidates.in_parts()])


def _measure(candidates: Candidates, heat: Floats) -> Floats:
    _, rows, columns = heat.shape
    width, height = candidates.size
    x0, y0, x1, y1 = candidates.xyxy.T[..., None, None]
    across = coverage((x0 + (x1 - x0) * _SPANS) / width, columns)
    down = coverage((y0 + (y1 - y0) * _SPANS) / height, rows)
    own = heat[candidates.labels]
    cells = down.sum(axis=2)[:, :, None] * across.sum(axis=2)[:, None]
    means = down @ own @ across.transpose(0, 2, 1) / (cells + _EMPTY)  # [box, down, across]
    # Left, top, right and bottom.
    outside = means[:, [_BOX, _BEFORE, _BOX, _AFTER], [_BEFORE, _BOX, _AFTER, _BOX]]
    edges = means[:, [_BOX, _FIRST, _BOX, _LAST], [_FIRST, _BOX, _LAST, _BOX]]

    covered = (down[:, _BOX, :, None] * across[:, _BOX, None]).reshape(len(own), -1)
    own, area = own.reshape(len(own), -1), cells[:, _BOX, _BOX]
    others = covered @ heat.reshape(len(heat), -1).T / (area[:, None] + _EMPTY)
    others[np.arange(len(own)), candidates.labels] = 0
    in_box = covered > _WELL_COVERED * covered.max(axis=1, keepdims=True)
    warm = np.maximum(own - _NOISE, 0)
    return np.column_stack(
        [
            means[:, _BOX, _BOX],
            means[:, _CORE, _CORE],
            np.where(in_box, own, 0).max(axis=1),  # the warmest cell of the box
            others.max(axis=1),  # the warmest other class in the box
            own.max(axis=1),  # anywhere in the image
            outside.mean(axis=1),
            outside.max(axis=1),
            outside[:, 1::2],  # above and below
            edges.min(axis=1),
            edges[:, 1::2],
            np.vecdot(warm, covered) / (warm.sum(axis=1) + _NOISE),  # the box's share of the heat
            np.log(area + _TINY),
            candidates.logits,
        ]
    )
