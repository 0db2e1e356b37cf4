"""Array type names, and the conversion and checks that user arrays go through."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ctxdet.errors import InputError

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def ranking(scores: Floats) -> Ints:
    """Positions from the highest score down. Ties keep their order."""
    # NumPy's unstable sorts use vector instructions, so two of them beat one stable sort.
    order = np.argsort(-scores)
    ranked = scores[order]
    if (falls := ranked[1:] != ranked[:-1]).all():
        return order
    order[1:] += np.cumsum(falls) << 32  # each one's rank, above its position
    order.sort()
    return order & (2**32 - 1)


def as_array(values: ArrayLike, name: str) -> Array:
    """`values` in NumPy, copied only if need be. Tensors may be on any device, with gradients."""
    if type(values) is np.ndarray and values.dtype.kind != "V":
        return values
    try:
        return _to_numpy(values)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: {error}") from None
    except (TypeError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from None


def _to_numpy(values: Any) -> Array:
    torch = sys.modules.get("torch")  # whoever has a tensor has imported it
    if torch is not None and isinstance(values, torch.Tensor):
        # NumPy lacks bfloat16 and the 8-bit floats. Single precision holds them exactly.
        lacking = values.is_floating_point() and values.dtype not in (torch.half, torch.double)
        return (values.float() if lacking else values).numpy(force=True)
    try:
        array = np.asarray(values)
    except (TypeError, RuntimeError):
        if not isinstance(values, list | tuple):
            raise
        return np.array([_to_numpy(item) for item in values])  # it holds such tensors
    # JAX and TensorFlow add those float types to NumPy, as opaque ones.
    added = array.dtype.kind == "V" and "float" in array.dtype.name
    return array.astype(np.float32) if added else array


def real_array(values: ArrayLike, name: str, ndim: int | None = None) -> Array:
    """`values` as an array of real numbers with `ndim` axes, copied only if need be."""
    array = as_array(values, name)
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
