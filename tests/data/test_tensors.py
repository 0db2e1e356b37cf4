"""Wherever a call takes an array, a tensor gives the same result."""

import numpy as np
import pytest

import ctxdet
from ctxdet import Annotations, Dataset, Detections, FeatureMap, InputError, features, report

torch = pytest.importorskip("torch")

# Small whole numbers, which every float type holds exactly.
RANDOM = np.random.default_rng(0)
BOXES = np.array([[1.0, 2, 6, 7], [0, 0, 3, 4]])
HEAT = RANDOM.integers(-8, 8, (9, 12)).astype(float)
VECTORS = RANDOM.integers(8, size=(9, 12, 5)).astype(float)
ROWS = RANDOM.integers(8, size=(30, 6)).astype(float)
IMAGE = RANDOM.integers(9, size=(36, 48, 3)) / 8
MAP = FeatureMap(VECTORS, (48, 36))


def columns(found, *names):
    return [getattr(found, name) for name in ("xyxy", "labels", *names)]


CALLS = {
    "Detections": lambda t: columns(
        Detections(t(BOXES), t([0.5, 1]), t([3, 4]), {"depth": t([1, 2])}), "scores", "data"
    ),
    "lists of tensors": lambda t: columns(
        Detections([t(box) for box in BOXES], [t(0.5), t(1)], [t(3), t(4)]), "scores"
    ),
    "with_scores": lambda t: Detections(BOXES, [0, 0], "a").with_scores(t([1, 2])).scores,
    "Annotations": lambda t: columns(
        Annotations(t(BOXES), t([3, 4]), t([0, 1]), t([1, 0]), t([5, 6])), "ignored", "area"
    ),
    "from_arrays": lambda t: columns(
        Dataset.from_arrays(t([IMAGE]), t([BOXES]), t([[3, 4]]))[0].truth
    ),
    "FeatureMap": lambda t: vars(FeatureMap(t(VECTORS), t([48, 36]))),
    "polar": lambda t: MAP.polar(t(BOXES)),
    "box_sums": lambda t: MAP.box_sums(t(BOXES)),
    "score_maps": lambda t: MAP.score_maps(t(ROWS[:2, :5])),
    "rings": lambda t: features.IntegralHistogram(MAP).rings(t(BOXES), 0.5),
    "an extractor's output": lambda t: features.extract(lambda _: t(VECTORS), IMAGE).values,
    "an image": lambda t: features.extract(lambda pixels: pixels, t(IMAGE)).values,
    "dense_sift": lambda t: features.dense_sift(t(IMAGE)),
    "draw_boxes": lambda t: np.asarray(report.draw_boxes(t(IMAGE), Detections(BOXES, [1, 1], "a"))),
    "Codebook": lambda t: features.Codebook(t(ROWS[:4])).assign(t(ROWS)),
    "Codebook.learn": lambda t: features.Codebook.learn(t(ROWS), 3).assign(ROWS),
    "best_box": lambda t: ctxdet.best_box(t(HEAT))[:2],
    "best_boxes": lambda t: [
        found[:2]
        for found in ctxdet.best_boxes(
            t(HEAT), 2, context=t(-HEAT), threshold=t(1), mask=t(HEAT == 7), truths=t(BOXES)
        )
    ],
    "chi2": lambda t: ctxdet.chi2_kernel(t(ROWS), t(ROWS[:3])),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_a_tensor_with_gradients_gives_what_an_array_does(name, dtype):
    np.testing.assert_equal(
        CALLS[name](lambda values: torch.tensor(np.array(values), dtype=dtype, requires_grad=True)),
        CALLS[name](lambda values: np.array(values, np.float32)),
    )


def test_a_mask_of_one_box_is_not_its_position():
    found = Detections(BOXES[:1], [0.5], "a")
    assert [len(found[torch.tensor([keep])]) for keep in (False, True)] == [0, 1]


@pytest.mark.parametrize("tensor", [torch.ones(2, 2, device="meta"), torch.eye(2).to_sparse()])
def test_a_tensor_without_plain_values_is_refused(tensor):
    with pytest.raises(InputError, match="inside cannot be read"):
        ctxdet.best_box(tensor)


def test_a_model_takes_maps_and_images_as_tensors(train, localizer):
    dataset = train.dataset[:12]
    arrays = {sample.id: sample.image[::8, ::8] / np.float32(256) for sample in dataset}
    tensors = {
        key: torch.tensor(array).bfloat16().requires_grad_() for key, array in arrays.items()
    }
    model = ctxdet.Localizer(cost=1, theta=0.5).fit(dataset, feature_maps=tensors)
    assert dict(model.detect_all(dataset, tensors)) == dict(model.detect_all(dataset, arrays))
    image = dataset[0].image
    assert localizer.detect(torch.tensor(image).bfloat16()) == localizer.detect(image)
