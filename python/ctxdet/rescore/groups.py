"""Groups of near-duplicate images, which must share a fold."""

from collections import defaultdict

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ctxdet.arrays import Floats, Ints
from ctxdet.dataset import Dataset
from ctxdet.evaluation.matching import Matches, ranking

_SAME_PLACE = 0.012  # of the image's long side, for every edge of a box
_NEIGHBOURS = 8


def image_groups(dataset: Dataset, matches: Matches, fold_count: int) -> Ints:
    """Each image's group as a number: the user's groups, else runs of near-duplicates.

    What leaks between neighbouring frames is an object that has not moved, not the background,
    which all frames of a fixed camera share. So two images of one size are near-duplicates if
    they have a true object, or lacking any their best candidate, in the same place.
    """
    stated = dataset.group_numbers()
    if all(sample.group is not None for sample in dataset) and stated.max() > 0:
        return stated
    truths, order = matches.truths, ranking(matches.scores)
    best = order[np.unique(matches.image[order], return_index=True)[1]]
    best = best[~np.isin(matches.image[best], truths.image)]
    image, label, xyxy = (
        np.concatenate([getattr(truths, name), getattr(matches, name)[best]])
        for name in ("image", "label", "xyxy")
    )
    sizes = np.array([sample.size for sample in dataset])[image]
    places = np.column_stack([xyxy / sizes.max(axis=1, keepdims=True), label, sizes])
    first, second = _near_pairs(places)
    first_of_group = (
        np.unique(stated, return_index=True)[1][stated]
        if stated.max() > 0
        else np.arange(len(stated))
    )
    ends = (
        np.append(image[first], first_of_group),
        np.append(image[second], np.arange(len(stated))),
    )
    links = coo_array((np.ones(len(ends[0])), ends), shape=(len(dataset),) * 2)
    return _cut_large(connected_components(links, directed=False)[1], dataset, fold_count)


def _near_pairs(points: Floats) -> tuple[Ints, Ints]:
    # Exact repeats are linked first, or they would use up all of each other's neighbours.
    distinct, first, same = np.unique(points, axis=0, return_index=True, return_inverse=True)
    _, near = KDTree(distinct).query(
        distinct, _NEIGHBOURS, p=np.inf, distance_upper_bound=_SAME_PLACE
    )
    rows, columns = np.nonzero(near < len(distinct))
    return np.append(first[rows], first[same]), np.append(
        first[near[rows, columns]], np.arange(len(points))
    )


def _cut_large(groups: Ints, dataset: Dataset, fold_count: int) -> Ints:
    """A whole video can chain into one group. Cutting it into stretches leaks only at the cuts."""
    longest = max(1, len(groups) // (2 * fold_count))
    seen: dict[int, int] = defaultdict(int)
    sizes, pieces = np.bincount(groups), []
    for group, sample in zip(groups.tolist(), dataset, strict=True):
        whole = sizes[group] <= 2 * longest or (
            sample.group is not None and sizes[group] < len(groups)
        )
        pieces.append((group, 0 if whole else seen[group] // longest))
        seen[group] += 1
    return np.unique(pieces, axis=0, return_inverse=True)[1]
