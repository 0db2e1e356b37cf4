"""The described candidates that a recipe learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.cues import Cue
from ctxdet.cues.cue import CueRows
from ctxdet.evaluation.matching import TRUE, Matches
from ctxdet.evaluation.precision import Curve


@dataclass(frozen=True, eq=False)
class ClassExamples:
    """One class's rows of the detection table, less those that count neither way.

    Attributes:
        objects: for each image that they are drawn from, how many there are to find.
        prior: the model's prior for each row.
    """

    name: str
    matches: Matches
    objects: Ints
    cue_rows: CueRows
    prior: Floats
    fold: Ints

    def __len__(self) -> int:
        return len(self.prior)

    @cached_property
    def true(self) -> Bools:
        """Whether each is the first to find its object, in the detector's order."""
        return self.matches.outcomes() == TRUE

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
    groups: of the images.
    dimension, has_words: of the feature maps, if a cue read any.
    """

    classes: list[ClassExamples]
    cues: list[Cue]
    groups: Ints
    dimension: int | None
    has_words: bool
