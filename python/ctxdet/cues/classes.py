"""Which other classes the detector sees in the image, and which of them on the box."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ctxdet.cues.candidates import TrainingImage
from ctxdet.cues.measured import UnscaledCue

_MOST_CLASSES = 80  # with columns of their own; rarer ones say little, and memory grows with each


class ByClassCue(UnscaledCue):
    """A few columns for each common class. They are scores from 0 to 1, so none needs a scale."""

    slots: list[int]  # by label; the rare classes share the last

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        labels = np.concatenate([image.candidates.labels for image in images])
        scores = np.concatenate([image.candidates.scores for image in images])
        count = images[0].candidates.class_count
        mass = np.bincount(labels, scores, count + 1)[:count]
        common = np.sort(np.argsort(-mass, kind="stable")[:_MOST_CLASSES])
        slots = np.full(count + 1, len(common))
        slots[common] = np.arange(len(common))
        self.slots = slots.tolist()
        return self


class Classes(ByClassCue):
    name = "classes"
    landmarks = 128
