"""The core's heads and suppression, against their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import chi2_kernel

from ctxdet.data.boxes import suppress, suppress_by_class
from ctxdet.learn.design import Design
from ctxdet.learn.kernels import Expansion, KernelBasis
from ctxdet.rescore.box_head import BoxHead, edge_offsets, fit_edges
from ctxdet.rescore.score_head import MMC, ScoreHead
from oracles import iou

ORACLES = {
    "linear": lambda rows, _: rows,
    "gaussian": lambda rows, landmarks: np.exp(-cdist(rows, landmarks, "sqeuclidean") / 3),
    "chi2": lambda rows, landmarks: chi2_kernel(rows, landmarks, gamma=1 / 3),
}


@pytest.mark.parametrize("kernel", ORACLES)
@pytest.mark.parametrize(("count", "dimension"), [(1, 1), (63, 7), (64, 16), (200, 130)])
def test_scores_match_their_definition_whatever_rows_are_beside(kernel, count, dimension):
    random = np.random.default_rng(0)
    landmarks, rows = (random.random((n, dimension), dtype="f") for n in (count, 23))
    basis = None if kernel == "linear" else KernelBasis(kernel, landmarks, 3)
    values = ORACLES[kernel](rows, landmarks)
    first, second, gate = random.normal(size=(3, values.shape[1]))
    head = ScoreHead.of(
        [
            MMC(2, 1, {"a": Expansion(basis, first, 0.5)}),
            MMC(),
            MMC(3, -1, {"a": Expansion(basis, second, 0)}, Expansion(basis, gate, 0.3)),
        ]
    )
    labels, priors = random.integers(3, size=23), random.normal(size=23)
    confidence = np.maximum(values @ gate + 0.3, 0)
    by_class = [
        2 * priors + 1 + values @ first + 0.5,
        priors,
        3 * priors - 1 + confidence * (values @ second),
    ]
    margins, confidences, _ = head({"a": rows}, labels, priors)
    np.testing.assert_allclose(margins, np.choose(labels, by_class), atol=1e-3)
    np.testing.assert_allclose(confidences, np.choose(labels, [1, 0, confidence]), atol=1e-4)
    alone = [head({"a": rows[[i]]}, labels[[i]], priors[[i]]).margins.item() for i in range(23)]
    assert alone == pytest.approx(margins, abs=1e-5 if kernel == "linear" else 0, rel=0)
    one_for_all, repeated = (head({"a": rows[[0] * n]}, labels, priors).margins for n in (1, 23))
    assert one_for_all.tolist() == repeated.tolist()
    assert not head({}, labels, priors).confidences.any()


def test_the_box_head_learns_offsets_and_keeps_boxes_upright_in_the_image():
    random = np.random.default_rng(0)
    rows = random.normal(size=(500, 3)).astype("f")
    boxes = np.tile([40.0, 30, 80, 90], (500, 1))
    targets = boxes + rows @ random.normal(size=(3, 4)) + (1, 2, 3, 4)
    model = fit_edges(
        Design.of({"a": rows}), np.arange(500), edge_offsets(boxes, targets), {"a": 9}
    )
    head, labels = BoxHead.of([model]), np.zeros(500, int)
    np.testing.assert_allclose(head({"a": rows}, labels, (200, 200), boxes), targets, atol=0.01)
    wild = head({"a": 1000 * rows}, labels, (85, 95), boxes)
    assert (wild[:, :2] < wild[:, 2:]).all()
    assert ((wild >= 0) & (wild <= (85, 95, 85, 95))).all()


@pytest.mark.parametrize("seed", range(20))
def test_suppression_keeps_each_box_that_no_better_survivor_overlaps(seed):
    random = np.random.default_rng(seed)
    boxes = np.sort(random.integers(0, 12, (30, 2, 2)), axis=1).reshape(-1, 4).astype(float)
    scores, expected = random.integers(0, 9, 30).astype(float), []
    for row in np.argsort(-scores, kind="stable").tolist():
        if all(iou(boxes[row], boxes[kept]) <= 0.3 for kept in expected):
            expected.append(row)
    assert suppress(boxes, scores, 0.3).tolist() == expected
    assert suppress(boxes, scores, 0.3, most=2).tolist() == expected[:2]


def test_near_twins_of_one_class_vote_by_their_odds():
    boxes = np.array([[0, 0, 10, 10], [0, 0, 10, 14], [0, 0, 10, 12.0]])
    log_odds, labels = np.log([3, 1, 2]), np.array(["a", "a", "b"])
    kept, voted = suppress_by_class(boxes, log_odds, labels, 0.3, 0.5)
    assert kept.tolist() == [0, 2]
    np.testing.assert_allclose(voted, [[0, 0, 10, 11], [0, 0, 10, 12]])
