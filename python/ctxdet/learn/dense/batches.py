"""Batches of training maps. They are augmented as maps, since the backbone is too slow to rerun."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ctxdet._utils.arrays import Floats
from ctxdet.data.boxes import areas, clip, mirror
from ctxdet.learn.dense.lessons import Lesson

BATCH_SIZE = 4

_ZOOMS, _STRETCH = (-0.5, 0.3), 0.15  # as logarithms
_LEAST_DROPOUT, _MORE_DROPOUT = 0.1, 0.15  # of channels; the second at full strength
_LEAST_VISIBLE = 0.4  # of an object that a crop cuts, for it to count
_SHAPE_NOISE = 0.1  # in the logarithm of the aspect ratio; mixes the batches
_SIDE_MULTIPLE = 4  # few shapes keep the runtime's compiled kernels few


class Batch(NamedTuple):
    """After `maps`, a row for each object."""

    maps: Tensor
    xyxy: Tensor
    labels: Tensor
    ignored: Tensor
    image: Tensor


def endless_groups(
    lessons: Sequence[Lesson], random: np.random.Generator
) -> Iterator[list[Lesson]]:
    """Pass after pass, in groups of like shape."""
    aspects = np.log([lesson.codes.shape[0] / lesson.codes.shape[1] for lesson in lessons])
    while True:
        order = np.argsort(aspects + random.normal(0, _SHAPE_NOISE, len(lessons)))
        for start in random.permutation(range(0, len(order), BATCH_SIZE)):
            yield [lessons[index] for index in order[start : start + BATCH_SIZE]]


def augmented(
    group: Sequence[Lesson],
    gains: Floats,
    most_side: int,
    strength: float,
    random: np.random.Generator,
) -> Batch:
    """Random crops. With a `strength` up to 1, some are zoomed and mirrored."""
    if random.random() < 0.7 * strength:
        zoom = np.exp(random.uniform(*_ZOOMS) + random.uniform(-_STRETCH, _STRETCH, 2))
        group = [_zoomed(lesson, zoom) for lesson in group]
    group = [_mirrored(own) if random.random() < 0.5 * strength else own for own in group]
    usual = np.mean([lesson.codes.shape[:2] for lesson in group], axis=0)
    rows, columns = np.minimum(most_side, _SIDE_MULTIPLE * np.ceil(usual / _SIDE_MULTIPLE)).astype(
        int
    )
    codes, objects = np.zeros((len(group), rows, columns, len(gains)), np.int8), []
    for image, lesson in enumerate(group):
        y, x = random.integers(
            np.maximum(np.subtract(lesson.codes.shape[:2], (rows, columns)), 0) + 1
        )
        crop = lesson.codes[y : y + rows, x : x + columns]
        codes[image, : crop.shape[0], : crop.shape[1]] = crop
        xyxy = clip(lesson.xyxy - (x, y, x, y), (columns, rows))
        visible = areas(xyxy) / np.maximum(areas(lesson.xyxy), 1e-9)
        ignored = lesson.ignored | (visible < _LEAST_VISIBLE)
        table = (
            xyxy.astype(np.float32),
            lesson.labels.astype(int),
            ignored,
            np.full(len(xyxy), image),
        )
        objects.append([column[visible > 0] for column in table])
    dropout = _LEAST_DROPOUT + _MORE_DROPOUT * strength
    kept = (random.random((len(group), 1, 1, len(gains))) > dropout) * gains / (1 - dropout)
    maps = torch.from_numpy(codes) * torch.from_numpy(kept.astype(np.float32))
    return Batch(
        maps, *(torch.from_numpy(np.concatenate(own)) for own in zip(*objects, strict=True))
    )


def _zoomed(lesson: Lesson, zoom: Floats) -> Lesson:
    shape = np.maximum(np.round(zoom * lesson.codes.shape[:2]), 1).astype(int)
    maps = torch.from_numpy(lesson.codes).float()[None].movedim(3, 1)
    zoomed = functional.interpolate(maps, shape.tolist(), mode="bilinear").movedim(1, 3)[0]
    xyxy = lesson.xyxy * np.tile((shape / lesson.codes.shape[:2])[::-1], 2)
    return lesson._replace(codes=zoomed.round().to(torch.int8).numpy(), xyxy=xyxy)


def _mirrored(lesson: Lesson) -> Lesson:
    return lesson._replace(
        codes=lesson.codes[:, ::-1], xyxy=mirror(lesson.xyxy, lesson.codes.shape[1])
    )
