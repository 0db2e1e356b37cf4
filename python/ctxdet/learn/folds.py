"""Folds for cross-validation."""

import numpy as np

from ctxdet._utils.arrays import Ints

FOLDS = 4
NO_FOLD = -1  # in place of the fold to leave out: train on all


def assign_folds(groups: Ints, fold_count: int, seed: int) -> Ints:
    """Each image's fold. Whole groups go to the emptiest fold, the largest first."""
    sizes = np.bincount(groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of, loads = np.empty(len(sizes), dtype=np.intp), [0] * fold_count
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        fold_of[group] = fold = loads.index(min(loads))
        loads[fold] += sizes[group]
    return fold_of[groups]
