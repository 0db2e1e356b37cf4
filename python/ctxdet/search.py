"""Exact search for the best box of a score map."""

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, finite_array, real_array
from ctxdet.data.boxes import box_array
from ctxdet.errors import DataWarning, InputError

Size = int | tuple[int, int]

PAPER_THETA = 2**-0.5

_UNLIMITED = 2**62


class Found(NamedTuple):
    """A box (x0, y0, x1, y1) in cells, half-open, with its score.

    `gap` is how far the optimum can lie above the score: 0 unless a budget ran out. `splits`
    counts the sets of boxes that the search took apart.
    """

    box: tuple[int, int, int, int]
    score: float
    gap: float
    splits: int


class Options(TypedDict, total=False):
    """The keywords that `best_box` and `best_boxes` share.

    Attributes:
        threshold: a level to subtract from `inside`, as heat maps need.
        max_size: the largest side, or (width, height), in cells.
        aspect: the (lowest, highest) width over height.
        mask: true for cells that no box may cover. Its ring may.
        pyramid: arrays of shape (n, n, height, width). Each cuts the box into n x n parts, and
            adds the sum of map [i, j] over the part in row i and column j.
        truths: true boxes, for training. Adds `loss_weight * (1 - the best IoU with them)`.
        loss_weight: 1 by default.
        budget: seconds for each box, after which the best so far is returned with its `gap`.
        max_splits: a budget in steps, which gives the same result on every run.
        bound: "strips", the default, or "paper" for the far slower Eq. 6.
    """

    threshold: float | None
    max_size: Size | None
    aspect: tuple[float, float] | None
    mask: ArrayLike | None
    pyramid: Sequence[ArrayLike]
    truths: ArrayLike | None
    loss_weight: float
    budget: float | None
    max_splits: int | None
    bound: Literal["strips", "paper"]


def best_box(
    inside: ArrayLike,
    context: ArrayLike | None = None,
    theta: float = PAPER_THETA,
    min_size: Size = 1,
    **options: Unpack[Options],
) -> Found:
    """The box with the highest sum of `inside` over it, plus that of `context` over its ring.

    The maps are 2-D arrays, indexed [y, x]. The ring is the box grown by
    `floor(theta * width + 0.5)` cells left and right and `floor(theta * height + 0.5)` up and
    down, cut to the map, less the box. `min_size` is a side, or (width, height). See `Options`
    for the rest.
    """
    # On a small map, converting all the arguments takes longer than the search.
    usual = context is None and theta is PAPER_THETA and type(min_size) is int and min_size == 1
    usual = usual and (not options or list(options) == ["threshold"])
    if usual and (found := _core.search_plain(inside, options.get("threshold"))):
        return tuple.__new__(Found, found)
    boxes = _search(inside, context, theta, min_size, 1, 0.0, -math.inf, **options)
    if not boxes:
        rows, columns = real_array(inside, "inside").shape
        raise InputError(f"no box on this {columns}x{rows} map meets the size limits and the mask")
    return boxes[0]


def best_boxes(
    inside: ArrayLike,
    k: int,
    max_iou: float = 0.3,
    context: ArrayLike | None = None,
    theta: float = PAPER_THETA,
    min_size: Size = 1,
    *,
    min_score: float = -math.inf,
    **options: Unpack[Options],
) -> list[Found]:
    """Up to `k` boxes, each the best one whose IoU with all before it is at most `max_iou`.

    The list ends early when no such box scores above `min_score`. The rest is as in `best_box`.
    """
    count = max(-1, min(operator.index(k), 2**31 - 1))
    return _search(inside, context, theta, min_size, count, max_iou, min_score, **options)


def _search(
    inside: ArrayLike,
    context: ArrayLike | None,
    theta: float,
    min_size: Size,
    count: int,
    max_iou: float,
    min_score: float,
    /,
    threshold: float | None = None,
    max_size: Size | None = None,
    aspect: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    pyramid: Sequence[ArrayLike] = (),
    truths: ArrayLike | None = None,
    loss_weight: float = 1.0,
    budget: float | None = None,
    max_splits: int | None = None,
    bound: str = "strips",
) -> list[Found]:
    values = real_array(inside, "inside", 2)
    if values.size > _core.MAX_MAP_CELLS:
        raise InputError(f"a map has at most {_core.MAX_MAP_CELLS:,} cells, not {values.size:,}")
    offset = real_array(0.0 if threshold is None else threshold, "threshold")
    if offset.ndim:
        raise InputError("threshold must be one number; subtract an array from the map yourself")
    if bound not in ("strips", "paper"):
        raise InputError(f"bound must be 'strips' or 'paper', not {bound!r}")
    ring = None if context is None else _same_shape(context, "context", values.shape)
    levels = [_pyramid_level(level, values.shape) for level in pyramid]
    try:
        results = _core.search(
            values,
            float(offset),
            ring,
            theta,
            [(len(level), list(level.reshape(-1, *values.shape))) for level in levels],
            None if truths is None else box_array(truths),
            loss_weight,
            (*_sides(min_size), *_sides(_core.MAX_MAP_SIDE if max_size is None else max_size)),
            (0.0, math.inf) if aspect is None else aspect,
            None if mask is None else _same_shape(mask, "mask", values.shape) != 0,
            min_score,
            bound == "paper",
            math.inf if budget is None else budget,
            _UNLIMITED if max_splits is None else min(max_splits, _UNLIMITED),
            count,
            max_iou,
        )
    except InputError:
        # The core notices NaN and infinity at no cost, but not where they are.
        named = [("inside", values), ("context", ring), *(("pyramid", level) for level in levels)]
        for name, array in named:
            if array is not None:
                finite_array(array, name)
        raise

    shaped = (threshold, context, max_size, aspect, mask, truths)
    if results and not (_core.any_negative(values) or levels or any(x is not None for x in shaped)):
        warnings.warn(
            "the map has no negative value, so its best box is the whole map; "
            "pass threshold= to subtract a level from it",
            DataWarning,
            stacklevel=3,
        )
        if count == 1:  # it ties with any box that leaves out only zeros
            rows, columns = values.shape
            results = [((0, 0, columns, rows), float(values.sum(dtype=float)), 0.0, 0)]
    return [Found(*result) for result in results]


def _sides(size: Any) -> tuple[int, int]:
    try:
        width, height = size if hasattr(size, "__len__") else (size, size)
        limit = _core.MAX_MAP_SIDE
        return max(0, min(operator.index(width), limit)), max(0, min(operator.index(height), limit))
    except (TypeError, ValueError):
        raise InputError(f"a size is a whole number or (width, height), not {size!r}") from None


def _same_shape(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    array = real_array(values, name)
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but inside has shape {shape}")
    return array


def _pyramid_level(values: ArrayLike, shape: tuple[int, ...]) -> Array:
    level = real_array(values, "a pyramid level", 4)
    if level.shape != (len(level), len(level), *shape):
        raise InputError(f"a pyramid level must have shape (n, n, *{shape}), not {level.shape}")
    return level
