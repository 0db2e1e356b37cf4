"""From a dataset's candidates to a training set: draw them, fit the cues, and describe them."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Bools, Floats, Ints, finite_array
from ctxdet._utils.parallel import map_tasks, thread_count, workers
from ctxdet.cues import Cue, TrainingImage
from ctxdet.cues.cue import CueRows, describe, for_each_candidate
from ctxdet.cues.votes import Votes
from ctxdet.data.dataset import Dataset, require_sizes
from ctxdet.data.detections import Detections
from ctxdet.data.groups import image_groups
from ctxdet.data.tables import DetectionTable
from ctxdet.errors import InputError
from ctxdet.evaluation.matching import TRUE, Matches, match
from ctxdet.evaluation.missing_labels import warn_of_missing_labels
from ctxdet.evaluation.sanity import check_agreement
from ctxdet.features import FeatureMap
from ctxdet.features.source import FeatureSource, map_features
from ctxdet.learn.dense import DenseHead, Opinion
from ctxdet.learn.folds import FOLDS, assign_folds
from ctxdet.rescore.ordering import in_canonical_order
from ctxdet.rescore.prior import Form, Prior
from ctxdet.rescore.stage import as_candidates
from ctxdet.rescore.training_set import ClassExamples, TrainingSet

# Cues learn from this many images, whichever is more, while their maps fit in this much memory.
_CUE_IMAGES, _CUE_IMAGES_PER_CLASS, _CUE_MAP_BYTES = 800, 40, 2**30


class _Job(NamedTuple):
    image: int
    size: tuple[int, int]
    found: Detections
    opinion: Opinion | None
    fold: int


@dataclass(frozen=True)
class TrainingData:
    """Attributes:
    detections: each image's, in canonical order.
    classes: those that have candidates, which the cues tell apart.
    groups: of the images.
    opinions: a dense head's, from a member that did not see the image.
    are_added: whether that head's boxes are only additions to another detector's.
    """

    dataset: Dataset
    detections: Mapping[str, Detections]
    matches: Matches
    classes: tuple[str, ...]
    prior: Prior
    groups: Ints
    seed: int
    opinions: Mapping[str, Opinion] = field(default_factory=dict)
    are_added: bool = False

    @classmethod
    def of(
        cls, dataset: Dataset, detections: Mapping[str, Detections], prior_form: Form, seed: int
    ) -> Self:
        """From a user's detector. The matches that it makes serve the whole fit."""
        require_sizes(dataset)
        detections, matches = ordered_and_matched(dataset, detections)
        check_agreement(dataset, detections, matches)
        warn_of_missing_labels(dataset, matches)
        table = matches.detections
        classes = tuple(dataset.classes[label] for label in np.unique(table.label) if label >= 0)
        if not classes:
            raise InputError("there are no candidates of the dataset's classes to learn from")
        prior, groups = Prior.of(table.scores, prior_form), image_groups(dataset, detections)
        return cls(dataset, detections, matches, classes, prior, groups, seed)

    def with_opinions(
        self, extended: Mapping[str, Detections], opinions: Mapping[str, Opinion]
    ) -> Self:
        """`extended` are the detections with a dense head's added."""
        detections, matches = ordered_and_matched(self.dataset, {**self.detections, **extended})
        return replace(
            self, detections=detections, matches=matches, opinions=opinions, are_added=True
        )

    def images(self) -> Iterator[tuple[tuple[int, int], Detections]]:
        nothing = Detections.empty()
        return ((sample.size, self.detections.get(sample.id, nothing)) for sample in self.dataset)

    def described(
        self,
        cues: Sequence[Cue],
        source: FeatureSource | None,
        names: Sequence[str],
        max_candidates: int,
        max_images: int | None = None,
    ) -> TrainingSet:
        """For the classes `names`. One with too many candidates gets those of some images."""
        table = self.matches.detections
        labels = [table.classes.index(name) for name in names]
        with_candidates = np.unique(table.image[np.isin(table.label, labels)])
        order = np.random.default_rng(self.seed).permutation(table.image_count)
        usable = order[np.isin(order, with_candidates)]
        if max_images is not None and len(usable) > max_images:
            order = usable = usable[:max_images]
        is_used = _used_images(table, labels, order, max_candidates)
        rows = np.flatnonzero(is_used[table.label, table.image] & ~self.matches.ignored)
        # Each class's rows lie together, so that its part of each cue's is a view and not a copy.
        rows = rows[np.argsort(table.label[rows], kind="stable")]

        images = self._cue_images(source, usable)
        features = images[0].candidates.features
        fitting = [copy.deepcopy(cue) for cue in (*cues, Votes()) if cue.accepts(features)]
        with workers(thread_count()):  # and not on a cluster, to which each would take every map
            *cues, votes = map_tasks(methodcaller("fit", images), fitting)
        by_fold = [
            [cue.without_fold(images, fold) for cue in (*cues, votes)] for fold in range(FOLDS)
        ]
        cue_rows, unread = self._describe(source, rows, by_fold)
        if len(unread):
            is_used[:, unread] = False
            read = ~np.isin(table.image[rows], unread)
            rows, cue_rows = rows[read], {cue: values[read] for cue, values in cue_rows.items()}

        starts = np.searchsorted(table.label[rows], range(len(table.classes) + 1)).tolist()
        classes = []
        for label in labels:
            own = slice(starts[label], starts[label + 1])
            own_rows = {cue: values[own] for cue, values in cue_rows.items()}
            classes.append(self._examples(label, rows[own], own_rows, is_used[label]))
        dimension, has_words = (
            (features.dimension, bool(features.vocabulary)) if features else (None, False)
        )
        complete = np.logical_and.reduce(is_used[labels])
        return TrainingSet(classes, cues, votes, self.groups, complete, dimension, has_words)

    @cached_property
    def _sizes(self) -> Floats:
        return np.array([sample.size for sample in self.dataset], dtype=float)

    @cached_property
    def folds(self) -> Ints:
        return assign_folds(self.groups, FOLDS, self.seed)

    @cached_property
    def _added(self) -> Bools:
        """For each row of the table."""
        proposers = np.concatenate([found.proposers for _, found in self.images()])
        return (proposers == DenseHead.name) & self.are_added

    @cached_property
    def _starts(self) -> Ints:
        """Of each image's rows in the table."""
        return np.searchsorted(self.matches.detections.image, range(len(self.dataset) + 1))

    def _cue_images(self, source: FeatureSource | None, images: Ints) -> list[TrainingImage]:
        """The first of these, for the cues to learn from. The source keeps their maps."""
        count = max(_CUE_IMAGES, _CUE_IMAGES_PER_CLASS * len(self.classes))
        chosen = images[:count].tolist()
        samples = [self.dataset[image] for image in chosen]
        maps = source.read(samples, "features") if source else enumerate([None] * len(chosen))
        true, shown, held = self.matches.outcomes() == TRUE, [], 0
        for index, features in maps:
            if held > _CUE_MAP_BYTES:
                break
            sample, image = samples[index], chosen[index]
            if source and features:
                source.extracted[sample.id] = features
                held += features.values.nbytes
            found, truth = self.detections[sample.id], sample.truth
            labels = _core.label_positions(truth.labels, self.classes)
            shown.append(
                TrainingImage(
                    as_candidates(
                        found,
                        sample.size,
                        features,
                        self.classes,
                        self.prior,
                        self.opinions.get(sample.id),
                    ),
                    true[self._starts[image] : self._starts[image + 1]],
                    truth.xyxy[labels >= 0],
                    labels[labels >= 0],
                    int(self.folds[image]),
                )
            )
        return shown

    def _describe(
        self,
        source: FeatureSource | None,
        rows: Ints,
        by_fold: Sequence[Sequence[Cue]],
    ) -> tuple[CueRows, list[int]]:
        """The cues' rows for these rows of the table, and the images that could not be read."""
        table = self.matches.detections
        places = np.full(len(table), -1)
        places[rows] = np.arange(len(rows))
        images = np.unique(table.image[rows]).tolist()
        samples = [self.dataset[image] for image in images]
        jobs = (
            _Job(
                image,
                sample.size,
                self.detections[sample.id],
                self.opinions.get(sample.id),
                self.folds[image],
            )
            for image, sample in zip(images, samples, strict=True)
        )
        task = partial(_describe_image, by_fold, self.classes, self.prior)
        results = map_features(task, source, samples, jobs, "describing", brief=source is None)
        cue_rows, unread = CueRows(), set(images)
        for job, described in results:
            unread.remove(job.image)
            own = places[self._starts[job.image] : self._starts[job.image + 1]]
            kept = np.flatnonzero(own >= 0)
            for cue, values in for_each_candidate(described, len(own)).items():
                if cue not in cue_rows:
                    cue_rows[cue] = np.empty((len(rows), values.shape[1]), dtype=np.float32)
                cue_rows[cue][own[kept]] = values[kept]
        return cue_rows, sorted(unread)

    def _examples(self, label: int, rows: Ints, cue_rows: CueRows, is_used: Bools) -> ClassExamples:
        matches = self.matches.take(rows)
        image = matches.detections.image
        return ClassExamples(
            self.dataset.classes[label],
            matches,
            np.where(is_used, matches.truths.objects_by_image(label), 0).astype(np.int32),
            cue_rows,
            self.prior(matches.detections.scores),
            self._sizes[image],
            self.folds[image],
            self.groups[image],
            self._added[rows],
        )


def ordered_and_matched(
    dataset: Dataset, detections: Mapping[str, Detections]
) -> tuple[dict[str, Detections], Matches]:
    ordered = {
        key: in_canonical_order(found, dataset.classes)[0] for key, found in detections.items()
    }
    return ordered, match(dataset, ordered, dataset.classes)


def _used_images(table: DetectionTable, labels: Sequence[int], order: Ints, most: int) -> Bools:
    """By [label, image], whether those candidates are used. The last label stands for others."""
    is_used = np.zeros((len(table.classes) + 1, table.image_count), dtype=bool)
    for label in labels:
        counts = np.bincount(table.image[table.label == label], minlength=table.image_count)[order]
        is_used[label, order[np.cumsum(counts) - counts < most]] = True
    return is_used


def _describe_image(
    by_fold: Sequence[Sequence[Cue]],
    classes: Sequence[str],
    prior: Prior,
    features: FeatureMap | None,
    job: _Job,
) -> CueRows:
    candidates = as_candidates(job.found, job.size, features, classes, prior, job.opinion)
    described = describe(by_fold[job.fold], candidates)
    for cue, rows in described.items():
        finite_array(rows, f"the rows of the cue {cue!r}")
    return described
