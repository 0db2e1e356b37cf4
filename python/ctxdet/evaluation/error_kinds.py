"""Why each false detection is false."""

import numpy as np

from ctxdet._utils.arrays import Ints
from ctxdet.evaluation.matching import FALSE, MATCH_IOU, Matches

KINDS = {
    "duplicate": "on an object that a surer box found",
    "loose": "on an object of its class, with an IoU from 0.1 to 0.5",
    "wrong class": "on an object of another class",
    "background": "on no labelled object",
}
DUPLICATE, LOOSE, WRONG_CLASS, BACKGROUND = range(len(KINDS))
NO_ERROR = -1

_LOOSE_IOU = 0.1


def error_kinds(matches: Matches) -> Ints:
    """For each detection, a position in `KINDS`, or `NO_ERROR`."""
    is_error = (matches.outcomes() == FALSE) & (matches.detections.label >= 0)
    signs = {
        NO_ERROR: ~is_error,
        DUPLICATE: matches.on_object,
        WRONG_CLASS: matches.iou_with_any_class >= MATCH_IOU,
        LOOSE: matches.iou >= _LOOSE_IOU,
    }
    return np.select(list(signs.values()), list(signs), BACKGROUND)
