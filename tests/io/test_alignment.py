"""Rows meet the right image and class, or the call fails."""

import json
from pathlib import Path

import numpy as np
import pytest

import ctxdet
from ctxdet import InputError, read_dataset, read_detections
from ctxdet.cli import main
from file_samples import coco, put, result

pytestmark = [pytest.mark.usefixtures("in_scratch"), pytest.mark.filterwarnings("ignore:mended")]

COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def bbox(image, label):
    """No two of the first 50 images share a place, and no two of an image's first 4 classes."""
    return [4 * (image % 50), 25 * (label % 4), 4, 20]


def yolo_row(image, label):
    x, y, width, height = bbox(image, label)
    return f"{(x + width / 2) / 200} {(y + height / 2) / 100} {width / 200} {height / 100}"


def yolo_dataset(names, shown, stems=("p0", "p1", "p2", "p3")):
    files = {"data.yaml": f"val: images/val\nnames: {json.dumps(names)}"}
    for image, stem in enumerate(stems):
        files[f"images/val/{stem}.jpg"] = None
        files[f"labels/val/{stem}.txt"] = "".join(f"{n} {yolo_row(image, n)}\n" for n in shown)
    return read_dataset(put(Path("d"), files), "val")


def predictions(ids, images=("p0", "p1", "p2", "p3")):
    """`ids` are the file's, by the dataset's class number."""
    return [result(key, ids[n], bbox(image, n)) for image, key in enumerate(images) for n in ids]


def ap(dataset, content, class_map=None):
    put(Path("found"), content if isinstance(content, dict) else {"found.json": content})
    path = "found" if isinstance(content, dict) else "found/found.json"
    found = read_detections(path, dataset, class_map)
    return {name: round(value, 3) for name, value in ctxdet.evaluate(dataset, found).ap.items()}


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("names", [list("abcd"), list("3210"), list("0123")], ids="".join)
def test_classes_count_from_0_or_1_even_if_neither_end_is_detected(first, names):
    dataset = yolo_dataset(names, shown=[1, 2])
    assert ap(dataset, predictions({1: 1 + first, 2: 2 + first})) == {names[1]: 1, names[2]: 1}


def test_classes_go_by_cocos_91_ids():
    dataset = yolo_dataset([f"c{n}" for n in range(80)], shown=[0, 13, 30, 47])
    assert set(ap(dataset, predictions({n: COCO_IDS[n] for n in (0, 13, 30, 47)})).values()) == {1}


@pytest.mark.parametrize("ids", [(16, 0, 61), (17, 1, 62), (18, 1, 70)])
def test_a_stock_detectors_classes_are_known_by_name(ids):
    dataset = yolo_dataset(["Dog", "person"], shown=[0, 1])
    with pytest.warns(ctxdet.errors.DataWarning, match="no class toilet"):
        assert ap(dataset, predictions(dict(enumerate(ids)))) == {"Dog": 1, "person": 1}


@pytest.mark.parametrize("ids", [(1, 2), (0, 1), (5, 9)])
def test_yolo_text_against_a_coco_file(ids):
    objects = [(image, ids[n], bbox(image, n)) for image in range(4) for n in (0, 1)]
    document = coco({n: f"p{n}.jpg" for n in range(4)}, objects, dict(zip(ids, "ab", strict=True)))
    files = {f"p{i}.txt": f"0 {yolo_row(i, 0)} .9\n1 {yolo_row(i, 1)} .9" for i in range(4)}
    assert ap(read_dataset(put(Path("d"), {"gt.json": document})), files) == {"a": 1, "b": 1}


def test_roboflows_parent_category_is_no_class():
    document = coco({0: "p0.jpg"}, [(0, 1, bbox(0, 0))], {0: "things", 1: "a"})
    document["categories"][1]["supercategory"] = "things"
    dataset = read_dataset(put(Path("d"), {"gt.json": document}))
    assert (dataset.classes, ap(dataset, {"p0.txt": f"0 {yolo_row(0, 0)} .9"})) == (
        ("a",),
        {"a": 1},
    )


def test_one_confused_box_does_not_overrule_a_coco_files_ids():
    document = coco({1: "p.jpg"}, [(1, 1, bbox(0, 0))], "abc")
    assert ap(read_dataset(put(Path("d"), {"gt.json": document})), [result(1, 2, bbox(0, 0))]) == {
        "a": 0
    }


def test_a_numbering_that_nothing_settles_is_refused():
    dataset = yolo_dataset(list("abc"), shown=[0])
    with pytest.raises(InputError, match=r"may count .* or from 1.*--class-map"):
        ap(dataset, predictions({1: 1, 2: 2}))


@pytest.mark.parametrize("order", [(1, 0, 2), (2, 0, 1)])
def test_classes_in_another_order_are_refused_with_the_map_that_mends_them(order):
    dataset = yolo_dataset(list("abc"), shown=[0, 1, 2])
    files = {
        f"p{i}.txt": "".join(f"{key} {yolo_row(i, n)} .9\n" for n, key in enumerate(order))
        for i in range(4)
    }
    pairs = dict(sorted(zip(order, "abc", strict=True)))
    with pytest.raises(InputError, match=",".join(f"{key}={name}" for key, name in pairs.items())):
        ap(dataset, files)
    assert set(ap(dataset, files, pairs).values()) == {1}


@pytest.mark.parametrize(
    ("names", "ids", "suggestion"),
    [(["vehicle"], {0: 2}, "2=vehicle"), (["boat", "car"], {0: 2, 1: 1}, "1=car,2=boat")],
)
def test_an_id_without_a_class_that_finds_one_is_refused(names, ids, suggestion):
    with pytest.raises(InputError, match=f"--class-map '{suggestion}'"):
        ap(yolo_dataset(names, shown=ids), predictions(ids))


def test_names_in_some_rows_leave_the_others_ids_as_they_are():
    document = coco({1: "p.jpg"}, [(1, 1, bbox(0, 0)), (1, 2, bbox(0, 1))], "ab")
    dataset = read_dataset(put(Path("d"), {"gt.json": document}))
    rows = [result(1, 1, bbox(0, 0)), result(1, 7, bbox(0, 1), category_name="B")]
    assert ap(dataset, rows) == {"a": 1, "b": 1}
    assert ap(dataset, [rows[0], rows[1] | {"category_name": "bee"}], {1: "a", 7: "b"}) == {
        "a": 1,
        "b": 1,
    }


@pytest.mark.parametrize("name", ["voc", "coco", "yolo"])
def test_ids_that_were_read_for_bare_images_and_written_are_still_ids(name):
    dataset = yolo_dataset(["a", "b"], shown=[0, 1])
    put(
        Path("in"), {f"p{i}.txt": f"1 {yolo_row(i, 1)} .9\n0 {yolo_row(i, 0)} .9" for i in range(4)}
    )
    bare = read_dataset("d/images/val")
    ctxdet.write_detections(read_detections("in", bare), "out", bare, name)
    assert ctxdet.evaluate(dataset, read_detections("out", dataset)).mean_ap == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*no class")
@pytest.mark.parametrize("names", [["a", "b"], ["1", "0"]])
def test_ids_that_a_class_map_leaves_out_are_none_of_the_datasets(names):
    dataset = yolo_dataset(names, shown=[0, 1])
    assert ap(dataset, predictions({0: 41, 1: 1}), {41: names[0]}) == {names[0]: 1, names[1]: 0}


@pytest.mark.parametrize("by", ["id", "stem"])
def test_image_numbers_are_ids_or_stems_as_the_boxes_show(by):
    names = {n + 1: f"{(n + 2) % 12 + 1:04}.jpg" for n in range(12)}
    document = coco(names, [(key, 1, bbox(key, 0)) for key in names])
    rows = [result(key if by == "id" else int(names[key][:4]), 1, bbox(key, 0)) for key in names]
    assert ap(read_dataset(put(Path("d"), {"gt.json": document})), rows) == {"cat": 1}
    unlabelled = read_dataset(put(Path("e"), {"gt.json": coco(names, [])}))
    with pytest.raises(InputError, match="no labels to tell which"):
        read_detections("found/found.json", unlabelled)


def test_another_splits_ids_are_refused_though_they_are_the_same_numbers():
    names = {n: f"p{n}.jpg" for n in range(40)}
    dataset = read_dataset(
        put(Path("d"), {"gt.json": coco(names, [(n, 1, bbox(n, 0)) for n in names])})
    )
    with pytest.raises(InputError, match="another split or video"):
        ap(dataset, [result(n, 1, bbox(n + 7, 0)) for n in names])
    with pytest.raises(InputError, match="none of its images"):
        ap(dataset, [result(n, 1, bbox(n, 0), file_name=f"q{n}.jpg") for n in names])


@pytest.mark.filterwarnings("ignore:.*no class")
def test_a_stock_detectors_unlabelled_classes_are_no_sign_of_another_split():
    names = {n: f"p{n}.jpg" for n in range(40)}
    dataset = read_dataset(
        put(Path("d"), {"gt.json": coco(names, [(n, 1, bbox(n, 0)) for n in names])})
    )
    others = [
        result(n, label, bbox(n, label), 0.99) for n in names for label in range(2, 30) if label % 4
    ]
    assert ap(dataset, [*others, *(result(n, 1, bbox(n, 0)) for n in names)]) == {"cat": 1}


def test_frames_that_share_names():
    stems = ["a/1", "a/2", "b/1", "b/2"]
    dataset = yolo_dataset(["cat"], [0], stems)
    rows = [
        result(n % 2 + 1, 1, bbox(n, 0), file_name=f"/x/{stem}.jpg") for n, stem in enumerate(stems)
    ]
    assert ap(dataset, rows) == {"cat": 1}
    with pytest.raises(InputError, match="image names repeat"):
        ap(dataset, [row | {"file_name": Path(row["file_name"]).name} for row in rows])
    flattened = {
        f"{stem.replace('/', '_')}.txt": f"0 {yolo_row(n, 0)} .9" for n, stem in enumerate(stems)
    }
    assert ap(dataset, flattened) == {"cat": 1}


def test_ids_part_frames_whose_bare_names_repeat():
    names = {1: "a/1.jpg", 2: "b/1.jpg"}
    dataset = read_dataset(
        put(Path("d"), {"gt.json": coco(names, [(n, 1, bbox(n, 0)) for n in names])})
    )
    assert ap(dataset, [result(n, 1, bbox(n, 0), file_name="1.jpg") for n in names]) == {"cat": 1}


@pytest.mark.parametrize(("points", "stride"), [(17, 3), (24, 3), (12, 2), (4, 2)])
@pytest.mark.parametrize("track", ["", " 3"])
def test_a_pose_models_rows_on_bare_images(points, stride, track):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    pose = np.column_stack(
        [0.5 + 0.08 * np.cos(angles), 0.5 + 0.15 * np.sin(angles), 0 * angles + 0.97]
    )
    row = f"0 .5 .5 .2 .4 {' '.join(map(str, pose[:, :stride].round(4).ravel()))} {{}}{track}"
    put(Path(), {"photos/a.jpg": None, "found/a.txt": row.format(0.75)})
    photos = read_dataset("photos")
    found = read_detections("found", photos)["a"]
    assert (found.xyxy.round(4).tolist(), *found.scores) == ([[80, 30, 120, 70]], 0.75)
    ctxdet.write_detections({"a": found.with_scores([0.25])}, "out", photos, like="found")
    assert Path("out/a.txt").read_text() == row.format(0.25)
    put(Path(), {"found/a.txt": row.partition(" {}")[0]})
    with pytest.raises(InputError, match="save_conf=True"):
        read_detections("found", photos)


@pytest.mark.parametrize(
    ("shape", "box"),
    [(".4 .4 .5 .3 .6 .4 .5 .5", [80, 30, 120, 50]), (".8 .2 .9 .4 .7 .5 .6 .3 .7 .2", [120, 20, 180, 50])],
)  # fmt: skip
def test_oriented_boxes_and_polygons_on_bare_images(shape, box):
    put(Path(), {"photos/a.jpg": None, "found/a.txt": f"0 {shape} .9"})
    assert read_detections("found", read_dataset("photos"))["a"].xyxy.round(4).tolist() == [box]


def test_one_splits_detections_are_not_scored_against_all(on_disk):
    dataset = read_dataset(on_disk / "yolo")
    with pytest.raises(InputError, match="none is for train; give --split val"):
        ctxdet.evaluate(dataset, read_detections(on_disk / "yolo-val", dataset))


@pytest.fixture(scope="module")
def from_one(on_disk, train, tmp_path_factory):
    """A model fitted on Ultralytics' predictions.json, and the writer of such files."""

    def write(path, detections, first=1):
        rows = [
            result(key, first + (label == "car"), [x0, y0, x1 - x0, y1 - y0], score)
            for key, found in detections.items()
            for (x0, y0, x1, y1), score, label in zip(
                found.xyxy.tolist(), found.scores.tolist(), found.labels, strict=True
            )
        ]
        Path(path).write_text(json.dumps(rows))

    folder = tmp_path_factory.mktemp("from one")
    write(folder / "train.json", train.detections)
    dataset = read_dataset(on_disk / "yolo", "train")
    assert dataset.classes == ("boat", "car")
    found = read_detections(folder / "train.json", dataset)
    ctxdet.Rescorer(cues=["geometry"]).fit(dataset, found).save(folder / "model")
    return folder / "model", write


def test_a_model_keeps_the_numbering_for_unlabelled_images(from_one, on_disk, val, capsys):
    path, write = from_one
    model, photos = ctxdet.load(path), on_disk / "yolo/images/val"
    boats = {key: found[found.labels == "boat"] for key, found in val.detections.items()}
    expected = np.concatenate([found.scores for _, found in model.rescore_all(val.dataset, boats)])
    write("boats.json", boats)
    assert (
        main(["rescore", str(path), str(photos), "--detections", "boats.json", "-o", "out.json"])
        == 0
    )
    assert "classes numbered as in training" in capsys.readouterr().out
    written = [row["score"] for row in json.loads(Path("out.json").read_text())]
    np.testing.assert_allclose(written, expected, atol=1e-5)

    bare = read_dataset(photos)
    rescored = dict(model.rescore_all(bare, read_detections("boats.json", bare)))
    np.testing.assert_allclose(
        np.concatenate([rescored[key].scores for key in boats]), expected, atol=1e-5
    )

    put(Path("text"), {"1-0.txt": "1 .5 .5 .2 .2 .9"})  # text files count from 0
    assert read_detections("text", model.named(bare))["1-0"].labels.tolist() == ["car"]
    write("older.json", val.detections, first=0)
    with pytest.raises(InputError, match="may count as in training or"):
        read_detections("older.json", model.named(bare))


@pytest.mark.parametrize("class_map", [{1: "car", 2: "boat"}, {"boat": "car", "car": "boat"}])
def test_a_model_keeps_a_class_map_for_other_formats(from_one, on_disk, train, class_map):
    def swapped(found):
        return ctxdet.Detections(
            found.xyxy, found.scores, np.where(found.labels == "car", "boat", "car")
        )

    from_one[1]("train.json", {key: swapped(found) for key, found in train.detections.items()})
    dataset, bare = (
        read_dataset(on_disk / "yolo", "train"),
        read_dataset(on_disk / "yolo/images/val"),
    )
    candidates = read_detections("train.json", dataset, class_map)
    filtered = {key: found[found.scores > 0.01] for key, found in candidates.items()}
    model = ctxdet.Rescorer(cues=["geometry"]).fit(dataset, filtered)
    put(Path("text"), {"1-0.txt": "0 .5 .5 .2 .2 .9"})
    for again in (None, class_map if "car" in class_map else None):
        named = read_detections("text", model.named(bare), again)["1-0"]
        assert named.labels.tolist() == ["car"]
    by_id = model.rescore(bare["1-0"].size, read_detections("text", bare)["1-0"])
    assert (*by_id.labels, *by_id.scores) == ("0", *model.rescore(bare["1-0"].size, named).scores)
