"""Where the overlapping candidates would put each of the box's edges. It is for the box head."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ctxdet.cues.candidates import TrainingImage
from ctxdet.cues.geometry import Geometry
from ctxdet.cues.measured import UnscaledCue

# A row is each edge's columns in turn, which begin with its votes, and then the box's own.
VOTE_KINDS, BOX_COLUMNS = 8, 7
OUTWARDS = np.array([-1, -1, 1, 1])


class Votes(UnscaledCue):
    name = "votes"

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        """Learns to standardise the box's own columns: its logit, and some of its geometry."""
        self.has_opinion = any(image.candidates.opinion for image in images)
        every, geometry = [image.candidates for image in images], Geometry()
        logits = np.concatenate([candidates.logits for candidates in every])
        rows = np.column_stack([logits, np.vstack(list(map(geometry.measure, every)))])
        rows = rows[:, :BOX_COLUMNS]
        weights = np.concatenate([image.true for image in images]) + 1e-6
        self.mean = np.average(rows, axis=0, weights=weights)
        variances = np.average((rows - self.mean) ** 2, axis=0, weights=weights)
        self.deviation = np.sqrt(variances) + 1e-3
        return self
