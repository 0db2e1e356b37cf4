"""Bringing deeper values down to 8 bits without losing their contrast."""

import numpy as np

from ctxdet._utils.arrays import Array, Pixels
from ctxdet.errors import InputError

_QUANTILE_VALUES = 2**16  # enough to place the quantiles
_OUTLIERS = 0.001  # the share at each end that may be hot or dead pixels
_MOST_FRACTION = 8  # floats below this were scaled to 1, and perhaps normalised, not left at 255
_DARKEST, _BRIGHTEST = -0.25, 1.5  # times white, since resampling overshoots
_WIDENED = 257  # the factor from 8 bits to 16


def array_to_bytes(array: Array) -> Pixels:
    """For a caller's array, which may be a photo that was only converted to another type."""
    if array.dtype == np.uint8:
        return array
    low, high = float(array.min()), float(array.max())
    fractions = array.dtype.kind in "bf" and high < _MOST_FRACTION
    white = 1 if fractions else 255
    if low >= _DARKEST * white and high <= _BRIGHTEST * white:
        if low <= 255 and (high <= 255 or array.dtype != np.uint16):
            return _scaled(array, 0, white)
    elif array.dtype.kind == "f" and high <= _BRIGHTEST * 255:
        raise InputError(
            f"an image's values run from {low:g} to {high:g}, not within 0 to 1 or 255; "
            "pass the image from before normalisation"
        )
    return deep_to_bytes(array)


def deep_to_bytes(values: Array) -> Pixels:
    """Scales by the bit depth in use, or stretches values that span under half of its range.

    Files do not say how many of their bits a sensor fills. What is not finite turns black.
    """
    whole = values.dtype.kind != "f"
    finite = values if whole else values[np.isfinite(values)]
    if not finite.size:
        return np.zeros(values.shape, np.uint8)
    least, most = float(finite.min()), float(finite.max())
    if whole and least >= 0:
        if most <= 255:
            return values.astype(np.uint8)
        if most % _WIDENED == 0 and most <= 65535 and not (values % _WIDENED).any():
            return _scaled(values, 0, 65535)
    white = 1 if most <= 1 else max(255, 2 ** int(most).bit_length() - 1)
    low, high = _range_without_outliers(finite, least, most)
    if low == high or (low >= 0 and high - low >= white / 2):
        low, high = 0, white
    return _scaled(values if whole else np.nan_to_num(values, nan=low, posinf=low), low, high)


def _range_without_outliers(values: Array, least: float, most: float) -> tuple[float, float]:
    step = values.size // _QUANTILE_VALUES | 1  # odd, so that it does not keep to a few columns
    some = values.ravel()[::step]
    # Saturated pixels and "no data" fill take an extreme value, and can be any share.
    inner = some[(some > least) & (some < most)].astype(float)
    low, high = np.quantile(inner, [_OUTLIERS, 1 - _OUTLIERS]) if inner.size else (0, 0)
    if low == high:
        return least, most
    margin = (high - low) / 2
    return max(least, float(low - margin)), min(most, float(high + margin))


def _scaled(values: Array, black: float, white: float) -> Pixels:
    levels = np.clip(values, black, white, dtype=np.result_type(values.dtype, np.float32))
    levels -= black
    levels *= 255 / (white - black)
    return np.rint(levels, out=levels).astype(np.uint8)
