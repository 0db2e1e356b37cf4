"""A dataset as the localizer trains on it: the feature maps of its images, and of their mirrors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctxdet._utils.arrays import Pixels
from ctxdet.data.annotations import Annotations
from ctxdet.data.boxes import mirror
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.detectors.localizer.structured import GridImage
from ctxdet.features import Extractor, FeatureMap
from ctxdet.features.source import FeatureSource, LabelledMap

_MOST_WITH_CLASS = 1000  # images for each class
_MOST_IMAGES = 4000  # unless the classes need more
_LEAST_OTHER_IMAGES = 1000


def labelled_maps(
    dataset: Dataset, folds: Sequence[int], classes: Sequence[str], source: FeatureSource
) -> list[LabelledMap]:
    maps = dict(source.read(dataset, "features"))
    images = [LabelledMap(maps[i], dataset[i].truth, folds[i], mirrored=False) for i in maps]

    shown = [i for i in maps if np.isin(dataset[i].truth.labels, classes).any()]
    if shown and source.maps is None and source.extractor and source.extractor.trains_on_mirrors:
        mirrors = FeatureSource(_Mirrored(source.extractor)).read(dataset[shown], "mirrors")
        for position, features in mirrors:
            index = shown[position]
            images.append(LabelledMap(features, _mirrored(dataset[index]), folds[index], True))
    return images


def shown_classes(
    images: Sequence[LabelledMap | GridImage], classes: Sequence[str]
) -> tuple[str, ...]:
    shown = {
        label for image in images for label in image.truth.labels[~image.truth.ignored].tolist()
    }
    return tuple(name for name in classes if name in shown)


def with_only(dataset: Dataset, classes: Sequence[str]) -> list[Sample]:
    """Objects of other classes should not decide the resolution."""
    return [replace(own, truth=own.truth[np.isin(own.truth.labels, classes)]) for own in dataset]


def bounded(dataset: Dataset, classes: Sequence[str], seed: int) -> Dataset:
    """Past a few thousand images, more of a common class or of none add little but memory."""
    order = np.random.default_rng(seed).permutation(len(dataset))
    shown = np.array([np.isin(classes, dataset[index].truth.labels) for index in order])
    needed = (shown & (np.cumsum(shown, axis=0) <= _MOST_WITH_CLASS)).any(axis=1)
    room = max(_MOST_IMAGES - needed.sum(), _LEAST_OTHER_IMAGES)
    return dataset[np.sort(order[needed | (np.cumsum(~needed) <= room)])]


@dataclass(frozen=True)
class _Mirrored(Extractor):
    extractor: Extractor

    def __call__(self, pixels: Pixels) -> FeatureMap:
        return self.extractor(pixels[:, ::-1])


def _mirrored(sample: Sample) -> Annotations:
    truth, (width, _) = sample.truth, sample.size
    return Annotations(mirror(truth.xyxy, width), truth.labels, truth.difficult, truth.crowd)
