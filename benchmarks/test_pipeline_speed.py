import contextlib
import io
import subprocess
import sys

import pytest

import ctxdet

pytestmark = pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")


@pytest.fixture(scope="module")
def as_coco(inputs, tmp_path_factory):
    folder, val = tmp_path_factory.mktemp("coco"), inputs.split("val")
    ctxdet.write_dataset(val, folder, "coco")
    ctxdet.write_detections(inputs.candidates("val"), folder / "results.json", val)
    return str(folder / "annotations" / "instances_val.json"), str(folder / "results.json")


@pytest.mark.parametrize("who", ["ctxdet", "supervision"])
def test_reading_voc(race, inputs, who):
    import supervision

    def theirs():
        folders = (str(inputs.voc / name) for name in ("JPEGImages", "Annotations"))
        return supervision.DetectionDataset.from_pascal_voc(*folders)

    assert len(
        race((lambda: ctxdet.read_dataset(inputs.voc)) if who == "ctxdet" else theirs, once=True)
    )


@pytest.mark.parametrize("who", ["ctxdet", "pycocotools", "hotcoco"])
def test_coco_ap_from_files(race, as_coco, who):
    import hotcoco
    from pycocotools import coco, cocoeval

    truth, results = as_coco

    def ours():
        dataset = ctxdet.read_dataset(truth)
        return ctxdet.evaluate(dataset, ctxdet.read_detections(results, dataset)).mean_ap

    def theirs(read, evaluator):
        with contextlib.redirect_stdout(io.StringIO()):
            ground = read(truth)
            run = evaluator(ground, ground.loadRes(results), "bbox")
            run.evaluate(), run.accumulate(), run.summarize()
        return run.stats[0]

    contenders = {
        "ctxdet": ours,
        "pycocotools": lambda: theirs(coco.COCO, cocoeval.COCOeval),
        "hotcoco": lambda: theirs(hotcoco.COCO, hotcoco.COCOeval),
    }
    assert race(contenders[who], once=who == "pycocotools") == pytest.approx(ours())


@pytest.mark.parametrize("who", ["ctxdet", "hotcoco"])
def test_coco_ap_in_memory(race, inputs, as_coco, who):
    import hotcoco

    val, found = inputs.split("val"), inputs.candidates("val")
    truth = hotcoco.COCO(as_coco[0])
    results = truth.load_res(as_coco[1])

    def theirs():
        run = hotcoco.COCOeval(truth, results, "bbox")
        run.evaluate(), run.accumulate(), run.summary_lines()
        return run.stats[0]

    def ours():
        return ctxdet.evaluate(val, found, "coco").mean_ap

    assert race(ours if who == "ctxdet" else theirs) == pytest.approx(theirs(), abs=1e-4)


@pytest.mark.parametrize("who", ["ctxdet", "supervision"])
def test_ap_at_iou_50_in_memory(race, inputs, who):
    import supervision
    from supervision.metrics import MeanAveragePrecision

    val, found = inputs.split("val"), inputs.candidates("val")
    truths = (ctxdet.Detections(one.truth.xyxy, one.truth.area, one.truth.labels) for one in val)
    theirs = [
        [ctxdet.adapters.to_supervision(one, val.classes) for one in side]
        for side in (found.values(), truths)
    ]
    assert isinstance(theirs[0][0], supervision.Detections)
    if who == "ctxdet":
        assert race(lambda: ctxdet.evaluate(val, found, "voc").mean_ap) > 0
    else:
        assert race(lambda: MeanAveragePrecision().update(*theirs).compute().map50, once=True) > 0


@pytest.mark.parametrize("who", ["ctxdet", "ctxdet on two threads"])
@pytest.mark.parametrize("work", ["detect", "rescore"])
def test_batch_for_each_photo(race, inputs, work, who):
    val, found = inputs.split("val")[:300], inputs.candidates("val")
    model = inputs.localizer if work == "detect" else inputs.rescorer

    def run():
        with ctxdet.workers(1 if who == "ctxdet" else 2):
            return dict(
                model.detect_all(val) if work == "detect" else model.rescore_all(val, found)
            )

    assert len(race(run, len(val))) == len(val)


@pytest.mark.parametrize("who", ["ctxdet", "Python alone"])
@pytest.mark.parametrize("command", ["import ctxdet", "ctxdet --help"])
def test_start_up(race, command, who):
    ours = ["-c", command] if command.startswith("import") else ["-m", "ctxdet", "--help"]
    arguments = [sys.executable, *(ours if who == "ctxdet" else ["-c", "pass"])]
    assert race(lambda: subprocess.run(arguments, capture_output=True)).returncode == 0
