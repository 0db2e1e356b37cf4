from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from ctxdet import (
    Annotations,
    Dataset,
    Detections,
    FeatureMap,
    InputError,
    Rescorer,
    Sample,
    evaluate,
    scenes,
)
from ctxdet.cues import CUES
from ctxdet.data.groups import image_groups
from ctxdet.errors import DataWarning
from ctxdet.evaluation.calibration import calibration
from ctxdet.learn.folds import assign_folds
from extractors import patch_colours

BOX_CUES = [name for name, cue in CUES.items() if cue().accepts(None)]


def rescored(model, part):
    return evaluate(part.dataset, dict(model.rescore_all(part.dataset, part.detections)))


def with_scores(part, change):
    return replace(
        part,
        detections={
            key: found.with_scores(change(found.scores)) for key, found in part.detections.items()
        },
    )


def fixed_camera(seed, frames, stay=8):
    """A floor in perspective, where things stand still for a while. False boxes have any size."""
    random = np.random.default_rng(seed)
    samples, detections = [], {}
    for frame in range(frames):
        if frame % stay == 0:
            x, footing = random.uniform((40, 150), (600, 470), (5, 2)).T
            heights = np.append(0.3 * (footing[:2] - 80), random.uniform(20, 130, 3))
            boxes = np.column_stack([x - heights / 3, footing - heights, x + heights / 3, footing])
            margins = random.normal([0.5, 0.5, 0, 0, 0], 1)
        key = f"{seed}-{frame:04}"
        samples.append(
            Sample(
                key, None, (640, 480), Annotations(boxes[:2] + random.normal(0, 0.5, (2, 4)), "bag")
            )
        )
        detections[key] = Detections(
            boxes + random.normal(0, 0.5, (5, 4)), expit(random.normal(margins - 1, 0.1)), "bag"
        )
    return scenes.Scenes(Dataset(samples), detections)


@pytest.mark.parametrize("model", ["rescorer", "paper"])
def test_context_raises_ap_and_leaves_the_boxes(request, val, model):
    model = request.getfixturevalue(model)
    assert rescored(model, val).mean_ap > evaluate(val.dataset, val.detections).mean_ap + 0.25
    sample = val.dataset[0]
    given = val.detections[sample.id].with_scores(
        val.detections[sample.id].scores, track=np.arange(len(val.detections[sample.id]))
    )
    better = model.rescore(sample.image, given)
    assert better.with_scores(given.scores) == given
    assert np.array_equal(better.data["track"], given.data["track"])
    np.testing.assert_allclose(
        model.rescore(sample.image, given[::-1]).scores[::-1], better.scores, atol=1e-4
    )
    for report in model.report_.classes.values():
        assert report.ap_after > report.ap_before
        assert report.risk_after < report.risk_before
        assert report.max_recall > 0.95


def test_scores_are_probabilities_and_the_threshold_keeps_its_promise(rescorer, val):
    result = rescored(rescorer, val)
    assert calibration(result).error < calibration(evaluate(val.dataset, val.detections)).error / 4
    hits = np.concatenate(
        [curve.hits[curve.scores >= rescorer.threshold_] for curve in result.curves.values()]
    )
    assert hits.mean() == pytest.approx(rescorer.report_.operating_point.precision, abs=0.15)
    assert sum(rescorer.report_.cue_weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("model", ["rescorer", "paper"])
def test_an_explanation_adds_up(request, val, model):
    model, sample = request.getfixturevalue(model), val.dataset[0]
    found = val.detections[sample.id]
    explanation = model.explain(sample.image, found, 1)
    assert explanation.after == pytest.approx(
        model.rescore(sample.image, found).scores[1], abs=1e-4
    )
    change = logit(explanation.after) - logit(explanation.without_context)
    assert sum(explanation.contributions.values()) == pytest.approx(change)
    assert len(explanation.regions) == 2 + 4 * 2
    assert "polar" in str(explanation)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_confidence_function_can_be_read_and_switched_off(train, val, preset):
    def confidences(d):
        model = Rescorer(preset, features=patch_colours, directions=4, d=d).fit(
            train.dataset, train.detections
        )
        return np.concatenate(
            [
                found.data["context_confidence"]
                for _, found in model.rescore_all(val.dataset, val.detections)
            ]
        )

    assert set(confidences(0)) == {1}
    varied = confidences(0.005)
    assert varied.min() >= 0
    assert varied.std() > 0.1


def test_shuffled_images_add_nothing(train):
    others = scenes.generate(len(train.dataset), seed=7).dataset
    shuffled = train.dataset.with_samples(
        replace(sample, image=other.image)
        for sample, other in zip(train.dataset, others, strict=True)
    )
    model = Rescorer().fit(shuffled, train.detections)
    assert not model.needs_pixels
    assert model.report_.cue_weights["polar"] == 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [2, 25, 150])
def test_without_evidence_the_detectors_order_stands(seed, count):
    random = np.random.default_rng(seed)
    starts = random.uniform(0, 400, (count, 1, 2))
    boxes = np.concatenate([starts, starts + 60], axis=2)
    true = np.arange(count) % 2 == 0  # whatever the box
    dataset = Dataset.from_arrays(
        None,
        [b[:t] for b, t in zip(boxes, true.astype(int), strict=True)],
        ["a"] * count,
        sizes=[(500, 500)] * count,
    )
    detections = {
        str(i): Detections(boxes[i], [expit(random.normal(2 * true[i] - 3))], "a")
        for i in range(count)
    }
    model = Rescorer().fit(dataset, detections)
    assert "keeps the detector's order" in model.summary()
    scores = np.array([0, 1e-9, 0.2, 0.5, 1 - 1e-9, 1])
    assert np.all(
        np.diff(model.rescore((500, 500), Detections(boxes[0].repeat(6, 0), scores, "a")).scores)
        > 0
    )


@pytest.mark.filterwarnings("ignore:the lowest score")
def test_a_fixed_camera_teaches_size_for_position_without_leaking_frames():
    train, val = fixed_camera(0, 800), fixed_camera(1, 1600)
    groups = image_groups(train.dataset)
    folds = assign_folds(groups, 4, seed=0)
    assert np.mean(np.ptp(folds.reshape(-1, 8), axis=1) == 0) > 0.9
    model = Rescorer().fit(train.dataset, train.detections)
    after = rescored(model, val).mean_ap
    assert after > evaluate(val.dataset, val.detections).mean_ap + 0.15
    assert model.report_.classes["bag"].ap_after == pytest.approx(after, abs=0.08)


def test_stated_groups_share_a_fold():
    video = fixed_camera(0, 400, stay=1)
    for groups in (r"-\d\d", {key: key[:4] for key in video.dataset.ids}):
        dataset = video.dataset.with_groups(groups)
        numbers = image_groups(dataset)
        assert numbers.tolist() == np.arange(4).repeat(100).tolist()


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(
    "change", [lambda s: 40 * logit(s) - 7, lambda s: s.round(1)], ids=["margins", "zeros and ones"]
)
def test_any_scale_of_scores_works(train, val, preset, change):
    train, val = with_scores(train, change), with_scores(val, change)
    model = Rescorer(preset, features=patch_colours, directions=4, d=0).fit(
        train.dataset, train.detections
    )
    assert rescored(model, val).mean_ap > evaluate(val.dataset, val.detections).mean_ap + 0.1


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_one_sided_unknown_and_missing_candidates(train, preset):
    box = [(1, 1, 9, 9)]
    dataset = Dataset(
        (
            replace(
                sample,
                truth=Annotations([*sample.truth.xyxy, *box], [*sample.truth.labels, "sure"]),
            )
            for sample in train.dataset[:30]
        ),
        ["boat", "car", "sure", "never"],
    )
    extra = Detections(2 * box, [0.6, 0.3], ["sure", "never"])
    detections = {
        key: Detections.concatenate([train.detections[key], extra]) for key in dataset.ids[1:]
    }
    model = Rescorer(preset, features=patch_colours).fit(dataset, detections)
    assert model.report_.classes["sure"].kept_because == "no false candidates"
    assert model.report_.classes["never"].kept_because == "no true candidates"
    image = dataset[0].image
    sure, never = model.rescore(image, extra).scores
    assert never < 0.1 < 0.9 < sure
    assert len(model.rescore(image, Detections.empty())) == 0
    with pytest.warns(DataWarning, match="not fitted on the class yak"):
        assert (
            model.rescore(image, Detections(2 * box, [0.4, 0.4], ["yak", "car"])).scores[0] == 0.4
        )


def test_unfit_candidates_get_advice(train):
    cut = {key: found[found.scores > 0.6] for key, found in train.detections.items()}
    with pytest.warns(DataWarning, match="cut at a high threshold"):
        Rescorer(cues=BOX_CUES).fit(train.dataset, cut)
    memorised = {
        sample.id: Detections.concatenate(
            [
                Detections(sample.truth.xyxy, 0 * sample.truth.area + 0.99, sample.truth.labels),
                Detections([(0, 0, 5, 5)], [0.02], "car"),
            ]
        )
        for sample in train.dataset
    }
    with pytest.warns(DataWarning, match="its own training set"):
        Rescorer(cues=BOX_CUES).fit(train.dataset, memorised)


def test_ready_feature_maps_stand_in_for_images(train, val):
    maps = {
        sample.id: patch_colours(sample.image) for part in (train, val) for sample in part.dataset
    }
    blind = train.dataset.with_samples(replace(sample, image=None) for sample in train.dataset)
    model = Rescorer().fit(blind, train.detections, feature_maps=maps)
    sample = val.dataset[0]
    alone = model.rescore(FeatureMap(maps[sample.id], sample.size), val.detections[sample.id])
    np.testing.assert_allclose(
        dict(model.rescore_all(val.dataset, val.detections, maps))[sample.id].scores,
        alone.scores,
        atol=1e-4,
    )
    with pytest.raises(InputError, match="needs the image"):
        model.rescore(sample.size, val.detections[sample.id])


def marked(part, strength, seed):
    """Noise, with each class's objects marked in a channel of its own."""
    random, maps = np.random.default_rng(seed), {}
    for sample in part.dataset:
        maps[sample.id] = FeatureMap(random.normal(size=(24, 32, 16)), sample.size)
        cells = maps[sample.id].cells(sample.truth.xyxy)
        for (x0, y0, x1, y1), label in zip(cells, sample.truth.labels, strict=True):
            maps[sample.id].values[y0:y1, x0:x1, int(label == "car")] += strength
    return maps


def test_the_heat_cue_finds_the_objects_in_vectors(train, val):
    model = Rescorer(cues=["heat"]).fit(
        train.dataset, train.detections, feature_maps=marked(train, 3, 0)
    )
    better = model.rescore_all(val.dataset, val.detections, marked(val, 3, 1))
    assert evaluate(val.dataset, better).mean_ap > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_the_probe_does_not_make_noise_look_useful(train, seed):
    model = Rescorer(seed=seed).fit(
        train.dataset, train.detections, feature_maps=marked(train, 0, seed)
    )
    assert not model.needs_pixels


def test_scores_do_not_depend_on_resolution(train, val):
    model = Rescorer(cues=["geometry", "size", "classes", "relations"]).fit(
        train.dataset, train.detections
    )
    (width, height), found = val.dataset[0].size, val.detections["1-0"]
    larger = Detections(8 * found.xyxy, found.scores, found.labels)
    assert model.cues_
    np.testing.assert_allclose(
        model.rescore((8 * width, 8 * height), larger).scores,
        model.rescore((width, height), found).scores,
        atol=1e-4,
    )


def test_mismatched_detections_are_noticed(rescorer, val):
    sample, found = val.dataset[0], val.detections["1-0"]
    with pytest.raises(InputError, match="normalised"):
        rescorer.rescore(sample.image, Detections(found.xyxy / 320, found.scores, found.labels))
    with pytest.raises(InputError, match="adapters"):
        rescorer.rescore(sample.image, {"boxes": []})
    with pytest.raises(InputError, match="another split"):
        evaluate(val.dataset, rescorer.rescore_all(val.dataset, {0: found}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "fast"}, "preset"),
        ({"cues": ["smell"]}, "cues must be"),
        ({"cues": ["heat"]}, "'heat' cannot read these features"),
        ({"d": 2}, "d must"),
        ({"features": "surf"}, "features must"),
    ],
)
def test_bad_settings_are_named(train, settings, message):
    with pytest.raises(InputError, match=message):
        Rescorer(**settings).fit(train.dataset, train.detections)
