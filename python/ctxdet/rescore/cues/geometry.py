"""The box's position, shape, and size for its position."""

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    boxes = (view.xyxy / (view.size * 2)).clip(-0.5, 1.5)
    x0, y0, x1, y1 = boxes.T
    width, height = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 0.004)).T
    aspect = width - height + np.log(view.size[0] / view.size[1])
    at_border = np.minimum(boxes, 1 - boxes) < 0.01
    # On a ground plane, height grows in proportion to how far below the horizon an object stands.
    height_for_footing = height - np.log(np.maximum(y1, 0.05))
    position = [x0 + x1, y0 + y1, 3 * y1]
    return np.column_stack(
        [*position, 0.35 * (width + height), aspect, height_for_footing, 0.4 * at_border]
    )


CUE = Cue("geometry", describe, landmarks=192)
