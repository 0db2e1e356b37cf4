"""The fitted second stage: candidates -> cues -> box head and score head."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.records import Record, part_from_record
from ctxdet.cues import Candidates, Cue
from ctxdet.cues.cue import describe
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.learn.dense import Opinion
from ctxdet.rescore.box_head import BoxHead
from ctxdet.rescore.ordering import in_canonical_order
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.score_head import ScoreHead

MAX_CANDIDATES = 20_000  # in one image

_FARTHEST_EDGE = 1e6  # in pixels; keeps areas within single precision
_FARTHEST_LOG_ODDS = 25  # beyond it, neighbouring probabilities would round to the same


def probabilities(log_odds: Floats) -> Floats:
    """Far log-odds are compressed and not cut, so that they keep their order."""
    limited = log_odds.clip(-_FARTHEST_LOG_ODDS, _FARTHEST_LOG_ODDS)
    return expit(limited + np.arcsinh(log_odds - limited))


def as_candidates(
    found: Detections,
    size: tuple[int, int],
    features: FeatureMap | None,
    classes: Sequence[str],
    prior: Prior,
    opinion: Opinion | None = None,
) -> Candidates:
    if len(found) > MAX_CANDIDATES:
        raise InputError(f"an image has at most {MAX_CANDIDATES:,} candidates, not {len(found):,}")
    labels = _core.label_positions(found.labels, classes)
    labels[labels < 0] = len(classes)
    xyxy = found.xyxy.clip(-_FARTHEST_EDGE, _FARTHEST_EDGE)
    scores, logits = prior.from_zero_to_one(found.scores), prior.standardised(found.scores)
    return Candidates(
        size, features, len(classes), xyxy, labels, scores, logits, found.proposers, opinion
    )


class Rescored(NamedTuple):
    """In the order of the given detections."""

    xyxy: Floats
    log_odds: Floats
    confidences: Floats


@dataclass(frozen=True, eq=False)
class SecondStage:
    """Attributes:
    classes: those that the cues tell apart. The heads' labels are positions in it.
    dimension: of the feature maps that it was fitted on, if any.
    scores_moved_boxes: whether the score head was fitted on boxes after the box head moved them.
    """

    classes: tuple[str, ...]
    prior: Prior
    dimension: int | None
    cues: Sequence[Cue]
    score_head: ScoreHead
    box_head: BoxHead | None = None
    scores_moved_boxes: bool = False

    @cached_property
    def score_cues(self) -> list[Cue]:
        return [cue for cue in self.cues if cue.name in self.score_head.cues]

    def apply(
        self,
        detections: Detections,
        size: tuple[int, int],
        features: FeatureMap | None,
        move: bool,
        opinion: Opinion | None = None,
    ) -> Rescored:
        found, places = in_canonical_order(detections)
        candidates, xyxy = self.candidates(found, size, features, opinion), detections.xyxy
        rows = describe(self.cues if move else self.score_cues, candidates)
        if move and self.box_head is not None:
            moved = self.box_head(rows, candidates.labels, size, candidates.xyxy)
            # By the change, so that a box that does not move keeps every digit.
            xyxy = xyxy + (moved - candidates.xyxy)[places]
            if self.scores_moved_boxes:
                del rows  # they can be large, and their memory serves again
                rows, xyxy = describe(self.cues, replace(candidates, xyxy=moved)), moved[places]
        scores = self.score_head(rows, candidates.labels, self.prior(found.scores))
        return Rescored(xyxy, scores.margins[places], scores.confidences[places])

    def candidates(
        self,
        found: Detections,
        size: tuple[int, int],
        features: FeatureMap | None,
        opinion: Opinion | None,
    ) -> Candidates:
        if features is not None and self.dimension not in (None, features.dimension):
            raise InputError(
                f"the model's features have dimension {self.dimension}, not {features.dimension}"
            )
        return as_candidates(found, size, features, self.classes, self.prior, opinion)

    def to_record(self) -> Record:
        return {
            "classes": self.classes,
            "prior": asdict(self.prior),
            "dimension": self.dimension,
            "cues": [cue.to_record() for cue in self.cues],
            "score_head": self.score_head.record,
            "box_head": self.box_head.record if self.box_head else None,
            "scores_moved_boxes": self.scores_moved_boxes,
        }

    @classmethod
    def from_record(cls, record: Record, cue_types: Mapping[str, type[Cue]]) -> Self:
        return cls(
            tuple(record["classes"]),
            Prior(**record["prior"]),
            record["dimension"],
            [part_from_record(cue, cue_types, "cue") for cue in record["cues"]],
            ScoreHead(record["score_head"]),
            BoxHead(record["box_head"]) if record["box_head"] else None,
            record["scores_moved_boxes"],
        )
