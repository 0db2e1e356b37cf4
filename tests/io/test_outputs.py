"""An output replaces an earlier output of its own kind, and nothing else."""

import os
import stat
import threading
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxdet
from ctxdet import Dataset, Detections, InputError, read_dataset, read_detections, write_detections
from ctxdet.cli import main
from file_samples import FORMATS, coco, contents, put, xml

pytestmark = pytest.mark.usefixtures("in_scratch")

BOX = [(10, 20, 50, 60)]


def pictures(ids, label="cat"):
    images = [np.zeros((100, 200, 3), np.uint8)] * len(ids)
    return Dataset.from_arrays(images, [BOX] * len(ids), [[label]] * len(ids), ids=ids)


def found_in(ids, label="cat"):
    return dict.fromkeys(ids, Detections(BOX, [0.5], label))


@pytest.fixture
def writers(hog, val):
    evaluation = ctxdet.evaluate(val.dataset[:3], val.detections)
    figure = ctxdet.report.plot_calibration({"AP": evaluation})
    return {
        "model": hog.save,
        "results": lambda path: write_detections(found_in("a"), path, pictures("a"), "coco"),
        "plot": lambda path: ctxdet.report.save_figure(figure, path),
        "report": lambda path: ctxdet.report.write_report(path, val.dataset[:3], evaluation),
    }


def test_each_kind_replaces_its_own_and_no_other(writers):
    theirs = {
        "photo.png": None,
        "labels.png": {"images": [], "annotations": []},
        "predictions.png": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1}],
        "page.png": "<!doctype html><p>mine",
    }
    put(Path(), theirs)
    for kind, write in writers.items():
        write(f"{kind}.png")
    before = contents(".")
    for kind, write in writers.items():
        for name in {*theirs, *(f"{other}.png" for other in writers if other != kind)}:
            with pytest.raises(InputError, match=f"{name} exists, and is not"):
                write(name)
    assert contents(".") == before
    for kind, write in writers.items():
        os.utime(f"{kind}.png", (0, 0))
        write(f"{kind}.png")
        assert Path(f"{kind}.png").stat().st_mtime > 0


@pytest.mark.parametrize("name", ["plot.svg", "plot.pdf"])
def test_plots_of_every_format_replace_their_own(writers, name):
    writers["plot"](name), writers["plot"](name)
    with pytest.raises(InputError, match="is not a model"):
        writers["model"](name)


def test_an_empty_file_is_free_unless_it_may_be_labels(hog):
    put(Path(), {"temporary": "", "background.txt": ""})
    hog.save("temporary")
    assert ctxdet.load("temporary").classes_ == hog.classes_
    with pytest.raises(InputError, match=r"background\.txt"):
        hog.save("background.txt")


@pytest.mark.parametrize(("name", "file"), [("coco", "out"), ("yolo", "out/a.txt")])
@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_permissions_and_links_survive(name, file, link):
    write_detections(found_in("a"), "out", pictures("a"), name)
    Path(file).rename("real"), Path("real").chmod(0o640)
    getattr(Path(file), link)(Path("real").absolute())
    write_detections({"a": Detections(BOX, [0.125], "cat")}, "out", pictures("a"), name)
    assert "0.125" in Path("real").read_text()
    assert Path(file).samefile("real")
    assert stat.S_IMODE(Path("real").stat().st_mode) == 0o640


def test_a_pipe_is_written_through(hog):
    os.mkfifo("pipe")
    reader = threading.Thread(target=lambda: Path("copy").write_bytes(Path("pipe").read_bytes()))
    reader.start(), hog.save("pipe"), reader.join()
    assert Path("pipe").is_fifo()
    assert ctxdet.load("copy").classes_ == hog.classes_


def test_a_failed_write_names_its_path(hog):
    with pytest.raises(OSError, match=r"No space left.*/dev/full"):
        hog.save("/dev/full")
    put(Path(), {"notes": "mine"})
    with pytest.raises(InputError, match="cannot write notes/model"):
        hog.save("notes/model")


@pytest.mark.parametrize("name", FORMATS)
def test_a_copy_never_replaces_its_source_by_any_spelling(name):
    write_detections(found_in("a"), "in", pictures("a"), name)
    Path("link").symlink_to("in"), Path("other").mkdir()
    before, found = contents("."), read_detections("in", pictures("a"))
    for path in ("in", "link", "other/../in", *["in/inner"] * (name != "voc")):
        with pytest.raises(InputError, match=r"input|not a writable"):
            write_detections(found, path, pictures("a"), like="in")
    with pytest.raises(InputError, match="would overwrite an input"):
        write_detections({"a": found["a"].with_scores([0.1])}, "link", pictures("a"), name)
    assert contents(".") == before


@pytest.mark.parametrize(
    "theirs",
    [
        {"a.txt": ""},
        {"a.txt": "0 .5 .5 .2 .2 7"},
        {"a.txt": "0 .5 .5 .2 .2 .9"},
        {"video/z.txt": "0 .5 .5 .2 .2"},
        {"labels/a.txt": "0 .5 .5 .2 .2"},
        {"names.yaml": "names: [dog]"},
        {"classes.txt": "dog"},
    ],
    ids=lambda files: str(*files.items()),
)
def test_results_neither_replace_nor_join_the_users_text_files(theirs):
    before = contents(put(Path("out"), theirs))
    with pytest.raises(InputError, match="not among the results that ctxdet wrote"):
        write_detections(found_in("a"), "out", pictures("a"), "yolo")
    assert contents("out") == before


def test_an_edited_json_result_is_the_users():
    write_detections(found_in("a"), "out.json", pictures("a"))
    Path("out.json").write_bytes(Path("out.json").read_bytes().replace(b"cat", b"dog"))
    with pytest.raises(InputError, match="not a result file as ctxdet wrote it"):
        write_detections(found_in("a"), "out.json", pictures("a"))


def test_a_file_that_the_shell_opened_is_written_through(hog):
    with Path("redirected").open("wb") as file:
        hog.save(f"/dev/fd/{file.fileno()}")
        assert os.fstat(file.fileno()).st_ino == Path("redirected").stat().st_ino
    assert ctxdet.load("redirected").classes_ == hog.classes_


def test_a_result_that_was_edited_is_the_users():
    write_detections(found_in("a"), "out", pictures("a"), "yolo")
    put(Path("out"), {"a.txt": "0 .5 .5 .2 .2\n"})
    with pytest.raises(InputError, match=r"a\.txt is not among"):
        write_detections(found_in("a"), "out", pictures("a"), "yolo")


@pytest.mark.parametrize("first", ["voc", "yolo"])
@pytest.mark.parametrize("second", ["voc", "yolo"])
def test_a_later_run_means_only_what_it_wrote(first, second):
    dataset = Dataset(pictures("ab"), ["cat", "dog"])
    write_detections(found_in("ab", "dog"), "out", dataset, first)
    put(Path("out"), {"notes.md": "mine"})
    write_detections(found_in("a"), "out", dataset, second)
    again = read_detections("out", dataset)
    assert [found.labels.tolist() for found in again.values()] == [["cat"], []]
    assert Path("out/notes.md").read_text() == "mine"


def test_results_for_other_images_are_neither_lost_nor_mixed_in():
    write_detections(found_in("a"), "out", pictures("a"), "yolo")
    before = contents("out")
    with pytest.raises(InputError, match=r"other images, such as a\.txt"):
        write_detections(found_in("b"), "out", pictures("b"), "yolo")
    assert contents("out") == before


def test_devkit_files_of_two_splits_share_a_folder(on_disk, train, val):
    parts = {"train": train, "val": val}
    for split, part in parts.items():
        write_detections(part.detections, "out", read_dataset(on_disk / "voc", split))
    for split, part in parts.items():
        again = read_detections("out", read_dataset(on_disk / "voc", split))
        assert sum(map(len, again.values())) == sum(map(len, part.detections.values()))
    with pytest.raises(InputError, match="other images, such as comp4_det_train"):
        write_detections(val.detections, "out", read_dataset(on_disk / "voc", "val"), "yolo")


def test_results_do_not_become_the_labels_of_an_unlabelled_split():
    put(Path("d"), {"images/test/a.png": None, "data.yaml": "test: images/test\nnames: [cat]"})
    with pytest.warns(ctxdet.errors.DataWarning, match="no label file at all"):
        dataset = read_dataset("d", "test")
    for folder in ("d/labels/test", "d/images/test"):
        with pytest.raises(InputError, match=r"keeps photos or labels|an input"):
            write_detections(found_in("a"), folder, dataset, "yolo")


def test_pictures_spare_photos_and_never_pass_for_them(hog, capsys, monkeypatch):
    hog.save("hog")
    put(Path(), {"photos/north/a.jpg": None, "photos/south/a.jpg": None, "album/south/a.jpg": None})
    for _ in range(2):
        assert (
            main(
                [
                    "detect",
                    "hog",
                    "photos",
                    "--format",
                    "yolo",
                    "-o",
                    "photos/found",
                    "--draw",
                    "photos/drawn",
                ]
            )
            == 0
        )
    assert read_dataset("photos").ids == ["north/a", "south/a"]
    assert read_dataset("photos/drawn").ids == ["north/a", "south/a"]
    before = contents(".")
    monkeypatch.setattr(ctxdet.HogDetector, "_scan", lambda *_: pytest.fail("the work started"))
    for folder in ("photos", "photos/north/..", "album"):
        assert main(["detect", "hog", "photos", "-o", "found.json", "--draw", folder]) == 1
    assert contents(".") == before
    assert "album/south/a.jpg is not among the pictures" in capsys.readouterr().err


SETTINGS = {
    "block list": "# mine\nnames:\n- dog  # first\n- 'no'\n\n# count\nnc: 2\ntrain: ../train/images\nval: ../train/images\nx: {y: [1]}\n",
    "flow list": "train: train/images\r\nval: train/images\r\nnc: 2 # count\r\nnames: [dog, 'no',]",
    "block map": "\ufeffpath: /gone\ntrain: train/images\nval: train/images\ntest:\nnames:\n  0: dog\n  1: 'no'\ndownload: |\n  fetch\n  it\n",
    "flow map": "{train: train/images, val: train/images, names: {0: dog, 1: 'no'}, channels: 3}\n",
}


@pytest.mark.parametrize("text", SETTINGS.values(), ids=SETTINGS)
def test_a_new_split_leaves_the_rest_of_data_yaml_as_it_was(text):
    put(
        Path("d"),
        {"data.yaml": text, "train/images/t.png": None, "train/labels/t.txt": "1 .5 .5 .2 .2"},
    )
    ctxdet.write_dataset(pictures("a", "007"), "d", "yolo", "test")
    after = Path("d/data.yaml").read_bytes().decode()
    characters = iter(after.replace("nc: 3", "nc: 2"))
    assert all(character in characters for character in text)  # only insertions
    old, new = yaml.safe_load(text), yaml.safe_load(after)
    names = ["dog", "no", "007"]
    changes = {
        "test": "images/test",
        "names": names if "0:" not in text else dict(enumerate(names)),
    }
    assert new == old | changes | ({"nc": 3} if "nc" in old else {})
    assert [sample.truth.labels.tolist() for sample in read_dataset("d")] == [["no"], ["007"]]
    with pytest.raises(InputError, match="another folder"):
        ctxdet.write_dataset(pictures("b"), "d", "yolo", "train")


HIDDEN = {
    "another format": ("yolo", {"t.xml": xml(), "t.png": None}),
    "XML beside the photos": ("voc", {"train/t.xml": xml(), "train/t.png": None}),
    "photos in images": ("voc", {"Annotations/t.xml": xml(), "images/t.png": None}),
    "lists without Main": ("voc", {"Annotations/t.xml": xml(), "JPEGImages/t.png": None, "ImageSets/train.txt": "t"}),
    "the split by another name": ("coco", {"valid/_annotations.coco.json": coco({1: "t.png"}, [(1, 1, [1, 2, 3, 4])])}),
    "a split that takes every folder": ("yolo", {"data.yaml": "train: images\nnames: [cat]", "images/t.png": None}),
}  # fmt: skip


@pytest.mark.parametrize(("name", "files"), HIDDEN.values(), ids=HIDDEN)
def test_a_split_is_not_added_where_it_would_hide_or_join_another(name, files):
    before = contents(put(Path("d"), files))
    with pytest.raises(InputError, match="write to another folder"):
        ctxdet.write_dataset(pictures("b"), "d", name, "val")
    assert contents("d") == before


def test_coco_splits_share_their_class_ids():
    ctxdet.write_dataset(Dataset(pictures("a"), ["ant", "cat"]), "d", "coco", "train")
    ctxdet.write_dataset(pictures("b"), "d", "coco", "val")
    assert read_dataset("d", "val").origin.class_names == {"1": "ant", "2": "cat"}


def test_a_plot_never_lands_among_a_datasets_photos(on_disk, capsys):
    plot = on_disk / "yolo/images/train/plots/curves.png"
    line = ["evaluate", on_disk / "yolo", "--split", "val", "--detections", on_disk / "yolo-val"]
    assert main([*map(str, line), "--plot", str(plot)]) == 1
    assert "lies inside the input" in capsys.readouterr().err


@pytest.mark.parametrize("split", ["train", "valid"])
def test_ultralytics_opens_what_is_written(ultralytics, split, monkeypatch):
    from ultralytics.data import utils
    from ultralytics.data.dataset import YOLODataset

    monkeypatch.setattr(utils, "check_font", lambda *_: None)  # it would download one
    put(Path(), {"photo.gif": None})
    dataset = Dataset.from_arrays(["photo.gif"], [[(-40, 20, 50, 60)]], [["no"]])
    ctxdet.write_dataset(dataset, "d", "yolo", split)
    data = utils.check_det_dataset(Path("d/data.yaml").absolute(), autodownload=False)
    [labels] = YOLODataset(data[split.replace("valid", "val")], data=data, augment=False).labels
    assert data["names"] == {0: "no"}
    np.testing.assert_allclose(labels["bboxes"], [(0.125, 0.4, 0.25, 0.4)])


PIECES = ["a", "A", "7", "007", ".", "/", " ", ",", ";", "#", "é", '"', ":", "%20", "_det_", ".jpg"]
WORDS = ["classes", "labels", "names", "images", "cat", "my_cat", "val", "no", "comp4_det_val_cat"]
names = st.lists(st.sampled_from(PIECES + WORDS), min_size=1, max_size=3).map("".join)


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=80)
@given(
    ids=st.lists(names, min_size=2, max_size=3, unique=True),
    label=names.filter(lambda text: text == text.strip()),
)
def test_what_is_written_reads_back_whatever_the_names(tmp_path_factory, name, ids, label):
    root, count = tmp_path_factory.mktemp("names"), len(ids)
    boxes = [[(10 * n, 20, 10 * n + 9, 60)] for n in range(count)]
    images = [np.zeros((64, 32 + n), np.uint8) for n in range(count)]
    dataset = Dataset.from_arrays(images, boxes, [[label]] * count, ids=ids)
    ctxdet.write_dataset(dataset, root / "data", name, "val")
    again = read_dataset(root / "data", "val")
    assert sorted(
        (sample.size[0], round(sample.truth.xyxy[0, 0]), *sample.truth.labels) for sample in again
    ) == [(32 + n, 10 * n, label) for n in range(count)]
    for number, original in enumerate((dataset, again)):
        found = {sample.id: Detections(sample.truth.xyxy, [0.5], label) for sample in original}
        write_detections(found, root / str(number), original, name)
        assert ctxdet.evaluate(
            original, read_detections(root / str(number), original), "voc"
        ).ap == {label: 1}
