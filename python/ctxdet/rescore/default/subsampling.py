"""Which candidates to fit on, and which of them become landmarks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.cues import Cue
from ctxdet.cues.scales import importance
from ctxdet.learn.calibration import fit_platt
from ctxdet.learn.kernels import Nystrom
from ctxdet.rescore.embedding import Embedding
from ctxdet.rescore.training_set import ClassExamples

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_BUDGET_ROUNDS = 8  # each shares out what the chances lost by being cut at 1


class Subsample(NamedTuple):
    """Some rows of a class, with how many candidates each stands for and what it should score."""

    examples: ClassExamples
    rows: Ints
    counts: Floats
    targets: Floats

    @property
    def fold(self) -> Ints:
        return self.examples.fold[self.rows]


def in_share(groups: Ints, share: float) -> Bools:
    """Whether each is among that share of the groups. The golden ratio spreads those evenly."""
    return groups * _GOLDEN_RATIO % 1 < share


def subsample(
    classes: Sequence[ClassExamples],
    budget: int,
    random: np.random.Generator,
    image_share: float = 1.0,
) -> list[Subsample]:
    """Favours true and high-scoring candidates."""
    prior = np.concatenate([examples.prior for examples in classes])
    true = np.concatenate([examples.true for examples in classes])
    chance = np.ones(len(true))
    if len(true) > budget:
        weights = importance(true, fit_platt(prior, true)(prior))
        scale = budget / weights.sum()
        for _ in range(_BUDGET_ROUNDS):
            scale *= budget / np.minimum(1, scale * weights).sum()
        chance = np.minimum(1, scale * weights)
    subsamples, ends = [], np.cumsum([len(examples) for examples in classes])
    for examples, own in zip(classes, np.split(chance, ends), strict=False):
        rows = np.flatnonzero(
            (random.random(len(own)) < own) & in_share(examples.group, image_share)
        )
        subsamples.append(Subsample(examples, rows, 1 / own[rows], examples.targets[rows]))
    return subsamples


def nystrom_embedding(
    cues: Sequence[Cue],
    subsamples: Sequence[Subsample],
    landmark_share: float,
    random: np.random.Generator,
) -> Embedding:
    """Landmarks are drawn from the subsamples, with large classes and easy rows held back."""
    weights = np.concatenate([(len(part.rows) * part.counts) ** -0.5 for part in subsamples])
    order = np.argsort(random.exponential(size=len(weights)) / weights)

    def features(cue: Cue) -> Nystrom:
        rows = np.vstack([part.examples.cue_rows[cue.name][part.rows] for part in subsamples])
        return Nystrom.of(rows[order[: round(landmark_share * cue.landmarks)]])

    return Embedding({cue.name: features(cue) for cue in cues})
