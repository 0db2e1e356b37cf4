"""Whether more labelled images would raise the gain."""

from collections.abc import Sequence

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.cues import Cue
from ctxdet.rescore.default.kernel import fit_kernels
from ctxdet.rescore.default.shared import FULL, QUICK, log_losses
from ctxdet.rescore.default.subsampling import in_share
from ctxdet.rescore.evidence import standard_score
from ctxdet.rescore.recipe import LearningCurve
from ctxdet.rescore.training_set import ClassExamples

_HALF = 0.5
_EFFORT = QUICK._replace(shared_rows=FULL.shared_rows // 2, class_rows=FULL.class_rows // 2)
_EVIDENCE = 1.5  # standard errors
_LEVEL = 0.9  # of what all the images teach; if half teach more, the curve has levelled off


def learning_curve(
    classes: Sequence[ClassExamples], cues: Sequence[Cue], seed: int
) -> LearningCurve | None:
    """Small models learn from some of the images, and are all tested out of fold on every one.

    The priors must be calibrated. It is None where even all the images teach nothing.
    """
    groups = np.concatenate([examples.group for examples in classes])
    true = np.concatenate([examples.true for examples in classes])
    if not true[in_share(groups, _HALF)].any():
        return None
    without = log_losses(classes, [examples.prior for examples in classes])

    def loss_saved(share: float) -> Floats:
        fits = fit_kernels(classes, cues, _EFFORT._replace(image_share=share), 0, seed).fits
        return without - log_losses(classes, [fit.held_out for fit in fits])

    by_half, by_all = loss_saved(_HALF), loss_saved(1.0)
    if not by_all.sum() > 0:
        return None
    half = max(0.0, float(by_half.sum() / by_all.sum()))
    is_sure = standard_score(by_all - by_half, groups) > _EVIDENCE
    return LearningCurve(half, is_sure and half < _LEVEL)
