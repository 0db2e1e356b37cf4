"""The structured SVM, by block-coordinate Frank-Wolfe (Lacoste-Julien et al., 2013).

    minimise    sum over kernels of |w_j|^2 / (2 beta_j)  +  C * sum over images of slack_i
    subject to  score_i(truth) - score_i(y) >= loss_i(y) - slack_i   for every output y

An output is a box or "no object", which scores 0. The loss is 1 - IoU with the best-matching true
box, and 1 for the wrong presence. The solver keeps `v = w / beta`, a combination of features that
stays dual feasible whatever beta is, so the kernel weights can be updated between its passes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import stop_if_abandoned
from ctxdet.data.annotations import Annotations
from ctxdet.data.boxes import areas, iou
from ctxdet.detectors.localizer.grid import JointLayout, SearchGrid
from ctxdet.learn.mkl import updated_weights

_BIAS = 1.0  # the constant feature that marks an object's presence


class GridImage(NamedTuple):
    """A training image or its mirror. `global_features` are the global kernel's (Eq. 3)."""

    grid: SearchGrid
    global_features: Floats
    truth: Annotations
    fold: int
    mirrored: bool


class _Example(NamedTuple):
    """`truths` are in search cells; an image without the class has none."""

    grid: SearchGrid
    global_features: Floats
    truths: Floats


@dataclass
class _Block:
    """One example's share of the dual solution."""

    truth: Floats | None
    v: Floats | None = None  # None while it is zero
    loss: float = 0.0
    gap: float = np.inf


class StructuredSVM:
    def __init__(
        self,
        layout: JointLayout,
        images: Sequence[GridImage],
        label: str,
        kernel_weights: Floats,
        learn: bool,
        seed: int,
    ) -> None:
        self.kernel_weights = kernel_weights
        self.relative_gap = np.inf
        self.passes = 0
        examples = list(_examples(images, label))
        self._layout, self._examples, self._learn = layout, examples, learn
        self._random = np.random.default_rng(seed)
        rows, columns = layout.shape
        # The weights are on the box and its parts, the ring, the image, and last the bias.
        self._sizes = [(rows - 1) * columns, columns, len(examples[0].global_features), 1]
        *self._kernel_ends, self._length = np.cumsum(self._sizes).tolist()
        _, ring_end, image_end = self._kernel_ends
        self._on_joint_features = slice(ring_end)
        self._on_global_features = slice(ring_end, image_end)
        self._blocks = [
            _Block(self._features(example, _target(example)) if len(example.truths) else None)
            for example in examples
        ]
        # One constant for each kernel gives true boxes a mean squared length of 1.
        truths = np.array([block.truth for block in self._blocks if block.truth is not None])
        lengths = self._by_kernel(np.einsum("ij,ij->j", truths, truths) / len(truths))
        self._scales = np.divide(1, lengths, out=np.zeros(3), where=lengths > 1e-12)
        self._v = np.zeros(self._length, dtype=np.float32)
        self._w = self._v.copy()
        self._reweight()

    @property
    def box_weights(self) -> Floats:
        return self._w[self._on_joint_features].reshape(self._layout.shape)

    @property
    def global_weights(self) -> Floats:
        return self._w[self._on_global_features]

    @property
    def bias(self) -> float:
        return _BIAS * float(self._w[-1])

    def fit(self, cost: float, tolerance: float, max_passes: int) -> bool:
        """Goes on from the present solution, which suits any `cost` at or above the last.

        True once the duality gap, added up over a pass, is within `tolerance` of the objective.
        """
        for _ in range(max_passes):
            self.passes += 1
            # Most examples soon have nothing to gain. Revisit the others in proportion to theirs.
            self._visit(self._random.permutation(len(self._blocks)), cost)
            gaps = np.array([block.gap for block in self._blocks])
            dual = sum(block.loss for block in self._blocks) - 0.5 * float(self._w @ self._v)
            self.relative_gap = gaps.sum() / max(dual + gaps.sum(), 1e-12)
            if self.relative_gap <= tolerance:
                return True
            self._visit(
                self._random.choice(len(gaps), np.count_nonzero(gaps), p=gaps / gaps.sum()), cost
            )
            if self._learn:
                self.kernel_weights = updated_weights(
                    self.kernel_weights * self._by_kernel(self._w * self._v)
                )
                self._reweight()
        return False

    def _visit(self, order: np.ndarray, cost: float) -> None:
        for index in order.tolist():
            stop_if_abandoned()
            block = self._blocks[index]
            features, loss = self._most_violated(self._examples[index])
            if features is None and block.truth is None and block.v is None:
                block.gap = 0
                continue
            # The step runs from this block's point towards the corner of its most violated output.
            step = np.zeros_like(self._v) if features is None else -features
            if block.truth is not None:
                step += block.truth
            step *= cost
            if block.v is not None:
                step -= block.v
            weighted, loss_step = step * self._metric, cost * loss - block.loss
            block.gap = max(0.0, loss_step - float(self._w @ step))
            size = min(1.0, block.gap / max(float(weighted @ step), 1e-30))
            if size > 0:
                step *= size
                block.v = step if block.v is None else block.v + step
                block.loss += size * loss_step
                self._v += step
                self._w += size * weighted

    def _most_violated(self, example: _Example) -> tuple[Floats | None, float]:
        """The features (None for "no object") and loss of the best output, loss included."""
        present = len(example.truths) > 0
        shared = float(self.global_weights @ example.global_features) + self.bias
        found, _ = example.grid.core.best_box(
            self._layout, self.box_weights, example.truths, (1 if present else -1) - shared
        )
        if not len(found):
            return None, float(present)
        overlap = iou(found.astype(float), example.truths).max(initial=0)
        return self._features(example, found[0].tolist()), 1 - float(overlap)

    def _features(self, example: _Example, box: list[int]) -> Floats:
        parts = (
            example.grid.core.joint_features(self._layout, box).ravel(),
            example.global_features,
            [_BIAS],
        )
        return np.concatenate(parts, dtype=np.float32)

    def _by_kernel(self, values: Floats) -> Floats:
        *kernels, _bias = np.split(values, self._kernel_ends)
        return np.array([part.sum(dtype=float) for part in kernels])

    def _reweight(self) -> None:
        self._metric = np.repeat([*(self.kernel_weights * self._scales), 1], self._sizes).astype(
            np.float32
        )
        self._w = self._metric * self._v


def _target(example: _Example) -> list[int]:
    """The grid's nearest box to the largest object. The loss does not punish finding another."""
    return example.grid.snapped(example.truths[areas(example.truths).argmax()])


def _examples(images: Sequence[GridImage], label: str) -> Iterator[_Example]:
    """An image whose only objects of the class are difficult teaches nothing either way."""
    for grid, global_features, truth, _, mirrored in images:
        own = truth.labels == label
        boxes = truth.xyxy[own & ~truth.ignored]
        if len(boxes) or not (own.any() or mirrored):
            yield _Example(grid, global_features, grid.to_grid(boxes))
