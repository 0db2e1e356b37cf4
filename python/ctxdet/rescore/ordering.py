"""One order for an image's candidates, so that the order in which they came cannot matter."""

import numpy as np

from ctxdet._utils.arrays import Ints
from ctxdet.data.detections import Detections


def in_canonical_order(found: Detections) -> tuple[Detections, Ints]:
    """The distinct candidates from the highest score down, and each given row's place among them.

    Ties go by box and then by label. Nothing tells the copies of a repeated row apart, so they
    are one candidate.
    """
    order = (-found.scores).argsort()
    scores = found.scores[order]
    falls = scores[1:] != scores[:-1]
    if falls.all():  # the usual case, and several times as quick
        xyxy, labels = found.xyxy.take(order, axis=0), found.labels[order]
        return Detections.unchecked(xyxy, scores, labels, {}), order.argsort()
    order = np.lexsort((found.labels, *found.xyxy.T, -found.scores))
    xyxy, labels = found.xyxy.take(order, axis=0), found.labels[order]
    repeats = ~falls & (labels[1:] == labels[:-1]) & (xyxy[1:] == xyxy[:-1]).all(axis=1)
    ordered, places = Detections.unchecked(xyxy, scores, labels, {}), order.argsort()
    if not repeats.any():
        return ordered, places
    distinct = np.append(True, ~repeats)
    return ordered[distinct], (distinct.cumsum() - 1)[places]
