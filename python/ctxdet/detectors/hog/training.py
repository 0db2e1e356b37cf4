"""Learning HOG templates: shapes from the data, mirrored positives and hard-negative mining."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.data.boxes import areas, clip, intersections, iou, mirror, suppress
from ctxdet.data.dataset import Dataset, Sample, map_samples
from ctxdet.data.images import load_image
from ctxdet.detectors.hog.scan import CELL, DEPTH, MARGIN, HogPyramid, Template
from ctxdet.learn.folds import NO_FOLD
from ctxdet.learn.linear import fit_logistic

_OBJECTS_PER_SHAPE = 40
_CELLS = (36, 64)  # the least and most area of a template's box
_MAX_ZOOM = 2.0
_MINING_IMAGES = (16, 16, 32, 32, 64, 128, 256, 1500)  # early templates are wrong everywhere
_PLACINGS = 2  # windows for each object
_NEGATIVES_PER_IMAGE = 12
_KEPT_NEGATIVES = 5000  # from earlier rounds
_HARD_MARGIN = -4.5
_VARIANCE = 0.03  # of each weight
_POSITIVE_COUNT = 3.0


_Finder = Callable[[Sequence["_Shape"], int, Sample], list[tuple[Floats, Ints]]]


@dataclass(frozen=True)
class _Shape:
    """A template in training, for a class's objects of log aspect ratio `low` to `high`."""

    label: str
    low: float
    high: float
    template: Template

    @property
    def cells(self) -> tuple[int, ...]:
        return self.template.weights.shape[:2]


class _Windows(NamedTuple):
    features: Floats
    keys: Ints  # (image, level, row, column)

    @classmethod
    def joined(cls, parts: Sequence["_Windows"]) -> "_Windows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints) -> "_Windows":
        return _Windows(self.features[rows], self.keys[rows])

    def merged(self, other: "_Windows") -> "_Windows":
        both = self.joined([self, other])
        return both.take(np.unique(both.keys, axis=0, return_index=True)[1])


def train_templates(
    dataset: Dataset, classes: Sequence[str], fold: Ints, most_shapes: int, max_side: int, seed: int
) -> dict[str, dict[int, list[Template]]]:
    """By class and then by the fold that was left out, the templates."""
    shapes = [shape for name in classes for shape in _shapes(dataset, name, most_shapes, max_side)]
    position = {key: index for index, key in enumerate(dataset.ids)}
    random = np.random.default_rng(seed)

    def collect(find: _Finder, samples: Sequence[Sample], description: str) -> list[_Windows]:
        parts = [
            [
                _Windows(
                    np.empty((0, shape.template.weights.size), np.float16), np.empty((0, 4), int)
                )
            ]
            for shape in shapes
        ]
        for sample, found in map_samples(partial(find, shapes, max_side), samples, description):
            for own, (features, places) in zip(parts, found, strict=True):
                own.append(
                    _Windows(
                        features.astype(np.float16),
                        np.insert(places, 0, position[sample.id], axis=1),
                    )
                )
        return [_Windows.joined(own) for own in parts]

    with_objects = [sample for sample in dataset if np.isin(sample.truth.labels, classes).any()]
    positives = collect(_positives, with_objects, "placing templates")
    # The first template is the mean object, centred so that it does not just reward clutter.
    shapes = [_started(shape, own) for shape, own in zip(shapes, positives, strict=True)]
    negatives = [_Windows(own.features[:0], own.keys[:0]) for own in positives]
    for count in _MINING_IMAGES:
        images = np.sort(random.permutation(len(dataset))[:count])
        mined = collect(_hard_negatives, dataset[images], "mining")
        negatives = [
            _hardest(shape, old).merged(new)
            for shape, old, new in zip(shapes, negatives, mined, strict=True)
        ]
        folds = [*range(fold.max() + 1), NO_FOLD] if count == _MINING_IMAGES[-1] else [NO_FOLD]
        tasks = list(zip(shapes, positives, negatives, strict=True))
        fitted = list(map_tasks(partial(_fit, fold, folds), tasks, "fitting templates"))
        shapes = [
            replace(shape, template=own[-1]) for shape, own in zip(shapes, fitted, strict=True)
        ]
    return {
        name: {
            left_out: [
                own[i] for shape, own in zip(shapes, fitted, strict=True) if shape.label == name
            ]
            for i, left_out in enumerate(folds)
        }
        for name in classes
    }


def _log_aspects(boxes: Floats) -> Floats:
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    return np.log(sides[:, 0] / sides[:, 1])


def _shapes(dataset: Dataset, label: str, most: int, max_side: int) -> list[_Shape]:
    """Splits the objects by aspect ratio into equal groups, where they differ enough."""
    boxes = np.vstack(
        [
            sample.truth.xyxy[(sample.truth.labels == label) & ~sample.truth.ignored]
            * min(1, max_side / max(sample.size))
            for sample in dataset
        ]
    )
    aspects = _log_aspects(boxes)
    spread = np.subtract(*np.percentile(aspects, [90, 10]))
    count = int(np.clip(min(len(boxes) // _OBJECTS_PER_SHAPE, 1 + spread // 0.35), 1, most))
    groups = np.array_split(np.argsort(aspects), count)
    edges = [-np.inf, *(aspects[group[0]] - 1e-9 for group in groups[1:]), np.inf]
    shapes = []
    for group, low, high in zip(groups, edges, edges[1:], strict=False):
        small = max(float(np.percentile(areas(boxes[group]), 10)), 1) / CELL**2
        area, aspect = np.clip(small, *_CELLS), np.exp(np.median(aspects[group]))
        rows, columns = (
            int(np.clip(round(np.sqrt(area * ratio)), 2, 24)) + 2 * MARGIN
            for ratio in (1 / aspect, aspect)
        )
        zoom = float(np.clip(np.sqrt(area / small), 1, _MAX_ZOOM))
        shapes.append(
            _Shape(
                label, low, high, Template(np.zeros((rows, columns, DEPTH), np.float32), 0.0, zoom)
            )
        )
    return shapes


def _pyramid(pixels: np.ndarray, shapes: Sequence[_Shape], max_side: int) -> HogPyramid:
    return HogPyramid(pixels, max_side, max(shape.template.zoom for shape in shapes))


def _positives(
    shapes: Sequence[_Shape], max_side: int, sample: Sample
) -> list[tuple[Floats, Ints]]:
    """For each shape, the windows that best fit its objects, in the image and in its mirror."""
    pixels, truth = load_image(sample.require_image()), sample.truth[~sample.truth.ignored]
    aspects = _log_aspects(truth.xyxy)
    found: list[list[tuple[Floats, Ints]]] = [[] for _ in shapes]
    for view, boxes in (
        (pixels, truth.xyxy),
        (pixels[:, ::-1], mirror(truth.xyxy, sample.size[0])),
    ):
        pyramid = _pyramid(view, shapes, max_side)
        for own, shape in zip(found, shapes, strict=True):
            best = [np.empty((0, 3), int)]
            for box in boxes[
                (truth.labels == shape.label) & (aspects >= shape.low) & (aspects < shape.high)
            ]:
                places = pyramid.places_near(box, shape.cells)
                overlap = iou(clip(pyramid.boxes(places, shape.cells), sample.size), box[None])[
                    :, 0
                ]
                best.append(
                    places[(order := np.argsort(-overlap)[:_PLACINGS])[overlap[order] >= 0.55]]
                )
            own.append((pyramid.windows(np.vstack(best), shape.cells), np.vstack(best)))
    return [(np.vstack([a, b]), np.vstack([c, d])) for (a, c), (b, d) in found]


def _hard_negatives(
    shapes: Sequence[_Shape], max_side: int, sample: Sample
) -> list[tuple[Floats, Ints]]:
    pyramid = _pyramid(load_image(sample.require_image()), shapes, max_side)
    found = []
    for shape in shapes:
        hits = pyramid.scan(shape.template, _HARD_MARGIN, 40 * _NEGATIVES_PER_IMAGE)
        own = sample.truth[sample.truth.labels == shape.label]
        boxes = clip(hits.boxes, sample.size)
        in_crowd = intersections(boxes, own.xyxy[own.crowd]).max(axis=1, initial=0) > 0
        wrong = np.flatnonzero((iou(boxes, own.xyxy).max(axis=1, initial=0) < 0.3) & ~in_crowd)
        places = hits.places[
            wrong[suppress(boxes[wrong], hits.margins[wrong], 0.5, _NEGATIVES_PER_IMAGE)]
        ]
        found.append((pyramid.windows(places, shape.cells), places))
    return found


def _started(shape: _Shape, positives: _Windows) -> _Shape:
    mean = positives.features.sum(axis=0, dtype=np.float32).reshape(-1, DEPTH) / max(
        1, len(positives.keys)
    )
    weights = (mean - mean.mean(axis=0)).reshape(shape.template.weights.shape)
    return replace(shape, template=replace(shape.template, weights=0.1 * weights))


def _hardest(shape: _Shape, negatives: _Windows) -> _Windows:
    margins = negatives.features.astype(np.float32) @ shape.template.weights.ravel()
    return negatives.take(np.argsort(-margins, kind="stable")[:_KEPT_NEGATIVES])


def _fit(
    fold: Ints, folds: Sequence[int], task: tuple[_Shape, _Windows, _Windows]
) -> list[Template]:
    shape, positives, negatives = task
    features, keys = _Windows.joined([positives, negatives])
    true = np.arange(len(keys)) < len(positives.keys)
    mean = features.sum(axis=0, dtype=np.float32) / max(1, len(keys))
    design = np.hstack([features - mean, np.ones((len(keys), 1), np.float32)])
    variances = np.append(np.full(len(mean), _VARIANCE), 100)
    templates = []
    for left_out in folds:
        counts = np.where(true, _POSITIVE_COUNT / _PLACINGS, 1) * (fold[keys[:, 0]] != left_out)
        weights = fit_logistic(design, true, variances, counts=counts).weights
        bias = (
            weights[-1] - weights[:-1] @ mean if counts[true].any() else -100.0
        )  # nothing to find
        cells = weights[:-1].reshape(shape.template.weights.shape).astype(np.float32)
        templates.append(replace(shape.template, weights=cells, bias=float(bias)))
    return templates
