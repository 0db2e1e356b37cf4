"""Fitting a rescorer's box head: a robust regression of the true candidates' edges.

The four edges and all classes share their weights on the votes. Each edge then has its own on the
box's score and geometry, each class its own biases, and pixel cues take up some of the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.cues.cue import PCA_LENGTH, CueRows
from ctxdet.cues.votes import BOX_COLUMNS, OUTWARDS, VOTE_KINDS, Votes
from ctxdet.data.boxes import paired_iou
from ctxdet.learn.folds import NO_FOLD
from ctxdet.rescore.box_head import BoxHead, EdgeModel, edge_offsets
from ctxdet.rescore.evidence import standard_score, trust
from ctxdet.rescore.training_set import ClassExamples, TrainingSet

_MOST_ROWS = 20_000
_HUBER_ROUNDS = 8
_HUBER_WIDTH = 0.5  # of the median offset; a label's own noise lies beyond
_LEAST_OFFSET = 1e-4  # in box sides; stands in for a median of 0
# The penalties count in rows of typical weight.
_VOTE_PENALTY, _OWN_EDGE_PENALTY, _CLASS_PENALTY = 0.5, 50.0, 30.0
_PIXEL_PENALTIES = (0.2, 2.0, 20.0, 200.0)  # one is chosen out of fold
_OWN_VOTES = 2  # the kinds of vote on which an edge may depart from the others


class BoxFit(NamedTuple):
    """Attributes:
    models: for each class of the training set.
    held_out: its boxes, moved by models that did not see their folds.
    trust: the share of each move that the evidence supports. `models` and `held_out` apply it.
    """

    models: list[EdgeModel]
    held_out: list[Floats]
    trust: float


def fit_boxes(training: TrainingSet, pixel_cues: Sequence[str], seed: int) -> BoxFit:
    """`pixel_cues` are used if they move boxes clearly better."""
    rows = _TrueRows.of(training, pixel_cues, seed)
    folds = [*np.unique(rows.fold).tolist(), NO_FOLD]
    fit = partial(_fit, rows, len(training.classes))
    by_fold = dict(zip(folds, map_tasks(fit, folds, "fitting boxes"), strict=True))

    def ious(step: int) -> Floats:
        moved = np.empty_like(rows.xyxy)
        for fold, path in by_fold.items():
            own = rows.fold == fold
            moved[own] = rows.moved(path[step], own)
        return paired_iou(moved, rows.objects)

    after = [ious(step) for step in range(len(by_fold[NO_FOLD]))]
    best = int(np.argmax(np.sum(after, axis=1)))
    if not trust(standard_score(after[best] - after[0], rows.group)):
        best = 0
    share = trust(standard_score(after[best] - paired_iou(rows.xyxy, rows.objects), rows.group))
    models = {fold: [model.times(share) for model in path[best]] for fold, path in by_fold.items()}

    heads = {fold: BoxHead.of(own) for fold, own in models.items()}
    held_out = [
        _held_out(heads, position, examples) for position, examples in enumerate(training.classes)
    ]
    return BoxFit(models[NO_FOLD], held_out, share)


@dataclass(frozen=True)
class _TrueRows:
    """The true candidates of all classes. `label` is a position in the training set's."""

    xyxy: Floats
    objects: Floats
    size: Floats
    label: Ints
    fold: Ints
    group: Ints
    cue_rows: CueRows

    @classmethod
    def of(cls, training: TrainingSet, pixel_cues: Sequence[str], seed: int) -> Self:
        classes, random = training.classes, np.random.default_rng(seed)
        chance = _MOST_ROWS / max(1, sum(examples.true.sum() for examples in classes))
        chosen = [(own, own.true & (random.random(len(own)) < chance)) for own in classes]
        matches = [examples.matches.take(np.flatnonzero(rows)) for examples, rows in chosen]
        # The paper's descriptor is too long for so few rows.
        cues = [cue for cue in pixel_cues if classes[0].cue_rows[cue].shape[1] <= PCA_LENGTH]
        return cls(
            np.vstack([own.detections.xyxy for own in matches]),
            np.vstack([own.truths.xyxy[own.nearest] for own in matches]),
            np.vstack([examples.sizes[rows] for examples, rows in chosen]),
            np.repeat(np.arange(len(classes)), [len(own.nearest) for own in matches]),
            np.concatenate([examples.fold[rows] for examples, rows in chosen]),
            np.concatenate([examples.group[rows] for examples, rows in chosen]),
            {
                cue: np.vstack([examples.cue_rows[cue][rows] for examples, rows in chosen])
                for cue in (Votes.name, *cues)
            },
        )

    def moved(self, models: Sequence[EdgeModel], rows: Ints) -> Floats:
        cue_rows = {cue: values[rows] for cue, values in self.cue_rows.items()}
        return BoxHead.of(models)(cue_rows, self.label[rows], self.size[rows], self.xyxy[rows])


def _edge_selectors(edge_columns: int) -> Floats:
    """For each edge, the matrix from a row of votes and a constant to the regression's columns."""
    row_length = 4 * edge_columns + BOX_COLUMNS + 1
    identity, selectors = np.eye(row_length), []
    by_edge = np.hsplit(identity[:, : 4 * edge_columns], 4)
    box_and_constant = identity[:, 4 * edge_columns :]
    for edge, own in enumerate(by_edge):
        shared = [own, by_edge[(edge + 2) % 4][:, :VOTE_KINDS], identity[:, -1:]]
        alone = np.hstack([box_and_constant, own[:, :_OWN_VOTES]])
        selectors.append(np.hstack([*shared, np.kron(np.eye(4)[edge], alone)]))
    return np.array(selectors)


def _fit(rows: _TrueRows, class_count: int, left_out: int) -> list[list[EdgeModel]]:
    """Each class's model without the pixel cues, and then with them at each penalty."""
    edge_columns = (rows.cue_rows[Votes.name].shape[1] - BOX_COLUMNS) // 4
    train, selectors = rows.fold != left_out, _edge_selectors(edge_columns)
    votes, label = rows.cue_rows[Votes.name][train], rows.label[train]
    offsets = edge_offsets(rows.xyxy[train], rows.objects[train]) * OUTWARDS
    width = _HUBER_WIDTH * max(np.median(np.abs(offsets)) if len(offsets) else 0, _LEAST_OFFSET)
    design = (np.column_stack([votes, np.ones(len(votes))]) @ selectors).reshape(
        -1, selectors.shape[2]
    )
    targets = offsets.T.ravel()

    own_edge = np.r_[
        np.full(BOX_COLUMNS + 1, _OWN_EDGE_PENALTY), np.full(_OWN_VOTES, _VOTE_PENALTY)
    ]
    penalties = np.r_[np.full(edge_columns + VOTE_KINDS + 1, _VOTE_PENALTY), np.tile(own_edge, 4)]
    residuals = targets
    for _ in range(_HUBER_ROUNDS):
        weighted = design.T * (weights := _huber_weights(residuals, width))
        solution = np.linalg.solve(weighted @ design + np.diag(penalties), weighted @ targets)
        residuals = targets - design @ solution
    on_votes, constants = np.hsplit(selectors @ solution * OUTWARDS[:, None], [-1])

    residuals, weights = (values.reshape(4, -1).T for values in (residuals, weights))
    pulls, totals = np.zeros((2, class_count, 4))
    np.add.at(pulls, label, weights * residuals)
    np.add.at(totals, label, weights)
    class_biases = pulls / (totals + _CLASS_PENALTY)
    plain = [
        EdgeModel({Votes.name: on_votes}, constants.ravel() + own * OUTWARDS)
        for own in class_biases
    ]

    residuals = (residuals - class_biases[label]) * OUTWARDS
    pixels = {cue: values[train] for cue, values in rows.cue_rows.items() if cue != Votes.name}
    if not pixels:
        return [plain]
    if not len(votes):
        return [plain] * (1 + len(_PIXEL_PENALTIES))
    richer = (
        [EdgeModel({**own.weights, **extra.weights}, own.biases + extra.biases) for own in plain]
        for extra in _fit_pixels(pixels, residuals, weights)
    )
    return [plain, *richer]


def _huber_weights(residuals: Floats, width: float) -> Floats:
    """A row at the median offset weighs 1."""
    return width / _HUBER_WIDTH / np.maximum(np.abs(residuals), width)


def _fit_pixels(cue_rows: CueRows, residuals: Floats, weights: Floats) -> Iterator[EdgeModel]:
    """A ridge regression for each edge, in which each cue has the same total variance."""
    rows = np.hstack(list(cue_rows.values())).astype(float)
    mean, widths = rows.mean(axis=0), [values.shape[1] for values in cue_rows.values()]
    variances = [values.var(axis=0).sum() + 1e-12 for values in cue_rows.values()]
    scales, rows = np.diag(np.repeat(variances, widths)), rows - mean
    grams = np.array([(rows.T * weight) @ rows for weight in weights.T])
    products = (weights * residuals).T @ rows
    for penalty in _PIXEL_PENALTIES:
        solutions = np.linalg.solve(grams + penalty * scales, products[..., None])[..., 0]
        by_cue = zip(cue_rows, np.hsplit(solutions, np.cumsum(widths)), strict=False)
        yield EdgeModel(dict(by_cue), -solutions @ mean)


def _held_out(heads: dict[int, BoxHead], position: int, examples: ClassExamples) -> Floats:
    xyxy = examples.matches.detections.xyxy.copy()
    for fold in np.unique(examples.fold).tolist():
        rows = np.flatnonzero(examples.fold == fold)
        head = heads.get(fold, heads[NO_FOLD])  # a fold without true rows taught nothing
        cue_rows = {cue: examples.cue_rows[cue][rows] for cue in head.cues}
        xyxy[rows] = head(cue_rows, np.full(len(rows), position), examples.sizes[rows], xyxy[rows])
    return xyxy
