"""What a first look at some training images teaches: how to shorten long cues, and the probe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints, ranking
from ctxdet.data.dataset import Sample
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.features.extraction import FeatureSource, map_features
from ctxdet.rescore.cues import CUES
from ctxdet.rescore.describer import Describer, Projection, Vectors
from ctxdet.rescore.probe import Probe, moments_of

_IMAGES, _IMAGES_PER_CLASS = 800, 40  # whichever is more
_IMAGES_FOR_THE_SHAPE = 8  # where only the maps' dimension is wanted; some may be unreadable
_PROJECTION_ROWS = 6000


class TrainingImage(NamedTuple):
    sample: Sample
    found: Detections
    fold: int


class _Job(NamedTuple):
    size: tuple[int, int]
    best: Detections
    true_shares: Floats
    true_labels: Ints
    fold: int


class _Seen(NamedTuple):
    vectors: Vectors
    moments: Floats | None
    dimension: int
    histograms: bool


def survey(
    describer: Describer,
    images: Sequence[TrainingImage],
    cues: Sequence[str],
    source: FeatureSource,
    fold_count: int,
    seed: int,
) -> list[Describer]:
    """A describer for each fold, whose probe did not see it, and lastly one for new images."""
    long_cues = [] if describer.paper_polar else [cue for cue in cues if CUES[cue].needs_pca]
    look = _Look(describer, long_cues, any(CUES[cue].needs_probe for cue in cues))
    wanted = (
        max(_IMAGES, _IMAGES_PER_CLASS * len(describer.classes))
        if long_cues or look.probes
        else _IMAGES_FOR_THE_SHAPE
    )
    few = [
        images[i] for i in np.sort(np.random.default_rng(seed).permutation(len(images))[:wanted])
    ]
    jobs = (_job(one, describer.classes, max(1, _PROJECTION_ROWS // len(few))) for one in few)

    seen, vectors, by_fold = None, [], None
    for job, seen in map_features(look, source, [one.sample for one in few], jobs, "surveying"):
        vectors.append(seen.vectors)
        if describer.dimension not in (None, seen.dimension):
            raise InputError("the images' feature maps differ in dimension")
        describer = replace(describer, dimension=seen.dimension, histograms=seen.histograms)
        if seen.moments is not None:
            by_fold = (
                np.zeros((fold_count + 1, *seen.moments.shape)) if by_fold is None else by_fold
            )
            by_fold[job.fold] += seen.moments
    if seen is None:
        raise InputError("no image with candidates could be read")
    projections = {
        cue: Projection.of(np.vstack([one[cue] for one in vectors]), seed) for cue in long_cues
    }
    describer = replace(describer, projections=projections)
    if by_fold is None:
        return [describer] * (fold_count + 1)
    return [replace(describer, probe=Probe.of(by_fold.sum(axis=0) - own)) for own in by_fold]


def _job(image: TrainingImage, classes: Sequence[str], count: int) -> _Job:
    (sample, found, fold), truth = image, image.sample.truth
    labels = _core.label_positions(truth.labels, classes)
    best = found[ranking(found.scores)[:count]]
    return _Job(
        sample.size, best, truth.xyxy[labels >= 0] / (sample.size * 2), labels[labels >= 0], fold
    )


@dataclass(frozen=True)
class _Look:
    describer: Describer
    cues: Sequence[str]
    probes: bool

    def __call__(self, features: FeatureMap, job: _Job) -> _Seen:
        vectors = self.describer.describe(
            self.describer.view(job.size, job.best, features), self.cues
        )
        class_count = len(self.describer.classes)
        moments = (
            moments_of(features, job.true_shares, job.true_labels, class_count)
            if self.probes
            else None
        )
        return _Seen(vectors, moments, features.dimension, bool(features.vocabulary))
