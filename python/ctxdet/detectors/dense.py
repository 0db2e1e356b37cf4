"""A detector on deep features: a dense head proposes, and the rescorer's second stage follows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit

import ctxdet._core as _core
from ctxdet._utils.arrays import Ints, ranking
from ctxdet._utils.records import Record
from ctxdet.cues import CUES
from ctxdet.data.boxes import iou, suppress_by_class
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import PROPOSER, Detections
from ctxdet.detectors.held_out import HeldOut
from ctxdet.features import FeatureMap
from ctxdet.features.source import FeatureSource, map_features
from ctxdet.learn.dense import DenseHead, Lessons, Opinion
from ctxdet.learn.folds import FOLDS, NO_FOLD, assign_folds
from ctxdet.rescore.default.recipe import DefaultRecipe
from ctxdet.rescore.describing import TrainingData, ordered_and_matched
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.stage import SecondStage
from ctxdet.rescore.training import fit_stage, training_set

# Another detector's boxes on an image of a fold that it did not see, as probabilities.
Others = Callable[[FeatureMap, int], Detections]

_MAX_IOU = 0.6  # looser than the final boxes need, so that the second stage has a choice
_SAME_OBJECT, _NO_VOTING = 0.5, 1.0  # as IoUs
_LEAST_LOG_ODDS, _LEAST_SCORE = -8.0, 1e-4  # before and after context, which raises weak boxes


@dataclass(frozen=True)
class DenseDetector:
    head: DenseHead
    stage: SecondStage

    @classmethod
    def fitted(
        cls,
        dataset: Dataset,
        groups: Ints,
        classes: tuple[str, ...],
        source: FeatureSource,
        others: Others | None,
        seed: int,
    ) -> tuple[Self, HeldOut]:
        """The second stage learns from boxes of members that did not see their images."""
        folds = assign_folds(groups, FOLDS, seed).tolist()
        head = DenseHead(_LEAST_LOG_ODDS).fit(
            Lessons.read(source, dataset, folds, classes, seed), seed
        )
        jobs, task = zip(dataset.ids, folds, strict=True), partial(_held_out, head, classes, others)
        proposed = {
            key: both for (key, _), both in map_features(task, source, dataset, jobs, "proposing")
        }
        detections, matches = ordered_and_matched(
            dataset, {key: found for key, (found, _) in proposed.items()}
        )
        opinions = {key: opinion for key, (_, opinion) in proposed.items()}

        recipe = DefaultRecipe()
        prior = Prior.of(matches.detections.scores, recipe.prior_form)
        data = TrainingData(dataset, detections, matches, classes, prior, groups, seed, opinions)
        cues = [cue() for cue in CUES.values()]
        stage, report, _ = fit_stage(
            data, training_set(data, recipe, cues, source, classes, False), recipe, None
        )
        aps = {name: own.ap_after for name, own in report.classes.items() if own.objects}
        return cls(head, stage), HeldOut(len(proposed), aps, report.operating_point, report.counts)

    def detect(self, features: FeatureMap, others: Detections) -> Detections:
        found, opinion = _proposed(self.head, self.stage.classes, others, features, NO_FOLD)
        if not len(found):
            return found
        xyxy, log_odds = self.stage.apply(found, features, opinion)
        rows, xyxy = suppress_by_class(xyxy, log_odds, found.labels, _MAX_IOU, _NO_VOTING)
        result = Detections(xyxy, _core.probabilities(log_odds[rows]), found.labels[rows])
        result = result[ranking(result.scores)]
        return result[result.scores >= _LEAST_SCORE]

    def to_record(self) -> Record:
        return {"head": self.head.to_record(), "second_stage": self.stage.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stage = SecondStage.from_record(record["second_stage"], CUES)
        return cls(DenseHead.from_record(record["head"]), stage)


def _proposed(
    head: DenseHead, classes: Sequence[str], others: Detections, features: FeatureMap, fold: int
) -> tuple[Detections, Opinion]:
    opinion = head(features, fold)
    xyxy, log_odds, labels = opinion.suppressed(_MAX_IOU)
    proposers = np.full(len(labels), head.name)
    found = Detections(xyxy, expit(log_odds), np.array(classes)[labels], {PROPOSER: proposers})
    return Detections.concatenate([found, _snapped(others, opinion)]), opinion


def _snapped(others: Detections, opinion: Opinion) -> Detections:
    """The head's boxes are the tighter, so one of any class stands in for a box that it is near."""
    if not (len(others) and len(opinion.labels)):
        return others
    ious = iou(others.xyxy, opinion.xyxy)
    fitness = (ious > _SAME_OBJECT) * ious * expit(opinion.log_odds)
    xyxy = np.where(fitness.any(axis=1)[:, None], opinion.xyxy[fitness.argmax(axis=1)], others.xyxy)
    return Detections.unchecked(xyxy, others.scores, others.labels, others.data)


def _held_out(
    head: DenseHead,
    classes: Sequence[str],
    others: Others | None,
    features: FeatureMap,
    job: tuple[str, int],
) -> tuple[Detections, Opinion]:
    _, fold = job
    return _proposed(
        head, classes, others(features, fold) if others else Detections.empty(), features, fold
    )
