import numpy as np
import pytest

import peers
from ctxdet import best_box, best_boxes
from inputs import synthetic_map

PLAIN = {
    "ctxdet": lambda inside: best_box(inside).score,
    "dlib": peers.dlib_best_sum,
    "lean search, the paper's bound": peers.lean_best_score,
}
RING = {
    "ctxdet": lambda inside, context: best_box(inside, context).score,
    "lean search, Eq. 6": peers.lean_best_score,
}
SHAPES = {"64x64": (64, 64), "500x375": (375, 500), "1080p": (1080, 1920)}


@pytest.mark.simd
@pytest.mark.parametrize("who", PLAIN)
@pytest.mark.parametrize("maps", ["per pixel", "dense", "grid"])
def test_best_box_on_learned_maps(race, inputs, maps, who):
    problems = [inside for inside, _ in inputs.learned_maps(maps)]
    scores = race(
        lambda: list(map(PLAIN[who], problems)), len(problems), once=who.startswith("lean")
    )
    assert scores == pytest.approx([best_box(inside).score for inside in problems], rel=1e-2)


@pytest.mark.parametrize("who", RING)
@pytest.mark.parametrize("maps", ["per pixel", "dense"])
def test_best_box_with_ring_on_learned_maps(race, inputs, maps, who):
    problems = inputs.learned_maps(maps)[:8]  # Eq. 6 takes seconds for each
    scores = race(
        lambda: [RING[who](*pair) for pair in problems], len(problems), once=who != "ctxdet"
    )
    assert scores == pytest.approx([best_box(*pair).score for pair in problems], rel=1e-2)


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "dlib"])
@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize("kind", ["one spot", "heat", "points", "noise"])
def test_best_box(race, kind, size, who):
    problems = [
        synthetic_map(kind, SHAPES[size], seed) for seed in range(32 if size == "64x64" else 4)
    ]
    scores = race(lambda: list(map(PLAIN[who], problems)), len(problems))
    assert scores == pytest.approx([best_box(inside).score for inside in problems])


@pytest.mark.simd
@pytest.mark.parametrize("who", ["ctxdet", "dlib"])
def test_best_box_on_a_24_MP_heat_map(race, who):
    inside = np.kron(synthetic_map("heat", (1000, 1500)), np.ones((4, 4)))
    assert race(lambda: PLAIN[who](inside)) > 0


@pytest.mark.parametrize("who", ["ctxdet"])
@pytest.mark.parametrize("kind", ["negative", "noise", "checkerboard"])
def test_best_box_with_ring_on_hard_500x375_maps(race, kind, who):
    inside, context = (synthetic_map(kind, (375, 500), seed) for seed in (0, 1))
    assert (
        race(lambda: best_box(inside, -0.5 * context if kind == "checkerboard" else context)).gap
        == 0
    )


@pytest.mark.parametrize("who", ["ctxdet"])
@pytest.mark.parametrize("form", ["five boxes", "size and aspect", "mask", "pyramid", "loss"])
def test_other_searches_on_learned_maps(race, inputs, form, who):
    problems = inputs.learned_maps("per pixel")[:8]
    mask = np.zeros((375, 500), dtype=bool)
    mask[150:200, 200:260] = True

    def search(inside, context):
        options = {
            "size and aspect": lambda: {"min_size": 32, "max_size": 200, "aspect": (0.5, 2)},
            "mask": lambda: {"mask": mask},
            "pyramid": lambda: {
                "pyramid": [np.array([[context, -context], [inside, context]]) / 2]
            },
            "loss": lambda: {"truths": [(100, 80, 300, 260)]},
        }
        return (
            best_boxes(inside, 5) if form == "five boxes" else [best_box(inside, **options[form]())]
        )

    assert all(race(lambda: [search(*pair) for pair in problems], len(problems)))
