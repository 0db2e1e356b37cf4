"""Which other classes the detector sees in the image, and which of them on the box."""

from collections.abc import Sequence
from typing import Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet.cues.candidates import Candidates, TrainingImage
from ctxdet.cues.cue import Cue

_MOST_CLASSES = 80  # with columns of their own; rarer ones say little, and memory grows with each


class ByClassCue(Cue):
    """A few columns for each common class. They are scores from 0 to 1, so none needs a scale."""

    slots: Ints  # by label; the rare classes share the last

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        labels = np.concatenate([image.candidates.labels for image in images])
        scores = np.concatenate([image.candidates.scores for image in images])
        count = images[0].candidates.class_count
        mass = np.bincount(labels, scores, count + 1)[:count]
        common = np.sort(np.argsort(-mass, kind="stable")[:_MOST_CLASSES])
        self.slots = np.full(count + 1, len(common))
        self.slots[common] = np.arange(len(common))
        return self

    def arguments(self, candidates: Candidates) -> tuple[Floats, Ints, Floats, Floats, int]:
        xyxy, labels, scores, logits = candidates.columns
        return xyxy, self.slots[labels], scores, logits, self.slots.item(-1) + 1


class Classes(ByClassCue):
    name = "classes"
    landmarks = 192

    def transform(self, candidates: Candidates) -> Floats:
        return _core.class_features(*self.arguments(candidates))
