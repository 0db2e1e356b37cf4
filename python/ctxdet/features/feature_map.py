"""A grid of local features over an image."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Floats, Ints, finite_array, real_array
from ctxdet.data.boxes import box_array
from ctxdet.errors import InputError

MAX_VOCABULARY = 2**16

# Whoever builds a map may mean its cells to be somewhat oblong, and any shape if they are few.
_MAX_STRETCH = 1.5
_FEW_CELLS = 20


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Cells that tile an image evenly, each with a vector or with words.

    A word stands for a unit vector, so a sum of words is their histogram.

    Attributes:
        values: (rows, columns, dimension) vectors; or words, as (rows, columns) or
            (rows, columns, layers) integers.
        image_size: the image's (width, height) in pixels.
        vocabulary: the number of different words; None for vectors.
    """

    values: Array
    image_size: tuple[int, int]
    vocabulary: int | None = None

    def __post_init__(self) -> None:
        values = finite_array(self.values, "a feature map")
        if self.vocabulary is not None and values.ndim == 2:
            values = values[..., None]
        if values.ndim != 3 or values.size == 0:
            raise InputError(f"a feature map has shape (rows, columns, depth), not {values.shape}")
        size = real_array(self.image_size, "image_size")
        if size.shape != (2,) or not min(size.tolist()) >= 1:
            raise InputError(f"image_size must be (width, height), not {self.image_size}")
        object.__setattr__(self, "image_size", tuple(size.tolist()))
        if max(values.shape[:2]) > _FEW_CELLS:
            _refuse_channels_first(values.shape, self.image_size, _MAX_STRETCH)
        if self.vocabulary is None:
            dtype: type = np.float16 if values.dtype == np.float16 else np.float32
        elif (
            values.dtype.kind in "iu"
            and 0 <= values.min() <= values.max() < self.vocabulary <= MAX_VOCABULARY
        ):
            dtype = np.uint16
        else:
            raise InputError(
                f"words must be whole numbers below a vocabulary of at most {MAX_VOCABULARY:,}"
            )
        object.__setattr__(self, "values", np.ascontiguousarray(values, dtype=dtype))

    @classmethod
    def of_vectors(cls, values: ArrayLike, image_size: tuple[int, int]) -> Self:
        """From a bare array, whose shape is the only sign of what its axes mean."""
        features = cls(real_array(values, "a feature map"), image_size)
        _refuse_channels_first(features.values.shape, image_size, stretch=1)
        return features

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def columns(self) -> int:
        return self.values.shape[1]

    @property
    def dimension(self) -> int:
        """The length of a sum over cells."""
        return self.vocabulary or self.values.shape[2]

    @property
    def cell_size(self) -> Floats:
        """A cell's (width, height, width, height) in pixels, to scale boxes by."""
        width, height = self.image_size
        return np.tile([width / self.columns, height / self.rows], 2)

    def cells(self, xyxy: ArrayLike) -> Ints:
        """For boxes in pixels, the cells centred in them; or the nearest cell, if there is none."""
        width, height = self.image_size
        cell_size = (width / self.columns, height / self.rows)
        return _core.snap_to_cells(box_array(xyxy), (self.columns, self.rows), cell_size)

    def in_single_precision(self) -> "FeatureMap":
        """The core converts half-precision vectors in every call. This does it once."""
        if self.values.dtype != np.float16:
            return self
        converted = copy.copy(self)  # which skips the checks
        object.__setattr__(converted, "values", self.values.astype(np.float32))
        return converted

    def box_sums(self, cells: ArrayLike) -> Floats:
        """The (n, dimension) sums over boxes of cells."""
        return _core.box_sums(self.values, self.vocabulary, real_array(cells, "cells", 2))

    def mean(self) -> Floats:
        """The whole image's mean feature. For words, a histogram that sums to 1."""
        [total] = self.box_sums([(0, 0, self.columns, self.rows)])
        return total / (self.values.size if self.vocabulary else self.rows * self.columns)

    def score_maps(self, weights: ArrayLike, pool: int = 1) -> Floats:
        """For each row of `weights`, its dot product with every block of pool x pool cells."""
        return _core.score_maps(self.values, self.vocabulary, real_array(weights, "weights"), pool)

    def polar(
        self, xyxy: ArrayLike, directions: int = 16, radii: Sequence[float] = (0.5, 1.0, 2.0)
    ) -> Floats:
        """The polar context descriptors of boxes in pixels, as (n, bins, dimension).

        `radii`, in units of a box's shorter side, bound a disc and rings around its centre. The
        bins are the disc, each ring's sectors from the right towards the bottom, and the box. A
        bin holds the mean feature of the cells centred in it, or zeros if there are none.
        """
        return _core.polar_descriptors(
            self.values, self.vocabulary, self.image_size, box_array(xyxy), directions, radii
        )


def _refuse_channels_first(shape: tuple[int, ...], size: tuple[int, int], stretch: float) -> None:
    """Refuses a map whose last two axes are a grid over the image, when its first two are not."""
    if not _is_grid(shape[0], shape[1], size, stretch) and _is_grid(shape[1], shape[2], size, 1):
        raise InputError(
            f"a feature map has shape (rows, columns, depth), but {shape} over a {size[0]}x"
            f"{size[1]} image looks like (depth, rows, columns); use permute(1, 2, 0) on a tensor"
        )


def _is_grid(rows: int, columns: int, size: tuple[int, int], stretch: float) -> bool:
    """Whether a network could give this grid, on the image as it is or squeezed into a square."""
    width, height = size
    square = max(rows, columns) <= stretch * min(rows, columns)
    # Strides and padding move each side by a cell or so.
    narrowest, widest = (columns - 1) / (rows + 1), (columns + 1) / max(rows - 1, 1e-9)
    return square or narrowest / stretch <= width / height <= widest * stretch


class IntegralHistogram:
    """Sums over any box or ring of cells, in time that does not depend on its area."""

    def __init__(self, feature_map: FeatureMap) -> None:
        self._map = feature_map
        self._table = _core.IntegralHistogram(feature_map.values, feature_map.vocabulary)

    def boxes(self, cells: ArrayLike) -> Floats:
        """The sum over each box of cells."""
        return self._table.sums(real_array(cells, "cells"))

    def rings(self, cells: ArrayLike, theta: float) -> Floats:
        """The sum over the ring around each box of cells, as `best_box` defines it."""
        extent = (self._map.columns, self._map.rows)
        outer = _core.ring_bounds(real_array(cells, "cells"), theta, extent)
        return self.boxes(outer) - self.boxes(cells)
