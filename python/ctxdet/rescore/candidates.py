"""The training candidates of each class: their cues, their outcomes and their folds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints, ranking
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.groups import image_groups
from ctxdet.evaluation.matching import IGNORED, TRUE, Matches, match
from ctxdet.evaluation.precision import Curve
from ctxdet.features import FeatureMap
from ctxdet.features.extraction import FeatureSource, map_features
from ctxdet.learn.folds import assign_folds
from ctxdet.rescore.describer import Describer, Vectors
from ctxdet.rescore.survey import TrainingImage, survey

_STRICTER_IOUS = np.arange(0.5, 0.96, 0.05)
_NEARBY_IOUS = (0.425, 0.46, 0.485, 0.5, 0.515, 0.54, 0.575)


@dataclass(frozen=True, eq=False)
class Candidates:
    """One class's candidates, less those that count neither way.

    Attributes:
        matches: these candidates alone, with the objects of the images that they are drawn from.
        prior: the model's prior for each.
        true: whether each is its object's first claimant, in the detector's order.
        nearly: the share of some IoU thresholds near 0.5 at which it is, which is less noisy.
        tightness: the share of COCO's IoU thresholds at which it is.
    """

    name: str
    matches: Matches
    objects: Ints
    vectors: Vectors
    prior: Floats
    true: Bools
    nearly: Floats
    tightness: Floats
    fold: Ints

    def __len__(self) -> int:
        return len(self.true)

    def unfit_because(self, alone: bool) -> str | None:
        """Why nothing can be learned. A class fitted `alone` needs both kinds in two folds."""
        for kind, rows in (("true", self.true), ("false", ~self.true)):
            if not rows.any():
                return f"no {kind} candidates"
            if alone and len(np.unique(self.fold[rows])) < 2:
                return f"too few {kind} candidates"
        return None

    def curve(self, scores: Floats) -> Curve:
        return Curve.of(self.matches, scores, self.objects)

    def average_precision(self, scores: Floats) -> float:
        return float(np.nan_to_num(self.curve(scores).average_precision()))


@dataclass(frozen=True)
class TrainingSet:
    describer: Describer
    classes: list[Candidates]
    groups: Ints  # of the images


def gather(
    dataset: Dataset,
    detections: Mapping[str, Detections],
    describer: Describer,
    cues: Sequence[str],
    source: FeatureSource | None,
    *,
    classes: Sequence[str],
    most: int,
    fold_count: int,
    seed: int,
) -> TrainingSet:
    """Describes the candidates. A class with more than `most` gets those of a sample of images."""
    matches = match(dataset, detections, describer.classes)
    groups = image_groups(dataset, detections)
    folds = assign_folds(groups, fold_count, seed)
    order = np.random.default_rng(seed).permutation(len(dataset))
    drawn = np.zeros((len(describer.classes) + 1, len(dataset)), dtype=bool)  # [label, image]
    for name in classes:
        label = describer.classes.index(name)
        counts = np.bincount(
            matches.detections.image[matches.detections.label == label], minlength=len(dataset)
        )[order]
        drawn[label, order[np.cumsum(counts) - counts < most]] = True
    wanted = drawn[matches.detections.label, matches.detections.image] & (
        matches.outcomes() != IGNORED
    )

    starts = np.searchsorted(matches.detections.image, np.arange(len(dataset) + 1))
    jobs = [
        _Job(index, sample.size, detections[sample.id], np.flatnonzero(own), int(folds[index]))
        for index, sample in enumerate(dataset)
        if (own := wanted[starts[index] : starts[index + 1]]).any()
    ]
    samples, describers = [dataset[job.image] for job in jobs], [describer] * (fold_count + 1)
    if source is not None:
        images = [
            TrainingImage(one, job.found, job.fold) for one, job in zip(samples, jobs, strict=True)
        ]
        describers = survey(describer, images, cues, source, fold_count, seed)

    # Each class's rows lie together, so that its vectors are views and not copies.
    rows = np.flatnonzero(wanted)
    rows = rows[np.argsort(matches.detections.label[rows], kind="stable")]
    slot = np.empty(len(wanted), dtype=np.intp)
    slot[rows] = np.arange(len(rows))
    vectors: Vectors = {}
    unread = {job.image for job in jobs}
    describe, brief = partial(_describe, describers, cues), source is None
    for job, described in map_features(describe, source, samples, jobs, "describing", brief=brief):
        unread.remove(job.image)
        for cue, values in described.items():
            if cue not in vectors:
                vectors[cue] = np.empty((len(rows), values.shape[1]), dtype=np.float32)
            vectors[cue][slot[starts[job.image] + job.rows]] = values
    if unread:
        drawn[:, list(unread)] = False
        read = drawn[matches.detections.label[rows], matches.detections.image[rows]]
        rows, vectors = rows[read], {cue: values[read] for cue, values in vectors.items()}

    parts = []
    for name in classes:
        label = describer.classes.index(name)
        span = slice(*np.searchsorted(matches.detections.label[rows], [label, label + 1]))
        own = matches.take(rows[span])
        parts.append(
            Candidates(
                name,
                own,
                matches.truths.objects_by_image(label) * drawn[label],
                {cue: values[span] for cue, values in vectors.items()},
                describer.prior(own.detections.scores),
                own.outcomes() == TRUE,
                _share_true(own, _NEARBY_IOUS),
                _share_true(own, _STRICTER_IOUS),
                folds[own.detections.image],
            )
        )
    return TrainingSet(describers[-1], parts, groups)


def _share_true(matches: Matches, ious: Iterable[float]) -> Floats:
    """At what share of these IoU thresholds each candidate is its object's first claimant."""
    order = ranking(matches.detections.scores)
    return np.mean([matches.outcomes(order, iou) == TRUE for iou in ious], axis=0)


@dataclass(frozen=True)
class _Job:
    image: int
    size: tuple[int, int]
    found: Detections
    rows: Ints  # those of `found` that are wanted
    fold: int


def _describe(
    describers: Sequence[Describer], cues: Sequence[str], features: FeatureMap | None, job: _Job
) -> Vectors:
    describer = describers[job.fold]
    vectors = describer.describe(describer.view(job.size, job.found, features), cues)
    return {cue: values[job.rows] for cue, values in vectors.items()}
