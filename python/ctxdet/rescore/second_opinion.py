"""A dense head beside the user's detector: it gives a cue, votes on edges, and adds boxes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Ints
from ctxdet._utils.records import Record
from ctxdet.data.dataset import Dataset, require_sizes
from ctxdet.data.detections import PROPOSER, Detections
from ctxdet.data.groups import image_groups
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.features.source import FeatureSource, map_features
from ctxdet.learn.dense import DenseHead, Lessons, Opinion
from ctxdet.learn.folds import NO_FOLD
from ctxdet.rescore.describing import TrainingData


@dataclass(frozen=True)
class SecondDetector:
    """Attributes:
    classes: the second stage's, in which the head's labels are positions.
    lowest_score, score_step: its boxes join the detector's within this step below their lowest.
    """

    head: DenseHead
    classes: tuple[str, ...]
    lowest_score: float
    score_step: float

    @classmethod
    def fitted(
        cls, data: TrainingData, source: FeatureSource, learn_from: Dataset | None
    ) -> tuple[Self, TrainingData]:
        """Also the data with each image's opinion and added boxes, from a member blind to it."""
        samples, folds = list(data.dataset), data.folds.tolist()
        if learn_from is not None:
            if source.maps is not None and any(map(data.dataset.has_id, learn_from.ids)):
                raise InputError("feature maps go by id, so learn_from needs ids of its own")
            samples, folds = [*samples, *learn_from], folds + _folds_of(learn_from, data).tolist()
        lessons = Lessons.read(source, samples, folds, data.classes, data.seed)
        head, lowest = (
            DenseHead().fit(lessons, data.seed),
            float(data.matches.detections.scores.min()),
        )
        del lessons
        fitted = cls(
            head, data.classes, lowest, lowest if data.prior.probabilities else data.prior.deviation
        )

        nothing, detections, opinions = Detections.empty(), {}, {}
        jobs = zip(data.dataset.ids, data.folds.tolist(), strict=True)
        jobs_with_boxes = ((key, data.detections.get(key, nothing), fold) for key, fold in jobs)
        task = partial(_held_out, fitted)
        for (key, *_), both in map_features(
            task, source, data.dataset, jobs_with_boxes, "second opinion"
        ):
            detections[key], opinions[key] = both
        return fitted, data.with_opinions(detections, opinions)

    def opinion(self, features: FeatureMap, size: tuple[int, int], fold: int = NO_FOLD) -> Opinion:
        """In the pixels of an image of this size."""
        opinion = self.head(features, fold)
        scale = np.tile(np.divide(size, features.image_size), 2)
        return opinion._replace(xyxy=opinion.xyxy * scale)

    def __call__(
        self, found: Detections, features: FeatureMap, size: tuple[int, int], fold: int = NO_FOLD
    ) -> tuple[Detections, Opinion]:
        """`found`, followed by the head's boxes that none of them is near; and its opinion."""
        opinion = self.opinion(features, size, fold)
        xyxy, scores, labels = _core.missed_boxes(
            found.numbered(self.classes), opinion, self.lowest_score, self.score_step
        )
        proposers = {PROPOSER: [self.head.name] * len(labels)}
        added = Detections(xyxy, scores, np.array(self.classes)[labels], proposers)
        given = Detections.unchecked(
            found.xyxy, found.scores, found.labels, {PROPOSER: np.full(len(found), "detector")}
        )
        return Detections.concatenate([given, added]), opinion

    @property
    def joining(self) -> Record:
        return {"lowest_score": self.lowest_score, "score_step": self.score_step}

    def to_record(self) -> Record:
        return {"head": self.head.to_record(), "classes": self.classes, **self.joining}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        head = DenseHead.from_record(record["head"])
        return cls(head, tuple(record["classes"]), record["lowest_score"], record["score_step"])


def _held_out(
    detector: SecondDetector, features: FeatureMap, job: tuple[str, Detections, int]
) -> tuple[Detections, Opinion]:
    _, found, fold = job
    return detector(found, features, features.image_size, fold)


def _folds_of(learn_from: Dataset, data: TrainingData) -> Ints:
    """A copy of an image with candidates takes its fold, and the others none."""
    require_sizes(learn_from)
    if not any(np.isin(sample.truth.labels, data.classes).any() for sample in learn_from):
        raise InputError(
            "the images to learn from have no labelled objects of the detector's classes"
        )
    both = [*data.dataset, *learn_from]
    numbered = (
        replace(own, id=str(index), file_name=own.path_name) for index, own in enumerate(both)
    )
    groups = image_groups(Dataset(numbered))
    fold_of_group = np.full(groups.max() + 1, NO_FOLD)
    fold_of_group[groups[: len(data.dataset)]] = data.folds
    return fold_of_group[groups[len(data.dataset) :]]
