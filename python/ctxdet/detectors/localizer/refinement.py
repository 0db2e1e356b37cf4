"""The second look at the search's boxes: move their edges, and score them again.

The search needs a score that is a sum over cells, which favours large boxes and cannot see below
its grid. Once a box is given, features can be normalised, and say more.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import stop_if_abandoned
from ctxdet.data.boxes import iou
from ctxdet.detectors.localizer.joint import JointLayout, Photo
from ctxdet.learn.linear import fit_logistic
from ctxdet.learn.mkl import updated_weights

CANDIDATES = 4  # of each size

_MOST_ON_OBJECTS = 5000  # boxes from the images that show the class
_MOST_ELSEWHERE = 3000
_JITTERS = 12  # for each object
_JITTER_SIZES = (0.08, 0.2, 0.35)
_WRONG_IOU, _RIGHT_IOU = 0.35, 0.7  # between these, a box's target rises from 0 to 1
_VARIANCE = 2.0
_GLOBAL_SCALE = 0.5
_MKL_ROUNDS = 2
_RIDGE = 3.0


class Refinement(NamedTuple):
    """`weights` are on the close features: a row for each edge's move, and one for the log-odds."""

    weights: Floats
    global_weights: Floats
    constant: float


def fit_refinement(
    photos: Sequence[Photo],
    label: str,
    layout: JointLayout,
    box_weights: Floats,
    kernel_weights: Floats,
    learn: bool,
    seed: int,
) -> Refinement:
    """The box, its surroundings and the image start at `kernel_weights`, and move if `learn`."""
    random = np.random.default_rng(seed)
    boxes = _training_boxes(photos, label, layout, box_weights, random)
    inner, beside = (count * len(layout.average) for count in _core.CLOSE_REGIONS)
    close = photos[0].scene.core.close_features(np.empty((0, 4), dtype=int)).shape[1]
    design = np.empty(
        (sum(len(cells) for _, cells in boxes), close + len(photos[0].global_features)), np.float32
    )
    overlaps, moves, row = [], [], 0
    for photo, cells in boxes:
        own = design[row : (row := row + len(cells))]
        own[:, :close], own[:, close:] = (
            photo.scene.core.close_features(cells),
            _GLOBAL_SCALE * photo.global_features,
        )
        truths = photo.truth.xyxy[photo.truth.labels == label] / photo.scene.map.cell_size
        truths = truths if len(truths) else np.zeros((1, 4))
        overlap = iou(cells.astype(float), truths)
        overlaps.append(overlap.max(axis=1))
        moves.append(
            (truths[overlap.argmax(axis=1)] - cells) / np.tile(cells[:, 2:] - cells[:, :2], 2)
        )
    if not kernel_weights[1]:
        design[:, inner : inner + beside] = 0
    constant = design[0, close - 1]  # the close features end in one
    mean = design.mean(axis=0)
    mean[close - 1] = 0
    design -= mean

    overlap = np.concatenate(overlaps)
    near = design[overlap > _WRONG_IOU, :close]
    gram = near @ near.T + _RIDGE * np.eye(len(near), dtype=np.float32)
    targets = np.vstack(moves)[overlap > _WRONG_IOU].astype(np.float32)
    movers = (solve(gram, targets, assume_a="pos") if len(near) else targets).T @ near

    sizes = [inner, beside, close - inner - beside, design.shape[1] - close]
    rightness = np.clip((overlap - _WRONG_IOU) / (_RIGHT_IOU - _WRONG_IOU), 0, 1)
    judge = np.zeros(design.shape[1])
    for done in range(1 + learn * _MKL_ROUNDS):
        if done:
            norms = [part @ part for part in np.split(judge, np.cumsum(sizes[:-1]))]
            kernel_weights = updated_weights(np.delete(norms, 2))  # geometry is no kernel
        variances = _VARIANCE * np.repeat(np.insert(kernel_weights, 2, 1), sizes) + 1e-12
        judge = fit_logistic(design, rightness, variances, start=judge).weights

    weights = np.vstack([movers, judge[:close]])
    weights[:, -1] -= weights @ mean[:close] / constant
    return Refinement(
        weights.astype(np.float32),
        _GLOBAL_SCALE * judge[close:],
        -float(judge[close:] @ mean[close:]),
    )


def _training_boxes(
    photos: Sequence[Photo],
    label: str,
    layout: JointLayout,
    box_weights: Floats,
    random: np.random.Generator,
) -> list[tuple[Photo, Ints]]:
    """The search's own candidates, and shaken copies of the true boxes, in the maps' cells."""
    boxes, room = [], {True: _MOST_ON_OBJECTS, False: _MOST_ELSEWHERE}
    # Originals come first, so mirrors fill only what room they leave.
    for photo in sorted(
        (photos[i] for i in random.permutation(len(photos))), key=lambda one: one.mirrored
    ):
        own = photo.truth.labels == label
        present = bool(own.any())
        if room[present] <= 0 or (photo.mirrored and not present):
            continue
        stop_if_abandoned()
        found = photo.scene.core.candidates(layout.core, box_weights, CANDIDATES if present else 1)
        cells = found[:, :4].astype(np.int32)
        if present:
            truths = random.permutation(
                photo.truth.xyxy[own & ~photo.truth.ignored].repeat(_JITTERS, axis=0)
            )[: 4 * _JITTERS]
            sides = np.tile(truths[:, 2:] - truths[:, :2], 2)
            shaken = truths + random.normal(size=truths.shape) * sides * random.choice(
                _JITTER_SIZES, (len(truths), 1)
            )
            cells = np.vstack(
                [cells, photo.scene.map.cells(shaken[(shaken[:, 2:] > shaken[:, :2]).all(axis=1)])]
            )
        elif len(photos) > _MOST_ELSEWHERE // 4:
            cells = random.permutation(cells)[:2]
        room[present] -= len(cells)
        boxes.append((photo, cells))
    return boxes
