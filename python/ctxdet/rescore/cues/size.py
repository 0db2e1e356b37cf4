"""The box's size and its contact with the border, beside its score."""

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    frame = np.divide(view.size * 2, max(view.size))  # so that resolution does not matter
    boxes = view.xyxy / max(view.size)
    sides = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 0.002))
    gaps = np.minimum(boxes, frame - boxes).clip(0, 0.1)
    return np.column_stack([sides, view.odds, 0.7 * np.exp(-gaps / 0.006)])


CUE = Cue("size", describe)
