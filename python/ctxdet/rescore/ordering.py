"""One order for an image's candidates, so that the order in which they came cannot matter."""

from collections.abc import Sequence

import ctxdet._core as _core
from ctxdet._utils.arrays import Ints
from ctxdet.cues.candidates import proposer_numbers
from ctxdet.data.detections import PROPOSER, Detections


def in_canonical_order(found: Detections, classes: Sequence[str]) -> tuple[Detections, Ints]:
    """The distinct candidates from the highest score down, and each given row's place among them.

    They lack the columns that no cue sees, which can be as large as masks.
    """
    rows, places = _core.canonical_order(found.numbered(classes), proposer_numbers(found.proposers))
    data = {PROPOSER: found.data[PROPOSER][rows]} if PROPOSER in found.data else {}
    ordered = Detections.unchecked(found.xyxy[rows], found.scores[rows], found.labels[rows], data)
    return ordered, places
