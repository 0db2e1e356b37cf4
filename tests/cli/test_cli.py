import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import ctxdet
from ctxdet.cli import main


@pytest.fixture
def run(capsys, on_disk, tmp_path):
    """Runs a command line in which D/ is the scenes' folder and T/ a scratch one."""

    def command(line, status=0):
        arguments = [
            str({"D/": on_disk, "T/": tmp_path}[word[:2]] / word[2:])
            if word[:2] in ("D/", "T/")
            else word
            for word in line.split()
        ]
        code, (out, err) = main(arguments), capsys.readouterr()
        assert code == status, err
        return out, err

    return command


def test_train_detect_evaluate(run, tmp_path):
    out, err = run("train D/voc --split val --classes car -o T/model")
    assert "restriction" in out
    assert err == ""  # no progress bar off a terminal
    run("detect T/model D/voc --split val -o T/found --draw T/drawn")
    result = json.loads(
        run(
            "evaluate D/voc --split val --detections T/found --metric voc07 --json --plot T/pr.png"
        )[0]
    )
    assert (result["metric"], result["ap"]["boat"]) == ("voc07", 0)
    assert result["mean_ap_detected"] == 2 * result["mean_ap"] > 0.8
    assert [path.name for path in (tmp_path / "found").glob("[!.]*")] == ["comp4_det_val_car.txt"]
    assert Image.open(tmp_path / "drawn" / "1-0.jpg").width == 480
    assert Image.open(tmp_path / "pr.png").width > 100
    run("detect T/model D/voc/JPEGImages/1-0.png -o T/one.json")
    assert {
        entry["category_name"] for entry in json.loads((tmp_path / "one.json").read_text())
    } == {"car"}


def test_hog_feeds_the_paper_preset(run):
    run("train D/yolo --split val --method hog --held-out T/candidates -o T/hog")
    out, _ = run(
        "train-rescorer D/yolo --split val --detections T/candidates --preset paper -o T/mmc"
    )
    assert "Cue weights: polar 1.00" in out


def test_one_rescorer_gives_the_same_scores_in_every_format(run, on_disk, tmp_path):
    assert (
        "Recommended threshold"
        in run("train-rescorer D/coco --split train --detections D/coco-train -o T/model")[0]
    )
    scores = []
    for name in ("voc", "coco", "yolo"):
        assert (
            f"Wrote {name}"
            in run(f"rescore T/model D/{name} --split val --detections D/{name}-val -o T/{name}")[0]
        )
        out, _ = run(
            f"evaluate D/{name} --split val --detections T/{name} --baseline D/{name}-val --json"
        )
        assert json.loads(out)["gain_at_iou_50"]["low"] > 0.1
        found = ctxdet.read_detections(tmp_path / name, ctxdet.read_dataset(on_disk / name, "val"))
        scores.append(np.sort(ctxdet.Detections.concatenate(found.values()).scores))
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-4)
    run("rescore T/model D/yolo/images/val --detections D/yolo-val --format voc -o T/bare")
    assert len(list((tmp_path / "bare").glob("[!.]*"))) == 2


def test_a_corrupt_image_is_named_and_costs_nothing_else(
    run, on_disk, tmp_path, localizer, rescorer
):
    shutil.copytree(on_disk / "voc", tmp_path / "voc")
    broken = tmp_path / "voc" / "JPEGImages" / "1-3.png"
    broken.write_bytes(broken.read_bytes()[:500])
    localizer.save(tmp_path / "localizer"), rescorer.save(tmp_path / "rescorer")
    for line in (
        "detect T/localizer T/voc --split val -o T/found",
        "rescore T/rescorer T/voc --split val --detections D/voc-val -o T/rescored",
        "train-rescorer T/voc --split val --detections D/voc-val -o T/model",
    ):
        _, err = run(line, status=1)
        assert err.count("1-3.png") == 1
        assert "complete except for 1 unreadable" in err
    dataset = ctxdet.read_dataset(on_disk / "voc", "val")
    found, rescored = (
        ctxdet.read_detections(tmp_path / name, dataset) for name in ("found", "rescored")
    )
    assert [key for key in found if not len(found[key])] == ["1-3"]
    assert all(map(len, rescored.values()))
    assert ctxdet.load(tmp_path / "model").classes_ == ("boat", "car")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train T/absent -o T/m", "does not exist"),
        ("train D/voc --split test -o T/m", "no split 'test'"),
        ("train D/voc --classes cow -o T/m", "no class 'cow'"),
        ("train D/voc -o D/voc", "is a folder"),
        ("train D/voc -o D/voc/Annotations/0-0.xml", "is not a model"),
        ("train D/voc -o D/voc/Annotations/0-0.xml/m", "not a writable folder"),
        ("train D/coco --split train -o D/coco/annotations/instances_val.json", "is not a model"),
        ("train D/coco/annotations/instances_train.json --split val -o T/m", "no split 'val'"),
        ("train D/voc --device cuda -o T/m", "go with --features dinov2"),
        ("train D/voc --method sift -o T/m", "Invalid value"),
        ("train D/voc", "Missing option"),
        ("detect D/yolo/data.yaml D/voc -o T/out", "not a ctxdet model"),
        ("detect T/rescorer D/voc -o T/out", "use it with ctxdet rescore"),
        (
            "detect T/hog D/yolo --split val --format yolo -o D/yolo/labels/val",
            "overwrite an input",
        ),
        (
            "detect T/hog D/yolo --split val --format yolo -o D/yolo/labels/train",
            "not among the results",
        ),
        (
            "detect T/hog D/coco --split val -o D/coco/annotations/instances_train.json",
            "is not a result file",
        ),
        ("detect T/hog D/voc --format coco -o T/hog", "is not a result file"),
        (
            "rescore T/rescorer D/voc --split val --detections D/voc-val -o D/voc-val",
            "overwrite an input",
        ),
        ("evaluate D/voc --split val --detections D/voc-train", "another split"),
        ("evaluate D/voc --detections D/voc-val --class-map car", "expected pairs"),
        ("evaluate D/voc --detections D/voc-val --plot T/a.doc", "must end in .png"),
    ],
)
def test_a_mistake_is_one_line(run, tmp_path, hog, rescorer, line, message):
    hog.save(tmp_path / "hog"), rescorer.save(tmp_path / "rescorer")
    _, err = run(line, status=2 if message.startswith(("Invalid", "Missing", "expected")) else 1)
    assert message in err
    assert err.count("\n") == 1


def test_the_report_is_self_contained_and_names_stay_text(tmp_path, val):
    name = '<script>$\\x{"é'
    samples = [
        ctxdet.Sample(
            f"<b>{sample.id}",
            sample.image,
            sample.size,
            ctxdet.Annotations(sample.truth.xyxy, name),
        )
        for sample in val.dataset
    ]
    dataset = ctxdet.Dataset(samples)
    before, after = (
        ctxdet.evaluate(
            dataset,
            {
                f"<b>{key}": ctxdet.Detections(found.xyxy, change(found.scores), name)
                for key, found in val.detections.items()
            },
        )
        for change in (np.sqrt, lambda scores: scores * np.cos(np.arange(len(scores))) ** 2)
    )
    for baseline, heading in ((before, "before"), (None, "detections")):
        ctxdet.report.write_report(tmp_path / "page.html", dataset, after, baseline, title="<i>")
        tags, texts, parser = [], [], HTMLParser()
        parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append  # noqa: B023
        parser.feed((tmp_path / "page.html").read_text("utf-8"))
        assert {name, heading, "<i>"} <= set(texts)
        assert not {"b", "i", "link"} & {tag for tag, _ in tags}
        assert [tag for tag, _ in tags].count("script") == 1
        sources = [dict(attributes)["src"] for tag, attributes in tags if tag == "img"]
        assert len(sources) > 12
        assert all(source.startswith("data:image/") for source in sources)


def test_the_demo_shows_a_gain_for_both_models(run, tmp_path):
    out, _ = run("demo -o T/demo")
    rows = [line.split() for line in out.splitlines() if line.startswith(("Localizer", "Rescorer"))]
    assert [float(within) > float(without) + 10 for _, without, within in rows] == [True, True]
    assert {"report.html", "polar.png", "ring.png", "localizer-scenes.png"} <= {
        path.name for path in (tmp_path / "demo").iterdir()
    }


def test_inspect_says_what_was_found_and_how_detections_line_up(run, train, val):
    out, err = run("inspect D/yolo --detections D/yolo-val")
    rows = {line.split()[0]: line.split()[1:] for line in reversed(out.splitlines()) if line}
    cars = sum(
        list(sample.truth.labels).count("car") for part in (train, val) for sample in part.dataset
    )
    assert (rows["train"][0], rows["val"][0], rows["car"][:2]) == ("100", "40", ["1", str(cars)])
    assert f"Read {sum(map(len, val.detections.values())):,} detections on 40 images (YOLO" in out
    assert "give the other commands --split val" in out
    assert err == ""


def test_every_command_says_in_one_line_what_it_read(run, tmp_path, hog):
    hog.save(tmp_path / "hog")
    for line in (
        "train D/voc --split val --method hog --classes car --group-by -. -o T/m",
        "train-rescorer D/voc --split val --detections D/voc-val --cues geometry -o T/m",
        "detect T/hog D/voc --split val -o T/found",
        "rescore T/m D/voc --split val --detections D/voc-val -o T/rescored",
        "evaluate D/voc --split val --detections T/rescored --baseline D/voc-val --group-by -.",
    ):
        assert run(line)[0].startswith("Read 40 images with ")


@pytest.mark.parametrize("name", ["voc", "coco", "yolo"])
def test_a_rescored_file_is_not_rescored_again(run, tmp_path, rescorer, name):
    rescorer.save(tmp_path / "m")
    run(f"rescore T/m D/{name} --split val --detections D/{name}-val -o T/once")
    again = f"rescore T/m D/{name} --split val --detections T/once -o T/twice"
    assert "already rescored" in run(again, status=1)[1]
    assert not (tmp_path / "twice").exists()
    run(f"{again} --no-check")


def test_rescore_counts_the_rows_that_keep_raw_scores(run, tmp_path, on_disk, val):
    run(
        "train-rescorer D/voc --split train --detections D/voc-train --cues geometry --classes car -o T/m"
    )
    labels = val.detections["1-0"].labels.tolist()
    line = "rescore T/m D/voc/JPEGImages/1-0.png --detections D/voc-val"
    others = sum(map(len, val.detections.values())) - len(labels)
    for options, fate in (("-o T/copy", "with raw scores"), ("-o T/new.json", "left out")):
        assert run(f"{line} {options}")[0].endswith(
            f": {labels.count('car')} rows with new scores; {labels.count('boat')} with raw scores, "
            f"of the classes boat; {others} {fate}, of images that are not in the dataset\n"
        )


def test_one_command_answers_and_its_thresholds_are_applied(run, on_disk, tmp_path):
    out, _ = run(
        "train-rescorer D/coco --split train --detections D/coco-train "
        "--precision 0.7 --report T/report.html -o T/model"
    )
    assert out.index("Context helps") < out.index("Thresholds for precision 70%")
    assert "Thresholds for precision 70%" in (tmp_path / "report.html").read_text("utf-8")
    thresholds = ctxdet.load(tmp_path / "model").thresholds(precision=0.7)
    for name in ("voc", "coco", "yolo"):
        dataset = ctxdet.read_dataset(on_disk / name, "val")
        line = f"rescore T/model D/{name} --split val --detections D/{name}-val -o T/{name}"
        run(f"{line}-all")
        run(f"{line}-some --precision 0.7")
        every, some = (
            ctxdet.Detections.concatenate(
                ctxdet.read_detections(tmp_path / f"{name}-{part}", dataset).values()
            )
            for part in ("all", "some")
        )
        assert 0 < len(some) < len(every)
        assert some == every[every.scores >= [thresholds[label] for label in every.labels]]


def test_detect_keeps_what_passes_the_thresholds(run, localizer, tmp_path):
    localizer.save(tmp_path / "model")
    run("detect T/model D/voc --split val --recall 0.5 -o T/found.json")
    rows, thresholds = (
        json.loads((tmp_path / "found.json").read_text()),
        localizer.thresholds(recall=0.5),
    )
    assert len(rows) > 10
    assert all(row["score"] >= thresholds[row["category_name"]] for row in rows)
