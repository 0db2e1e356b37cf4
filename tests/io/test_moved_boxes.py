"""A copy of a result file takes moved boxes, and keeps all else."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxdet import Dataset, Detections, Sample, read_detections, write_detections
from ctxdet.errors import DataWarning
from file_samples import COLUMNS, FORMATS, put

MOVED = (20, 10, 100, 70.5)  # from (10, 20, 50, 60)


@pytest.fixture
def cats():
    return Dataset([Sample(key, None, (200, 100)) for key in ("a b", "c")], ["cat"])


def copy_with_first_moved(source, target, dataset):
    found = read_detections(source, dataset, {0: "cat"})
    for detections in found.values():
        detections.xyxy[:1] = MOVED
    write_detections(found, target, dataset, like=source)


@pytest.mark.parametrize("save", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize(
    ("name", "template", "old", "new"),
    [
        (
            "comp4_det_val_cat.txt",
            "c 0.5 {}\nc 0.25 11.0 21 5e1 60.00\n",
            "11 21 50 60",
            "21 11 100 70.5",
        ),
        (
            "c.txt",
            "0 {} 0.5 12\n0 .15 0.40 0.2 0.4 0.25\n",
            "0.15 0.4 0.2 0.4",
            "0.3 0.4025 0.4 0.605",
        ),
        (
            "c.txt",
            "0 {} 0.5 12\n0 .1 .1 .2 .1 .2 .30 0.25 13\n",
            "0.05 0.2 0.25 0.4 0.1 0.6",
            "0.1 0.1 0.5 0.4025 0.2 0.705",
        ),
        (
            "c.txt",
            "0 {} 0.5\n",
            "0.15 0.2 0.25 0.4 0.15 0.6 0.05 0.4",
            "0.3 0.1 0.5 0.4025 0.3 0.705 0.1 0.4025",
        ),
    ],
    ids=["devkit", "tracked box", "polygon", "oriented"],
)
def test_a_text_row_changes_only_in_its_shape(tmp_path, cats, save, name, template, old, new):
    put(tmp_path, {f"in/{name}": save(template.format(old))})
    copy_with_first_moved(tmp_path / "in", tmp_path / "out", cats)
    written = (tmp_path / "out" / name).read_bytes().decode()
    assert written == save(template.format(new)).lstrip("\ufeff")


def test_a_pose_keeps_its_keypoints_and_track(tmp_path, cats):
    poses = Dataset(cats, cats.classes, replace(cats.origin, keypoint_fields=6))
    rest = "0.10 0.3 0.9 0.2 0.50 0.8 0.5 7\n"
    put(tmp_path, {"in/c.txt": f"0 0.15 0.4 0.2 0.4 {rest}"})
    copy_with_first_moved(tmp_path / "in", tmp_path / "out", poses)
    assert (tmp_path / "out/c.txt").read_text() == f"0 0.3 0.4025 0.4 0.605 {rest}"


def test_an_id_keeps_its_spaces_and_a_foreign_row_its_box(tmp_path, cats):
    template = "z 0.50 1 1 9 9\n# a note\na  b\t0.5  {}\t{} {}   {} \r\nz 0.50 2 2 9 9"
    put(tmp_path, {"in/cat.txt": template.format(11, 21, 50, 60)})
    with pytest.warns(DataWarning):
        copy_with_first_moved(tmp_path / "in", tmp_path / "out", cats)
    assert (tmp_path / "out/cat.txt").read_bytes().decode() == template.format(21, 11, 100, 70.5)


@pytest.mark.parametrize(
    ("area", "new_area"),
    [(1600, 4840.0), ("1600", 4840.0), (1602.7, 4840.0), (1200, 1200), (None, None), ("?", "?")],
)
def test_a_coco_area_follows_only_if_it_was_the_boxes(tmp_path, cats, area, new_area):
    entry = {"id": 9, "area": area, "bbox": [10, 20, "40", 40], "image_id": "c", "category_id": 0}
    entry |= {"score": 0.5, "segmentation": [[10, 20, 50, 20, 50, 60]], "keypoints": [12, 22, 2]}
    put(tmp_path, {"in.json": [entry, entry]})
    copy_with_first_moved(tmp_path / "in.json", tmp_path / "out.json", cats)
    expected = [entry | {"bbox": [20.0, 10.0, 80.0, 60.5], "area": new_area}, entry]
    assert json.dumps(json.loads((tmp_path / "out.json").read_text())) == json.dumps(expected)


def test_single_precision_moves_no_box(tmp_path, cats):
    row = "0 0.1234567891 0.4 0.2000000001 0.4 0.5\n"
    put(tmp_path, {"in/c.txt": row})
    found = read_detections(tmp_path / "in", cats, {0: "cat"})
    found["c"].xyxy[:] = found["c"].xyxy.astype(np.float32)
    write_detections(found, tmp_path / "out", cats, like=tmp_path / "in")
    assert (tmp_path / "out/c.txt").read_text() == row


def lines_of(path):
    if path.is_file():
        return list(map(json.dumps, json.loads(path.read_text())))
    return [line for file in sorted(path.glob("*.txt")) for line in file.read_text().splitlines()]


BOXES = st.builds(
    lambda x, y, width, height: (x, y, x + width, y + height),
    *[st.floats(-5, 60)] * 2,
    *[st.floats(0.01, 60)] * 2,
)
ROWS = st.tuples(st.sampled_from(["cat", "dog"]), BOXES, st.none() | BOXES)


@pytest.mark.parametrize("name", FORMATS)
@given(images=st.lists(st.lists(ROWS, min_size=1, max_size=5), min_size=1, max_size=3))
def test_moved_boxes_are_read_back_and_other_rows_stay(tmp_path_factory, name, images):
    folder = tmp_path_factory.mktemp("moved")
    samples = [Sample(f"i{n}", None, (333 + n, 127)) for n in range(len(images))]
    dataset, found, moves = Dataset(samples, ["cat", "dog"]), {}, []
    for key, rows in zip(dataset.ids, images, strict=True):
        labels, boxes, new_boxes = zip(*rows, strict=True)
        # A score is its row's place in `moves`. The shift keeps boxes from looking normalised.
        found[key] = Detections(np.add(boxes, 9), len(moves) + np.arange(len(rows)), labels)
        moves += new_boxes
    write_detections(found, folder / "in", dataset, name)
    expected, still = read_detections(folder / "in", dataset), []
    for detections in expected.values():
        for row, score in enumerate(detections.scores):
            if box := moves[int(score)]:
                detections.xyxy[row] = np.add(box, 9)
            else:
                still.append(detections.data["source_row"][row])
    backwards = [(key, expected[key][::-1]) for key in dataset.ids[::-1]]
    write_detections(backwards, folder / "out", dataset, like=folder / "in")

    for key, detections in read_detections(folder / "out", dataset).items():
        np.testing.assert_allclose(detections.xyxy, expected[key].xyxy, rtol=0, atol=3e-5)
        assert detections.scores.tolist() == expected[key].scores.tolist()
        assert detections.labels.tolist() == expected[key].labels.tolist()
    before, after = lines_of(folder / "in"), lines_of(folder / "out")
    assert [after[row] for row in still] == [before[row] for row in still]
