import json
import pickle

import numpy as np
import pytest
from PIL import Image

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
from ctxdet.data.images import load_image
from ctxdet.errors import DataWarning
from file_samples import COLUMNS, FORMATS, SAVINGS, bndbox, boxes, put, xml


@pytest.mark.parametrize("name", FORMATS)
def test_datasets_and_detections_survive_writing(on_disk, train, val, name):
    dataset = read_dataset(on_disk / name, "val")
    detections = read_detections(on_disk / f"{name}-val", dataset)
    assert len(dataset) == len(val.dataset)
    assert len(read_dataset(on_disk / name)) == len(train.dataset) + len(val.dataset)
    assert dataset.metric == ("voc" if name == "voc" else "coco")
    for sample in dataset:
        original, given = val.dataset[sample.image.stem], val.detections[sample.image.stem]
        np.testing.assert_allclose(sample.truth.xyxy, original.truth.xyxy, atol=1e-4)
        assert sample.truth.labels.tolist() == original.truth.labels.tolist()
        found, given = (side[np.argsort(side.scores)] for side in (detections[sample.id], given))
        np.testing.assert_allclose(found.xyxy, given.xyxy, atol=1e-4)
        assert Detections(given.xyxy, found.scores, found.labels) == given


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FORMATS)
def test_supervision_and_ctxdet_read_each_other(on_disk, val, tmp_path, name):
    from supervision import DetectionDataset

    root = on_disk / name
    folders = {
        "voc": ("JPEGImages", "Annotations"),
        "coco": ("val", "annotations/instances_val.json"),
        "yolo": ("images/val", "labels/val", "data.yaml"),
    }[name]
    suffix = name.replace("voc", "pascal_voc")
    theirs = getattr(DetectionDataset, f"from_{suffix}")(
        *(str(root / folder) for folder in folders)
    )
    getattr(theirs, f"as_{suffix}")(*(str(tmp_path / folder) for folder in folders))
    if name == "yolo":
        put(tmp_path, {"data.yaml": (tmp_path / "data.yaml").read_text() + "val: images/val\n"})
    ours = {sample.image.stem: sample for sample in read_dataset(tmp_path)}
    for sample in val.dataset:
        seen = theirs.annotations[str(root / folders[0] / f"{sample.id}.png")]
        assert [theirs.classes[i] for i in seen.class_id] == sample.truth.labels.tolist()
        # supervision rounds, and takes 1 from VOC's maxima too.
        np.testing.assert_allclose(seen.xyxy, sample.truth.xyxy, atol=2 if name == "voc" else 0.01)
        np.testing.assert_allclose(
            ours[sample.id].truth.xyxy, sample.truth.xyxy, atol=1 if name == "voc" else 0.01
        )


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_voc_as_other_tools_write_it(tmp_path, save):
    head = "<filename>other.jpg</filename><size><width>0</width><height>0</height></size>"
    part = f"<part><name>head</name>{bndbox(1, 1, 2, 2)}</part>"
    text = xml(
        part + bndbox(10.5, 21, 50.25, 60),
        bndbox(1, 1, 1, 1) + "<difficult>1</difficult>",
        head=head,
    )
    put(tmp_path, {"é a.XML": save(text), "é a.JPG": None, "other.jpg": None})
    sample, background = read_dataset(tmp_path)
    assert (background.id, len(background.truth)) == ("other", 0)
    assert (sample.id, sample.image.name, sample.size) == ("é a", "é a.JPG", (200, 100))
    assert sample.truth.xyxy.tolist() == [[9.5, 20, 50.25, 60], [0, 0, 1, 1]]
    assert sample.truth.labels.tolist() == ["cat", "cat"]
    assert sample.truth.difficult.tolist() == [False, True]


def test_voc_boxes_are_mended_and_it_says_so(tmp_path):
    put(
        tmp_path,
        {
            "a.xml": xml(
                bndbox(50, 60, 11, 21),
                bndbox(-5, 1, 300, 50),
                bndbox(5, 5, 5, 5),
                bndbox(250, 1, 260, 9),
            ),
            "a.png": None,
        },
    )
    with pytest.warns(
        DataWarning, match=r"(?s)1 reversed.*1 boxes that leave.*1 boxes without area"
    ):
        assert boxes(read_dataset(tmp_path), "a") == [
            [10, 20, 50, 60],
            [0, 0, 200, 50],
            [4, 4, 5, 5],
        ]


@pytest.mark.parametrize("save", COLUMNS.values(), ids=COLUMNS)
def test_split_lists_may_have_a_second_column(tmp_path, save):
    files = {
        f"{folder}/{key}.{kind}": content
        for key in "abc"
        for folder, kind, content in (("Annotations", "xml", xml()), ("JPEGImages", "jpg", None))
    }
    put(tmp_path, files | {"ImageSets/Main/cat_val.txt": save("c -1\nA.jpg 1\n")})
    assert read_dataset(tmp_path, "cat_val").ids == ["c", "a"]
    with pytest.raises(InputError, match="no split 'test': its splits are cat_val"):
        read_dataset(tmp_path, "test")


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_pascal_text_with_poses_and_repeated_stems(tmp_path, save):
    def record(*objects):
        lines = (
            f'Bounding box for object 1 "{label}" (Xmin, Ymin) - (Xmax, Ymax) : {box}\n'
            for label, box in objects
        )
        return save(
            '# PASCAL Annotation Version 1.00\nImage filename : "x/1.png"\nImage size (X x Y x C) : 200 x 100 x 3\n'
            + "".join(lines)
        )

    box = "(11, 21) - (50, 60)"
    put(
        tmp_path,
        {
            "Annotations/a/1.txt": record(
                ("PAScarSide", box), ("PAScarPart", box), ("PASpersonWalking", box)
            ),
            "Annotations/b/1.txt": record(("PAScarLeftTruncDifficult", "(50, 60) - (11, 21)")),
            "PNGImages/a/1.png": None,
            "PNGImages/b/1.png": None,
        },
    )
    with pytest.warns(DataWarning, match="1 reversed"):
        first, second = read_dataset(tmp_path)
    assert first.truth.labels.tolist() == ["car", "carPart", "person"]
    assert (second.id, second.image.parent.name, second.truth.difficult.item()) == (
        "b/1",
        "b",
        True,
    )
    assert second.truth.xyxy.tolist() == [[10, 20, 50, 60]]


@pytest.mark.parametrize("ids", [(0, 7), ("x", "y"), (900, 3)])
def test_coco_ids_of_any_kind(tmp_path, ids):
    first, second = ids
    annotation = {"image_id": second, "category_id": first, "bbox": [10, 20, 40, 40]}
    document = {
        "images": [
            {"id": key, "file_name": f"{name}.jpg", "width": 200, "height": 100}
            for key, name in zip(ids, "pq", strict=True)
        ],
        "categories": [{"id": second, "name": "ant"}, {"id": first, "name": "cat"}],
        "annotations": [annotation, annotation | {"iscrowd": 1, "area": 5}],
    }
    put(
        tmp_path,
        {
            "valid/_annotations.coco.json": "\ufeff" + json.dumps(document),
            "valid/p.jpg": None,
            "valid/Q.JPG": None,
        },
    )
    dataset = read_dataset(tmp_path, "val")
    sample = dataset[str(second)]
    assert (sample.image.name, sample.truth.labels.tolist()) == ("Q.JPG", ["cat", "cat"])
    assert (sample.truth.crowd.tolist(), sample.truth.area.tolist()) == ([False, True], [1600, 5])

    put(tmp_path, {"found.json": [annotation | {"score": 0.5}], "none.json": []})
    found = read_detections(tmp_path / "found.json", dataset)
    assert ctxdet.evaluate(dataset, found).ap == {"cat": pytest.approx(1)}
    assert ctxdet.evaluate(dataset, read_detections(tmp_path / "none.json", dataset)).mean_ap == 0
    write_detections(found, tmp_path / "out.json", dataset)
    assert json.loads((tmp_path / "out.json").read_text()) == [annotation | {"score": 0.5}]


@pytest.mark.parametrize("save", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("names", ["['no', cat]", "\n  1: cat\n  0: no"])
def test_yolo_as_ultralytics_and_roboflow_write_it(tmp_path, save, names):
    put(
        tmp_path,
        {
            "data.yaml": f"path: /gone\ntrain: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: {names}\n",
            **{f"valid/images/{key}.jpg": None for key in ("a.rf.1", "empty", "missing")},
            "valid/labels/a.rf.1.txt": save("1 0.15 0.4 0.2 0.4\n0 0.1 0.1 0.5 0.2 0.3 0.9\n"),
            "valid/labels/empty.txt": "",
            "train/images/.keep": "",
            "runs/labels/a.rf.1.txt": save(
                "1 0.15 0.4 0.2 0.4 0.9\n1 0.15 0.4 0.2 0.4 0.8 17\n0 0.1 0.1 0.5 0.2 0.3 0.9 0.7\n"
            ),
        },
    )
    dataset = read_dataset(tmp_path)
    assert (dataset.classes, [len(sample.truth) for sample in dataset]) == (
        ("no", "cat"),
        [2, 0, 0],
    )
    assert boxes(dataset, "a.rf.1") == [[10, 20, 50, 60], [20, 10, 100, 90]]
    found = read_detections(tmp_path / "runs", dataset)["a.rf.1"]
    assert (found.scores.tolist(), found.labels.tolist()) == ([0.9, 0.8, 0.7], ["cat", "cat", "no"])
    assert found.xyxy[1:].round(4).tolist() == boxes(dataset, "a.rf.1")


def test_writing_a_dataset_replaces_nothing(tmp_path):
    first, second = (
        Dataset.from_arrays([np.full((20, 20), n, np.uint8)] * n, [[]] * n, [[]] * n)
        for n in (2, 1)
    )
    for name, split in (("voc", "val"), ("coco", "train"), ("yolo", "train")):
        first.classes = second.classes = ("cat",)
        ctxdet.write_dataset(first, tmp_path / name, name, "train")
        ctxdet.write_dataset(first, tmp_path / name, name, "train")
        with pytest.raises(InputError, match="another folder"):
            ctxdet.write_dataset(second, tmp_path / name, name, split)
        assert [
            np.asarray(Image.open(sample.image)).max() for sample in read_dataset(tmp_path / name)
        ] == [2, 2]


def test_an_annotation_never_takes_another_ones_image(tmp_path):
    head = "<filename>1.png</filename><size><width>200</width><height>100</height></size>"
    put(
        tmp_path,
        {f"Annotations/{key}.xml": xml(head=head) for key in ("a/1", "b/1")}
        | {"JPEGImages/a/1.png": None},
    )
    with pytest.warns(DataWarning, match="1 images were not found"):
        assert [sample.image is None for sample in read_dataset(tmp_path)] == [False, True]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_exif_rotation_are_turned(tmp_path, orientation):
    stored, exif = np.zeros((100, 200), np.uint8), Image.Exif()
    stored[20:50, 150:190], exif[0x0112] = 255, orientation
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    put(
        tmp_path,
        {
            "a.xml": xml(
                bndbox(151, 21, 190, 50), head="<size><width>200</width><height>100</height></size>"
            )
        },
    )
    with pytest.warns(DataWarning, match="were turned"):
        [sample] = read_dataset(tmp_path)
    assert tuple(sample.truth.xyxy[0]) == Image.fromarray(load_image(sample.image)).getbbox()


def test_yolo_poses_and_a_broken_image(tmp_path):
    pose = "0 0.15 0.4 0.2 0.4 0.45 0.45 0.9 0.55 0.55 0.8"
    files = {
        "images/a.png": None,
        "images/broken.png": "",
        "labels/a.txt": pose,
        "run/a.txt": f"{pose} 0.77",
    }
    put(tmp_path, files | {"data.yaml": "train: images\nnames: [cat]\nkpt_shape: [2, 3]"})
    with pytest.warns(DataWarning, match="broken.png"):
        dataset = read_dataset(tmp_path)
    found = read_detections(tmp_path / "run", dataset)["a"]
    assert boxes(dataset, "a") == found.xyxy.round(4).tolist() == [[10, 20, 50, 60]]
    assert found.scores.tolist() == [0.77]


def test_writing_says_what_a_format_cannot_hold(tmp_path):
    truth = Annotations([(1, 1, 9, 9)] * 2, "cat", difficult=[True, False], crowd=[False, True])
    dataset = Dataset([Sample("a", np.zeros((20, 20), np.uint8), (20, 20), truth)])
    for name, message in (
        ("voc", "1 crowds"),
        ("coco", "1 difficult"),
        ("yolo", "1 difficult.*1 crowds"),
    ):
        with pytest.warns(DataWarning, match=message):
            ctxdet.write_dataset(dataset, tmp_path / name, name)
    assert read_dataset(tmp_path / "coco")[0].truth.difficult.tolist() == [True, False]


@pytest.mark.parametrize("name", FORMATS)
def test_a_read_sample_pickles_without_its_neighbours_objects(on_disk, name):
    dataset = read_dataset(on_disk / name)
    sample = dataset[3]
    assert len(pickle.dumps(sample)) < 2000
    assert pickle.loads(pickle.dumps(sample)).truth.xyxy.tolist() == sample.truth.xyxy.tolist()
    assert not hasattr(sample.truth, "scores")


def test_class_names_take_their_usual_letter_case(tmp_path):
    box = bndbox(1, 1, 9, 9)
    put(
        tmp_path,
        {
            "a.xml": xml(box, box),
            "b.xml": xml(box).replace("cat", "Cat"),
            "a.png": None,
            "b.png": None,
        },
    )
    with pytest.warns(DataWarning, match=r"1 class names .*b\.xml"):
        dataset = read_dataset(tmp_path)
    assert (dataset.classes, dataset["b"].truth.labels.tolist()) == (("cat",), ["cat"])
