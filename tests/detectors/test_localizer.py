import itertools

import numpy as np
import pytest

import ctxdet
from ctxdet import Dataset, Detections, FeatureMap, InputError, Localizer, _core, evaluate
from ctxdet.data.boxes import iou
from ctxdet.detectors.localizer.grid import JointLayout, SearchGrid
from ctxdet.detectors.localizer.refined import PROPOSERS
from ctxdet.detectors.proposer import Proposer
from extractors import patch_colours


def mean_ap(model, dataset):
    return evaluate(dataset, dict(model.detect_all(dataset))).mean_ap


@pytest.mark.parametrize("pyramid", [1, 2, 3])
@pytest.mark.parametrize("vocabulary", [None, 9])
def test_the_search_maximises_the_dot_product_with_the_joint_features(pyramid, vocabulary):
    random = np.random.default_rng(pyramid)
    values = random.integers(9, size=(5, 67, 2)) if vocabulary else random.normal(size=(5, 67, 9))
    grid = SearchGrid(FeatureMap(values, (670, 50), vocabulary))
    layout = JointLayout(random.random(9, dtype="f"), 0.7, 0.4, pyramid)
    weights = random.normal(size=layout.shape).astype("f")
    edges = itertools.product(
        itertools.combinations(range(35), 2), itertools.combinations(range(4), 2)
    )
    scores = [
        np.sum(grid.core.joint_features(layout, (x0, y0, x1, y1)) * weights)
        for (x0, x1), (y0, y1) in edges
    ]
    _, [best] = grid.core.best_box(layout, weights, np.empty((0, 4)), -np.inf)
    assert best == pytest.approx(max(scores), abs=1e-5)


def test_context_tells_cars_from_their_pictures(localizer, train, val, words):
    blind = Localizer(features=words, cost=1.2, kernel_weights="restriction").fit(train.dataset)
    assert mean_ap(localizer, val.dataset) > max(0.9, mean_ap(blind, val.dataset) + 0.05)
    assert blind.kernel_weights_["car"] == {"restriction": 1, "local": 0, "global": 0}
    assert localizer.converged_
    assert 0.05 < localizer.kernel_weights_["car"]["local"] != pytest.approx(1 / 3, abs=0.01)
    assert "converged" in localizer.summary()


def test_it_finds_several_objects_and_none(localizer, val):
    counts = set()
    for sample in val.dataset:
        found = localizer.detect(sample.image)
        assert np.all(np.diff(found.scores) <= 0)
        sure = found[found.scores > 0.7]
        if len(sure) == len(sample.truth) == (iou(sure.xyxy, sample.truth.xyxy) > 0.5).sum():
            counts.add(len(sure))
    assert counts == {0, 1, 2}


def test_without_refinement_the_parts_of_the_score_add_up(train, val, words):
    model = Localizer(["car"], features=words, kernel_weights="flat", refine=False).fit(
        train.dataset[:40]
    )
    assert model.kernel_weights_["car"]["global"] == pytest.approx(1 / 3)
    found = model.detect(val.dataset[0].image)
    explanation = model.explain(val.dataset[0].image, found, 0)
    assert sum(explanation.kernels.values()) == pytest.approx(found.scores[0], abs=1e-3)
    assert explanation.regions[0] == pytest.approx(found.xyxy[0])


def test_a_box_that_reaches_the_border_takes_the_narrow_last_cells():
    grid = SearchGrid(FeatureMap(np.ones((94, 125, 1)), (500, 375)))
    assert grid.snapped(grid.to_grid(np.array([20, 30, 500, 375]))) == [1, 2, 32, 24]


@pytest.mark.parametrize("settings", [{}, {"refine": False}, {"kernel_weights": "restriction"}])
def test_the_core_reads_the_model_file_and_gives_the_same_boxes(train, val, tmp_path, settings):
    model = Localizer(features=patch_colours, cost=1.2, theta=0.7, **settings)
    model.fit(train.dataset[:30]).save(tmp_path / "model")
    embedded = _core.Localizer((tmp_path / "model").read_bytes())
    for sample in val.dataset[:8]:
        features = FeatureMap(patch_colours(sample.image), sample.size)
        xyxy, scores, labels = embedded.detect(features.values, None, sample.size)
        found = model.detect(features)
        assert [model.classes_[label] for label in labels] == found.labels.tolist()
        np.testing.assert_allclose(np.c_[xyxy, scores], np.c_[found.xyxy, found.scores], atol=1e-9)


class Tiles(Proposer):
    """Boxes of each class's usual size, all over the image."""

    name = "tiles"

    def fit(self, images, classes):
        xyxy = np.vstack([image.truth.xyxy for image in images])
        self.sides = np.median(xyxy[:, 2:] - xyxy[:, :2], axis=0)
        return self

    def propose(self, features, classes, count):
        steps = (
            np.arange(0, length - side, side / 2)
            for length, side in zip(features.image_size, self.sides, strict=True)
        )
        starts = np.array(list(itertools.product(*steps)))
        xyxy = np.hstack([starts, starts + self.sides])
        return Detections.concatenate(
            Detections(xyxy, np.zeros(len(xyxy)), name) for name in classes
        )


def test_the_second_stage_serves_another_proposer(train, val, tmp_path, monkeypatch):
    model = Localizer(["car"], features=patch_colours, proposer=Tiles()).fit(train.dataset[:60])
    found = dict(model.detect_all(val.dataset))
    assert evaluate(val.dataset, found, classes=["car"]).mean_ap > 0.3
    with pytest.raises(InputError, match="add it to PROPOSERS"):
        model.save(tmp_path / "model")
    monkeypatch.setitem(PROPOSERS, "tiles", Tiles)
    model.save(tmp_path / "model")
    loaded = ctxdet.load(tmp_path / "model", features=patch_colours)
    assert dict(loaded.detect_all(val.dataset)) == found
    with pytest.raises(InputError, match="only in Python"):
        _core.Localizer((tmp_path / "model").read_bytes())


def test_own_extractors_and_ready_maps_give_the_same_model(train, val, tmp_path):
    dataset, settings = train.dataset[:50], {"cost": 1.2, "theta": 0.7}
    own = Localizer(features=patch_colours, **settings).fit(dataset)
    ready = Localizer(**settings).fit(
        dataset, feature_maps={sample.id: patch_colours(sample.image) for sample in dataset}
    )
    image = val.dataset[0].image
    assert ready.detect(FeatureMap(patch_colours(image), val.dataset[0].size)) == own.detect(image)
    assert mean_ap(own, val.dataset) > 0.5

    own.save(tmp_path / "model")
    assert ctxdet.load(tmp_path / "model", features=patch_colours).detect(image) == own.detect(
        image
    )
    with pytest.raises(InputError, match="features of your own"):
        ctxdet.load(tmp_path / "model").detect(image)
    with pytest.raises(InputError, match="another dimension"):
        own.detect(FeatureMap(np.ones((4, 4, 2)), (9, 9)))


@pytest.mark.parametrize("model", ["localizer", "hog"])
def test_boxes_of_a_large_photo_are_in_its_own_pixels(request, val, model):
    sample = next(sample for sample in val.dataset if len(sample.truth))
    detector = request.getfixturevalue(model)
    small, large = (detector.detect(sample.image.repeat(n, 0).repeat(n, 1)) for n in (2, 8))
    assert iou(4 * small.xyxy[:1], large.xyxy).max() > 0.7


@pytest.mark.parametrize("model", ["localizer", "hog"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 900, 3), (64, 64, 3)])
def test_tiny_and_blank_images(request, model, shape):
    found = request.getfixturevalue(model).detect(np.zeros(shape, np.uint8))
    assert np.all(found.xyxy <= (shape[1], shape[0]) * 2)


@pytest.mark.parametrize("model", [Localizer, ctxdet.HogDetector])
def test_one_image_is_enough_to_fit_and_none_is_not(train, model):
    sample = next(sample for sample in train.dataset if len(sample.truth) == 1)
    found = model().fit(Dataset([sample])).detect(sample.image)
    assert iou(found.xyxy[:1], sample.truth.xyxy).item() > 0.5
    with pytest.raises(InputError, match="no labelled objects"):
        model().fit(Dataset.from_arrays([sample.image], [[]], [[]]))
    with pytest.raises(InputError, match="no class 'cow'"):
        model(["cow"]).fit(train.dataset)


def test_hog_finds_objects_and_gives_held_out_candidates(hog, train, val):
    result = evaluate(val.dataset, dict(hog.detect_all(val.dataset)))
    assert min(curve.recall[-1] for curve in result.curves.values()) > 0.9
    assert result.mean_ap > 0.5
    assert list(hog.held_out_) == train.dataset[:45].ids
    first = train.dataset[0]
    assert hog.held_out_[first.id] != hog.detect(first.image)
    assert evaluate(train.dataset[:45], hog.held_out_).mean_ap > 0.4
