"""A design matrix whose columns come in named blocks, and the linear models on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints
from ctxdet.learn.linear import fit_logistic

Weights: TypeAlias = dict[str, Floats]  # by block
Variances: TypeAlias = Mapping[str, float]  # by block, of each weight's Gaussian prior

FREE = 100.0  # the variance of a weight that is not to be held back


class BlockFit(NamedTuple):
    weights: Weights
    converged: bool


@dataclass(frozen=True)
class Design:
    matrix: Floats
    columns: dict[str, slice]

    @classmethod
    def of(cls, blocks: Mapping[str, Floats]) -> Self:
        """Each block is a matrix, or one column."""
        return cls.stacked([blocks], len(next(iter(blocks.values()))))

    @classmethod
    def stacked(cls, parts: Iterable[Mapping[str, Floats]], row_count: int) -> Self:
        """From the blocks of some rows at a time, so that nothing large is held twice."""
        design, start = None, 0
        for blocks in parts:
            if design is None:
                columns, end = {}, 0
                for name, block in blocks.items():
                    width = block.shape[1] if block.ndim == 2 else 1
                    columns[name], end = slice(end, end + width), end + width
                design = cls(np.empty((row_count, end), dtype=np.float32), columns)
            for name, block in blocks.items():
                design[name][start : start + len(block)] = (
                    np.c_[block] if block.ndim == 1 else block
                )
            start += len(block)
        assert design is not None
        return design

    def __getitem__(self, name: str) -> Floats:
        """A view of the block."""
        return self.matrix[:, self.columns[name]]

    def take(self, rows: Ints) -> "Design":
        return Design(self.matrix[rows], self.columns)

    def margins(self, weights: Weights, blocks: Iterable[str]) -> Floats:
        """These blocks' part of each row's margin."""
        parts = (self[name] @ weights[name].astype(np.float32) for name in blocks)
        return sum(parts, np.zeros(len(self.matrix), dtype=np.float32))

    def fit(
        self,
        targets: Floats | Bools,
        variances: Variances,
        *,
        counts: Floats | float = 1.0,
        offsets: Floats | float = 0.0,
        start: Weights | None = None,
    ) -> BlockFit:
        """As `fit_logistic`."""
        by_column = np.concatenate(
            [np.full(self[name].shape[1], variances[name]) for name in self.columns]
        )
        first = np.concatenate([start[name] for name in self.columns]) if start else None
        weights, converged = fit_logistic(
            self.matrix, targets, by_column, counts=counts, offsets=offsets, start=first
        )
        return BlockFit({name: weights[span] for name, span in self.columns.items()}, converged)
