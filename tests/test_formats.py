import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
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
from ctxdet.errors import DataWarning
from ctxdet.images import load_image

FORMATS = ["voc", "coco", "yolo"]

# The ways that people and their tools save one text.
SAVINGS = {
    "clean": lambda text: text,
    "mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
    "no last line end": str.rstrip,
}
COLUMNS = {
    **SAVINGS,
    **{
        name: lambda text, s=s: text.replace(" ", s)
        for name, s in (("tabs", "\t"), ("commas", ","), ("semicolons", ";"))
    },
}


def put(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (200, 100)).save(path)
        else:
            path.write_text(
                content if isinstance(content, str) else json.dumps(content), "utf-8", newline=""
            )
    return root


def bndbox(*edges):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(
        *edges
    )


def xml(*objects, head=""):
    body = "".join(f"<object><name> cat\n</name>{one}</object>\n" for one in objects)
    return f'<?xml version="1.0"?>\n<annotation>{head}\n{body}</annotation>\n'


def boxes(dataset, key):
    return dataset[key].truth.xyxy.round(4).tolist()


@pytest.fixture
def cats():
    return Dataset(
        Sample(key, None, (200, 100), Annotations([(10, 20, 50, 60)], "cat"))
        for key in ("007", "b")
    )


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
        found, given = (one[np.argsort(one.scores)] for one in (detections[sample.id], given))
        np.testing.assert_allclose(found.xyxy, given.xyxy, atol=1e-4)
        assert Detections(given.xyxy, found.scores, found.labels) == given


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
    theirs = getattr(DetectionDataset, f"from_{suffix}")(*(str(root / one) for one in folders))
    getattr(theirs, f"as_{suffix}")(*(str(tmp_path / one) for one in folders))
    if name == "yolo":
        put(tmp_path, {"data.yaml": (tmp_path / "data.yaml").read_text() + "val: images/val\n"})
    ours = {one.image.stem: one for one in read_dataset(tmp_path)}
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
    [sample] = read_dataset(tmp_path)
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
    assert (dataset.classes, [len(one.truth) for one in dataset]) == (("no", "cat"), [2, 0, 0])
    assert boxes(dataset, "a.rf.1") == [[10, 20, 50, 60], [20, 10, 100, 90]]
    found = read_detections(tmp_path / "runs", dataset)["a.rf.1"]
    assert (found.scores.tolist(), found.labels.tolist()) == ([0.9, 0.8, 0.7], ["cat", "cat", "no"])
    assert found.xyxy[1:].round(4).tolist() == boxes(dataset, "a.rf.1")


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
    halved = {key: one.with_scores(one.scores / 2)[::-1] for key, one in found.items()}
    write_detections(halved, tmp_path / "out", cats, like=tmp_path / "in")
    [written] = (tmp_path / "out").iterdir()
    assert written.read_bytes().decode() == save(template.format(0.25, 0.125)).lstrip("\ufeff")


def test_rescoring_a_coco_file_keeps_its_extra_fields(tmp_path, cats):
    entries = [
        {"image_id": key, "bbox": [1, 2, 3.25, 4], "category_id": 17, "score": 1, "track": [key]}
        for key in ("b", 7, 8)
    ]
    put(tmp_path, {"in.json": entries})
    with pytest.warns(DataWarning, match="1 of its 3 images are not in the dataset"):
        found = read_detections(tmp_path / "in.json", cats, {17: "cat"})
    write_detections(
        {key: one.with_scores([0.5]) for key, one in found.items()},
        tmp_path / "out.json",
        cats,
        like=tmp_path / "in.json",
    )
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
            np.asarray(Image.open(one.image)).max() for one in read_dataset(tmp_path / name)
        ] == [2, 2]


def test_results_never_replace_labels_or_mix_silently(tmp_path, cats):
    truth = {"images": [], "annotations": [{"score": 1}, {}]}
    put(
        tmp_path,
        {
            "train/labels/b.txt": "0 0.5 0.5 0.1 0.1",
            "run/labels/b.txt": "0 0.5 0.5 0.1 0.1 0.9",
            "gt.json": truth,
        },
    )
    found = read_detections(tmp_path / "run", cats, {0: "cat"})
    for target in ("train", "gt.json"):
        with pytest.raises(InputError, match="holds a dataset's labels"):
            write_detections(found, tmp_path / target, cats, like=tmp_path / "run")
    with pytest.raises(InputError, match=r"rows of .* are missing"):
        write_detections({"b": found["b"][[]]}, tmp_path / "out", cats, like=tmp_path / "run")
    with pytest.raises(InputError, match="no image 'z'"):
        write_detections({"z": found["b"]}, tmp_path / "out", cats)
    write_detections(found, tmp_path / "out", cats, "voc")
    with pytest.warns(DataWarning, match="files from before"):
        write_detections(found, tmp_path / "out", cats, "yolo")
    with pytest.raises(InputError, match="both devkit files and YOLO"):
        read_detections(tmp_path / "out", cats)


def test_an_annotation_never_takes_another_ones_image(tmp_path):
    head = "<filename>1.png</filename><size><width>200</width><height>100</height></size>"
    put(
        tmp_path,
        {f"Annotations/{key}.xml": xml(head=head) for key in ("a/1", "b/1")}
        | {"JPEGImages/a/1.png": None},
    )
    with pytest.warns(DataWarning, match="1 images were not found"):
        assert [one.image is None for one in read_dataset(tmp_path)] == [False, True]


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


FUZZED = {
    "voc/a.xml": xml(
        bndbox(1, 2, 30, 40), head="<size><width>200</width><height>100</height></size>"
    ),
    "text/Annotations/a.txt": 'Image size (X x Y x C) : 200 x 100 x 3\nBounding box "PAScat" : (1, 2) - (30, 40)\n',
    "coco/a.json": '{"images": [{"id": 1, "file_name": "a.png", "width": 200, "height": 100}], "categories": [{"id": 1, "name": "cat"}], '
    '"annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "area": 9, "iscrowd": 0}]}',
    "yolo/data.yaml": "path: .\ntrain: [images]\nnames: {0: cat}\n",
    "yolo/labels/a.txt": "0 0.5 0.5 0.1 0.1\n",
    "results/comp4_det_val_cat.txt": "b 0.5 1 1 9 9\n",
    "results/b.txt": "0 0.5 0.5 0.1 0.1 0.9 3\n",
    "results/a.json": '[{"image_id": "b", "category_id": 0, "bbox": [1, 2, 3, 4], "score": 0.5}]',
}
TOKENS = [
    "",
    "null",
    "[]",
    "{}",
    "[1]",
    '"x"',
    "-1",
    "1e999",
    "1e308",
    "9" * 30,
    "nan",
    "\0",
    "\n",
    " ",
    "é",
    "²",
    "<",
    "&",
    "../",
    "*a",
    ",",
]


@pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")
@pytest.mark.parametrize("name", FUZZED)
@given(data=st.data())
def test_mangled_files_are_read_or_refused_by_name(tmp_path_factory, name, data):
    pieces = re.split(r'([\w.]+|"\w+"|\[[^\[\]{}]*\])', FUZZED[name])
    for _ in range(data.draw(st.integers(1, 2))):
        pieces[data.draw(st.integers(0, len(pieces) - 1))] = data.draw(st.sampled_from(TOKENS))
    root = tmp_path_factory.mktemp("fuzz")
    beside = {key: FUZZED[key] for key in FUZZED if key[:4] == name[:4] == "yolo"} | {
        "yolo/images/a.png": None
    }
    put(root, beside | {name: "".join(pieces)})
    cats = Dataset([Sample("b", None, (200, 100))], ["cat"])
    try:
        if name.startswith("results"):
            found = read_detections(
                root / (name if name.endswith("json") else "results"), cats, {0: "cat"}
            ).values()
        else:
            found = [one.truth for one in read_dataset(root / name.partition("/")[0])]
    except InputError as error:
        assert str(root) in str(error)  # noqa: PT017 (either outcome is allowed)
    else:
        assert all(np.isfinite(one.xyxy).all() for one in found)
