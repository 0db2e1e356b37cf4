"""Whole programs, from the interpreter's start to its end."""

import json

import pytest

from programs import run_ctxdet, run_python

COCO_PROGRAM = """
{}
truth = COCO("bare/truth.json")
run = COCOeval(truth, truth.loadRes("coco-found"), "bbox")
run.evaluate(), run.accumulate(), run.summarize()
print(run.stats[0])
"""
COCO_IMPORTS = {
    "pycocotools": "from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval",
    "hotcoco": "from hotcoco import COCO, COCOeval",
}
LIBRARY_PROGRAM = """
import ctxdet
model, val = ctxdet.load("model"), ctxdet.read_dataset(sys.argv[1], "val")
with ctxdet.workers(1):
    {}
"""
LIBRARY_CALLS = {
    "detect": "dict(model.detect_all(val))",
    "rescore": "dict(model.rescore_all(val, ctxdet.read_detections(sys.argv[2], val)))",
}


@pytest.mark.parametrize("who", ["ctxdet", "Python alone"])
@pytest.mark.parametrize("command", ["import ctxdet", "ctxdet --help"])
def test_start_up(race, command, who):
    if who == "ctxdet" and command.startswith("ctxdet"):
        assert "Usage" in race(lambda: run_ctxdet("--help")).output
    else:
        assert race(lambda: run_python(command if who == "ctxdet" else "pass")).peak


@pytest.mark.parametrize("who", ["ctxdet", *COCO_IMPORTS])
def test_command_line_evaluate(race, on_disk, who):
    def ours():
        return run_ctxdet(
            "evaluate", "bare/truth.json", "--detections", "coco-found", "--json", cwd=on_disk
        )

    def theirs():
        return run_python(COCO_PROGRAM.format(COCO_IMPORTS[who]), cwd=on_disk)

    printed = race(ours if who == "ctxdet" else theirs).output.splitlines()[-1]
    figure = json.loads(printed)["mean_ap"] if who == "ctxdet" else float(printed)
    assert figure == pytest.approx(json.loads(ours().output)["mean_ap"])


@pytest.mark.parametrize("who", ["ctxdet", "the library, writing nothing"])
@pytest.mark.parametrize("command", LIBRARY_CALLS)
def test_command_line_on_val(race, inputs, on_disk, tmp_path, command, who):
    (inputs.default_localizer if command == "detect" else inputs.default_rescorer).save(
        tmp_path / "model"
    )
    voc, found = inputs.voc.resolve(), on_disk / "voc-found"
    line = [command, "model", voc, "--split", "val", "--threads", 1, "-o", "out"]
    line += ["--detections", found] * (command == "rescore")
    if who == "ctxdet":
        assert "Wrote" in race(lambda: run_ctxdet(*line, cwd=tmp_path), once=True).output
    else:
        program = LIBRARY_PROGRAM.format(LIBRARY_CALLS[command])
        assert race(lambda: run_python(program, voc, found, cwd=tmp_path), once=True).peak
