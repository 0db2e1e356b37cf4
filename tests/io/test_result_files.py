import json
import math
import tracemalloc
from dataclasses import replace
from itertools import chain
from unittest.mock import Mock

import numpy as np
import pytest

import ctxdet
from ctxdet import (
    Annotations,
    Dataset,
    Detections,
    InputError,
    Sample,
    read_dataset,
    read_detections,
    write_detections,
)
from ctxdet.errors import DataWarning
from ctxdet.io import by_image, results, rows, text
from ctxdet.io.coco import json_files
from ctxdet.io.result_writing import ResultWriter
from file_samples import COLUMNS, FORMATS, put


@pytest.fixture
def cats():
    return Dataset(
        Sample(key, None, (200, 100), Annotations([(10, 20, 50, 60)], "cat"))
        for key in ("007", "b")
    )


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("dataset_format", FORMATS)
def test_any_result_format_goes_with_any_dataset(on_disk, tmp_path, name, dataset_format):
    dataset = read_dataset(on_disk / dataset_format, "val")
    detections = read_detections(on_disk / f"{dataset_format}-val", dataset)
    write_detections(detections, tmp_path / "out", dataset, name)
    again = read_detections(tmp_path / "out", dataset)
    assert ctxdet.evaluate(dataset, again).ap == pytest.approx(
        ctxdet.evaluate(dataset, detections).ap
    )


@pytest.mark.parametrize("save", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("in/comp4_det_val_Cat.txt", "b {1} 11 21 50.50 60\n007 {0} 11.0 21 50 60\n"),
        ("in/007.txt", "0 0.15 0.4 0.2 0.4 {0} 12\n0 0.15 0.4 0.2025 0.4 {1}\n"),
    ],
    ids=["voc", "yolo"],
)
def test_rescoring_a_text_file_changes_only_its_scores(tmp_path, cats, save, name, template):
    put(tmp_path, {name: save(template.format(0.5, "2.5e-1"))})
    found = read_detections(tmp_path / "in", cats, {0: "cat"})
    assert found["007"][0] == Detections(found["007"].xyxy[:1], [0.5], "cat")
    np.testing.assert_allclose(found["007"].xyxy[0], [10, 20, 50, 60])
    halved = {
        key: detections.with_scores(detections.scores / 2)[::-1]
        for key, detections in found.items()
    }
    write_detections(halved, tmp_path / "out", cats, like=tmp_path / "in")
    [written] = (tmp_path / "out").glob("[!.]*")
    assert written.read_bytes().decode() == save(template.format(0.25, 0.125)).lstrip("\ufeff")


def test_rescoring_a_coco_file_keeps_its_extra_fields(tmp_path, cats):
    entries = [
        {"image_id": key, "bbox": [1, 2, 3.25, 4], "category_id": 17, "score": 1, "track": [key]}
        for key in ("b", 7, 8)
    ]
    put(tmp_path, {"in.json": entries})
    with pytest.warns(DataWarning, match="1 of its 3 images are not in the dataset"):
        found = read_detections(tmp_path / "in.json", cats, {17: "cat"})
    halved = {key: detections.with_scores([0.5]) for key, detections in found.items()}
    with pytest.warns(DataWarning, match="also holds 1 rows .* keep their raw scores"):
        write_detections(halved, tmp_path / "out.json", cats, like=tmp_path / "in.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        entries[0] | {"score": 0.5},
        entries[1] | {"score": 0.5},
        entries[2],
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("comp4_det_val_kitten.txt", "b 0.5 1 1 9 9", "no class kitten.*--class-map 'kitten=NAME'"),
        ("comp4_det_val_cat.txt", "z 0.5 1 1 9 9", "another split"),
        ("comp4_det_val_cat.txt", "b 0.5 0.1 0.1 0.9 0.9", "normalised"),
        ("comp4_det_val_cat.txt", "\nb 0,5 1 1 9 9", r"cat.txt, line 2: '0,5' .* with a point"),
        ("comp4_det_val_cat.txt", "b nan 1 1 9 9", "line 1: 'nan' is not a finite"),
        ("comp4_det_val_cat.txt", "b 0.5 1 1 9", "line 1: expected id score"),
        ("comp4_det_val_cat.txt", "b 0.5 1 1 9 9\nb 0.5 1 1 9 9 3", "line 2: expected id score"),
        ("b.txt", "0 0.5 0.5 0.1 0.1", "save_conf=True"),
        ("b.txt", "0 0.5 0.5 0.1 0.1 4", "save_conf=True"),
        ("b.txt", "0 50 50 10 10 0.9", "from 0 to 1"),
        ("b.txt", "0 0.5 0.5 0.1 0.1 0.9", "no class 0"),
        ("x.json", '[{"image_id": 7}]', "results entry 1: .* missing .*category_id"),
        ("x.json", "[" * 200_000, "nested too deeply"),
        ("x.json", "[{", "line 1 column 3"),
    ],
    ids=range(14),
)
def test_bad_result_files_are_named_with_the_place(tmp_path, cats, name, content, message):
    put(tmp_path, {name: content})
    with pytest.raises(InputError, match=message):
        read_detections(tmp_path / name if name.endswith("json") else tmp_path, cats)


@pytest.mark.parametrize("name", FORMATS)
def test_names_stay_text_in_paths(tmp_path, name):
    label, key = "../a/b: 100%", "../../up"
    image = np.zeros((40, 40), np.uint8)
    dataset = Dataset.from_arrays([image], [[(1, 2, 30, 30)]], [label], ids=[key])
    found = {key: Detections([(1, 2, 30, 30)], [0.5], label)}
    out = tmp_path / "deep" / "er"
    write_detections(found, out / "found", dataset, name)
    ctxdet.write_dataset(dataset, out / "data", name)
    assert all(path.is_relative_to(out) for path in tmp_path.rglob("*") if path.is_file())
    assert ctxdet.evaluate(dataset, read_detections(out / "found", dataset)).ap == {label: 1}
    assert read_dataset(out / "data").classes == (label,)


def test_a_copy_needs_every_row_and_only_known_images(tmp_path, cats):
    put(tmp_path, {"run/labels/b.txt": "0 0.5 0.5 0.1 0.1 0.9"})
    found = read_detections(tmp_path / "run", cats, {0: "cat"})
    with pytest.raises(InputError, match=r"rows of .* are missing"):
        write_detections({"b": found["b"][[]]}, tmp_path / "out", cats, like=tmp_path / "run")
    with pytest.raises(InputError, match="no image 'z'"):
        write_detections({"z": found["b"]}, tmp_path / "out", cats)


def test_a_folder_of_two_formats_is_refused(tmp_path, cats):
    put(tmp_path, {"b.txt": "0 0.5 0.5 0.1 0.1 0.9", "comp4_det_val_cat.txt": "b 0.5 1 1 9 9"})
    with pytest.raises(InputError, match="both devkit files and YOLO"):
        read_detections(tmp_path, cats)


def test_coco_results_by_file_name_and_beside_their_photos(tmp_path):
    entry = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40], "score": 0.5}
    named = {"images": [{"id": 1, "file_name": "x/00.png"}], "annotations": [entry]}
    put(
        tmp_path,
        {
            "photos/00.png": None,
            "photos/01.png": None,
            "photos/found.json": [entry],
            "named.json": named,
        },
    )
    photos = read_dataset(tmp_path / "photos")
    assert len(read_detections(tmp_path / "named.json", photos)["00"]) == 1
    with pytest.warns(DataWarning, match="by number, such as 1 to 01"):
        assert len(read_detections(tmp_path / "photos" / "found.json", photos)["01"]) == 1


def random_results(image_count, count, seed=0):
    """A name holds JSON's punctuation, and some images have no candidates."""
    random = np.random.default_rng(seed)
    dataset = Dataset(
        [Sample(f"i{n}", None, (128, 128)) for n in range(image_count)], ["cat", "a},{b"]
    )
    found = {}
    for key in dataset.ids:
        length = random.choice([0, 1, count, 2 * count])
        xyxy = np.sort(random.integers(0, 128, (length, 2, 2)), axis=1).reshape(-1, 4)
        found[key] = Detections(
            xyxy, random.random(length), random.choice(dataset.classes[: 1 + seed], length)
        )
    return dataset, found


def rewrite(results, path, dataset, streamed):
    writer = ResultWriter(path, dataset, like=streamed.rows.path)
    writer.rewrite(results, streamed.rows, streamed.alignment.positions)


def halved(found):
    """Every score, and the boxes of about half of the rows."""
    xyxy = np.where(found.scores[:, None] < 0.5, found.xyxy // 2, found.xyxy)
    return Detections(xyxy, found.scores / 2, found.labels, found.data)


def assert_same(found, expected):
    assert list(found) == list(expected)
    for key, detections in found.items():
        assert (
            detections[np.argsort(detections.scores)]
            == expected[key][np.argsort(expected[key].scores)]
        )


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("piece", [90, 700])
@pytest.mark.parametrize("seed", [0, 1])
def test_files_of_many_pieces_and_blocks_stream_whole(tmp_path, monkeypatch, name, piece, seed):
    for module in (text, json_files):
        monkeypatch.setattr(module, "PIECE_BYTES", piece)
    monkeypatch.setattr(by_image, "_ROWS_PER_BLOCK", 11)
    monkeypatch.setattr(rows, "_ROWS_PER_BATCH", 17)
    monkeypatch.setattr(text, "_BATCH_SIZE", 7)
    monkeypatch.setattr(results, "_STREAM_BYTES", 500)
    dataset, found = random_results(40, 6, seed)
    write_detections(found, tmp_path / "in", dataset, name)
    assert_same(read_detections(tmp_path / "in", dataset), found)
    with results.streamed_detections(tmp_path / "in", dataset, {}) as streamed:
        revised = ((key, halved(streamed[key])) for key in dataset.ids[::-1])
        rewrite(revised, tmp_path / "out", dataset, streamed)
    expected = {key: halved(detections) for key, detections in found.items()}
    assert_same(read_detections(tmp_path / "out", dataset), expected)


@pytest.mark.parametrize("name", ["voc", "yolo", "mot"])
def test_plain_lines_give_what_lines_parsed_singly_do(tmp_path, monkeypatch, name):
    dataset, found = random_results(40, 6)
    if name == "mot":
        dataset = Dataset(
            (replace(own, id=str(n)) for n, own in enumerate(dataset, 1)), dataset.classes
        )
        found = dict(zip(dataset.ids, found.values(), strict=True))
    write_detections(found, tmp_path / "in", dataset, name)
    at_once = read_detections(tmp_path / "in", dataset)
    monkeypatch.setattr(np, "loadtxt", Mock(side_effect=ValueError))
    assert read_detections(tmp_path / "in", dataset) == at_once
    assert np.loadtxt.called


def test_long_entries_and_a_few_odd_ones_leave_the_rest_to_runs(tmp_path, monkeypatch):
    entries = [{"area": math.inf if n % 500 == 0 else n, "mask": "x" * 3000} for n in range(2000)]
    monkeypatch.setattr(json_files, "_parse_value", Mock(wraps=json_files._parse_value))
    path = put(tmp_path, {"in.json": entries}) / "in.json"
    assert [[*chain(*value.batches())] for _, value in json_files.members(path)] == [entries]
    assert json_files._parse_value.call_count < 100


def test_an_error_in_a_later_piece_names_its_own_line(tmp_path, monkeypatch, cats):
    for module in (text, json_files):
        monkeypatch.setattr(module, "PIECE_BYTES", 200)
    monkeypatch.setattr(json_files, "_LEAST_BATCH", 7)
    good = {"image_id": "b", "category_id": "cat", "bbox": [1, 2, 3, 4], "score": 0.5}
    put(
        tmp_path,
        {
            "cat.txt": "b 0.5 1 1 9 9\r\n" * 99 + "b inf 1 1 9 9",
            "a.json": [good] * 99 + [good | {"score": "NaN"}],
        },
    )
    for name, place in (("cat.txt", "line 100: 'inf'"), ("a.json", "entry 100: 'nan'")):
        with pytest.raises(InputError, match=place):
            read_detections(tmp_path / name, cats)


@pytest.mark.parametrize("name", FORMATS)
def test_streaming_memory_does_not_follow_the_candidates(tmp_path, monkeypatch, name):
    for module in (text, json_files):
        monkeypatch.setattr(module, "PIECE_BYTES", 2**14)
    monkeypatch.setattr(by_image, "_ROWS_PER_BLOCK", 2**9)
    monkeypatch.setattr(rows, "_ROWS_PER_BATCH", 2**9)
    monkeypatch.setattr(results, "_STREAM_BYTES", 2**14)
    peaks = []
    for count in (20, 20, 200):  # the first one imports
        dataset, found = random_results(150, count)
        write_detections(found, tmp_path / f"in{count}", dataset, name)
        tracemalloc.start()
        with results.streamed_detections(tmp_path / f"in{count}", dataset, {}) as streamed:
            revised = ((key, halved(detections)) for key, detections in streamed.items())
            rewrite(revised, tmp_path / f"out{count}", dataset, streamed)
        peaks.append((tracemalloc.get_traced_memory()[1], len(streamed.rows)))
        tracemalloc.stop()
    added_bytes, added_rows = np.subtract(peaks[2], peaks[1])
    assert added_bytes < 20 * added_rows  # of which each new score takes 8


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_python_and_powershell_write_it(tmp_path, cats, encoding):
    entry = {"image_id": 7.0, "category_id": "cat", "bbox": ["1", 2, 3, 4.5], "score": "0.5"}
    for extra in ({}, {"area": float("nan")}):
        (tmp_path / "in.json").write_text(json.dumps([entry | extra], indent=1), encoding)
        found = read_detections(tmp_path / "in.json", cats)
        assert found["007"] == Detections([(1, 2, 4, 6.5)], [0.5], "cat")
        write_detections(found, tmp_path / "out.json", cats, like=tmp_path / "in.json")
        written = json.loads((tmp_path / "out.json").read_bytes())
        assert json.dumps(written) == json.dumps([entry | extra | {"score": 0.5}])


def test_names_stand_in_for_null_ids(tmp_path, cats):
    entry = {"image_id": None, "file_name": "b.jpg", "category_id": None, "category_name": "cat"}
    put(tmp_path, {"in.json": [entry | {"bbox": [1, 2, 3, 4], "score": 0.5}]})
    assert read_detections(tmp_path / "in.json", cats)["b"] == Detections(
        [(1, 2, 4, 6)], [0.5], "cat"
    )


@pytest.mark.parametrize("piece", range(100, 190, 7))
def test_a_list_with_nested_objects_is_read_in_pieces(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(json_files, "PIECE_BYTES", piece)
    entries = [{"image_id": n, "parts": [{"a": 1}, {"b": "},{"}]} for n in range(30)]
    path = put(tmp_path, {"in.json": entries}) / "in.json"
    assert [[*chain(*value.batches())] for _, value in json_files.members(path)] == [entries]


@pytest.mark.parametrize("piece", range(1, 30))
def test_a_scored_dataset_is_copied_wherever_its_pieces_end(tmp_path, monkeypatch, cats, piece):
    monkeypatch.setattr(json_files, "PIECE_BYTES", piece)
    entry = {"image_id": 3, "category_id": 5, "bbox": [1, 2, 3, 4], "score": 0.5}
    document = {
        "version": -1.25e30,
        "licenses": [],
        "annotations": [entry, entry],
        "info": {"by": "Zoë", "steps": [1]},
        "images": [{"id": 3, "file_name": "b.jpg"}],
        "categories": [{"id": 5, "name": "cat"}],
    }
    put(tmp_path, {"in.json": json.dumps(document, indent=piece % 3 or None, ensure_ascii=False)})
    found = read_detections(tmp_path / "in.json", cats)["b"].with_scores([0.25, 0.75])
    write_detections({"b": found}, tmp_path / "out.json", cats, like=tmp_path / "in.json")
    assert json.loads((tmp_path / "out.json").read_bytes()) == document | {
        "annotations": [entry | {"score": 0.25}, entry | {"score": 0.75}]
    }


@pytest.mark.parametrize("piece", [1, 7, 1000])
@pytest.mark.parametrize(
    "content",
    ['[{"a": 1},\n {"a": 2} {"a": 3}]', "[1, 2,\n\n 3, x]", '{"a": [1],\n 2: 3}', "[1, 2] 3", ""],
)
def test_a_syntax_error_has_the_place_that_python_gives(tmp_path, monkeypatch, piece, content):
    monkeypatch.setattr(json_files, "PIECE_BYTES", piece)
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(content)
    place = f"line {expected.value.lineno} column {expected.value.colno}$"
    with pytest.raises(InputError, match=place):
        list(json_files.members(put(tmp_path, {"in.json": content}) / "in.json"))


def test_only_ignored_fields_may_be_in_another_encoding(tmp_path, cats):
    entry = '{"image_id": "b", "category_id": "cat", "bbox": [1, 2, 3, 4], "score": 1, "%s": "Zoë"}'
    (tmp_path / "in.json").write_text(f"[{entry % 'by'}]", "latin-1")
    assert len(read_detections(tmp_path / "in.json", cats)["b"]) == 1
    (tmp_path / "in.json").write_text(f"[{entry % 'category_name'}]", "latin-1")
    with pytest.raises(InputError, match="entry 1: this is not UTF-8"):
        read_detections(tmp_path / "in.json", cats)
