"""The core's pair loops and kernel sums, against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from ctxdet import FeatureMap, _core
from ctxdet.learn.kernels import KernelBasis
from ctxdet.rescore.cues import CUES, View
from ctxdet.rescore.probe import Probe, moments_of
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


def relations_row(view, i):
    row, own = np.zeros((3, view.class_count + 1)), view.xyxy[i]
    for box, label, belief in zip(view.xyxy, view.labels, view.beliefs, strict=True):
        a, b = (max(np.prod(one[2:] - one[:2]), 1e-3) for one in (own, box))
        shared = np.maximum(np.minimum(own[2:], box[2:]) - np.maximum(own[:2], box[:2]), 0).prod()
        apart = np.sum(((own[:2] + own[2:]) / 2 - (box[:2] + box[2:]) / 2) ** 2) / (a + b)
        measures = np.array([shared / a, shared / b, np.exp(-apart - np.log(a / b) ** 2 / 4)])
        if label != view.labels[i]:
            row[:, label] = np.maximum(row[:, label], belief * measures)
    return row.ravel()


@pytest.mark.parametrize(
    ("cue", "oracle"),
    [("overlap", overlap_row), ("classes", classes_row), ("relations", relations_row)],
)
def test_pair_cues_match_their_definitions(cue, oracle):
    for view in map(random_view, range(60)):
        expected = [oracle(view, i) for i in range(len(view.xyxy))]
        np.testing.assert_allclose(CUES[cue].describe(view), expected, atol=1e-5)


def test_the_probe_is_a_weighted_ridge_regression_on_unit_vectors():
    values = np.random.default_rng(0).normal(size=(4, 10, 3))
    features = FeatureMap(values, (100, 40))
    moments = moments_of(features, np.array([[0.2, 0.25, 0.45, 0.5]]), np.array([1]), 2)
    covered = np.zeros((4, 10))
    covered[1, 2:5] = 1, 1, 0.5
    weights = np.maximum(1, np.sqrt(0.3 / covered.mean()) * covered).ravel()
    design = np.c_[
        (values / np.linalg.norm(values, axis=2, keepdims=True)).reshape(40, 3), np.ones(40)
    ]
    ridge = Ridge(100, fit_intercept=False).fit(design, covered.ravel(), weights)
    heat = Probe.of(moments).heat(features)
    np.testing.assert_allclose(heat[1].ravel(), ridge.predict(design), atol=1e-6)
    assert not heat[[0, 2]].any()


def test_the_heat_cue_averages_over_the_box_however_fine_the_map():
    values = np.random.default_rng(0).choice([-1.0, 1.0], (30, 48, 1))
    probe = Probe(np.array([[0.5, 0], [0.5, 0]], dtype=np.float32))
    xyxy = np.tile([[40.0, 30, 120, 70], [0, 0, 480, 300]], (150, 1))
    view = View((480, 300), xyxy, np.zeros(300, int), 1, *np.ones((2, 300)), None, 4, (1.0,), probe)
    coarse, fine = (
        CUES["heat"].describe(replace(view, features=FeatureMap(one, view.size)))
        for one in (values, values.repeat(3, 0).repeat(3, 1))
    )
    hot = values[..., 0] > 0
    np.testing.assert_allclose(
        coarse[:, 0] / 2, [hot[3:7, 4:12].mean(), hot.mean()] * 150, atol=1e-3
    )
    np.testing.assert_allclose(coarse[::2, 1] / 2, hot[4:6, 6:10].mean(), atol=1e-3)
    np.testing.assert_allclose(fine, coarse, atol=1e-4)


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
    assert _core.label_positions(labels.astype(object), names).tolist() == expected
    assert _core.label_positions(labels[::-2], names).tolist() == expected[::-2]
