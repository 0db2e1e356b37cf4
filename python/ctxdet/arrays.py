"""Array type names, and the check that user arrays go through."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ctxdet.errors import InputError

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def real_array(values: ArrayLike, name: str, ndim: int | None = None) -> Array:
    """`values` as an array of real numbers with `ndim` axes, copied only if need be."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must be a {ndim}-D array, but has shape {array.shape}")
    return array


def finite_array(values: ArrayLike, name: str, ndim: int | None = None) -> Array:
    """Like `real_array`, and refuses NaN and infinity."""
    array = real_array(values, name, ndim)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise InputError(f"{name} must be finite, but holds {array[place]} at {list(place)}")
    return array
