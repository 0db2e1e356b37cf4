"""Joining stated groups, names and layouts into groups that suit folds and resampling."""

from collections.abc import Mapping, Sequence

import numpy as np

from ctxdet._utils.arrays import Bools, Ints
from ctxdet.data.annotations import Annotations
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.groups.layouts import Layouts, moving_frames, still_frames, transformed_copies
from ctxdet.data.groups.names import frame_order, plain_names, source_photos, source_videos

_FOLDS = 4  # the most that any model uses
_STRETCHES = 24  # of a dataset of few videos; with fewer, a standard error is itself mostly noise
_SHORT_STRETCH = 16  # frames; in a shorter one, most frames lie beside a cut


def image_groups(dataset: Dataset, detections: Mapping[str, Detections] | None = None) -> Ints:
    """Each image's group, as a number from 0.

    Images are joined by `Sample.group`, and those without one by their names and their objects.
    In an image without objects, the best of its `detections` stands in.
    """
    # Late, so that an evaluation without intervals does not wait for SciPy.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    stated = dataset.group_numbers()
    paths = [sample.path_name for sample in dataset]
    names = plain_names(paths)
    photos = source_photos(names)
    detections = detections or {}
    boxes: list[Annotations | Detections] = []
    for sample in dataset:
        stands_in = sample.id in detections and not len(sample.truth)
        boxes.append(_best(detections[sample.id]) if stands_in else sample.truth)
    layouts = Layouts.of(boxes, [sample.size for sample in dataset])
    images = np.arange(len(dataset))
    by_name = np.array(sorted(np.unique(photos), key=lambda image: frame_order(names[image])))
    guessed = np.hstack(
        [
            [images, photos],
            [images, source_videos(names)],
            still_frames(layouts),
            moving_frames(layouts, by_name),
            transformed_copies(layouts),
        ]
    )
    # Guesses yield to stated groups, or one coincidence would join two whole videos.
    has_group = np.array([sample.group is not None for sample in dataset])
    guessed = guessed[:, ~has_group[guessed].all(axis=0)]
    first_of_group = np.unique(stated, return_index=True)[1][stated]
    links = np.hstack([guessed, [images, first_of_group]])
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(dataset), len(dataset)))
    groups = connected_components(graph, directed=False)[1]
    # Stated groups are cut only as a last resort: they may be whole views that never change.
    stated_count = len(np.unique(stated[has_group]))
    if np.bincount(groups).max() <= len(dataset) / (2 if stated_count > _FOLDS else _FOLDS):
        return groups
    # Whoever names groups, such as cameras, wants figures for new ones.
    are_cameras = stated_count > 1 and not dataset.origin.states_videos
    whole = np.isin(groups, groups[has_group] if are_cameras else [])
    return _stretches(groups, whole, photos, paths)


def _best(found: Detections) -> Detections:
    return found[np.argsort(-found.scores, kind="stable")[:1]]


def _stretches(groups: Ints, whole: Bools, photos: Ints, paths: Sequence[str]) -> Ints:
    """A few videos cannot fill the folds whole. Stretches of them leak only at the cuts."""
    longest = np.clip(_SHORT_STRETCH, len(groups) / _STRETCHES, len(groups) / (2 * _FOLDS))
    stretch = np.zeros_like(groups)
    for group in np.flatnonzero(np.bincount(groups[~whole]) > longest):
        frames = np.flatnonzero(groups == group).tolist()
        frames.sort(key=lambda image: frame_order(paths[image]))
        stretch[frames] = np.arange(len(frames)) * np.ceil(len(frames) / longest) // len(frames)
    # Copies follow their photo.
    stretch = np.where(groups[photos] == groups, stretch[photos], stretch)
    return np.unique(np.column_stack([groups, stretch]), axis=0, return_inverse=True)[1]
