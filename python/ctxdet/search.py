"""Exact search for the best box of a score map."""

import math
import operator
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from numpy.typing import ArrayLike

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, finite_array, real_array
from ctxdet.data.boxes import box_array
from ctxdet.errors import DataWarning, InputError

Size = int | tuple[int, int]

PAPER_THETA = 2**-0.5

_MOST_BOXES, _MOST_SPLITS = 2**31 - 1, 2**62  # that the core can count
# Without one of these, the best box of a map with no negative value is the whole map.
_SHAPING = frozenset(("threshold", "context", "max_size", "aspect", "mask", "pyramid", "truths"))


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
    boxes = _search(inside, context, theta, min_size, 1, 0.0, options)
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
    count = max(-1, min(operator.index(k), _MOST_BOXES))
    return _search(
        inside, context, theta, min_size, count, max_iou, {**options, "min_score": min_score}
    )


def _search(
    inside: ArrayLike,
    context: ArrayLike | None,
    theta: float,
    min_size: Size,
    count: int,
    max_iou: float,
    options: Mapping[str, Any],
) -> list[Found]:
    values = real_array(inside, "inside", 2)
    if values.size > _core.MAX_MAP_CELLS:
        raise InputError(f"a map has at most {_core.MAX_MAP_CELLS:,} cells, not {values.size:,}")
    given: dict[str, Any] = {}
    if context is not None:
        given["context"] = _same_shape(context, "context", values)
    if type(min_size) is not int or min_size != 1:
        given["min_size"] = _sides(min_size)
    for name, value in options.items():
        if value is not None and (converted := _converted(name, value, values)) is not None:
            given[name] = converted
    try:
        results = _core.search(values, theta, count, max_iou, given)
    except InputError:
        # The core notices NaN and infinity at no cost, but not where they are.
        finite_array(values, "inside")
        finite_array(given.get("context", 0), "context")
        for level in options.get("pyramid", ()):
            finite_array(level, "pyramid")
        raise

    if results and _SHAPING.isdisjoint(given) and not _core.any_negative(values):
        warnings.warn(
            "the map has no negative value, so its best box is the whole map; "
            "pass threshold= to subtract a level from it",
            DataWarning,
            stacklevel=3,
        )
        if count == 1:  # it ties with any box that leaves out only zeros
            rows, columns = values.shape
            results = [((0, 0, columns, rows), float(values.sum(dtype=float)), 0.0, 0)]
    return list(map(Found._make, results))


def _converted(option: str, value: Any, inside: Array) -> Any:
    """As the core takes it; None if it asks for nothing."""
    match option:
        case "threshold":
            if not isinstance(value, float) and real_array(value, "threshold").ndim:
                raise InputError(
                    "threshold must be one number; subtract an array from the map yourself"
                )
            return float(value)
        case "min_score" | "loss_weight" | "budget":
            return float(value)
        case "max_size":
            return _sides(value)
        case "aspect":
            lowest, highest = value
            return float(lowest), float(highest)
        case "mask":
            return _same_shape(value, "mask", inside) != 0
        case "pyramid":
            return [_pyramid_level(level, inside.shape) for level in value] or None
        case "truths":
            return box_array(value)
        case "max_splits":
            return max(-1, min(operator.index(value), _MOST_SPLITS))
        case "bound" if value in ("strips", "paper"):
            return value
        case "bound":
            raise InputError(f"bound must be 'strips' or 'paper', not {value!r}")
    raise TypeError(f"the search has no option {option!r}")


def _sides(size: Any) -> tuple[int, int]:
    try:
        width, height = size if hasattr(size, "__len__") else (size, size)
        limit = _core.MAX_MAP_SIDE
        return max(0, min(operator.index(width), limit)), max(0, min(operator.index(height), limit))
    except (TypeError, ValueError):
        raise InputError(f"a size is a whole number or (width, height), not {size!r}") from None


def _same_shape(values: ArrayLike, name: str, inside: Array) -> Array:
    array = real_array(values, name)
    if array.shape != inside.shape:
        raise InputError(f"{name} has shape {array.shape}, but inside has shape {inside.shape}")
    return array


def _pyramid_level(values: ArrayLike, shape: tuple[int, ...]) -> tuple[int, list[Array]]:
    level = real_array(values, "a pyramid level", 4)
    if level.shape != (len(level), len(level), *shape):
        raise InputError(f"a pyramid level must have shape (n, n, *{shape}), not {level.shape}")
    return len(level), list(level.reshape(-1, *shape))
