"""The described candidates that a recipe learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxdet._utils.arrays import Array, Bools, Floats, Ints, ranking
from ctxdet.cues import Cue
from ctxdet.cues.cue import CueRows
from ctxdet.evaluation.matching import TRUE, Matches
from ctxdet.evaluation.precision import Curve

COCO_IOUS = np.arange(0.5, 0.96, 0.05)

_IOUS_NEAR_HALF = (0.425, 0.46, 0.485, 0.5, 0.515, 0.54, 0.575)  # less noisy than 0.5 alone
_COCO_SHARE = 0.3  # of a target; it rewards tight boxes


@dataclass(frozen=True, eq=False)
class ClassExamples:
    """One class's rows of the detection table, less those that count neither way.

    Attributes:
        objects: for each image that they are drawn from, how many there are to find.
        prior: the model's prior for each row.
        sizes, fold, group: of each row's image.
        added: whether a second opinion proposed it, and not the detector.
    """

    name: str
    matches: Matches
    objects: Ints
    cue_rows: CueRows
    prior: Floats
    sizes: Floats
    fold: Ints
    group: Ints
    added: Bools

    def __len__(self) -> int:
        return len(self.prior)

    @cached_property
    def true(self) -> Bools:
        """Whether each is the first to find its object, in the detector's order."""
        return self.matches.outcomes() == TRUE

    @cached_property
    def targets(self) -> Floats:
        """At what share of several IoU thresholds each is true."""
        order = ranking(self.matches.detections.scores)
        near_half, coco = (
            np.mean([self.matches.outcomes(order, iou) == TRUE for iou in ious], axis=0)
            for ious in (_IOUS_NEAR_HALF, COCO_IOUS)
        )
        return (1 - _COCO_SHARE) * near_half + _COCO_SHARE * coco

    @cached_property
    def given(self) -> "ClassExamples":
        """The detector's own, without their cues."""
        rows = np.flatnonzero(~self.added)
        columns: list[Array] = [self.prior, self.sizes, self.fold, self.group, self.added]
        own = (column[rows] for column in columns)
        return ClassExamples(self.name, self.matches.take(rows), self.objects, {}, *own)

    def unfit_because(self, min_folds: int) -> str | None:
        for kind, rows in (("true", self.true), ("false", ~self.true)):
            if not rows.any():
                return f"no {kind} candidates"
            if len(np.unique(self.fold[rows])) < min_folds:
                return f"too few {kind} candidates"
        return None

    def curve(self, scores: Floats) -> Curve:
        return Curve.of(self.matches, scores, self.objects)

    def average_precision(self, scores: Floats) -> float:
        return float(np.nan_to_num(self.curve(scores).average_precision()))


@dataclass(frozen=True)
class TrainingSet:
    """Attributes:
    cues: those for the score head.
    votes: the box head's cue.
    groups: of the images.
    complete_images: whether each one's candidates are here for every class.
    dimension, has_words: of the feature maps, if a cue read any.
    unused_cues: those that a trial showed to be of no help.
    """

    classes: list[ClassExamples]
    cues: list[Cue]
    votes: Cue
    groups: Ints
    complete_images: Bools
    dimension: int | None
    has_words: bool
    unused_cues: Sequence[str] = ()
