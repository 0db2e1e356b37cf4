"""A proposer with its linear second stage, as the core's `Localizer` runs them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit

import ctxdet._core as _core
from ctxdet._utils.arrays import ranking
from ctxdet._utils.parallel import map_tasks
from ctxdet._utils.records import Record, part_from_record
from ctxdet.data.boxes import iou, suppress_by_class
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.data.detections import PROPOSER, Detections
from ctxdet.data.groups import image_groups
from ctxdet.detectors.held_out import HeldOut
from ctxdet.detectors.localizer.exact_search import ExactSearch
from ctxdet.detectors.localizer.images import shown_classes
from ctxdet.detectors.proposer import Proposer
from ctxdet.errors import InputError
from ctxdet.evaluation.matching import match
from ctxdet.evaluation.operating_point import operating_point
from ctxdet.evaluation.precision import Curve
from ctxdet.evaluation.thresholds import HeldOutCounts
from ctxdet.features import FeatureMap
from ctxdet.features.source import LabelledMap
from ctxdet.learn.calibration import Platt, fit_platt_by_class
from ctxdet.rescore.linear import CUE_TYPES, LinearFitter
from ctxdet.rescore.stage import SecondStage

# Those that a model file can name.
PROPOSERS: dict[str, type[Proposer]] = {ExactSearch.name: ExactSearch}

_LEAST_MAX_IOU, _MOST_MAX_IOU = 0.3, 0.5  # parts of an object score nearly as well as the whole
_CROWDED_SHARE = 0.03  # of a class's objects may lie closer to a neighbour than boxes can
_CALIBRATION_VARIANCES = Platt(slope=0.1, intercept=0.3)
_LEAST_HELD_OUT_OBJECTS = 5


@dataclass(frozen=True)
class Refined:
    """Attributes:
    stage: None if the proposer's boxes and margins are final.
    max_ious: for each class, the most between two final boxes.
    calibration: for each class, a `Platt`'s slope and intercept on the stage's log-odds.
    """

    classes: tuple[str, ...]
    proposer: Proposer
    stage: SecondStage | None
    max_ious: list[float]
    calibration: list[Platt]

    def detect(self, features: FeatureMap) -> Detections:
        found = self.margins(features)
        if self.stage is not None:
            platts = np.array(self.calibration)[_core.label_positions(found.labels, self.classes)]
            found = found.with_scores(expit(platts[:, 0] * found.scores + platts[:, 1]))
        return found[ranking(found.scores)]

    def margins(self, features: FeatureMap) -> Detections:
        """Before calibration."""
        features = features.in_single_precision()
        found = self.proposer.propose(features, self.classes, _core.PROPOSAL_COUNT)
        if others := set(found.labels.tolist()) - set(self.classes):
            raise InputError(
                f"the proposer gave the class {min(others)!r}, which was not asked for"
            )
        xyxy, scores, labels = found.xyxy, found.scores, found.labels
        if self.stage is not None and len(found):
            xyxy, log_odds = self.stage.apply(found, features)
            max_ious = dict(zip(self.classes, self.max_ious, strict=True))
            kept, xyxy = suppress_by_class(xyxy, log_odds, labels, max_ious, _core.VOTING_IOU)
            scores, labels = log_odds[kept], labels[kept]
        return Detections(
            xyxy, scores, labels, {PROPOSER: np.full(len(labels), self.proposer.name)}
        )

    def to_record(self) -> Record:
        if PROPOSERS.get(self.proposer.name) is not type(self.proposer):
            raise InputError(f"to save the proposer {self.proposer.name!r}, add it to PROPOSERS")
        return {
            "classes": self.classes,
            "proposer": self.proposer.to_record(),
            "second_stage": self.stage.to_record() if self.stage else None,
            "max_ious": self.max_ious,
            "slopes": [platt.slope for platt in self.calibration],
            "intercepts": [platt.intercept for platt in self.calibration],
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stage = record["second_stage"]
        return cls(
            tuple(record["classes"]),
            part_from_record(record["proposer"], PROPOSERS, "proposer"),
            SecondStage.from_record(stage, CUE_TYPES) if stage else None,
            record["max_ious"],
            list(map(Platt, record["slopes"], record["intercepts"])),
        )


@dataclass(frozen=True)
class RefinedFitter:
    """`kernel_weights` and `refine` are `Localizer`'s."""

    proposer: Proposer
    kernel_weights: str
    refine: bool
    seed: int

    def fit(self, images: Sequence[LabelledMap], classes: tuple[str, ...]) -> Refined:
        """It is not calibrated yet."""
        proposer = copy.deepcopy(self.proposer).fit(images, classes)
        fitter = LinearFitter(
            images,
            classes,
            proposer.propose,
            proposer.score_weight,
            uses_context=self.kernel_weights != "restriction",
            learns_kernel_weights=self.kernel_weights == "learned",
            seed=self.seed,
        )
        max_ious = [_max_iou(images, name) for name in classes]
        stage = fitter.fit() if self.refine else None
        return Refined(classes, proposer, stage, max_ious, [Platt(1, 0)] * len(classes))

    def without_fold(
        self, whole: Refined, images: Sequence[LabelledMap], fold: int
    ) -> Refined | None:
        """With the settings that `whole` chose. None if the other folds lack all its classes."""
        others, proposer = [image for image in images if image.fold != fold], self.proposer
        if isinstance(whole.proposer, ExactSearch):
            proposer = whole.proposer.with_its_choices()
        classes = shown_classes(others, whole.classes)
        return replace(self, proposer=proposer).fit(others, classes) if classes else None

    def calibrated(
        self, whole: Refined, images: Sequence[LabelledMap]
    ) -> tuple[Refined, HeldOut | None]:
        """By a twin that is blind to the first fold, if that holds enough objects."""
        test = [image for image in images if image.fold == 0 and not image.mirrored]
        objects = sum(np.isin(image.truth.labels, whole.classes).sum() for image in test)
        twin = self.without_fold(whole, images, 0) if objects >= _LEAST_HELD_OUT_OBJECTS else None
        if twin is None:
            return whole, None
        dataset = Dataset(
            Sample(str(index), None, image.features.image_size, image.truth)
            for index, image in enumerate(test)
        )
        found = map_tasks(
            partial(Refined.margins, twin), [image.features for image in test], "testing"
        )
        curves = Curve.by_class(
            match(dataset, dict(zip(dataset.ids, found, strict=True)), whole.classes)
        )
        if whole.stage is not None:
            margins, hits = [curve.scores for curve in curves], [curve.hits for curve in curves]
            whole = replace(
                whole, calibration=fit_platt_by_class(margins, hits, _CALIBRATION_VARIANCES)
            )
            pairs = zip(curves, whole.calibration, strict=True)
            curves = [replace(curve, scores=platt(curve.scores)) for curve, platt in pairs]
        by_name = dict(zip(whole.classes, curves, strict=True))
        aps = {name: own.average_precision() for name, own in by_name.items() if own.objects.any()}
        counts = HeldOutCounts.of(by_name, image_groups(dataset))
        return whole, HeldOut(len(test), aps, operating_point(curves), counts)


def _max_iou(images: Sequence[LabelledMap], label: str) -> float:
    """Crowded objects overlap, so their boxes must be allowed to."""
    own = (image.truth.xyxy[image.truth.labels == label] for image in images)
    nearest = [(iou(xyxy, xyxy) - np.eye(len(xyxy))).max(axis=1, initial=0) for xyxy in own]
    crowded = np.quantile(np.concatenate(nearest), 1 - _CROWDED_SHARE)
    return float(np.clip(crowded, _LEAST_MAX_IOU, _MOST_MAX_IOU))
