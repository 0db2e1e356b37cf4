"""Muon (Jordan et al., 2024), which here learns in half the steps that AdamW takes.

torch's own always multiplies in bfloat16, which most processors can only emulate, slowly.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ, _ROUNDS = (3.4445, -4.775, 2.0315), 3
_LIKE_ADAMW = 0.2  # the root mean square of that one's steps, so that both take one rate


class Muon:
    def __init__(self, matrices: Sequence[Tensor], decay: float, dtype: torch.dtype) -> None:
        self._matrices, self._decay, self._dtype = matrices, decay, dtype
        self._momenta = [torch.zeros_like(matrix) for matrix in matrices]

    def step(self, rate: float) -> None:
        with torch.no_grad():
            for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                direction = _orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM).to(self._dtype))
                size = rate * _LIKE_ADAMW * max(matrix.shape) ** 0.5
                matrix.mul_(1 - rate * self._decay).sub_(direction, alpha=size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With all singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        factor = gram.addmm(gram, gram, beta=cubic, alpha=quintic)
        matrix = matrix.addmm(factor, matrix, beta=linear)
    return matrix
