"""Boosted trees on the box cues, shared by all classes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.learn.folds import NO_FOLD
from ctxdet.learn.forest import Forest
from ctxdet.rescore.default.subsampling import subsample
from ctxdet.rescore.score_head import Trees
from ctxdet.rescore.training_set import ClassExamples

_ROWS = 30_000
_ROWS_FOR_WEIGHTS = 500


class TreeFit(NamedTuple):
    """Attributes:
    held_out: for each class, what trees that did not see their folds add to its rows' margins.
    cue_weights: each cue's share of how far the trees move a margin.
    """

    trees: Trees
    held_out: Sequence[Floats]
    cue_weights: dict[str, float]


def fit_trees(classes: Sequence[ClassExamples], cues: Sequence[str], seed: int) -> TreeFit:
    random = np.random.default_rng(seed)
    parts = subsample(classes, _ROWS, random)
    rows = np.vstack([_side_by_side(part.examples, cues, part.rows) for part in parts])
    targets = np.concatenate([part.targets for part in parts])
    counts = np.concatenate([part.counts for part in parts])
    offsets = np.concatenate([part.examples.prior[part.rows] for part in parts])
    fold_of_row = np.concatenate([part.fold for part in parts])

    folds = [NO_FOLD, *np.unique(np.concatenate([own.fold for own in classes])).tolist()]
    grow = partial(_grow, (rows, targets, counts, offsets), fold_of_row)
    forests = dict(zip(folds, map_tasks(grow, folds, "growing trees"), strict=True))
    held_out = [np.empty(len(examples)) for examples in classes]
    for examples, margins in zip(classes, held_out, strict=True):
        for fold in np.unique(examples.fold).tolist():
            own = np.flatnonzero(examples.fold == fold)
            margins[own] = forests[fold](_side_by_side(examples, cues, own)).ravel()

    trees = Trees(forests[NO_FOLD], list(cues))
    widths = [classes[0].cue_rows[cue].shape[1] for cue in cues]
    some = np.hsplit(random.permutation(rows)[:_ROWS_FOR_WEIGHTS], np.cumsum(widths))
    by_cue = trees.parts(dict(zip(cues, some, strict=False)))
    spreads = {cue: float(np.var(part)) + 1e-12 for cue, part in by_cue.items()}
    total = sum(spreads.values())
    return TreeFit(trees, held_out, {cue: spread / total for cue, spread in spreads.items()})


def _side_by_side(examples: ClassExamples, cues: Sequence[str], rows: Ints) -> Floats:
    return np.hstack([examples.cue_rows[cue][rows] for cue in cues])


def _grow(columns: Sequence[Floats], fold_of_row: Ints, left_out: int) -> Forest:
    return Forest.grown(*(column[fold_of_row != left_out] for column in columns))
