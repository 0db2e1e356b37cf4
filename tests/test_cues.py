"""The core's pair loops and kernel sums, against their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ctxdet import _core
from ctxdet.learn.kernels import KernelBasis
from ctxdet.rescore.cues import CUES, View
from oracles import iou


def random_view(seed):
    """Whole-number boxes and few scores, so that there are ties and boxes without area."""
    random = np.random.default_rng(seed)
    count, classes = random.choice([1, 2, 7, 16, 17, 50]), random.integers(1, 6)
    xyxy = np.sort(random.integers(0, 30, (count, 2, 2)), axis=1).reshape(-1, 4) * 10.0
    beliefs = random.integers(0, 21, count) / 20
    labels = random.integers(0, classes + 1, count)
    return View((320, 300), xyxy, labels, classes, beliefs, 5 * beliefs - 2, None, 4, (1.0,))


def overlap_row(view, i):
    boxes, beliefs, odds = view.xyxy, view.beliefs, view.odds
    areas = np.maximum(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), 1e-3)
    sides = np.minimum(boxes[i, 2:], boxes[:, 2:]) - np.maximum(boxes[i, :2], boxes[:, :2])
    others = np.arange(len(boxes)) != i
    shared = np.maximum(sides, 0).prod(axis=1) * others
    ious, inside, around = shared / (areas[i] + areas - shared), shared / areas[i], shared / areas
    same = view.labels == view.labels[i]
    stronger = (odds > odds[i]) | ((odds == odds[i]) & (np.arange(len(boxes)) < i))
    rivals, followers, peers = same & stronger, same & ~stronger, same * (beliefs + 1e-6)
    nearest = np.argmax(ious * rivals)
    return [
        odds[i],
        2 * beliefs[i],
        3 * max(ious * rivals),
        2 * max(ious * rivals * beliefs),
        max(inside * rivals * beliefs),
        max(around * rivals * beliefs),
        max(inside * rivals),
        max(around * rivals),
        min(odds[nearest] - odds[i], 2) * max(ious * rivals),
        np.log1p(sum(ious**2 * rivals * beliefs)),
        np.log1p(2 * sum(ious**2 * followers * beliefs)),
        0.5 * np.log1p(sum(ious**2 * followers)),
        max(ious * followers),
        max(around * followers * beliefs),
        0.5 * np.log1p(sum(around**2 * same * beliefs)),
        2 * max(ious * ~same * stronger * beliefs),
        max(ious * ~same * ~stronger * beliefs),
        0.5 * max(inside * ~same * beliefs),
        0.5 * np.log1p(sum(rivals)),
        0.3 * np.log1p(sum(same)),
        0.4 * np.log1p(sum(same * beliefs)),
        0.5 * max(odds[same]),
        0.2 * np.log(areas[i] / np.prod(view.size) + 1e-4),
        0.6 * np.tanh((np.log(areas[i]) - np.average(np.log(areas), weights=peers)) / 2),
        3 * abs(boxes[i, 3] - np.average(boxes[:, 3], weights=peers)) / view.size[1],
        0.4 * np.log(len(boxes)),
    ]


def classes_row(view, i):
    row = np.zeros((2, view.class_count + 1))
    for box, label, belief in zip(view.xyxy, view.labels, view.beliefs, strict=True):
        if label != view.labels[i]:
            row[:, label] = np.maximum(row[:, label], [belief, belief * iou(view.xyxy[i], box)])
    return row.ravel()


@pytest.mark.parametrize(("cue", "oracle"), [("overlap", overlap_row), ("classes", classes_row)])
def test_pair_cues_match_their_definitions(cue, oracle):
    for view in map(random_view, range(60)):
        expected = [oracle(view, i) for i in range(len(view.xyxy))]
        np.testing.assert_allclose(CUES[cue].describe(view), expected, atol=1e-5)


@pytest.mark.parametrize(("landmarks", "dimension"), [(1, 1), (63, 7), (64, 16), (200, 130)])
def test_gaussian_sums_match_their_definition_whatever_rows_are_beside(landmarks, dimension):
    random = np.random.default_rng(0)
    centres, rows = (random.normal(size=(n, dimension)).astype("f") for n in (landmarks, 23))
    rows[0] = 1e4
    coefficients, own = random.normal(size=(3, landmarks)), random.integers(0, 3, len(rows))
    basis = KernelBasis("euclidean", centres, dimension)
    kernel = np.exp(-cdist(rows, centres, "sqeuclidean") / dimension)
    sums = basis.sums(coefficients)
    np.testing.assert_allclose(basis(rows), kernel, atol=1e-6)
    np.testing.assert_allclose(sums(rows, own), (kernel * coefficients[own]).sum(1), atol=1e-5)
    assert [sums(rows[[i]], own[[i]]).item() for i in range(23)] == sums(rows, own).tolist()


def test_the_exponential_is_accurate_over_its_range():
    distances = np.linspace(0, 80, 100_003, dtype=np.float32)
    expected = np.exp(-distances.astype(float))
    _core.exponentiate(distances, 1)
    np.testing.assert_allclose(distances, expected, rtol=3e-7)


def test_labels_are_found_in_any_layout():
    labels = np.array(["cat", "", "猫", "ca", "cat", "cat", "a\0b", "catfish"])
    names = ["猫", "cat", "a\0b", "cats"]
    expected = [names.index(one) if one in names else -1 for one in labels.tolist()]
    assert _core.label_positions(labels, names).tolist() == expected
    assert _core.label_positions(labels[::-2], names).tolist() == expected[::-2]
