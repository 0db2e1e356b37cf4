"""The fitted second stage: candidates -> cues -> box head and score head. The core runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Floats, Ints
from ctxdet._utils.parallel import thread_count
from ctxdet._utils.records import Record, WithoutCaches, flattened, part_from_record
from ctxdet.cues import Candidates, Cue
from ctxdet.cues.candidates import image_context, proposer_numbers
from ctxdet.cues.cue import CueRows, describe
from ctxdet.cues.measured import CoreCue
from ctxdet.cues.votes import Votes
from ctxdet.data.detections import PROPOSER, Detections
from ctxdet.features import FeatureMap
from ctxdet.learn.dense import DenseHead, Opinion
from ctxdet.rescore.box_head import BoxHead
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.score_head import ScoreHead


def as_candidates(
    found: Detections,
    size: tuple[int, int],
    features: FeatureMap | None,
    classes: Sequence[str],
    prior: Prior,
    opinion: Opinion | None = None,
) -> Candidates:
    columns = prior.core.cue_columns(found.numbered(classes), len(classes))
    return Candidates(size, features, len(classes), *columns, found.proposers, opinion)


class Rescored(NamedTuple):
    """In the order of the given detections."""

    xyxy: Floats
    log_odds: Floats


@dataclass(frozen=True, eq=False)
class SecondStage(WithoutCaches):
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

    @cached_property
    def reads_features(self) -> bool:
        return not all(cue.accepts(None) for cue in self.cues)

    def apply(
        self, detections: Detections, features: FeatureMap, opinion: Opinion | None = None
    ) -> Rescored:
        """Moves and scores a proposer's boxes."""
        job = self.job(detections, features.image_size, features, opinion)
        [(xyxy, log_odds, *_)] = self._core([job], True, thread_count())
        return Rescored(xyxy, log_odds)

    def job(
        self,
        found: Detections,
        size: tuple[int, int],
        features: FeatureMap | None,
        opinion: Opinion | None,
    ) -> tuple[Any, ...]:
        """One image, as the core takes it."""
        proposers = proposer_numbers(found.proposers) if PROPOSER in found.data else None
        describe_own = None
        if self.users_cues:
            describe_own = partial(self._describe, found.proposers, size, features, opinion)
        image = image_context(size, features, opinion)
        return *image, found.xyxy, found.scores, found.labels, proposers, describe_own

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

    def core_record(self) -> Record:
        """The core needs only the names of the user's own cues, whose state may be anything."""
        cues = [
            {"name": cue.name} if cue in self.users_cues else cue.to_record() for cue in self.cues
        ]
        return replace(self, cues=()).to_record() | {"cues": cues}

    @classmethod
    def from_record(cls, record: Record, cue_types: Mapping[str, type[Cue]]) -> Self:
        cue_types = {**cue_types, Votes.name: Votes}  # any box head reads those
        return cls(
            tuple(record["classes"]),
            Prior(**record["prior"]),
            record["dimension"],
            [part_from_record(cue, cue_types, "cue") for cue in record["cues"]],
            ScoreHead(record["score_head"]),
            BoxHead(record["box_head"]) if record["box_head"] else None,
            record["scores_moved_boxes"],
        )

    @cached_property
    def _core(self) -> _core.SecondStage:
        return _core.SecondStage(*flattened(self.core_record()))

    @cached_property
    def users_cues(self) -> list[Cue]:
        return [cue for cue in self.cues if not isinstance(cue, CoreCue)]

    def _describe(
        self,
        proposers: Array,
        size: tuple[int, int],
        features: FeatureMap | None,
        opinion: Opinion | None,
        rows: Ints,
        *columns: Any,
    ) -> CueRows:
        """The core calls this with the candidates. Rows past the given ones are a dense head's."""
        names = np.append(proposers, DenseHead.name)[np.minimum(rows, len(proposers))]
        xyxy, labels, scores, logits = columns
        count = len(self.classes)
        candidates = Candidates(size, features, count, xyxy, labels, scores, logits, names, opinion)
        return describe(self.users_cues, candidates)
