"""Reading, writing and evaluating val: 1,254 photos and 52,000 candidates."""

import contextlib
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import ctxdet
from ctxdet.data.images import load_image

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("who", ["ctxdet", "Pillow"])
def test_decoding_a_jpeg(race, inputs, who):
    path = inputs.split("val")[0].image
    assert race(lambda: load_image(path) if who == "ctxdet" else np.asarray(Image.open(path))).size


@pytest.mark.parametrize("who", ["ctxdet", "supervision"])
@pytest.mark.parametrize("name", ["voc", "coco", "yolo"])
def test_reading_a_dataset(race, inputs, on_disk, name, who):
    """For VOC, that is every split."""
    from supervision import DetectionDataset

    root = inputs.voc if name == "voc" else on_disk / name
    read, *paths = {
        "voc": (DetectionDataset.from_pascal_voc, "JPEGImages", "Annotations"),
        "coco": (DetectionDataset.from_coco, "val", "annotations/instances_val.json"),
        "yolo": (DetectionDataset.from_yolo, "images/val", "labels/val", "data.yaml"),
    }[name]
    paths = [str(root / path) for path in paths]
    assert len(race(lambda: ctxdet.read_dataset(root) if who == "ctxdet" else read(*paths))) > 1000


@pytest.mark.parametrize("who", ["ctxdet", "NumPy's loadtxt alone"])
@pytest.mark.parametrize("name", ["voc", "yolo"])
def test_reading_results(race, inputs, on_disk, name, who):
    val, folder = inputs.split("val"), on_disk / f"{name}-found"

    def theirs():
        return [np.loadtxt(file, ndmin=2) for file in folder.glob("*.txt")]

    found = race(
        (lambda: ctxdet.read_detections(folder, val).values()) if who == "ctxdet" else theirs
    )
    assert sum(map(len, found)) == sum(map(len, inputs.candidates("val").values()))


@pytest.mark.parametrize("who", ["ctxdet", "NumPy's loadtxt alone"])
def test_reading_a_mot_sequence_and_its_detections(race, inputs, tmp_path, who):
    """val's boxes stand in for a video's."""
    val, found = inputs.relabelled("val", 1)
    video = ctxdet.Dataset(replace(sample, image=None, size=(500, 500)) for sample in val)
    ctxdet.write_dataset(video, tmp_path / "video", "mot", "val")
    video = ctxdet.read_dataset(tmp_path / "video")
    ctxdet.write_detections(zip(video.ids, found.values(), strict=True), tmp_path / "found", video)

    def ours():
        return ctxdet.read_detections(tmp_path / "found", ctxdet.read_dataset(tmp_path / "video"))

    files = [*tmp_path.glob("found/*.txt"), *tmp_path.rglob("gt.txt")]
    assert race(
        ours if who == "ctxdet" else lambda: [np.loadtxt(own, delimiter=",") for own in files]
    )


def coco_tools(name):
    import hotcoco
    from pycocotools import coco, cocoeval

    return (hotcoco.COCO, hotcoco.COCOeval) if name == "hotcoco" else (coco.COCO, cocoeval.COCOeval)


def as_array(path):
    entries = json.loads(path.read_bytes())
    return np.array([[e["image_id"], *e["bbox"], e["score"], e["category_id"]] for e in entries])


def coco_ap(evaluator, truth, results):
    run = evaluator(truth, results, "bbox")
    run.evaluate(), run.accumulate(), run.summarize()
    return run.stats[0]


@pytest.mark.parametrize("who", ["ctxdet", "pycocotools", "hotcoco"])
def test_reading_coco_results(race, on_disk, who):
    truth, path = str(on_disk / "bare/truth.json"), str(on_disk / "coco-found")
    if who == "ctxdet":
        dataset = ctxdet.read_dataset(truth)
        assert race(lambda: ctxdet.read_detections(path, dataset))
    else:
        ground = coco_tools(who)[0](truth)
        assert race(lambda: ground.loadRes(path)).getAnnIds()


@pytest.mark.parametrize("who", ["ctxdet", "json"])
def test_rewriting_coco_results(race, on_disk, tmp_path, who):
    source, dataset = on_disk / "coco-found", ctxdet.read_dataset(on_disk / "bare/truth.json")
    found, target = ctxdet.read_detections(source, dataset), tmp_path / "new.json"
    if who == "ctxdet":
        race(lambda: ctxdet.write_detections(found, target, dataset, like=source))
    else:
        race(lambda: target.write_text(json.dumps(json.loads(source.read_bytes()))))
    assert json.loads(target.read_bytes()) == json.loads(source.read_bytes())


@pytest.mark.parametrize("who", ["ctxdet", "pycocotools", "hotcoco"])
@pytest.mark.parametrize("photos", ["no photos", "checking each photo's size"])
def test_coco_ap_from_files(race, on_disk, photos, who):
    truth = on_disk / (
        "bare/truth.json" if photos == "no photos" else "coco/annotations/instances_val.json"
    )
    results = on_disk / "coco-found"

    def ours():
        dataset = ctxdet.read_dataset(truth)
        return ctxdet.evaluate(dataset, ctxdet.read_detections(results, dataset)).mean_ap

    def theirs():
        read, evaluator = coco_tools(who)
        with contextlib.redirect_stdout(io.StringIO()):
            ground = read(str(truth))
            return coco_ap(evaluator, ground, ground.loadRes(str(results)))

    assert race(ours if who == "ctxdet" else theirs, once=who == "pycocotools") == pytest.approx(
        ours()
    )


@pytest.mark.parametrize("who", ["ctxdet", "hotcoco, from one array", "hotcoco, already loaded"])
def test_coco_ap_in_memory(race, inputs, on_disk, who):
    read, evaluator = coco_tools("hotcoco")
    val, found, truth = (
        inputs.split("val"),
        inputs.candidates("val"),
        read(str(on_disk / "bare/truth.json")),
    )
    array = as_array(on_disk / "coco-found")
    loaded = truth.loadRes(array)
    contenders = {
        "ctxdet": lambda: ctxdet.evaluate(val, found, "coco").mean_ap,
        "hotcoco, from one array": lambda: coco_ap(evaluator, truth, truth.loadRes(array)),
        "hotcoco, already loaded": lambda: coco_ap(evaluator, truth, loaded),
    }
    assert race(contenders[who]) == pytest.approx(coco_ap(evaluator, truth, loaded), abs=1e-4)


@pytest.mark.parametrize("who", ["ctxdet", "hotcoco, from one array", "hotcoco, already loaded"])
def test_ap_at_iou_50_in_memory(race, inputs, on_disk, who):
    val, found = inputs.split("val"), inputs.candidates("val")
    if who == "ctxdet":
        assert race(lambda: ctxdet.evaluate(val, found, "voc").mean_ap) > 0
    else:
        read, evaluator = coco_tools("hotcoco")
        truth, array = read(str(on_disk / "bare/truth.json")), as_array(on_disk / "coco-found")
        loaded = truth.loadRes(array)

        def theirs():
            run = evaluator(
                truth, loaded if who.endswith("loaded") else truth.loadRes(array), "bbox"
            )
            run.params.iouThrs = [0.5]
            run.evaluate(), run.accumulate()
            return run.eval["precision"]

        assert len(race(theirs)) == 1
