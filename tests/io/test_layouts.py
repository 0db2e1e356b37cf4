"""Datasets as labelling tools export them, and as people arrange them."""

import json
from pathlib import Path

import pytest

import ctxdet
from ctxdet import InputError, read_dataset
from ctxdet.errors import DataWarning
from ctxdet.io.paths import AMBIGUOUS, MISSING, PathIndex
from file_samples import bndbox, boxes, coco, put, xml

pytestmark = pytest.mark.usefixtures("in_scratch")

ROW, OTHER = "0 0.15 0.4 0.2 0.4\n", "0 0.5 0.5 0.1 0.1\n"
XML = xml(bndbox(11, 21, 50, 60))
NAMES = "names: [cat]\n"


def truth(name="a.jpg"):
    return coco({1: name}, [(1, 1, [10, 20, 40, 40])])


TRAIN = {"images/train/t.jpg": None, "labels/train/t.txt": OTHER}
VAL = {"images/val/a.jpg": None, "labels/val/a.txt": ROW}

# In each, the split val has the one photo a, with one cat.
LAYOUTS = {
    "CVAT's Darknet": {
        "obj.data": "classes = 1\ntrain = data/Train.txt\nvalid = data/Validation.txt\nnames = data/obj.names\n",
        "obj.names": "cat\r\n",
        "Validation.txt": "data/obj_Validation_data/a.jpg\n",
        "obj_Validation_data/a.jpg": None,
        "obj_Validation_data/a.txt": ROW,
    },
    "Roboflow's Darknet": {"valid/a.jpg": None, "valid/a.txt": ROW, "valid/_darknet.labels": "cat", "README.txt": "hello", "train/t.jpg": None, "train/t.txt": OTHER},
    "Darknet's VOC": {"JPEGImages/a.jpg": None, "JPEGImages/t.jpg": None, "labels/a.txt": ROW, "labels/t.txt": OTHER, "voc.names": "cat", "2007_val.txt": "/home/x/JPEGImages/a.jpg"},
    "folders alone": TRAIN | VAL | {"labels/val/classes.txt": "cat"},
    "folders of other names": {"val/pics/a.jpg": None, "val/yolo/A.txt": ROW, "classes.txt": "cat"},
    "a project around it": {f"datasets/x/{name}": text for name, text in (TRAIN | VAL | {"x.yml": NAMES + "val: images/val"}).items()} | {"args.yaml": "epochs: 3"},
    "a Windows path": VAL | {"data.yaml": NAMES + "val: C:\\Users\\me\\x\\images\\val\n"},
    "a Colab path": {"valid/images/a.jpg": None, "valid/labels/a.txt": ROW, "data.yaml": NAMES + "val: /content/x-1/valid/images\n"},
    "the folder's own name first": VAL | {"data.yaml": NAMES + "path: ../datasets/x\nvalidation: images/val\ntest: # none\n"},
    "a datasets folder": {f"datasets/x/{name}": text for name, text in VAL.items()} | {"data.yaml": NAMES + "path: x\nval: [images/val]\n"},
    "a stale list": TRAIN | VAL | {"data.yaml": NAMES + "val: lists/val.txt", "lists/val.txt": "D:\\x\\images\\val\\A.JPG\r\n"},
    "merges and odd characters": VAL | {"data.yaml": "base: &base\n  val: images/val # \x07\n<<: *base\nnc: 1.0\nnames: {'0': cat}\n"},
    "names in a file": VAL | {"data.yaml": "val: images/val\nnames: data/x.names", "x.names": "cat"},
    "a polygon with a track id": VAL | {"labels/val/a.txt": "0 .05 .2 .25 .2 .25 .6 12", "classes.txt": "cat"},
    "poses without kpt_shape": VAL | {"labels/val/a.txt": ROW.strip() + " .1 .3 2 .2 .5 2 0 0 0 .2 .3 1", "classes.txt": "cat"},
    "other spellings on disk": {"Images/Val/a.jpg": None, "Labels/valid/a.txt": ROW, "data.yaml": NAMES + "val: images/val"},
    "an extra folder": {"x/valid/images/a.jpg": None, "x/valid/labels/a.txt": ROW, "data.yaml": NAMES + "val: ../valid/images"},
    "settings in cfg": VAL | {"cfg/x.yaml": NAMES + "path: /content/d\nval: images/val"},
    "names alone": TRAIN | VAL | {"data.yaml": NAMES, "runs/train/args.yaml": "val: true\nclasses: null", "runs/val/plot.png": None},
    "roles in the folders' names": {"val_images/a.jpg": None, "val_labels/a.txt": ROW, "train_images/a.jpg": None, "train_labels/a.txt": OTHER, "classes.txt": "cat"},
    "a wrapper named like a split": {f"Training Data/{name}": text for name, text in (TRAIN | VAL).items()} | {"classes.txt": "cat"},
    "VOC beside stale settings": {"val/a.xml": XML, "val/a.jpg": None, "images/logo.png": None, "voc.yaml": NAMES + "val: /gone/images/val2007"},
    "JPEG 2000": {"images/val/a.jp2": None, "labels/val/a.TXT": ROW, "data.yaml": NAMES + "val: images/val"},
    "FiftyOne": {"validation/data/a.jpg": None, "validation/labels.json": truth(), "train/labels.json": truth("t.jpg"), "info.json": {"images": 3}},
    "Label Studio's COCO": {"val/images/a.jpg": None, "val/result.json": truth("/data/upload/1/a.jpg")},
    "COCO named after splits": {"coco_val.json": truth(), "coco_train.json": truth("t.jpg"), "imgs/a.jpg": None, "notes.xml": "<notes/>"},
    "COCO beside results": {"annotations/val_annotations.json": truth(), "annotations/val_found.json": truth() | {"annotations": [{"bbox": [], "score": 1}]}, "annotations/list.json": [], "val2017/a.jpg": None},
    "COCO in an archive's folder": {"x/annotations/instances_val.json": truth(), "x/annotations/captions_val.json": truth(), "x/images/train/a.jpg": "", "x/images/val/a.jpg": None},
    "COCO with polygons alone": {"val.json": truth() | {"annotations": [{"image_id": 1, "category_id": 1, "segmentation": [[10, 20, 50, 20, 50, 60]]}]}, "a.jpg": None},
    "VOCdevkit": {"VOCdevkit/VOC2007/Annotations/a.xml": XML, "VOCdevkit/VOC2007/JPEGImages/a.jpg": None, "VOCdevkit/VOC2007/JPEGImages/t.jpg": None, "VOCdevkit/VOC2007/ImageSets/Main/val.txt": "a"},
    "VOC in twin folders": {"annotations/val/a.xml": XML, "annotations/train/a.xml": xml(), "images/val/a.jpg": None, "images/train/a.jpg": None},
    "VOC called labels": {"valid/labels/a.xml": XML, "valid/images/a.jpg": None},
}  # fmt: skip


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_an_ordinary_layout(files):
    [sample] = read_dataset(put(Path("d"), files), "val")
    assert (sample.image.stem, sample.size) == ("a", (200, 100))
    assert (sample.truth.xyxy.round(4).tolist(), *sample.truth.labels) == (
        [[10, 20, 50, 60]],
        "cat",
    )


def test_a_path_from_ultralytics_own_datasets_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    put(Path("far/x"), VAL)
    put(Path(), {"Ultralytics/settings.json": {"datasets_dir": str(tmp_path / "far")}})
    Path("x.yaml").write_bytes("# é\npath: x\nval: images/val\nnc: 2".encode("latin-1"))
    dataset = read_dataset("x.yaml", "val")
    assert (dataset.classes, boxes(dataset, "a")) == (("class_0", "class_1"), [[10, 20, 50, 60]])


def test_a_missing_split_is_never_another_ones_folder():
    put(Path("d"), TRAIN | {"data.yaml": NAMES + "train: images/train\nval: ../valid/images"})
    with pytest.raises(InputError, match=r"val is '\.\./valid/images', which does not exist"):
        read_dataset("d", "val")


def test_a_photo_of_another_splits_folder_is_taken_unless_that_split_lists_it():
    files = {
        "val.json": coco({1: "0.jpg", 2: "1.jpg"}, [(1, 1, [1, 2, 3, 4])]),
        "train.json": truth("0.jpg"),
    }
    put(Path("d"), files | {"train/0.jpg": None, "train/1.jpg": None})
    with pytest.warns(DataWarning, match="1 images were not found"):
        assert [sample.image is None for sample in read_dataset("d", "val")] == [True, False]


def test_labels_lie_beside_the_photos_that_a_link_leads_to():
    put(
        Path(),
        {
            "store/images/a.jpg": None,
            "store/labels/a.txt": ROW,
            "d/data.yaml": NAMES + "val: photos",
        },
    )
    Path("d/photos").symlink_to("../store/images")
    assert boxes(read_dataset("d"), "a") == [[10, 20, 50, 60]]


def test_a_subset_of_any_name_is_read_with_the_rest():
    files = {"images/night/n.jpg": None, "night.txt": "data/images/night/n.jpg"}
    put(
        Path("d"),
        VAL | files | {"data.yaml": NAMES + "val: images/val\nnight: night.txt\nlicense: MIT"},
    )
    assert read_dataset("d").origin.splits == {"val": ["a"], "night": ["n"]}


@pytest.mark.parametrize("name", ["a.xml", "val.json"])
def test_an_empty_annotation_file_is_named(name):
    with pytest.raises(InputError, match=f"{name}: this is not valid"):
        read_dataset(put(Path("d"), {name: "", "a.jpg": None}))


def test_a_missing_photo_is_never_another_videos():
    put(Path("d"), {"gt.json": truth("video2/1.jpg"), "video1/1.jpg": None})
    with pytest.warns(DataWarning, match="1 images were not found"):
        assert read_dataset("d")[0].image is None


@pytest.mark.parametrize(
    ("stated", "known", "expected"),
    [
        (["C:\\x\\B\\1.JPG", "a/1"], ["a/1.jpg", "b/1.jpg"], [1, 0]),
        (["1.jpg"], ["a/1.jpg", "b/1.jpg"], [AMBIGUOUS]),
        (["a/1.jpg", "b/1.jpg"], ["1.jpg"], [AMBIGUOUS] * 2),
        (["a/1.jpg", "c/2.jpg"], ["a/1.jpg", "b/2.jpg"], [0, MISSING]),
        (["cam2/img1/1.jpg"], ["cam1/img1/1.jpg"], [MISSING]),
        (["val/1.jpg"], ["train/1.jpg", "val/2.jpg"], [MISSING]),
        (["/media/upload/a.jpg", "images/b.jpg"], ["images/a.jpg", "images/b.jpg"], [0, 1]),
        (["a/1.jpg", "c/1.jpg"], ["a/1.jpg", "b/1.jpg"], [0, MISSING]),
        (["/upload/1.jpg"], ["images/1.png"], [0]),
        (["a.png", "a.jpg"], ["a.jpg", "a.png"], [1, 0]),
    ],
)
def test_a_stated_path_means_the_one_that_ends_most_like_it(stated, known, expected):
    assert PathIndex(known).match(stated) == expected


UNREAD = {
    "LabelMe": {"a.json": {"shapes": [{"points": [[1, 2], [3, 4]]}]}},
    "CVAT's XML": {"annotations.xml": '<annotations><image name="a.jpg"><box xtl="1"/></image></annotations>'},
    "a table": {"export.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,3,4"},
    "CreateML": {"x.json": [{"image": "a.jpg", "annotations": [{"coordinates": {}}]}]},
    "Keras": {"list.txt": "a.jpg 1,2,30,40,0"},
    "pixels in text": {"boxes/a.txt": "cat 10 20 50 60"},
    "boxes in YAML": {"train.yaml": "- boxes: [{x_min: 1}]\n  path: ./a.jpg"},
    "numbers for names": {"1001.jpg": None, "train.csv": "id,xmin,ymin,xmax,ymax\n1001,1,2,3,4"},
    "one folder in another format": {"x/b.jpg": None, "x/b.txt": ROW, "list.csv": "a.jpg,1,2,3,4"},
    "text beside one XML": {"b.jpg": None, "b.xml": XML, "a.txt": "0 .5 .5 .2 .2"},
    "TFRecord": {"cats.tfrecord": "\0"},
    "one photo in another format": {"b.jpg": None, "b.txt": ROW, "a.json": {"shapes": []}},
}  # fmt: skip


@pytest.mark.parametrize("files", UNREAD.values(), ids=UNREAD)
def test_labels_that_are_not_read_are_named(files):
    put(Path("d"), files | {"a.jpg": None})
    with pytest.raises(InputError, match=rf"{list(files)[-1]}\. ctxdet reads YOLO.*VOC.*COCO"):
        read_dataset("d")
    assert "a" in read_dataset("d", format="images")


def test_labels_without_any_photo_are_named():
    with pytest.raises(InputError, match=r"have no photos: labels/a\.txt"):
        read_dataset(put(Path("d"), {"labels/a.txt": ROW}))


def test_prose_and_results_beside_photos_are_no_labels():
    files = {
        "a.jpg": None,
        "a.txt": "a cat on a mat",
        "README.txt": "Taken 1 2 3 4 times",
        "a.jpg.json": {"title": "a.jpg"},
        "found.json": [{"image_id": "a", "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1}],
        "labels/a.txt": "0 .5 .5 .2 .2 .9",
        "comp4_det_val_cat.txt": "a .9 1 1 9 9",
    }
    dataset = read_dataset(put(Path("d"), files))
    assert (dataset.ids, dataset.classes) == (["a"], ())


def test_photos_without_labels_are_background_but_masks_are_not():
    files = {"a.jpg": None, "a.xml": XML, "empty/b.jpg": None, "masks/a.png": None}
    assert [(sample.id, len(sample.truth)) for sample in read_dataset(put(Path("d"), files))] == [
        ("a", 1),
        ("empty/b", 0),
    ]
    files = {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "Annotations/a.xml": XML,
        "ImageSets/val.txt": "b\na",
    }
    assert read_dataset(put(Path("e"), files), "val").ids == ["b", "a"]


def test_a_repeated_row_is_one_object_but_two_polygons_in_one_box_are_two():
    rows = ROW + "0 .150 .4 .2 .40\n" + "0 .1 .1 .3 .1 .3 .3\n0 .1 .1 .1 .3 .3 .3\n"
    put(Path("d"), VAL | {"labels/val/a.txt": rows, "data.yaml": NAMES + "val: images/val"})
    with pytest.warns(DataWarning, match="1 repeated rows"):
        assert len(read_dataset("d")[0].truth) == 3


def test_labels_whose_photos_are_missing_or_unreadable_are_counted():
    files = {
        "images/val/b.heic": "",
        "labels/val/b.txt": ROW,
        "data.yaml": NAMES + "val: images/val",
    }
    with pytest.warns(DataWarning, match=r"1 label files have no photo.*b\.txt"):
        assert read_dataset(put(Path("d"), VAL | files)).ids == ["a"]


def test_an_image_of_unknown_size_can_be_evaluated_but_not_learned_from():
    with pytest.warns(DataWarning, match="not found"):
        dataset = read_dataset(put(Path("d"), {"a.xml": XML}))
    found = {"a": ctxdet.Detections([(10, 20, 50, 60)], [0.5], "cat")}
    evaluation = ctxdet.evaluate(dataset, found, "coco")
    assert evaluation.mean_ap == pytest.approx(1)
    assert ctxdet.compare(dataset, evaluation, evaluation).mean == (0, 0, 0)
    with pytest.raises(InputError, match="needs the size of the image 'a'"):
        ctxdet.Rescorer().fit(dataset, found)
    with pytest.raises(InputError, match="needs the size of the image 'a'"):
        ctxdet.write_detections(found, "out", dataset, "yolo")


def test_lvis_is_refused():
    document = coco({1: ""}, [(1, 1, [1, 2, 3, 4])], not_exhaustive_category_ids=[])
    Path("lvis.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="is an LVIS file"):
        read_dataset("lvis.json")


def test_a_folder_that_links_to_itself_is_listed_once():
    put(Path("d"), {"x/a.jpg": None})
    Path("d/x/again").symlink_to("..")
    assert read_dataset("d").ids == ["x/a"]
