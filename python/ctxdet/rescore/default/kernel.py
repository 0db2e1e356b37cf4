"""The kernel model: what all classes share, and then each one's own."""

from collections.abc import Sequence

import numpy as np

from ctxdet.cues import Cue
from ctxdet.rescore.default.per_class import PerClass
from ctxdet.rescore.default.shared import Effort, fit_shared
from ctxdet.rescore.default.subsampling import nystrom_embedding, subsample
from ctxdet.rescore.recipe import Solution
from ctxdet.rescore.training_set import ClassExamples


def fit_kernels(
    classes: Sequence[ClassExamples], cues: Sequence[Cue], effort: Effort, d: float, seed: int
) -> Solution:
    random = np.random.default_rng(seed)
    together = subsample(classes, effort.shared_rows, random, effort.image_share)
    apart = [
        subsample([examples], effort.class_rows, random, effort.image_share)[0]
        for examples in classes
    ]
    embedding = nystrom_embedding(cues, together, effort.landmark_share, random)
    shared = fit_shared(embedding, together, effort)
    per_class = PerClass(embedding, apart, shared, effort, d)
    variances = {
        cue: shared.variance * weight + per_class.variance * per_class.kernel_weights[cue]
        for cue, weight in shared.kernel_weights.items()
    }
    total = sum(variances.values())
    return Solution(
        per_class.fits,
        {cue: variance / total for cue, variance in variances.items()},
        {"shared variance": shared.variance, "class variance": per_class.variance, "d": d},
    )
