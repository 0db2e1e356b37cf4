"""The box's position, shape, and size for its position."""

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue

# All are shares of the image's side.
_MAX_OVERHANG = 0.5
_MIN_SIDE, _MIN_FOOTING = 0.004, 0.05  # keep the logarithms finite
_BORDER = 0.01


class Geometry(ScaledCue):
    name = "geometry"
    landmarks = 192

    def measure(self, candidates: Candidates) -> Floats:
        width, height = candidates.size
        boxes = candidates.xyxy / (width, height, width, height)
        boxes = boxes.clip(-_MAX_OVERHANG, 1 + _MAX_OVERHANG)
        x0, y0, x1, y1 = boxes.T
        log_width, log_height = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], _MIN_SIDE)).T
        log_area = log_width + log_height
        log_aspect = log_width - log_height + np.log(width / height)
        # On a ground plane, height grows in proportion to how far below the horizon a thing stands.
        height_for_footing = log_height - np.log(np.maximum(y1, _MIN_FOOTING))
        at_border = np.minimum(boxes, 1 - boxes) < _BORDER
        return np.column_stack(
            [x0 + x1, y0 + y1, y1, log_area, log_aspect, height_for_footing, at_border]
        )
