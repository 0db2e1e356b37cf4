"""Kernel weights by lp-norm multiple kernel learning (Kloft et al., 2011).

A model on the kernel `sum of beta_j k_j` pays `sum of |w_j|^2 / beta_j` for its weights. With `w`
fixed, the best `beta` of a given p-norm has a closed form. Fitting alternates that step with its
own solver's.
"""

import numpy as np

from ctxdet._utils.arrays import Floats

_P = 1.2  # 1 would pick few kernels; a large p keeps them nearly equal
_LEAST_WEIGHT = 1e-4  # so that a kernel can recover


def updated_weights(squared_norms: Floats) -> Floats:
    """The kernel weights for these `|w_j|^2`, with the same p-norm as all ones."""
    if not squared_norms.any():
        return np.ones(len(squared_norms))
    weights = np.maximum(squared_norms, 0) ** (1 / (_P + 1))
    return np.maximum(weights / np.mean(weights**_P) ** (1 / _P), _LEAST_WEIGHT)
