"""The exact search beside a dense head, for classes with too few images to teach that one well."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.detectors.localizer.images import labelled_maps
from ctxdet.detectors.localizer.refined import Refined, RefinedFitter
from ctxdet.features import FeatureMap
from ctxdet.features.source import FeatureSource
from ctxdet.learn.folds import FOLDS

_RARE = 30  # images
_MOST_IMAGES, _OTHER_IMAGES = 300, 60  # the search holds whole maps


@dataclass(frozen=True)
class RareClasses:
    whole: Refined
    by_fold: list[Refined | None]

    @classmethod
    def fitted(
        cls,
        fitter: RefinedFitter,
        dataset: Dataset,
        folds: Sequence[int],
        classes: Sequence[str],
        source: FeatureSource,
    ) -> Self | None:
        """For as many of the rarest classes as fit in memory. None if no class is rare."""
        shows = np.array(
            [np.isin(classes, own.truth.labels[~own.truth.ignored]) for own in dataset]
        )
        rarest = np.argsort(counts := shows.sum(axis=0), kind="stable")
        rare = np.sort(
            rarest[(counts[rarest] < _RARE) & (np.cumsum(counts[rarest]) <= _MOST_IMAGES)]
        )
        if not len(rare):
            return None
        is_needed = shows[:, rare].any(axis=1)
        others = np.random.default_rng(fitter.seed).permutation(np.flatnonzero(~is_needed))
        chosen = sorted([*np.flatnonzero(is_needed), *others[:_OTHER_IMAGES]])
        names = tuple(classes[label] for label in rare)
        images = labelled_maps(dataset[chosen], [folds[index] for index in chosen], names, source)
        whole = fitter.fit(images, names)
        return cls(whole, [fitter.without_fold(whole, images, fold) for fold in range(FOLDS)])

    def __call__(self, features: FeatureMap, fold: int) -> Detections:
        blind = self.by_fold[fold]
        return blind.detect(features) if blind else Detections.empty()
