"""Fitting a second stage for a proposer that works on feature maps, such as the exact search.

A search needs a score that is a sum over cells, which favours large boxes and cannot see below its
grid. Once a box is given, its features can be normalised, and say more. They are long, so both
heads are linear in them, and each class is fitted alone. It learns from the proposer's boxes and
from jittered copies of the true ones.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import map_tasks, stop_if_abandoned
from ctxdet.cues import Candidates, Cue, TrainingImage
from ctxdet.cues.cue import describe, for_each_candidate
from ctxdet.cues.edges import Edges
from ctxdet.cues.image import WholeImage
from ctxdet.cues.shape import Shape
from ctxdet.cues.window import Window
from ctxdet.data.boxes import iou
from ctxdet.data.detections import Detections
from ctxdet.features import FeatureMap
from ctxdet.features.source import LabelledMap
from ctxdet.learn.design import FREE, Design, Variances, Weights
from ctxdet.learn.kernels import Linear, Nystrom
from ctxdet.learn.mkl import learn_kernel_weights, weighted
from ctxdet.rescore.box_head import BoxHead, EdgeModel, edge_offsets, fit_edges
from ctxdet.rescore.embedding import BIAS, PRIOR, Embedding
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.score_head import ScoreHead
from ctxdet.rescore.stage import SecondStage, as_candidates

CUE_TYPES: Mapping[str, type[Cue]] = {cue.name: cue for cue in (Window, Edges, Shape, WholeImage)}

# Each block's part of the margin is a few units. Shape has nine columns, each of unit variance.
_SCORE_VARIANCES = {"window": 2.9, "edges": 2.9, "image": 0.5, "shape": 0.08, BIAS: FREE}
_BOX_VARIANCES = {"window": 0.45, "edges": 0.45, "shape": 0.013}
_IMAGE_LANDMARKS = 512
_MKL_ROUNDS = 2
_WRONG_IOU, _RIGHT_IOU = 0.35, 0.7  # between these, a box's target rises from 0 to 1
_MOST_BOXES_WITH_CLASS, _MOST_BOXES_WITHOUT = 5000, 3000  # by whether their image shows the class
_BOXES_OF_AN_EMPTY_IMAGE = (
    2  # where such images are plenty, more of them is better than more of each
)
_JITTERS_PER_OBJECT, _MOST_JITTERS = 12, 48  # in one image
_JITTER_SIZES = (0.08, 0.2, 0.35)  # standard deviations of an edge, in box sides
_IMAGES_AT_ONCE = 16  # to embed
_PRIOR = Prior("margin", probabilities=False, mean=0.0, deviation=1.0)

Propose = Callable[[FeatureMap, Sequence[str], int], Detections]


class _Boxes(NamedTuple):
    """Some boxes of one image, and the objects of their class there."""

    candidates: Candidates
    objects: Floats


@dataclass(frozen=True)
class LinearFitter:
    """Attributes:
    score_weight: how much the proposer's score counts in the log-odds. It is not learned, since
        the proposer has seen these images.
    uses_context: whether to look beyond the box.
    learns_kernel_weights: if not, they are equal.
    """

    images: Sequence[LabelledMap]
    classes: tuple[str, ...]
    propose: Propose
    score_weight: float
    uses_context: bool
    learns_kernel_weights: bool
    seed: int

    def fit(self) -> SecondStage:
        by_class = list(map_tasks(self._training_boxes, self.classes, "proposing"))
        shown = [_training_image(boxes) for own in by_class for boxes in own]
        cues: list[Cue] = [Window(length=None), Shape()]
        if self.uses_context:
            cues += [Edges(length=None), WholeImage(length=None, unit_length=False)]
        cues = [cue.fit(shown) for cue in cues]
        embedding = Embedding({cue.name: self._kernel(cue) for cue in cues})

        fit_class = _ClassFitter(cues, embedding, self.learns_kernel_weights)
        weights, edge_models = zip(*map_tasks(fit_class, by_class, "refining"), strict=True)
        on_prior = {PRIOR: np.array([self.score_weight])}
        score_head = ScoreHead.of([embedding.model(own | on_prior) for own in weights])
        dimension = self.images[0].features.dimension
        return SecondStage(
            self.classes,
            _PRIOR,
            dimension,
            cues,
            score_head,
            BoxHead.of(edge_models),
            scores_moved_boxes=True,
        )

    def _kernel(self, cue: Cue) -> Nystrom | Linear:
        """Images are few beside boxes, so their kernel can be Gaussian."""
        if not isinstance(cue, WholeImage):
            return Linear()
        originals = [image for image in self.images if not image.mirrored]
        chosen = np.random.default_rng(self.seed).permutation(len(originals))[:_IMAGE_LANDMARKS]
        empty = (self._candidates(originals[index], Detections.empty()) for index in chosen)
        return Nystrom.of(np.vstack([cue.transform(candidates) for candidates in empty]))

    def _candidates(self, image: LabelledMap, found: Detections) -> Candidates:
        features = image.features
        return as_candidates(found, features.image_size, features, self.classes, _PRIOR)

    def _training_boxes(self, name: str) -> list[_Boxes]:
        random = np.random.default_rng(self.seed)
        shuffled = [self.images[index] for index in random.permutation(len(self.images))]
        room = {True: _MOST_BOXES_WITH_CLASS, False: _MOST_BOXES_WITHOUT}
        are_plenty = 2 * _BOXES_OF_AN_EMPTY_IMAGE * len(self.images) > _MOST_BOXES_WITHOUT
        chosen = []
        # Originals come first, so mirrors fill only what room they leave.
        for image in sorted(shuffled, key=lambda image: image.mirrored):
            objects = image.truth[image.truth.labels == name]
            present = len(objects) > 0
            if room[present] <= 0 or (image.mirrored and not present):
                continue
            stop_if_abandoned()
            found = self.propose(image.features, [name], _core.PROPOSAL_COUNT if present else 1)
            if present:
                jittered = _jittered(objects.xyxy[~objects.ignored], image.features, random)
                copies = Detections(jittered, np.zeros(len(jittered)), name)
                found = Detections.concatenate([found, copies])
            elif are_plenty:
                found = found[random.permutation(len(found))[:_BOXES_OF_AN_EMPTY_IMAGE]]
            room[present] -= len(found)
            if len(found):
                chosen.append(_Boxes(self._candidates(image, found), objects.xyxy))
        return chosen


@dataclass(frozen=True)
class _ClassFitter:
    cues: Sequence[Cue]
    embedding: Embedding
    learns_kernel_weights: bool

    def __call__(self, images: Sequence[_Boxes]) -> tuple[Weights, EdgeModel]:
        ious, offsets = map(np.concatenate, zip(*map(_nearest_objects, images), strict=True))
        design = Design.stacked(self._blocks(images), len(ious))
        box_variances = {
            cue: _BOX_VARIANCES[cue] for cue in _BOX_VARIANCES if cue in design.columns
        }
        edge_model = fit_edges(design, np.flatnonzero(ious > _WRONG_IOU), offsets, box_variances)

        # The solver is far quicker on centred features.
        means = {cue: design[cue].mean(axis=0) for cue in self.embedding.cues}
        for cue, mean in means.items():
            design[cue][:] -= mean
        targets = np.clip((ious - _WRONG_IOU) / (_RIGHT_IOU - _WRONG_IOU), 0, 1)

        def fit(variances: Variances, start: Weights | None) -> list[Weights]:
            return [design.fit(targets, {**_SCORE_VARIANCES, **variances}, start=start).weights]

        # Shape is no kernel of the paper's.
        variances = {cue: _SCORE_VARIANCES[cue] for cue in means if cue != Shape.name}
        rounds = _MKL_ROUNDS if self.learns_kernel_weights else 0
        kernel_weights, start = learn_kernel_weights(fit, variances, rounds)
        [weights] = fit(weighted(variances, kernel_weights), start)
        weights[BIAS] = weights[BIAS] - sum(mean @ weights[cue] for cue, mean in means.items())
        return weights, edge_model

    def _blocks(self, images: Sequence[_Boxes]) -> Iterator[dict[str, Floats]]:
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            stop_if_abandoned()
            parts = [
                for_each_candidate(describe(self.cues, candidates), len(candidates))
                for candidates, _ in images[start : start + _IMAGES_AT_ONCE]
            ]
            rows = {cue: np.vstack([part[cue] for part in parts]) for cue in self.embedding.cues}
            yield self.embedding(rows) | {BIAS: np.ones(len(rows[Window.name]))}


def _jittered(objects: Floats, features: FeatureMap, random: np.random.Generator) -> Floats:
    """They lie on the map's cells, as the proposer's boxes do."""
    boxes = random.permutation(objects.repeat(_JITTERS_PER_OBJECT, axis=0))[:_MOST_JITTERS]
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    boxes += random.normal(size=boxes.shape) * sides * random.choice(_JITTER_SIZES, (len(boxes), 1))
    upright = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return features.cells(boxes[upright]) * features.cell_size


def _nearest_objects(boxes: _Boxes) -> tuple[Floats, Floats]:
    """Each box's IoU with its nearest object, and the offsets of its edges to that one's."""
    xyxy, objects = boxes.candidates.xyxy, boxes.objects
    if not len(objects):
        return np.zeros(len(xyxy)), np.zeros_like(xyxy)
    ious = iou(xyxy, objects)
    return ious.max(axis=1), edge_offsets(xyxy, objects[ious.argmax(axis=1)])


def _training_image(boxes: _Boxes) -> TrainingImage:
    ious, _ = _nearest_objects(boxes)
    labels = np.full(len(boxes.objects), boxes.candidates.labels[0])
    return TrainingImage(boxes.candidates, ious > _RIGHT_IOU, boxes.objects, labels, fold=0)
