"""A dataset as the localizer trains on it: feature maps, mirrors and global features."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ctxdet._utils.arrays import Pixels
from ctxdet.data.annotations import Annotations
from ctxdet.data.boxes import mirror
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.data.groups import image_groups
from ctxdet.detectors.localizer.joint import Photo, Scene
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap, SiftWords
from ctxdet.features.extraction import FeatureSource, map_features
from ctxdet.learn.folds import assign_folds
from ctxdet.learn.kernels import Nystrom

_MOST_WITH_CLASS = 1000  # images for each class
_MOST_IMAGES = 4000  # unless the classes need more
_LANDMARKS = 1000
_FOLDS = 4  # of which one is held out


def prepare(
    dataset: Dataset, classes: Sequence[str], source: FeatureSource, seed: int
) -> tuple[list[Photo], Nystrom]:
    """The photos to train on, and the global kernel (Eq. 3) that gave their global features."""
    random = np.random.default_rng(seed)
    dataset = _bounded(dataset, classes, random)
    held_out = assign_folds(image_groups(dataset), _FOLDS, seed) == 0
    maps = map_features(_same, source, dataset, range(len(dataset)), "features")
    scenes = {index: Scene(found) for index, found in maps}
    if not scenes:
        raise InputError("no image of the dataset could be read")
    if len({scene.map.dimension for scene in scenes.values()}) > 1:
        raise InputError("the images' feature maps differ in dimension")
    entries = [(scene, dataset[index].truth, index, False) for index, scene in scenes.items()]

    # SIFT is cheap and changes under a flip, so mirrors double the objects to learn from.
    if source.maps is None and isinstance(source.extractor, SiftWords):
        shown = [index for index in scenes if np.isin(dataset[index].truth.labels, classes).any()]
        flipped = map_features(
            _same,
            FeatureSource(partial(_of_mirror, source.extractor)),
            [dataset[i] for i in shown],
            shown,
            "mirrors",
        )
        entries += [
            (Scene(found), _mirrored(dataset[index]), index, True) for index, found in flipped
        ]

    wholes = np.array([scene.core.whole for scene, *_ in entries])
    kernel = Nystrom.of(wholes[np.sort(random.permutation(len(scenes))[:_LANDMARKS])])
    return [
        Photo(scene, truth, features, bool(held_out[index]), mirrored)
        for (scene, truth, index, mirrored), features in zip(entries, kernel(wholes), strict=True)
    ], kernel


def _bounded(dataset: Dataset, classes: Sequence[str], random: np.random.Generator) -> Dataset:
    """Past a few thousand images, more of a common class or of none add little but memory."""
    order = random.permutation(len(dataset))
    shown = np.array([np.isin(classes, dataset[index].truth.labels) for index in order])
    needed = (shown & (np.cumsum(shown, axis=0) <= _MOST_WITH_CLASS)).any(axis=1)
    room = max(_MOST_IMAGES - needed.sum(), _MOST_IMAGES // 4)
    return dataset[np.sort(order[needed | (np.cumsum(~needed) <= room)])]


def _same(features: FeatureMap, _: int) -> FeatureMap:
    return features


def _of_mirror(extractor: SiftWords, pixels: Pixels) -> FeatureMap:
    return extractor(pixels[:, ::-1])


def _mirrored(sample: Sample) -> Annotations:
    truth = sample.truth
    return Annotations(
        mirror(truth.xyxy, sample.size[0]), truth.labels, truth.difficult, truth.crowd
    )
