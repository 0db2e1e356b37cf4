"""How well the box fits the heat map that the probe draws for its class."""

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View
from ctxdet.rescore.probe import coverage

# Along one axis, in units of the box's side.
_SPANS = np.array([(0, 1), (0.25, 0.75), (-0.3, 0), (1, 1.3), (0, 0.25), (0.75, 1)])
_BOX, _CORE, _BEFORE, _AFTER, _FIRST, _LAST = range(len(_SPANS))
_ROWS_AT_ONCE = 256


def describe(view: View) -> Floats:
    assert view.probe is not None, "the describer leaves this cue out without one"
    heat, starts = view.probe.heat(view.feature_map), range(0, len(view.xyxy), _ROWS_AT_ONCE)
    return np.vstack([_describe_rows(view, heat, slice(i, i + _ROWS_AT_ONCE)) for i in starts])


def _describe_rows(view: View, heat: Floats, rows: slice) -> Floats:
    boxes, labels = (
        view.xyxy[rows, :, None, None] / np.reshape(view.size * 2, (4, 1, 1)),
        view.labels[rows],
    )
    across, down = (
        coverage(
            boxes[:, axis] + (boxes[:, axis + 2] - boxes[:, axis]) * _SPANS, heat.shape[2 - axis]
        )
        for axis in (0, 1)
    )
    own = heat[labels]
    cells = down.sum(axis=2)[:, :, None] * across.sum(axis=2)[:, None]
    means = down @ own @ across.transpose(0, 2, 1) / (cells + 1e-3)  # [box, span down, span across]
    # Left, top, right and bottom.
    outside = means[:, [_BOX, _BEFORE, _BOX, _AFTER], [_BEFORE, _BOX, _AFTER, _BOX]]
    edges = means[:, [_BOX, _FIRST, _BOX, _LAST], [_FIRST, _BOX, _LAST, _BOX]]

    covered = (down[:, _BOX, :, None] * across[:, _BOX, None]).reshape(len(own), -1)
    own, area = own.reshape(len(own), -1), cells[:, _BOX, _BOX]
    others = covered @ heat.reshape(len(heat), -1).T / (area[:, None] + 1e-3)
    others[np.arange(len(own)), labels] = 0
    warm = np.maximum(own - 0.1, 0)
    columns = [
        2 * means[:, _BOX, _BOX],
        2 * means[:, _CORE, _CORE],
        # The warmest cell of the box.
        (own * (covered > 0.3 * covered.max(axis=1, keepdims=True))).max(axis=1),
        2 * others.max(axis=1),  # the warmest other class in the box
        own.max(axis=1),  # anywhere in the image
        2 * outside.mean(axis=1),
        outside.max(axis=1),
        outside[:, 1::2],  # above and below
        edges.min(axis=1),
        edges[:, 1::2],
        0.5 * np.vecdot(warm, covered) / (warm.sum(axis=1) + 0.1),  # the box's share of the heat
        0.1 * np.log(area + 0.1),
        0.25 * view.odds[rows],
    ]
    return np.column_stack(columns)


CUE = Cue("heat", describe, needs_pixels=True, needs_probe=True)
