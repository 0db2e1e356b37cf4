"""A fitted rescorer at work: checking candidates, and handing them to the core."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.parallel import map_tasks, thread_count
from ctxdet._utils.records import WithoutCaches, flattened
from ctxdet.data.conventions import Conventions
from ctxdet.data.detections import CONFIDENCE, PROPOSER, Detections
from ctxdet.features import FeatureMap
from ctxdet.learn.dense import DenseHead
from ctxdet.rescore.checks.class_ids import as_given, with_class_names
from ctxdet.rescore.checks.summary import BatchSummary, KnownClasses, require_detections
from ctxdet.rescore.second_opinion import SecondDetector
from ctxdet.rescore.stage import SecondStage

SizedDetections = tuple[tuple[int, int], Detections]

_CANDIDATES_AT_ONCE = 2000  # a few milliseconds of work, which is worth handing to a thread
_IMAGE_COST = 10  # in candidates


class Options(NamedTuple):
    move_boxes: bool
    add_boxes: bool


@dataclass(frozen=True, eq=False)
class Rescoring(WithoutCaches):
    """`classes` are those of the stage's that get new scores."""

    stage: SecondStage
    second_detector: SecondDetector | None
    classes: tuple[str, ...]
    conventions: Conventions | None

    def named(self, found: Detections) -> Detections:
        return with_class_names(require_detections(found), self.conventions, self.classes)

    def summary(self, images: Iterable[SizedDetections]) -> BatchSummary:
        return BatchSummary(self._known, ((size, self.named(found)) for size, found in images))

    def __call__(
        self, options: Options, features: FeatureMap | None, image: SizedDetections
    ) -> Detections:
        size, given = image
        opinion = None
        if features and self.second_detector:
            opinion = self.second_detector.opinion(features, size)
        job = self.stage.job(self.named(given), size, features, opinion)
        [result] = self._core([job], *options, thread_count())
        return self._detections(given, options.add_boxes, *result)

    def without_pixels(
        self, options: Options, images: Iterable[SizedDetections], count: int
    ) -> Iterator[Detections]:
        """In order, on all workers. `count` is that of all their candidates."""
        task, total = partial(self._chunk, options), count // _CANDIDATES_AT_ONCE or None
        return itertools.chain.from_iterable(map_tasks(task, _chunks(images), "rescoring", total))

    def _chunk(self, options: Options, images: Sequence[SizedDetections]) -> list[Detections]:
        jobs = [self.stage.job(self.named(found), size, None, None) for size, found in images]
        results = zip(images, self._core(jobs, *options, thread_count()), strict=True)
        return [self._detections(given, False, *result) for (_, given), result in results]

    def _detections(self, given: Detections, add_boxes: bool, *columns: Any) -> Detections:
        xyxy, scores, confidences, added_labels = columns
        if not add_boxes:
            data = given.data | {CONFIDENCE: confidences}
            return Detections.unchecked(xyxy, scores, given.labels, data, given.metadata)
        own, new = slice(len(given)), slice(len(given), None)
        names = np.array(self.stage.classes)[added_labels]
        data = {CONFIDENCE: confidences[new], PROPOSER: np.full(len(names), DenseHead.name)}
        labels = as_given(names, given, self.conventions)
        result = self._detections(given, False, xyxy[own], scores[own], confidences[own], [])
        return result.followed_by(Detections.unchecked(xyxy[new], scores[new], labels, data))

    @cached_property
    def _known(self) -> KnownClasses:
        return KnownClasses(self.stage.classes, self.classes)

    @cached_property
    def _core(self) -> _core.Rescoring:
        second = self.second_detector
        record = {
            "classes": self.classes,
            "second_stage": self.stage.core_record(),
            "second_detector": second and second.joining,
        }
        return _core.Rescoring(*flattened(record))


def _chunks(images: Iterable[SizedDetections]) -> Iterator[list[SizedDetections]]:
    chunk, work = [], 0
    for image in images:
        chunk.append(image)
        work += len(image[1].scores) + _IMAGE_COST
        if work >= _CANDIDATES_AT_ONCE:
            yield chunk
            chunk, work = [], 0
    if chunk:
        yield chunk
