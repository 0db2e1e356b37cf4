"""How much of each model's context to add to the detector's score, by the out-of-fold evidence."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.learn.design import FREE
from ctxdet.learn.linear import fit_logistic
from ctxdet.rescore.evidence import standard_score
from ctxdet.rescore.training_set import ClassExamples

_WEIGHT_VARIANCE = 0.05  # around equal shares, which are hard to beat
_KNOTS = (-6, -4, -2, -1, 0, 1, 2, 4)  # in log-odds
_BEND_VARIANCE = 0.25


def blend_weights(classes: Sequence[ClassExamples], contexts: Floats) -> Floats:
    """For `contexts` with a row for each candidate, and a column for each model."""
    prior, targets = _joined(classes, "prior"), _joined(classes, "targets")
    equal = np.full(contexts.shape[1], 1 / contexts.shape[1])
    design = np.column_stack([contexts, prior, np.ones(len(prior))])
    variances = np.r_[np.full(len(equal), _WEIGHT_VARIANCE), FREE, FREE]
    changes = fit_logistic(design, targets, variances, offsets=prior + contexts @ equal).weights
    on_contexts, (on_prior, _) = np.split(changes, [len(equal)])
    return np.maximum(equal + on_contexts, 0) / max(1 + on_prior, 1)


def ranking_evidence(classes: Sequence[ClassExamples], context: Floats) -> float:
    """In standard errors, how far `context` tells outcomes that the detector's score cannot.

    It is the score test of a logistic model. The score may be bent in any smooth way first, and
    each class has its own level, since neither changes a class's order.
    """
    prior, targets = _joined(classes, "prior"), _joined(classes, "targets")
    bends = np.column_stack([np.maximum(prior[:, None] - _KNOTS, 0), prior, np.ones(len(prior))])
    variances = np.r_[np.full(len(_KNOTS), _BEND_VARIANCE), FREE, FREE]
    expected = expit(prior + bends @ fit_logistic(bends, targets, variances, offsets=prior).weights)

    weights = expected * (1 - expected) + 1e-12
    label = np.repeat(np.arange(len(classes)), [len(examples) for examples in classes])
    context = _centred(context, label, weights)
    roots = np.sqrt(weights)
    explained, *_ = np.linalg.lstsq(bends * roots[:, None], context * roots)
    return standard_score(
        (targets - expected) * (context - bends @ explained), _joined(classes, "group")
    )


def _centred(values: Floats, label: Ints, weights: Floats) -> Floats:
    return values - (np.bincount(label, weights * values) / np.bincount(label, weights))[label]


def _joined(classes: Sequence[ClassExamples], column: str) -> np.ndarray:
    return np.concatenate([getattr(examples, column) for examples in classes])
