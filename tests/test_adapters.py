"""Every adapter meets its real library. The networks have random weights."""

import subprocess
import sys

import numpy as np
import pytest
import supervision
from PIL import Image

from ctxdet import Dataset, Detections, InputError, adapters, read_dataset, read_detections

BOXES, SCORES, IDS, NAMES = (
    [[1.0, 2, 30, 40], [5, 6, 7, 8]],
    [0.5, 0.25],
    [2, 0],
    ["ant", "bee", "cat"],
)
EXPECTED = Detections(BOXES, SCORES, ["cat", "ant"])


def test_supervision_round_trip():
    given = supervision.Detections(
        np.array(BOXES),
        None,
        np.array(SCORES),
        np.array(IDS),
        np.array([8, 9]),
        {"zone": np.array([1, 2])},
    )
    found = adapters.from_supervision(given, NAMES)
    assert found == EXPECTED
    back = adapters.to_supervision(found.with_scores([0.1, 0.2]))
    assert (back.class_id.tolist(), back.tracker_id.tolist(), back.confidence.tolist()) == (
        IDS,
        [8, 9],
        [0.1, 0.2],
    )
    assert back.data["zone"].tolist() == [1, 2]
    assert adapters.from_supervision(back).labels.tolist() == ["cat", "ant"]
    assert (
        len(adapters.to_supervision(adapters.from_supervision(supervision.Detections.empty()))) == 0
    )


@pytest.mark.parametrize("names", [NAMES, dict(enumerate(NAMES))])
def test_tensor_dictionaries_round_trip(names):
    torch = pytest.importorskip("torch")
    given = {
        "boxes": torch.tensor(BOXES, requires_grad=True),
        "scores": torch.tensor(SCORES).bfloat16(),
        "labels": torch.tensor(IDS),
    }
    found = adapters.from_torchvision(given | {"masks": torch.ones(2, 1, 3, 3)}, names)
    assert found == EXPECTED
    back = adapters.to_transformers(found)
    assert {key: back[key].tolist() for key in given} == {
        "boxes": BOXES,
        "scores": SCORES,
        "labels": IDS,
    }
    assert back["masks"].shape == (2, 1, 3, 3)
    assert adapters.to_torchvision(EXPECTED, names)["labels"].tolist() == IDS
    with pytest.raises(InputError, match="class id 2 is not among"):
        adapters.from_torchvision(given, ["ant"])


def full_supervision(compact):
    xyxy, masks = np.array(BOXES), np.zeros((2, 48, 64), bool)
    masks[0, 10:20, 5:9] = masks[1, 7, 6] = True
    return supervision.Detections(
        xyxy,
        supervision.CompactMask.from_dense(masks, xyxy, (48, 64)) if compact else masks,
        np.array(SCORES),
        np.array(IDS),
        np.array([8, 9]),
        {
            "class_name": ["cat", "ant"],
            "zones": [[1, 2], [3]],
            "note": [7, "seven"],
            "owner": [{"id": 1}, None],
            "xyxyxyxy": np.arange(16.0).reshape(2, 4, 2),
        },
        {"camera": "gate"},
    )


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("rows", [[0, 1], [1, 0], [1], [1, 1, 0]])
def test_supervision_keeps_everything_in_step(compact, rows):
    given = full_supervision(compact)
    found = adapters.from_supervision(given)
    back, expected = (
        adapters.to_supervision(Detections.concatenate(found[i] for i in rows)),
        given[rows],
    )
    assert type(back.mask) is type(given.mask)
    for name in ("xyxy", "mask", "confidence", "class_id", "tracker_id"):
        assert np.array_equal(getattr(back, name), getattr(expected, name))
    assert np.array_equal(back.data.pop("xyxyxyxy"), expected.data.pop("xyxyxyxy"))
    assert (back.data, back.metadata) == (expected.data, {"camera": "gate"})


@pytest.mark.parametrize("compact", [False, True])
def test_an_empty_supervision_frame_keeps_its_columns(compact):
    given = full_supervision(compact)
    for found in (adapters.from_supervision(given)[[]], adapters.from_supervision(given[:0])):
        back = adapters.to_supervision(found)
        assert (len(back), back.tracker_id.tolist(), back.metadata) == (0, [], given.metadata)
        assert back.data.keys() == given.data.keys()


def test_supervision_needs_no_class_ids_beside_names():
    given = supervision.Detections(
        np.array(BOXES), confidence=np.array(SCORES), data={"class_name": np.array(["cat", "ant"])}
    )
    assert adapters.to_supervision(adapters.from_supervision(given)) == given
    assert adapters.to_supervision(adapters.from_supervision(given), NAMES).class_id.tolist() == IDS


@pytest.mark.parametrize("library", ["supervision", "torchvision", "ultralytics"])
def test_a_batch_is_not_taken_for_an_image(library):
    with pytest.raises(InputError, match="expected one"):
        getattr(adapters, f"from_{library}")([supervision.Detections.empty()])


@pytest.mark.parametrize(("head", "entry"), [("mask", "masks"), ("keypoint", "keypoints")])
def test_torchvision_detectors_round_trip(head, entry):
    detection = pytest.importorskip("torchvision.models.detection")
    import torch

    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 8, 8, 8)
    backbone.out_channels = 8
    network = {"mask": detection.MaskRCNN, "keypoint": detection.KeypointRCNN}[head](
        backbone,
        num_classes=3,
        min_size=64,
        rpn_anchor_generator=detection.rpn.AnchorGenerator(((16,),), ((1.0,),)),
        box_detections_per_img=3,
    )
    [given] = network.eval()([torch.rand(3, 64, 64)])
    assert given["scores"].requires_grad
    found = adapters.from_torchvision(given, NAMES)
    for rows in ([2, 0], []):
        back = adapters.to_torchvision(found[rows])
        assert entry in back
        torch.testing.assert_close(back, {key: given[key][rows] for key in given}, rtol=0, atol=0)


@pytest.mark.parametrize("threshold", [0.2, 1.0])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "processor", ["DetrImageProcessor", "RTDetrImageProcessor", "OwlViTImageProcessor"]
)
def test_transformers_post_processing_round_trips(processor, precision, threshold):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    torch.manual_seed(0)
    dtype = getattr(torch, precision)
    outputs = transformers.utils.ModelOutput(
        logits=torch.randn(1, 6, 3, dtype=dtype, requires_grad=True),
        pred_boxes=torch.rand(1, 6, 4, dtype=dtype, requires_grad=True),
    )
    [given] = getattr(transformers, processor)().post_process_object_detection(
        outputs, threshold=threshold, target_sizes=[(48, 64)]
    )
    found = adapters.from_transformers(given, dict(enumerate(NAMES)))
    assert found.labels.tolist() == [NAMES[i] for i in given["labels"]]
    assert bool(len(found)) == (threshold < 1)
    back = adapters.to_transformers(found[::-1])
    assert {key: back[key].tolist()[::-1] for key in back} == {
        key: given[key].tolist() for key in given
    }


@pytest.mark.parametrize(
    "entries",
    [
        {"labels": ["cat", "ant"], "text_labels": ["cat", "ant"]},  # Grounding DINO
        {"labels": IDS, "text_labels": ["cat", "ant"]},  # OWL
        {"labels": IDS, "text_labels": None},
    ],
)
def test_zero_shot_names_come_back(entries):
    torch = pytest.importorskip("torch")
    given = {"boxes": torch.tensor(BOXES), "scores": torch.tensor(SCORES)} | entries
    back = adapters.to_transformers(adapters.from_transformers(given)[::-1])
    assert list(back["labels"]) == entries["labels"][::-1]
    assert back["text_labels"] == (entries["text_labels"] and ["ant", "cat"])


@pytest.fixture(params=["numpy", "float32", "float16", "bfloat16"])
def result(request, ultralytics):
    """Four tracked boxes, the last two alike. Each mask and skeleton is filled with its row."""
    import torch

    def held(values):
        values = np.array(values, np.float32)
        return (
            values
            if request.param == "numpy"
            else torch.tensor(values).to(getattr(torch, request.param))
        )

    rows = np.arange(4)[:, None, None]
    return ultralytics.engine.results.Results(
        np.zeros((48, 64, 3), np.uint8),
        "photo.jpg",
        dict(enumerate(NAMES)),
        boxes=held(
            np.column_stack(
                [[*BOXES, *[[0, 0, 64, 48]] * 2], [10, 11, 12, 13], [0.5] * 4, [*IDS, 1, 1]]
            )
        ),
        masks=held(rows * np.ones((6, 8))),
        keypoints=held(rows * np.ones((5, 2))),
    )


def rows_of(result):
    """The rows that its track ids, masks and keypoints came from, which must agree."""
    rows = (result.boxes.id - 10).tolist()
    assert result.masks.data[:, 0, 0].tolist() == result.keypoints.data[:, 0, 0].tolist() == rows
    return rows


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [0, 1, 3, 2], [3, 0], [1], [2, 2], []])
def test_ultralytics_keeps_everything_in_step(result, rows):
    found = adapters.from_ultralytics(result)
    assert found.labels.tolist() == ["cat", "ant", "bee", "bee"]
    scores = 0.9 + 1e-5 * np.arange(4)
    back = adapters.to_ultralytics(found.with_scores(scores)[rows], like=result)
    assert rows_of(back) == rows
    assert back.boxes.xyxy.tolist() == found.xyxy[rows].tolist()
    assert back.boxes.conf.tolist() == pytest.approx(scores[rows], abs=1e-7)
    assert (type(back.boxes.data), back.path) == (type(result.boxes.data), "photo.jpg")
    assert (rows_of(result), result.boxes.conf.tolist()) == ([0, 1, 2, 3], [0.5] * 4)


def test_ultralytics_rows_are_found_after_other_changes(result):
    found = adapters.from_ultralytics(result)
    joined = Detections.concatenate([found[3], found[[]], found[0]])
    assert rows_of(adapters.to_ultralytics(joined, result)) == [3, 0]
    moved = Detections(joined.xyxy + 1, joined.scores, "ant", joined.data)
    assert rows_of(adapters.to_ultralytics(moved, result)) == [3, 0]
    assert rows_of(adapters.to_ultralytics(found[[0, 1]], result[[1, 0]])) == [0, 1]
    rebuilt = Detections(found.xyxy, found.scores, found.labels)[[2, 3, 1]]
    back = adapters.to_ultralytics(rebuilt, result)
    assert back.masks.data[:, 0, 0].tolist() == [2, 3, 1]
    assert back.boxes.id.tolist() == [12, 13, 11]


def test_a_foreign_box_gets_no_other_box_s_mask(result):
    foreign = Detections([(3, 3, 9, 9)], [0.5], ["ant"])
    with pytest.raises(InputError, match="no masks or keypoints"):
        adapters.to_ultralytics(foreign, result)
    result.masks = result.keypoints = None
    assert adapters.from_ultralytics(adapters.to_ultralytics(foreign, result)) == foreign


@pytest.mark.parametrize(
    ("task", "part"), [("", "boxes"), ("-seg", "masks"), ("-pose", "keypoints"), ("-obb", "obb")]
)
def test_ultralytics_networks_round_trip(ultralytics, task, part):
    import torch

    torch.manual_seed(0)
    network = ultralytics.YOLO(f"yolo11n{task}.yaml")
    for name, weights in network.model.named_parameters():
        if ("proto" in name or ".cv4." in name) and name.endswith("bias"):
            weights.data.fill_(1)  # or every mask is empty, and is dropped with its box
    image = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)
    for threshold, rows in ((1e-6, [2, 0]), (1.0, [])):
        [given] = network(image, conf=threshold, imgsz=96, max_det=4, verbose=False)
        back = adapters.to_ultralytics(adapters.from_ultralytics(given)[rows], given)
        assert len(back) == len(rows)
        if rows:
            assert torch.equal(getattr(back, part).data, getattr(given, part).data[rows])
        assert back.summary() == given[rows].summary()
        assert back.plot().shape == image.shape


def test_an_oriented_box_keeps_its_angle_and_takes_the_new_score(ultralytics):
    rows = np.array([[20, 20, 10, 4, np.pi / 2, 0.5, 2], [40, 30, 8, 6, 0, 0.25, 0]])
    given = ultralytics.engine.results.Results(
        np.zeros((48, 64, 3), np.uint8), "a.jpg", dict(enumerate(NAMES)), obb=rows
    )
    found = adapters.from_ultralytics(given)
    np.testing.assert_allclose(found.xyxy, [[18, 15, 22, 25], [36, 27, 44, 33]])
    back = adapters.to_ultralytics(found.with_scores([0.1, 0.2])[::-1], given)
    assert back.obb.data.tolist() == [[40, 30, 8, 6, 0, 0.2, 0], [20, 20, 10, 4, np.pi / 2, 0.1, 2]]


def test_a_file_that_is_no_image_is_named_beside_ultralytics(ultralytics, tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "open", ultralytics.utils.patches.image_open)
    (tmp_path / "a.jpg").write_text("not a photo")
    with pytest.raises(InputError, match=r"a\.jpg.*format is unknown"):
        Dataset.from_arrays([tmp_path / "a.jpg"], [[]], [[]])


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import ctxdet, ctxdet.cli", ["numpy", "PIL"]),
        (
            "import ctxdet; ctxdet.best_box, ctxdet.adapters, ctxdet.evaluate, ctxdet.read_dataset",
            ["sklearn", "scipy", "matplotlib"],
        ),
        (
            "from ctxdet import *",
            ["torch", "transformers", "supervision", "matplotlib", "distributed"],
        ),
    ],
)
def test_heavy_packages_load_only_when_needed(code, absent):
    modules = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not set(absent) & set(modules.split())


def test_ultralytics_remembers_that_it_was_rescored(result):
    found = adapters.from_ultralytics(result)
    rescored = adapters.to_ultralytics(
        found.with_scores(found.scores, context_confidence=[1] * 4), result
    )
    assert [
        "context_confidence" in adapters.from_ultralytics(output).data
        for output in (rescored, result)
    ] == [True, False]


def test_what_ctxdet_notes_of_a_file_stays_out_of_other_libraries(on_disk):
    found = read_detections(on_disk / "voc-val", read_dataset(on_disk / "voc", "val"))["1-0"]
    assert found.conventions.format == "voc"
    assert adapters.to_supervision(found, ["boat", "car"]).metadata == {}


def moved(found, xyxy):
    return Detections(xyxy, found.scores, found.labels, found.data, found.metadata)


def test_ultralytics_takes_boxes_that_moved_onto_each_other(result):
    found = adapters.from_ultralytics(result)
    swapped = moved(found, found.xyxy[::-1] + 0.01)[[3, 2, 0]]
    back = adapters.to_ultralytics(swapped, result)
    assert rows_of(back) == [3, 2, 0]
    np.testing.assert_allclose(back.boxes.xyxy.tolist(), swapped.xyxy, rtol=1e-6)
    result.masks = result.keypoints = None
    tracked = moved(adapters.from_ultralytics(result), found.xyxy[::-1])
    assert adapters.to_ultralytics(tracked, result).boxes.id.tolist() == [10, 11, 12, 13]


@pytest.mark.parametrize(
    ("xywhr", "scale", "expected"),
    [
        ((20, 20, 10, 4, 0.5), (2, 2), (43, 41, 20, 8, 0.5)),
        ((20, 20, 10, 4, np.pi / 2), (2, 1), (43, 21, 10, 8, np.pi / 2)),
        ((20, 20, 2**0.5, 0, np.pi / 4), (4, 3), (83, 61, 5, 0, np.arctan2(3, 4))),
        ((20, 20, 0, 2**0.5, np.pi / 4), (4, 3), (83, 61, 0, 5, np.arctan2(4, 3))),
    ],
)
def test_an_oriented_box_follows_the_box_around_it(ultralytics, xywhr, scale, expected):
    rows = np.array([[*xywhr, 7, 0.5, 2], [40, 30, 8, 6, 0.3, 8, 0.25, 0]])
    given = ultralytics.engine.results.Results(
        np.zeros((48, 64, 3), np.uint8), "a.jpg", dict(enumerate(NAMES)), obb=rows
    )
    found = adapters.from_ultralytics(given)
    xyxy = [found.xyxy[0] * np.tile(scale, 2) + (3, 1, 3, 1), found.xyxy[1]]
    still, changed = adapters.to_ultralytics(moved(found, xyxy)[::-1], given).obb.data.tolist()
    assert changed == pytest.approx([*expected, 7, 0.5, 2])
    assert still == rows[1].tolist()


@pytest.mark.parametrize("compact", [False, True])
def test_supervision_moves_corners_with_a_box_and_leaves_its_mask(compact):
    given = full_supervision(compact)
    found = adapters.from_supervision(given)
    back = adapters.to_supervision(moved(found, found.xyxy * 2 + 1)[::-1])
    assert back.xyxy.tolist() == (given.xyxy[::-1] * 2 + 1).tolist()
    assert back.data["xyxyxyxy"].tolist() == (given.data["xyxyxyxy"][::-1] * 2 + 1).tolist()
    assert np.array_equal(back.mask, np.asarray(given.mask)[::-1])
    assert (back.tracker_id.tolist(), back.data.keys()) == ([9, 8], given.data.keys())


def test_tensor_dictionaries_take_moved_boxes():
    torch = pytest.importorskip("torch")
    columns = {"boxes": BOXES, "scores": SCORES, "labels": IDS, "keypoints": [[[2, 3]], [[6, 7]]]}
    given = {key: torch.tensor(values) for key, values in columns.items()}
    found = adapters.from_torchvision(given)
    back = adapters.to_torchvision(moved(found, found.xyxy + 0.5))
    torch.testing.assert_close(back, given | {"boxes": given["boxes"] + 0.5})
