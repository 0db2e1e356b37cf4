"""Results that others have published or computed, on data that is not part of the project."""

import numpy as np
import pytest

import ctxdet


@pytest.mark.parametrize(
    ("points", "weights", "shape", "box", "score"),
    [
        ("cow.clst", "cow.weight", (272, 368), (89, 117, 259, 210), 10978.88),
        ("car.clst", "car-l1.weight", (101, 151), (39, 56, 119, 78), 1.51184),
    ],
)
@pytest.mark.parametrize("bound", ["strips", "paper"])
def test_the_examples_of_the_ess_release(request, points, weights, shape, box, score, bound):
    folder = request.config.getoption("--ess") or pytest.skip("needs --ess")
    x, y, word = np.loadtxt(folder / points, dtype=int).T
    inside = np.zeros(shape)
    np.add.at(inside, (y, x), np.loadtxt(folder / weights)[word])
    found = ctxdet.best_box(inside, bound=bound)
    assert (found.box, found.score) == (box, pytest.approx(score, rel=4e-6))
