"""The default gains where there is context, does no harm where there is none, and says which."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import ctxdet
from ctxdet import Annotations, Dataset, Detections, InputError, Rescorer, Sample, evaluate
from ctxdet.cli import main
from ctxdet.rescore.evidence import standard_score, trust
from ctxdet.scenes import Scenes
from extractors import patch_colours

pytestmark = pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")

SIZE = (640, 480)


def photos(count, seed, *, classes=3, context=False, looseness=0.0, copies=1):
    """Six boxes apart in each. With `context`, the true ones tend to be the larger.

    A detector with `looseness` draws boxes too wide by that share, and each twice with noise.
    """
    random, samples, detections = np.random.default_rng(seed), [], {}
    shares = 1 / np.arange(1, classes + 1)
    corners = np.array([(x, y) for x in (40, 240, 440) for y in (40, 270)])
    for number in range(count):
        true = random.random(6) < 0.4
        sides = random.uniform(50, 110, (6, 2)) + 35 * context * true[:, None]
        starts = corners + random.uniform(0, 30, (6, 2))
        objects = np.hstack([starts, starts + sides])
        labels = random.choice(classes, 6, p=shares / shares.sum()).astype(str)
        found = Detections(objects, expit(random.normal(1.5 * true - 2)), labels)
        if looseness:
            wide = objects + looseness * sides[:, :1] * (-0.5, 0, 0.5, 0)
            found = Detections.concatenate(
                Detections(wide + random.normal(0, 3, (6, 4)), share * found.scores, labels)
                for share in (1, 0.6)
            )
        for copy in range(copies):
            key = f"{seed}-{number}_jpg.rf.{copy:032x}"
            samples.append(Sample(key, None, SIZE, Annotations(objects[true], labels[true])))
            detections[key] = found
    return Scenes(Dataset(samples, map(str, range(classes))), detections)


def gain(model, part, metric="voc", **options):
    better = model.rescore_all(part.dataset, part.detections, check=False, **options)
    before = evaluate(part.dataset, part.detections, metric).mean_ap
    return evaluate(part.dataset, better, metric).mean_ap - before


def test_a_standard_score_counts_groups_and_not_rows():
    values = np.random.default_rng(0).normal(0.2, 1, 100)
    expected = values.mean() / (values.std(ddof=1) / 10)
    assert standard_score(values, np.arange(100)) == pytest.approx(expected)
    assert standard_score(values.repeat(9), np.arange(100).repeat(9)) == pytest.approx(expected)
    assert standard_score(np.ones(30), np.arange(30) % 3) == 0
    assert 0 == trust(-9) == trust(2) < trust(2.1) < trust(4) < trust(9) < 1


@pytest.mark.parametrize(("count", "copies"), [(10, 1), (150, 1), (30, 4)])
def test_noise_does_no_harm(count, copies):
    new, gains = photos(300, seed=99), []
    for seed in range(6):
        old = photos(count, seed, copies=copies)
        gains.append(gain(Rescorer().fit(old.dataset, old.detections), new, move_boxes=True))
    assert np.mean(gains) > -0.002


def test_a_fit_that_holds_back_shows_what_it_measured():
    old = photos(60, seed=0)
    model = Rescorer().fit(old.dataset, old.detections)
    assert model.report_.gain.ap50 == (0, 0, 0)
    low, high = model.report_.unshrunk_gain.ap50[1:]
    assert low < high
    for text in ("In full, it measured", "supports 0% of the context", "they stay where they are"):
        assert text in model.summary()
    given = old.detections[old.dataset[0].id]
    assert np.array_equal(model.rescore(SIZE, given, move_boxes=True).xyxy, given.xyxy)


@pytest.fixture(scope="module")
def loose():
    old = photos(200, seed=0, context=True, looseness=0.2)
    return Rescorer().fit(old.dataset, old.detections), photos(300, 1, context=True, looseness=0.2)


def test_moved_boxes_are_tighter_and_the_report_forecasts_both_gains(loose):
    model, new = loose
    report, still = model.report_, gain(model, new, "coco")
    moved = gain(model, new, "coco", move_boxes=True)
    assert moved > still + 0.1
    assert report.gain.ap50.value == pytest.approx(gain(model, new), abs=0.06)
    assert report.gain.coco.value == pytest.approx(still, abs=0.05)
    assert report.gain_with_moved_boxes.coco.value == pytest.approx(moved, abs=0.05)


def test_moving_boxes_keeps_the_rows_and_their_scores(loose, tmp_path):
    model, new = loose
    found = new.detections[new.dataset[0].id]
    stranger = Detections([(1.25, 2, 30, 40)], [0.3], "yak")
    given = Detections.concatenate([found[::-1], stranger])
    given = Detections(given.xyxy, given.scores, given.labels, {"track": range(13)}, {"camera": 3})
    model.save(tmp_path / "model")
    moved, still = model.rescore(SIZE, given, move_boxes=True), model.rescore(SIZE, given)
    assert ctxdet.load(tmp_path / "model").rescore(SIZE, given, move_boxes=True) == moved
    assert still == given.with_scores(moved.scores)
    assert (moved.data["track"].tolist(), moved.metadata) == ([*range(13)], {"camera": 3})
    assert (moved.xyxy != given.xyxy).any(axis=1).tolist() == [True] * 12 + [False]
    np.testing.assert_allclose(
        model.rescore(SIZE, given[::-1], move_boxes=True).xyxy[::-1], moved.xyxy
    )


@pytest.mark.parametrize("name", ["found.json", "devkit", "yolo"])
def test_the_command_moves_boxes_in_a_copy_of_the_file(on_disk, train, tmp_path, name):
    def widened(found):
        return Detections(found.xyxy + np.array([0, 0, 6, 0]), found.scores, found.labels)

    root, source, output = on_disk / "yolo", tmp_path / name, tmp_path / f"moved-{name}"
    dataset = ctxdet.read_dataset(root, "train")
    given = {sample.id: widened(train.detections[sample.image.stem]) for sample in dataset}
    ctxdet.write_detections(given, source, dataset, "yolo" if name == "yolo" else None)
    given = ctxdet.read_detections(source, dataset)
    model = Rescorer(cues=["overlap"]).fit(dataset, given)
    model.save(tmp_path / "model")
    line = ["rescore", tmp_path / "model", root, "--split", "train", "--detections", source]
    assert main([*map(str, line), "--move-boxes", "-o", str(output)]) == 0
    written = ctxdet.read_detections(output, dataset)
    assert model.report_.box_trust > 0.9
    for key, expected in model.rescore_all(dataset, given, move_boxes=True):
        np.testing.assert_allclose(written[key].xyxy, expected.xyxy, atol=1e-3)


def test_features_move_boxes_where_nothing_else_can():
    def shifted(part, seed):
        random, maps, found = np.random.default_rng(seed), {}, {}
        for sample in part.dataset:
            values = random.normal(0, 0.1, (48, 64, 2)) + np.array([0, 1])
            for x0, y0, x1, y1 in np.round(sample.truth.xyxy / 10).astype(int):
                values[y0:y1, x0:x1] += (1, -1)
            own, maps[sample.id] = part.detections[sample.id], values
            shifts = random.uniform(-14, 14, (len(own), 1)) * (1, 0, 1, 0)
            found[sample.id] = Detections(own.xyxy + shifts, own.scores, own.labels)
        return part.dataset, found, maps

    dataset, found, maps = shifted(photos(200, 0), 0)
    model = Rescorer().fit(dataset, found, feature_maps=maps)
    dataset, found, maps = shifted(photos(60, 1), 1)
    still, moved = (
        evaluate(dataset, model.rescore_all(dataset, found, maps, move_boxes=move), "coco").mean_ap
        for move in (False, True)
    )
    assert moved > still + 0.08


def test_a_model_from_before_the_box_head_says_so(request):
    model = ctxdet.load(request.config.rootpath / "tests" / "models" / "1-rescorer.ctxdet")
    with pytest.raises(InputError, match="fit it again"):
        model.rescore(SIZE, Detections.empty(), move_boxes=True)


def test_a_long_tail_of_classes_gains_in_little_memory():
    old, new = (photos(700, seed, classes=300, context=True) for seed in (0, 1))
    tracemalloc.start()
    model = Rescorer().fit(old.dataset, old.detections)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(not report.kept_because for report in model.report_.classes.values()) > 200
    assert gain(model, new) > 0.03
    assert peak < 200 * 2**20
    assert max(max(cue.slots) for cue in model.second_stage_.cues if hasattr(cue, "slots")) == 80


def test_pixels_that_do_not_help_are_dropped_after_a_few_images(train, monkeypatch):
    monkeypatch.setattr(type(ctxdet.rescore.rescorer.RECIPES["default"]), "trial_images", 40)
    noise, seen = np.random.default_rng(0).integers(256, size=(100, 24, 32, 3), dtype="u1"), []

    def counting(pixels):
        seen.append(pixels)
        return patch_colours(pixels)

    blind = train.dataset.with_samples(
        replace(sample, image=image) for sample, image in zip(train.dataset, noise, strict=True)
    )
    model = Rescorer(features=counting).fit(blind, train.detections)
    assert (model.needs_pixels, len(seen)) == (False, 40)
    assert "DINOv2" not in model.summary()
    assert "DINOv2 is likely" in Rescorer().fit(blind, train.detections).summary()
