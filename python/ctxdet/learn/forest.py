"""Gradient-boosted trees. LightGBM grows them, and the core evaluates them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.records import Record

_SPLITS = 2**_core.TREE_DEPTH - 1
_NODES = 2 * _SPLITS + 1
_ROUNDS = 200
# Thresholds lie halfway between multiples of this, in columns of about unit spread. Else they would
# part values that differ only by rounding, and a file's digits would change its scores.
_STEP = 2.0**-8
# Small trees and strong penalties: a few hundred images must be enough.
_SETTINGS: dict[str, Any] = {
    "objective": "cross_entropy",
    "learning_rate": 0.05,
    "num_leaves": 20,
    "max_depth": _core.TREE_DEPTH,
    "min_data_in_leaf": 10,
    "min_sum_hessian_in_leaf": 1,
    "lambda_l2": 10,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "use_missing": False,
    "force_col_wise": True,  # else it chooses by timing, and runs do not repeat
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True, eq=False)
class Forest:
    """A row for each complete tree. Node i's children are 2i + 1 and, above its threshold, 2i + 2.

    Attributes:
        values: of each node. An inner one has the mean of its leaves, less the root's.
    """

    columns: Floats
    thresholds: Floats
    values: Floats

    @classmethod
    def grown(cls, rows: Floats, targets: Floats, counts: Floats, offsets: Floats) -> Self:
        """As `fit_logistic`: the margins are its sums plus `offsets`, but for a constant."""
        import lightgbm

        trees, rows = [], np.round(rows / _STEP) * _STEP
        if len(rows) >= 2 * _SETTINGS["min_data_in_leaf"] and np.ptp(rows, axis=0).any():
            data = lightgbm.Dataset(rows, targets, weight=counts, init_score=offsets)
            trees = lightgbm.train(_SETTINGS, data, _ROUNDS).dump_model()["tree_info"]
        columns, thresholds = np.zeros((2, len(trees), _SPLITS), dtype=np.float32)
        values = np.zeros((len(trees), _NODES), dtype=np.float32)

        def lay_out(tree: int, position: int, node: dict[str, Any]) -> None:
            is_leaf = "leaf_value" in node
            values[tree, position] = node["leaf_value" if is_leaf else "internal_value"]
            if position < _SPLITS:  # an early leaf is repeated down to the last level
                columns[tree, position] = node.get("split_feature", 0)
                thresholds[tree, position] = (node.get("threshold", 0) // _STEP + 0.5) * _STEP
                lay_out(tree, 2 * position + 1, node.get("left_child", node))
                lay_out(tree, 2 * position + 2, node.get("right_child", node))

        for number, tree in enumerate(trees):
            lay_out(number, 0, tree["tree_structure"])
        return cls(columns, thresholds, values - values[:, :1])

    def __call__(self, rows: Floats) -> Floats:
        """As one column, since it serves as a basis of one function."""
        return _core.forest_sums(self.columns, self.thresholds, self.values, rows)[:, None]

    def contributions(self, rows: Floats) -> Floats:
        """For each row and column, the changes in value at that column's splits, added up."""
        trees, parts = np.arange(len(self.values)), np.zeros(rows.shape)
        row_numbers = np.arange(len(rows))[:, None]
        nodes = np.zeros((len(rows), len(trees)), dtype=int)
        for _ in range(_core.TREE_DEPTH):
            columns = self.columns[trees, nodes].astype(int)
            children = 2 * nodes + 1 + (rows[row_numbers, columns] > self.thresholds[trees, nodes])
            changes = self.values[trees, children] - self.values[trees, nodes]
            np.add.at(parts, (row_numbers, columns), changes)
            nodes = children
        return parts

    def to_record(self) -> Record:
        return {"kernel": "trees", **vars(self)}
