import _thread
import signal
import threading

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ctxdet import InputError, best_box, best_boxes
from ctxdet.errors import DataWarning
from oracles import AllBoxes, best_sum, box_score, iou

pytestmark = pytest.mark.filterwarnings("ignore:the map has no negative value")

MAPS = {
    "noise": lambda random, shape: random.normal(size=shape),
    "drift": lambda random, shape: random.normal(-0.3, 1, shape).astype(np.float32),
    "ties": lambda random, shape: random.integers(-1, 2, shape),
    "negative": lambda random, shape: -random.uniform(0.1, 1, shape),
    "zero": lambda random, shape: np.zeros(shape),
    "sparse": lambda random, shape: random.normal(size=shape) * (random.random(shape) < 0.02),
    "checkerboard": lambda random, shape: np.indices(shape).sum(0) % 2 * 2.0 - 1,
    "range": lambda random, shape: random.normal(size=shape) * 10 ** random.uniform(-9, 9, shape),
    "one spot": lambda random, shape: (
        random.normal(-0.5, 0.1, shape)
        + (np.hypot(*np.indices(shape) - random.uniform(0, shape)[:, None, None]) < 12)
    ),
    "heat": lambda random, shape: gaussian_filter(random.normal(size=shape), 7) * 25 - 0.7,
    "lattice": lambda random, shape: (
        random.normal(size=shape) * (np.indices(shape) % 3 == 0).all(0)
    ),
    "forbidden": lambda random, shape: np.where(
        random.random(shape) < 0.02, -1e30, random.normal(size=shape)
    ),
}


def random_problem(random, kind, shape):
    """A map of this kind, with each option switched on now and then."""
    problem = {"inside": MAPS[kind](random, shape)}
    rows, columns = shape

    def sometimes(name, value, chance=0.25):
        if random.random() < chance:
            problem[name] = value

    sometimes("context", MAPS[kind](random, shape) * random.choice([1, 0.3]), 0.5)
    sometimes("theta", random.choice([0, 0.1, 0.207, 0.5, 2, 1e9]), 0.5)
    sometimes("min_size", tuple(random.integers(1, 5, 2)))
    sometimes("max_size", tuple(random.integers(4, 30, 2)))
    sometimes("aspect", (random.choice([0, 0.5, 1]), random.choice([1, 1.5, np.inf])))
    sometimes("mask", random.random(shape) < random.choice([0.003, 0.2]))
    levels = random.integers(1, 4, random.integers(1, 3))
    parts = [[MAPS[kind](random, shape) for _ in range(n * n)] for n in levels]
    sometimes(
        "pyramid", [np.reshape(p, (n, n, *shape)) for p, n in zip(parts, levels, strict=True)]
    )
    corners = np.sort(random.uniform(0, (columns, rows), (2, 2, 2)), axis=1)
    sometimes("truths", corners.reshape(2, 4))
    sometimes("loss_weight", 20)
    return problem


def assert_greedy_optimum(problem, k, max_iou=0.3):
    boxes = AllBoxes(problem["inside"].shape)
    scores = boxes.scores(**problem)
    results = best_boxes(k=k, max_iou=max_iou, **problem)
    maps = [problem["inside"], problem.get("context", 0), *problem.get("pyramid", ())]
    positive = sum(np.maximum(values, 0).sum(dtype=float) for values in maps)
    for found in results:
        best = pytest.approx(scores.max(), rel=1e-8, abs=1e-12 * (positive + 1))
        assert boxes.at(scores, found.box) == best
        assert found.score == best
        assert box_score(found.box, **problem) == best
        assert found.gap == 0
        scores[boxes.iou(found.box) > max_iou] = -np.inf
    assert len(results) == k or scores.max() == -np.inf


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize("bound", ["strips", "paper"])
def test_small_maps_match_brute_force(kind, bound):
    for seed in range(200):
        random = np.random.default_rng(seed)
        problem = random_problem(random, kind, tuple(random.integers(1, 12, 2)))
        assert_greedy_optimum({**problem, "bound": bound}, k=random.integers(1, 4))


@pytest.mark.parametrize("kind", MAPS)
def test_maps_too_large_to_sweep_match_brute_force(kind):
    for seed in range(18):
        random = np.random.default_rng(seed)
        shape = [(48, 56), (61, 43), (14, 170), (130, 14), (1, 250), (330, 1)][seed % 6]
        assert_greedy_optimum(random_problem(random, kind, shape), k=1 + seed % 2)


@pytest.mark.parametrize("kind", MAPS)
def test_plain_maps_of_all_sizes_match_kadane(kind):
    for seed in range(24):
        random = np.random.default_rng(seed)
        shape = random.integers(*[(1, 70), (140, 230), ((1, 900), (30, 1100))][seed % 3], 2)
        inside = MAPS[kind](random, tuple(random.permutation(shape)))
        inside = inside.astype(random.choice([np.float32, np.float64]))
        threshold = random.choice([None, None, 0.25, -0.125])
        values = inside.astype(float) - (threshold or 0)
        best = pytest.approx(best_sum(np.maximum(values, -1e6) if kind == "forbidden" else values))
        found = best_box(inside, threshold=threshold)
        assert found.score == best
        assert box_score(found.box, values) == best
        assert best_boxes(inside, 1, threshold=threshold) == [found]


def test_a_threshold_is_taken_from_inside_alone():
    inside, context = np.random.default_rng(0).random((2, 50, 60))
    assert best_boxes(inside, 3, context=context - 0.6, threshold=0.55) == best_boxes(
        inside - 0.55, 3, context=context - 0.6
    )


@pytest.mark.parametrize("kind", ["negative", "noise", "checkerboard", "ties"])
def test_hard_maps_finish_and_agree_with_their_transposes(kind):
    random = np.random.default_rng(0)
    inside, context = MAPS[kind](random, (375, 500)), 0.5 * MAPS[kind](random, (375, 500))
    found = best_box(inside, context)
    assert found.score == pytest.approx(box_score(found.box, inside, context))
    assert found.score == pytest.approx(best_box(inside.T, context.T).score)


@pytest.mark.parametrize("ring", [False, True])
@pytest.mark.parametrize("budget", [{"max_splits": 0}, {"max_splits": 500}, {"budget": 0}])
def test_a_budget_gives_a_real_box_and_a_true_gap(ring, budget):
    inside, context = np.random.default_rng(2).normal(size=(2, 300, 320))
    problem = {"inside": inside, "context": context if ring else None}
    exact, early = best_box(**problem), best_box(**problem, **budget)
    assert early.score == pytest.approx(box_score(early.box, **problem))
    assert early.gap > 0
    assert early.score - 1e-9 <= exact.score <= early.score + early.gap + 1e-9


@pytest.mark.parametrize("options", [{}, {"max_size": 250}])
@pytest.mark.parametrize("splits", [0, 10, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_a_budget_avoids_forbidden_cells_and_keeps_its_gap_true(options, splits, seed):
    inside = MAPS["forbidden"](np.random.default_rng(seed), (300, 320))
    exact, early = best_box(inside, **options), best_box(inside, max_splits=splits, **options)
    assert early.score == pytest.approx(box_score(early.box, inside))
    assert (-1e3 if options else inside.max()) <= early.score <= exact.score + 1e-6
    assert exact.score <= early.score + early.gap + 1e-6


def test_a_box_that_must_hold_a_forbidden_cell_has_no_gap():
    inside = np.where(np.indices((40, 40)).sum(axis=0) % 2, -1e30, 1)
    assert best_box(inside, min_size=2)[1:3] == (pytest.approx(-2e30), 0)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_bad_value_is_noticed_far_from_the_best_box(bad, dtype):
    inside = np.full((90, 90), -1, dtype)
    inside[40, 40] = 1
    assert best_box(inside).box == (40, 40, 41, 41)
    for place in ((0, 0), (40, 89), (89, 3)):
        spoilt = inside.copy()
        spoilt[place] = bad
        with pytest.raises(InputError, match="finite"):
            best_box(spoilt)


def test_ctrl_c_interrupts(request):
    # A job in the background inherits an ignored SIGINT.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    inside, context = np.random.default_rng(0).normal(size=(2, 1500, 1500))
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        best_box(inside, context, bound="paper", max_splits=10**8)


def test_a_heat_map_needs_a_threshold():
    heat = np.zeros((20, 30))
    heat[5:9, 10:17] = 1
    with pytest.warns(DataWarning, match="threshold="):
        assert best_box(heat).box == (0, 0, 30, 20)
    assert best_box(heat, threshold=0.5)[:2] == ((10, 5, 17, 9), 14)


def test_min_score_ends_the_list():
    heat = np.full((40, 40), -1.0)
    heat[2:4, 2:4], heat[30, 30] = 5, 3
    found = best_boxes(heat, 10, max_iou=0, min_score=0)
    assert [own.box for own in found] == [(2, 2, 4, 4), (30, 30, 31, 31)]
    assert iou(found[0].box, found[1].box) == 0


def test_strided_and_read_only_maps_give_the_same_box():
    inside = np.random.default_rng(0).normal(size=(60, 80))[::-2, ::3]
    inside.flags.writeable = False
    assert best_box(inside) == best_box(inside.copy()) == best_box(inside.tolist())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inside": [[0, np.nan]]}, r"inside must be finite, but holds nan at \[0, 1\]"),
        ({"context": [[0, 0], [-np.inf, 0]]}, r"context must be finite.*\[1, 0\]"),
        ({"inside": [[1e308, -1e308]]}, "add up to under"),
        ({"context": np.ones((2, 3))}, r"context has shape \(2, 3\), but inside has shape"),
        ({"mask": [True]}, "mask has shape"),
        ({"inside": [1, 2]}, "2-D"),
        ({"inside": np.ones((0, 3))}, "empty"),
        ({"inside": [["a"]]}, "real numbers"),
        ({"inside": np.broadcast_to(1.0, (10**5, 10**5))}, "at most 64,000,000 cells"),
        ({"min_size": 3}, "no box on this 2x2 map"),
        ({"min_size": 0}, "at least 1"),
        ({"min_size": 1.5}, "whole number"),
        ({"mask": np.ones((2, 2))}, "no box"),
        ({"theta": -1}, "theta"),
        ({"threshold": [0.5, 1]}, "threshold must be one number"),
        ({"threshold": np.nan}, "threshold must be finite"),
        ({"aspect": (2, 1)}, "aspect"),
        ({"bound": "tight"}, "bound"),
        ({"pyramid": [np.ones((2, 1, 2, 2))]}, "pyramid level"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        best_box(**{"inside": -np.ones((2, 2)), **arguments})
