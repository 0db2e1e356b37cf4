"""Kernels, and explicit features that stand in for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints, real_array
from ctxdet._utils.parallel import thread_count
from ctxdet._utils.store import stored

Distance = Literal["chi2", "euclidean"]

_LEAST_EIGENVALUE = 1e-5  # of the largest; single precision is noise below it


def chi2_distance(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """The sum of (x - y)^2 / (x + y) for each row x of `X` and y of `Y`, in single precision.

    0 / 0 counts as 0. Values must not be negative. `Y` defaults to `X`, which halves the work.
    """
    first = real_array(X, "X", 2)
    first = np.require(first, np.float32, ["C", "A"])
    second = first if Y is None or Y is X else real_array(Y, "Y", 2)
    return _core.chi2_distances(first, second, thread_count())


def chi2_kernel(X: ArrayLike, Y: ArrayLike | None = None, width: float | None = None) -> Floats:
    """exp(-chi2_distance / width). The width defaults to the mean distance."""
    distances = chi2_distance(X, Y)
    return exponentiate(distances, mean_width(distances) if width is None else width)


def distances(kind: Distance, first: Floats, second: Floats) -> Floats:
    """Chi-square or squared Euclidean distances between rows."""
    if kind == "chi2":
        return chi2_distance(first, second)
    squared = first @ second.T
    squared *= -2
    squared += np.einsum("ij,ij->i", first, first)[:, None]
    squared += np.einsum("ij,ij->i", second, second)
    return squared


def mean_width(pairwise: Floats) -> float:
    """The mean distance, or 1 where all rows are the same."""
    mean = float(pairwise.mean(dtype=float)) if pairwise.size else 0.0
    return mean if mean > 1e-6 else 1.0


def exponentiate(pairwise: Floats, width: float) -> Floats:
    """Turns single-precision distances into the kernel's values, in place."""
    _core.exponentiate(pairwise, width)
    return pairwise


@stored("kernel basis")
@dataclass(frozen=True, eq=False)
class KernelBasis:
    """The functions exp(-distance(x, landmark) / width), which a kernel model adds up."""

    kind: Distance
    landmarks: Floats
    width: float

    def __call__(self, rows: Floats) -> Floats:
        rows = rows.astype(np.float32, copy=False)
        return exponentiate(distances(self.kind, rows, self.landmarks), self.width)

    def sums(self, coefficients: Floats) -> Callable[[Floats, Ints], Floats]:
        """A function of rows and, for each, which row of `coefficients` weighs the basis."""
        if self.kind == "euclidean":
            return _core.GaussianSums(self.landmarks, self.width, coefficients).evaluate
        # Unlike a matrix product, this rounds a row the same way whatever rows are beside it.
        return lambda rows, own: np.einsum("ij,ij->i", self(rows), coefficients[own], dtype=float)


@dataclass(frozen=True, eq=False)
class Nystrom:
    """Centred features whose dot products approximate a kernel, from its values at landmarks."""

    basis: KernelBasis
    whitening: Floats
    mean: Floats  # of the basis functions

    @classmethod
    def of(cls, landmarks: Floats) -> Self:
        """For a Gaussian kernel as wide as the mean distance. The features' variance is 1."""
        landmarks = landmarks.astype(np.float32, copy=False)
        pairwise = distances("euclidean", landmarks, landmarks)
        basis = KernelBasis("euclidean", landmarks, mean_width(pairwise))
        gram = exponentiate(pairwise, basis.width).astype(float)
        mean = gram.mean(axis=0)
        values, vectors = np.linalg.eigh(gram - mean - mean[:, None] + mean.mean())
        kept = np.flatnonzero(values > _LEAST_EIGENVALUE * max(values[-1], 1))[::-1]
        variance = values[kept].sum() / len(landmarks)
        whitening = vectors[:, kept] / np.sqrt(values[kept] * variance)
        return cls(basis, whitening.astype(np.float32), mean.astype(np.float32))

    def __call__(self, rows: Floats) -> Floats:
        return (self.basis(rows) - self.mean) @ self.whitening

    def expansion(self, weights: Floats) -> tuple[Floats, float]:
        """The coefficients on `basis`, and the constant, that equal these feature weights."""
        coefficients = (self.whitening @ weights).astype(np.float32)
        return coefficients, -float(self.mean @ coefficients)
