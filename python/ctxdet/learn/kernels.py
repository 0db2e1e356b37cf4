"""Kernels, and explicit features that stand in for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, real_array
from ctxdet._utils.parallel import thread_count
from ctxdet._utils.records import Record

# Each is exp(-distance / width), of the chi-square or the squared Euclidean distance.
Kernel = Literal["chi2", "gaussian"]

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


def distances(kernel: Kernel, first: Floats, second: Floats) -> Floats:
    """Chi-square or squared Euclidean distances between rows."""
    if kernel == "chi2":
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


@dataclass(frozen=True, eq=False)
class KernelBasis:
    """The functions exp(-distance(x, landmark) / width), which a kernel model adds up."""

    kernel: Kernel
    landmarks: Floats
    width: float

    def __call__(self, rows: Floats) -> Floats:
        rows = rows.astype(np.float32, copy=False)
        return exponentiate(distances(self.kernel, rows, self.landmarks), self.width)


@dataclass(frozen=True, eq=False)
class Expansion:
    """A weighted sum of a basis, plus a constant. With no basis, the weights are on the row."""

    basis: KernelBasis | None
    coefficients: Floats
    constant: float

    def __call__(self, rows: Floats) -> Floats:
        return self.basis_values(rows) @ self.coefficients + self.constant

    def basis_values(self, rows: Floats) -> Floats:
        return self.basis(rows) if self.basis else rows

    def times(self, factor: float) -> "Expansion":
        return Expansion(self.basis, factor * self.coefficients, factor * self.constant)


def term_record(by_label: Mapping[int, Expansion]) -> Record:
    """Some classes' expansions on one basis, as the core's `Term` reads them."""
    expansions = list(by_label.values())
    record: Record = {
        "kernel": "linear",
        "labels": list(by_label),
        "coefficients": np.array([term.coefficients for term in expansions], dtype=np.float32),
        "constants": [term.constant for term in expansions],
    }
    if basis := expansions[0].basis:
        record |= {"kernel": basis.kernel, "width": basis.width, "landmarks": basis.landmarks}
    return record


class Linear:
    """The features of the linear kernel, which are the rows themselves."""

    def __call__(self, rows: Floats) -> Floats:
        return rows

    def expansion(self, weights: Floats) -> Expansion:
        return Expansion(None, weights.astype(np.float32), 0.0)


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
        pairwise = distances("gaussian", landmarks, landmarks)
        basis = KernelBasis("gaussian", landmarks, mean_width(pairwise))
        gram = exponentiate(pairwise, basis.width).astype(float)
        mean = gram.mean(axis=0)
        values, vectors = np.linalg.eigh(gram - mean - mean[:, None] + mean.mean())
        kept = np.flatnonzero(values > _LEAST_EIGENVALUE * max(values[-1], 1))[::-1]
        variance = values[kept].sum() / len(landmarks)
        whitening = vectors[:, kept] / np.sqrt(values[kept] * variance)
        return cls(basis, whitening.astype(np.float32), mean.astype(np.float32))

    def __call__(self, rows: Floats) -> Floats:
        return (self.basis(rows) - self.mean) @ self.whitening

    def expansion(self, weights: Floats) -> Expansion:
        """The function that these weights on the features stand for."""
        coefficients = (self.whitening @ weights).astype(np.float32)
        return Expansion(self.basis, coefficients, -float(self.mean @ coefficients))
