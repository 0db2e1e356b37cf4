import contextlib
import io
import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracles
from ctxdet import (
    Annotations,
    Dataset,
    Detections,
    InputError,
    Sample,
    compare,
    evaluate,
    read_dataset,
    read_detections,
    write_dataset,
    write_detections,
)
from ctxdet._utils.arrays import ranking
from ctxdet.errors import DataWarning
from ctxdet.evaluation.calibration import calibration
from ctxdet.evaluation.text import as_text
from file_samples import FORMATS, coco, put


def random_case(seed, flag):
    random = np.random.default_rng(seed)
    samples, detections = [], {}
    for index in range(12):
        starts = random.uniform(0, 150, (count := random.integers(0 if index else 4, 7), 2))
        boxes = np.hstack([starts, starts + random.uniform(10, 140, (count, 2))]).round(2)
        labels, flags = (
            random.choice(["a", "b"], count),
            random.random(count) < (0.25 if index else 0),
        )
        samples.append(
            Sample(str(index + 1), None, (300, 300), Annotations(boxes, labels, **{flag: flags}))
        )
        rows = random.integers(count, size=2 * count) if count else []
        shifted = (boxes[rows] + np.tile(random.normal(0, 8, (len(rows), 2)), 2)).round(2)
        detections[str(index + 1)] = Detections(
            shifted, random.random(len(rows)).round(1), labels[rows]
        )
    return Dataset(samples), detections


def slow_ap(dataset, detections, label, eleven_points):
    found = [
        (score, sample, box)
        for sample in dataset
        for box, score, own in zip(
            *(getattr(detections[sample.id], n) for n in ("xyxy", "scores", "labels")), strict=True
        )
        if own == label
    ]
    objects = sum(
        ((sample.truth.labels == label) & ~sample.truth.difficult).sum() for sample in dataset
    )
    used, points, seen = set(), [], 0
    for _, sample, box in sorted(found, key=lambda row: -row[0]):
        truth = sample.truth[sample.truth.labels == label]
        overlaps = [oracles.iou(box, other) for other in truth.xyxy]
        if max(overlaps, default=0) >= 0.5:
            if truth.difficult[np.argmax(overlaps)]:
                continue
            used.add((sample.id, np.argmax(overlaps)))
        seen += 1
        points.append((Fraction(len(used), objects), len(used) / seen))
    steps = (
        [Fraction(i, 10) for i in range(11)]
        if eleven_points
        else [Fraction(i + 1, objects) for i in range(objects)]
    )
    return np.mean(
        [max((p for recall, p in points if recall >= step), default=0) for step in steps]
    )


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from(["voc07", "voc"]))
def test_voc_ap_matches_the_slow_definition(seed, metric):
    dataset, detections = random_case(seed, "difficult")
    for label, ap in evaluate(dataset, detections, metric).ap.items():
        assert ap == pytest.approx(slow_ap(dataset, detections, label, metric == "voc07"))


def pycocotools_figures(truth_path, results_path):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(truth_path)
        theirs = COCOeval(truth, truth.loadRes(str(results_path)), "bbox")
        theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    return theirs.stats


@pytest.mark.parametrize("seed", range(8))
def test_coco_ap_matches_pycocotools_with_crowds(seed, tmp_path):
    dataset, detections = random_case(seed, "crowd")
    write_dataset(dataset, tmp_path, "coco")
    write_detections(detections, tmp_path / "found.json", dataset)
    theirs = pycocotools_figures(
        tmp_path / "annotations/instances_train.json", tmp_path / "found.json"
    )
    ours = evaluate(dataset, detections, "coco")
    assert ours.mean_ap == pytest.approx(theirs[0])
    assert sorted(ours.summary.values()) == pytest.approx(sorted(theirs[theirs >= 0]))


def test_resampling_equals_repeating_images():
    dataset, detections = random_case(0, "difficult")
    detections = {
        key: found.with_scores(found.scores + np.random.default_rng(int(key)).random(len(found)))
        for key, found in detections.items()
    }
    counts = np.random.default_rng(0).integers(3, size=len(dataset))
    copies = {
        f"{sample.id}-{i}": sample
        for sample, count in zip(dataset, counts, strict=True)
        for i in range(count)
    }
    repeated = Dataset(
        Sample(key, None, sample.size, sample.truth) for key, sample in copies.items()
    )
    expected = evaluate(
        repeated, {key: detections[sample.id] for key, sample in copies.items()}
    ).ap["a"]
    assert evaluate(dataset, detections).curves["a"].resampled(counts[None]) == pytest.approx(
        expected
    )


def test_a_paired_interval_is_zero_for_equal_results_and_holds_a_real_gain(val):
    before = evaluate(val.dataset, val.detections)
    perfect = evaluate(
        val.dataset,
        {
            sample.id: Detections(sample.truth.xyxy, sample.truth.area, sample.truth.labels)
            for sample in val.dataset
        },
    )
    assert compare(val.dataset, before, before).mean == (0, 0, 0)
    gain = compare(val.dataset, before, perfect).mean
    assert 0 < gain.low < gain.value == pytest.approx(1 - before.mean_ap)
    assert calibration(perfect) is None


def test_detections_in_a_crowd_count_neither_way():
    truth = Annotations([(0, 0, 10, 10), (20, 0, 90, 90)], "a", crowd=[False, True])
    found = Detections([(30, 30, 40, 40), (0, 0, 10, 10)], [0.9, 0.8], "a")
    result = evaluate(Dataset([Sample("x", None, (99, 99), truth)]), {"x": found})
    assert result.mean_ap == 1
    assert calibration(result).brier == pytest.approx(0.04)


@pytest.mark.parametrize("metric", ["voc07", "voc", "coco"])
def test_no_detections_score_zero(val, metric):
    assert evaluate(val.dataset, {}, metric).ap == {"boat": 0, "car": 0}


def test_a_mismatch_is_never_a_silent_zero(train, val):
    def changed(change):
        return {key: Detections(*change(found)) for key, found in val.detections.items()}

    with pytest.raises(InputError, match="another split"):
        evaluate(val.dataset, train.detections)
    with pytest.raises(InputError, match="no class 7"):
        evaluate(val.dataset, changed(lambda found: (found.xyxy, found.scores, 7)))
    with pytest.raises(InputError, match="normalised"):
        evaluate(val.dataset, changed(lambda found: (found.xyxy / 320, found.scores, found.labels)))
    with pytest.warns(DataWarning, match="hardly any"):
        evaluate(val.dataset, changed(lambda found: (found.xyxy / 4, found.scores, found.labels)))
    swapped = {
        sample.id: Detections(
            sample.truth.xyxy,
            sample.truth.area,
            np.where(sample.truth.labels == "car", "boat", "car"),
        )
        for sample in val.dataset
    }
    with pytest.warns(DataWarning, match="boat=car,car=boat"):
        evaluate(val.dataset, swapped)


@pytest.mark.parametrize("count", [0, 1, 5, 3000])
@pytest.mark.parametrize("levels", [1, 7, 2**50])
def test_ranking_keeps_ties_in_order(count, levels):
    scores = np.random.default_rng(0).integers(levels, size=count) - 3.0
    assert ranking(scores).tolist() == sorted(range(count), key=lambda row: -scores[row])


def test_every_container_gives_the_mean_over_all_classes_with_objects(val, tmp_path):
    cars = {key: found[found.labels == "car"] for key, found in val.detections.items()}
    car_ap = evaluate(val.dataset, val.detections).ap["car"]
    for name in FORMATS:
        write_detections(cars, tmp_path / name, val.dataset, name)
        found = read_detections(tmp_path / name, val.dataset)
        for container in (found, dict(found), found.items()):
            scored = evaluate(val.dataset, container)
            assert (2 * scored.mean_ap, scored.mean_ap_detected) == pytest.approx((car_ap, car_ap))
    assert "Mean over the 1 of 2 classes that have detections" in as_text(val.dataset, scored, None)


@pytest.mark.filterwarnings("ignore:mended")
@pytest.mark.parametrize("seed", range(6))
def test_a_coco_files_odd_fields_mean_what_they_do_to_pycocotools(seed, tmp_path):
    random = np.random.default_rng(seed)
    dataset, detections = random_case(seed, "crowd")
    write_dataset(dataset, tmp_path, "coco")
    write_detections(detections, tmp_path / "found.json", dataset)
    path = tmp_path / "annotations" / "instances_train.json"
    truth, rows = (json.loads(file.read_text()) for file in (path, tmp_path / "found.json"))
    for entry in truth["annotations"]:
        entry |= {
            "ignore": int(random.random() < 0.3),
            "area": entry["area"] * (random.random() < 0.7),
        }
    random.shuffle(truth["images"])
    for entry in (*truth["images"], *truth["annotations"], *rows) if seed % 2 else ():
        key = "image_id" if "bbox" in entry else "id"
        entry[key] = f"photo {entry[key]}"
    put(tmp_path, {path: truth, "found.json": rows})
    dataset = read_dataset(path)
    ours = evaluate(dataset, read_detections(tmp_path / "found.json", dataset))
    theirs = pycocotools_figures(path, tmp_path / "found.json")
    assert sorted(ours.summary.values()) == pytest.approx(sorted(theirs[theirs >= 0]))


@pytest.mark.filterwarnings("ignore:mended")
def test_only_a_coco_file_has_the_cap_of_100_and_it_says_so(tmp_path):
    boxes = [(x, y, x + 8, y + 8) for x in range(0, 200, 10) for y in range(0, 150, 10)]
    dataset = Dataset.from_arrays(None, [boxes], ["seed"], sizes=[(200, 150)])
    found = {"0": Detections(boxes, np.ones(300), "seed")}
    assert evaluate(dataset, found, "coco").mean_ap == pytest.approx(1)
    write_dataset(dataset, tmp_path, "coco")
    with pytest.warns(DataWarning, match=r"without that cap, AP is 100.00 and not 33.66"):
        assert evaluate(read_dataset(tmp_path), found).mean_ap == pytest.approx(34 / 101)


@pytest.mark.filterwarnings("error", "ignore:mended")
def test_it_says_when_pycocotools_would_lose_annotation_0(tmp_path):
    truth = coco({1: "a.jpg"}, [(1, 1, [0, 0, 9, 9]), (1, 1, [50, 50, 9, 9])])
    truth["annotations"][1]["id"] = 0
    dataset = read_dataset(put(tmp_path, {"gt.json": truth}))
    found = Detections(dataset[0].truth.xyxy, [1, 1], "cat")
    assert evaluate(dataset, {"1": found[0]}).mean_ap == pytest.approx(51 / 101)
    with pytest.warns(DataWarning, match="annotation with id 0"):
        assert evaluate(dataset, {"1": found}).mean_ap == pytest.approx(1)
