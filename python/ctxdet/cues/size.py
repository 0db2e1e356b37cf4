"""The box's size and its contact with the border, beside its score."""

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue

# All are shares of the image's long side, so that resolution does not matter.
_MIN_SIDE = 0.002  # keeps the logarithm finite
_CONTACT_GAP = 0.006  # a few pixels, over which contact with the border fades
_MAX_GAP = 0.1


class Size(ScaledCue):
    name = "size"

    def measure(self, candidates: Candidates) -> Floats:
        long_side = max(candidates.size)
        width, height = (side / long_side for side in candidates.size)
        boxes = candidates.xyxy / long_side
        log_sides = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], _MIN_SIDE))
        gaps = np.minimum(boxes, (width, height, width, height) - boxes).clip(0, _MAX_GAP)
        return np.column_stack([log_sides, candidates.logits, np.exp(-gaps / _CONTACT_GAP)])
