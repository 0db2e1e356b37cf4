"""What the box itself holds, as a whole and in each quarter."""

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.features.feature_map import pyramid_parts
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    parts = pyramid_parts(view.feature_map.cells(view.map_xyxy), 2)
    quarters = view.feature_map.box_sums(parts.reshape(-1, 4)).reshape(len(parts), 4, -1)
    whole = quarters.sum(axis=1, keepdims=True)
    return np.hstack([view.comparable(whole), 0.5 * view.comparable(quarters)])


CUE = Cue("window", describe, needs_pixels=True, landmarks=512)
