"""What boxes say: which images show the same objects, standing still, moving, or in a copy.

What leaks between folds is an object seen twice, not the background, which all frames of a fixed
camera share. So boxes tell more than pixels would, and they need no photos.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.annotations import Annotations
from ctxdet.data.detections import Detections

_SAME_PLACE = 0.012  # of the image's long side, for every edge of a box
_MOVED_IOU = 0.3  # of an object with itself in the next frame
_LEAST_LINKS, _LINKED_SHARE = 10, 0.25  # of neighbours that overlap, to show a video
_TIMES_CHANCE = 3  # likewise, against pairs that are drawn at random
_LATER, _TIMES_CLOSER = 10, 5  # in a video, the next frame is mostly more alike than a later one
_SAME_LAYOUT = 0.05  # the difference in log ratios that rounding to pixels can explain
_LAYOUT_BOXES = 5  # an image's largest inner ones, which a crop is likeliest to keep whole
_NEIGHBOURS = 16  # with which each box, or pair of boxes, is compared
# Times as near as the last neighbour. In four dimensions that befalls 16 / 6**4 of points by
# chance, however large the dataset; a fixed tolerance would in the end join everything.
_STANDS_OUT = 6
_AGREEING_SHARE = 0.2  # of an image's boxes or pairs: in a crowd, a few coincide by chance


class Layouts(NamedTuple):
    """The boxes of all images, image by image, each with its image's (width, height)."""

    image: Ints
    label: Ints
    xyxy: Floats
    image_size: Ints

    @classmethod
    def of(
        cls, boxes: Sequence[Annotations | Detections], sizes: Sequence[tuple[int, int]]
    ) -> Self:
        image = np.repeat(np.arange(len(boxes)), [len(part) for part in boxes])
        _, label = np.unique(np.concatenate([part.labels for part in boxes]), return_inverse=True)
        xyxy = np.concatenate([part.xyxy for part in boxes])
        return cls(image, label, xyxy, np.maximum(sizes, 1)[image])  # (0, 0) is an unknown size


def still_frames(layouts: Layouts) -> Ints:
    """Pairs of images of one size that have objects in the same places, as (2, n)."""
    places = layouts.xyxy / layouts.image_size.max(axis=1, keepdims=True)
    points = np.column_stack([places, layouts.label, layouts.image_size])
    return _agreeing_images(layouts.image, points, _SAME_PLACE, stands_out=1)


def moving_frames(layouts: Layouts, order: Ints) -> Ints:
    """Neighbours in `order` most of whose objects overlap, as (2, n); none unless that is usual.

    In any collection a few neighbours look alike by chance, as often as distant images do. Many do
    where large objects are filed by class, but no more than images a little farther apart.
    """

    def overlaps(others: Ints) -> tuple[Bools, Array]:
        """Whether most of each image's objects overlap the other's, and their summed IoU."""
        partner = np.full(order.max() + 1 + layouts.image.max(initial=0), -1)
        partner[order] = others
        _, iou, *_ = _core.match_boxes(
            (layouts.xyxy, partner[layouts.image], layouts.label),
            (layouts.xyxy, layouts.image, layouts.label),
            np.zeros(len(layouts.xyxy), dtype=bool),  # none is a crowd
        )
        kept, counts, sums = (
            np.bincount(layouts.image, weights, len(partner))[order]
            for weights in (iou > _MOVED_IOU, None, iou)
        )
        return 2 * kept > counts, sums

    following = np.roll(order, -1)
    (near, with_next), (far, with_later) = overlaps(following), overlaps(np.roll(order, -_LATER))
    by_chance, _ = overlaps(np.random.default_rng(0).permutation(order))
    leads = (with_next - with_later)[near | far]
    is_usual = near.sum() >= max(
        _LEAST_LINKS, _LINKED_SHARE * len(order), _TIMES_CHANCE * by_chance.sum()
    )
    if not is_usual or (leads > 0).sum() < _TIMES_CLOSER * (leads < 0).sum():
        return np.empty((2, 0), dtype=np.intp)
    return np.array([order[near], following[near]])


def transformed_copies(layouts: Layouts) -> Ints:
    """Pairs of images whose boxes differ by a flip, quarter turn, crop or stretch, as (2, n).

    Those keep, along each axis, the ratio of two boxes' sides and their distance in such sides.
    A lone box is paired with the frame, so its crops go unnoticed.
    """
    lone = np.flatnonzero(np.bincount(layouts.image)[layouts.image] == 1)
    image = np.append(layouts.image, layouts.image[lone])
    label = np.append(layouts.label, np.full(len(lone), -1))
    xyxy = np.vstack([layouts.xyxy, np.pad(layouts.image_size[lone], [(0, 0), (2, 0)])])
    at_border = (layouts.xyxy[:, :2] <= 1) | (layouts.xyxy[:, 2:] >= layouts.image_size - 1)
    clipped = np.append(at_border.any(axis=1), np.ones(len(lone), dtype=bool))
    centres, sides = (xyxy[:, :2] + xyxy[:, 2:]) / 2, np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1)

    order = np.lexsort((-sides.prod(axis=1), clipped, image))
    counts = np.bincount(image)
    starts = np.cumsum(counts) - counts
    first, second = np.hstack(
        [
            order[starts[counts > smaller] + [[larger], [smaller]]]
            for larger, smaller in itertools.combinations(range(_LAYOUT_BOXES), 2)
        ]
    )
    ratios = np.abs(np.log(sides[first] / sides[second]))
    gaps = np.log1p(2 * np.abs(centres[first] - centres[second]) / (sides[first] + sides[second]))
    # A quarter turn swaps the axes, and near-equal boxes may swap their ranks.
    unordered = (ratios, gaps, np.column_stack([label[first], label[second]]))
    points = np.hstack([np.sort(pair, axis=1) for pair in unordered])
    return _agreeing_images(image[first], points, _SAME_LAYOUT, _STANDS_OUT)


def _agreeing_images(image: Ints, points: Floats, tolerance: float, stands_out: float) -> Ints:
    """Pairs of images of which enough points are near each other. `image` is each point's."""
    # It is slow to import. SciPy's tree is not, but crashes where denormals are flushed to zero.
    from sklearn.neighbors import KDTree

    if not len(points):
        return np.empty((2, 0), dtype=np.intp)
    # Exact repeats stand as one point, or they would use up all of each other's neighbours.
    distinct, firsts, same = np.unique(points, axis=0, return_index=True, return_inverse=True)
    tree = KDTree(distinct, metric="chebyshev")
    distances, neighbours = tree.query(distinct, min(_NEIGHBOURS, len(distinct)))
    near = distances <= np.minimum(tolerance, distances[:, -1:] / stands_out)
    rows, columns = np.nonzero(near[same])
    others = image[firsts[neighbours[same[rows], columns]]]

    counts = np.bincount(image)
    pairs, votes = np.unique(image[rows] * len(counts) + others, return_counts=True)
    ends = np.array(np.divmod(pairs, len(counts)))
    return ends[:, votes >= _AGREEING_SHARE * counts[ends].max(axis=0)]
