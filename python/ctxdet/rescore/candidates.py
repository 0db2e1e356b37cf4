"""The training candidates of each class: their cues, their outcomes and their folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ctxdet.arrays import Bools, Floats, Ints
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections
from ctxdet.errors import InputError
from ctxdet.evaluation.matching import IGNORED, TRUE, Matches, Table, match
from ctxdet.evaluation.precision import Curve
from ctxdet.features import FeatureMap
from ctxdet.features.extraction import FeatureSource, map_features
from ctxdet.learn.folds import assign_folds
from ctxdet.rescore.cues import CUES
from ctxdet.rescore.describer import Describer, Projection, Vectors
from ctxdet.rescore.groups import image_groups

_MapKind = tuple[int | None, bool]  # a feature map's dimension, and whether it holds words

_PROJECTION_IMAGES = 600
_PROJECTION_ROWS = 6000
_STRICTER_IOUS = np.arange(0.5, 0.96, 0.05)


@dataclass(frozen=True, eq=False)
class Candidates:
    """One class's candidates, less those that count neither way.

    Attributes:
        matches: these candidates alone, with the objects of the images that they are drawn from.
        prior: the model's prior for each.
        true: whether each is its object's first claimant, in the detector's order.
        tightness: the share of COCO's IoU thresholds at which it is.
    """

    name: str
    matches: Matches
    image_count: int
    vectors: Vectors
    prior: Floats
    true: Bools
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
        return Curve.by_class(self.matches, self.image_count, scores)[0]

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
    groups = image_groups(dataset, matches, fold_count)
    folds = assign_folds(groups, fold_count, seed)
    random = np.random.default_rng(seed)
    order = random.permutation(len(dataset))
    drawn = np.zeros((len(describer.classes) + 1, len(dataset)), dtype=bool)  # [label, image]
    for name in classes:
        label = describer.classes.index(name)
        counts = np.bincount(matches.image[matches.label == label], minlength=len(dataset))[order]
        drawn[label, order[np.cumsum(counts) - counts < most]] = True
    wanted = drawn[matches.label, matches.image] & (matches.outcomes() != IGNORED)

    starts = np.searchsorted(matches.image, np.arange(len(dataset) + 1))
    jobs = [
        _Job(index, sample.size, detections[sample.id], np.flatnonzero(own))
        for index, sample in enumerate(dataset)
        if (own := wanted[starts[index] : starts[index + 1]]).any()
    ]
    if source is not None:
        few = [jobs[i] for i in np.sort(random.permutation(len(jobs))[:_PROJECTION_IMAGES])]
        describer = _with_projections(describer, dataset, few, cues, source, seed)

    # Each class's rows lie together, so that its vectors are views and not copies.
    rows = np.flatnonzero(wanted)
    rows = rows[np.argsort(matches.label[rows], kind="stable")]
    slot = np.empty(len(wanted), dtype=np.intp)
    slot[rows] = np.arange(len(rows))
    vectors: Vectors = {}
    unread = {job.image for job in jobs}
    for job, described, _ in _described(describer, dataset, jobs, cues, source):
        unread.remove(job.image)
        for cue, values in described.items():
            if cue not in vectors:
                vectors[cue] = np.empty((len(rows), values.shape[1]), dtype=np.float32)
            vectors[cue][slot[starts[job.image] + job.rows]] = values
    if unread:
        drawn[:, list(unread)] = False
        read = drawn[matches.label[rows], matches.image[rows]]
        rows, vectors = rows[read], {cue: values[read] for cue, values in vectors.items()}

    parts = []
    for name in classes:
        label = describer.classes.index(name)
        span = slice(*np.searchsorted(matches.label[rows], [label, label + 1]))
        own = _only(matches, rows[span], label, drawn[label])
        stricter = [
            replace(own, claim=np.where(own.overlap >= iou, own.claim, -1))
            for iou in _STRICTER_IOUS
        ]
        parts.append(
            Candidates(
                name,
                own,
                len(dataset),
                {cue: values[span] for cue, values in vectors.items()},
                describer.prior(own.scores),
                own.outcomes() == TRUE,
                np.mean([one.outcomes() == TRUE for one in stricter], axis=0),
                folds[own.image],
            )
        )
    return TrainingSet(describer, parts, groups)


def _only(matches: Matches, rows: Ints, label: int, images: Bools) -> Matches:
    """These rows and this class's objects in these images, under the label 0."""
    truths = matches.truths
    counted = np.flatnonzero((truths.label == label) & images[truths.image])

    def taken(table: Table, kept: Ints) -> dict[str, Any]:
        columns = {
            name: one[kept] for name, one in vars(table).items() if isinstance(one, np.ndarray)
        }
        return columns | {"label": np.zeros_like(kept)}

    own = replace(truths, **taken(truths, counted))
    return replace(matches, **taken(matches, rows), truths=own, classes=(matches.classes[label],))


@dataclass(frozen=True)
class _Job:
    image: int
    size: tuple[int, int]
    found: Detections
    rows: Ints  # those of `found` that are wanted


@dataclass(frozen=True)
class _Describe:
    describer: Describer
    cues: Sequence[str]

    def __call__(self, features: FeatureMap | None, job: _Job) -> tuple[Vectors, _MapKind]:
        vectors = self.describer.describe(
            self.describer.view(job.size, job.found, features), self.cues
        )
        kind = (
            (None, False) if features is None else (features.dimension, bool(features.vocabulary))
        )
        return {cue: values[job.rows] for cue, values in vectors.items()}, kind


def _described(
    describer: Describer,
    dataset: Dataset,
    jobs: Sequence[_Job],
    cues: Sequence[str],
    source: FeatureSource | None,
) -> Iterator[tuple[_Job, Vectors, _MapKind]]:
    samples = [dataset[job.image] for job in jobs]
    for job, result in map_features(
        _Describe(describer, cues), source, samples, jobs, "describing"
    ):
        yield job, *result


def _with_projections(
    describer: Describer,
    dataset: Dataset,
    jobs: Sequence[_Job],
    cues: Sequence[str],
    source: FeatureSource,
    seed: int,
) -> Describer:
    """Learns how to shorten the pixel cues, from a few images' best candidates."""
    long_cues = [] if describer.paper_polar else [cue for cue in cues if CUES[cue].needs_pixels]
    share = _PROJECTION_ROWS // max(1, len(jobs))
    jobs = [
        replace(
            job,
            found=(best := job.found[np.argsort(-job.found.scores)[:share]]),
            rows=np.arange(len(best)),
        )
        for job in (jobs if long_cues else jobs[:8])
    ]
    results = list(_described(describer, dataset, jobs, long_cues, source))
    if not results:
        raise InputError("no image with candidates could be read")
    projections = {
        cue: Projection.of(np.vstack([one[cue] for _, one, _ in results]), seed)
        for cue in long_cues
    }
    dimension, histograms = results[0][2]
    return replace(describer, dimension=dimension, histograms=histograms, projections=projections)
