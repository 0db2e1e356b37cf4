"""One order for an image's candidates, so that the order in which they came cannot matter."""

import numpy as np

from ctxdet._utils.arrays import Ints
from ctxdet.data.detections import PROPOSER, Detections


def in_canonical_order(found: Detections) -> tuple[Detections, Ints]:
    """The distinct candidates from the highest score down, and each given row's place among them.

    Ties go by box and then by label. Nothing tells the copies of a repeated row apart, so they
    are one candidate.
    """
    order = (-found.scores).argsort()
    scores = found.scores[order]
    falls = scores[1:] != scores[:-1]
    if falls.all():  # the usual case, and several times as quick
        return _rows(found, order), order.argsort()
    order = np.lexsort((found.proposers, found.labels, *found.xyxy.T, -found.scores))
    ordered = _rows(found, order)
    xyxy, labels = ordered.xyxy, ordered.labels
    repeats = ~falls & (labels[1:] == labels[:-1]) & (xyxy[1:] == xyxy[:-1]).all(axis=1)
    distinct = np.append(True, ~repeats)
    return _rows(ordered, np.flatnonzero(distinct)), (distinct.cumsum() - 1)[order.argsort()]


def _rows(found: Detections, rows: Ints) -> Detections:
    """Without the columns that no cue sees, which can be as large as masks."""
    data = {PROPOSER: found.data[PROPOSER][rows]} if PROPOSER in found.data else {}
    return Detections.unchecked(
        found.xyxy.take(rows, axis=0), found.scores[rows], found.labels[rows], data
    )
