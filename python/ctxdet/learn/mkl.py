"""Kernel weights by lp-norm multiple kernel learning (Kloft et al., 2011).

A model on the kernel `sum of beta_j k_j` pays `sum of |w_j|^2 / beta_j` for its weights. With `w`
fixed, the best `beta` of a given p-norm has a closed form. Fitting alternates that step with its
own solver's.
"""

from collections.abc import Callable

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.learn.design import Variances, Weights

_P = 1.2  # 1 would pick few kernels; a large p keeps them nearly equal
_LEAST_WEIGHT = 1e-4  # so that a kernel can recover


def learn_kernel_weights(
    fit: Callable[[Variances, Weights | None], list[Weights]], variances: Variances, rounds: int
) -> tuple[dict[str, float], Weights | None]:
    """The factor for each kernel's variance, and weights to start the next fit from.

    `fit` takes the weighted variances and such a start, and gives one model or several.
    """
    kernel_weights, start = dict.fromkeys(variances, 1.0), None
    for _ in range(rounds):
        models = fit(weighted(variances, kernel_weights), start)
        norms = [
            sum(model[kernel] @ model[kernel] for model in models) / variance
            for kernel, variance in variances.items()
        ]
        kernel_weights = dict(
            zip(variances, updated_weights(np.array(norms)).tolist(), strict=True)
        )
        start = models[0]
    return kernel_weights, start


def weighted(variances: Variances, kernel_weights: dict[str, float]) -> dict[str, float]:
    return {kernel: variance * kernel_weights[kernel] for kernel, variance in variances.items()}


def updated_weights(squared_norms: Floats) -> Floats:
    """The kernel weights for these `|w_j|^2`, with the same p-norm as all ones."""
    if not squared_norms.any():
        return np.ones(len(squared_norms))
    weights = np.maximum(squared_norms, 0) ** (1 / (_P + 1))
    return np.maximum(weights / np.mean(weights**_P) ** (1 / _P), _LEAST_WEIGHT)
