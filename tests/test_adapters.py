import subprocess
import sys

import numpy as np
import pytest

from ctxdet import Dataset, Detections, InputError, adapters

BOXES, SCORES, IDS, NAMES = (
    [[1.0, 2, 30, 40], [5, 6, 7, 8]],
    [0.5, 0.25],
    [2, 0],
    ["ant", "bee", "cat"],
)
EXPECTED = Detections(BOXES, SCORES, ["cat", "ant"])


def test_detections_index_and_check_their_columns():
    found = Detections(BOXES, SCORES, [3, 4], {"track": [7, 8]})
    assert found.labels.tolist() == ["3", "4"]
    assert found[found.scores < 0.3] == found[1] == found[[1]] == found[1:]
    assert found[1].data["track"].tolist() == [8]
    assert len(found[[]]) == 0
    assert Detections.concatenate([found[0], Detections.empty(), found[1]]) == found
    with pytest.raises(InputError, match="one entry for each of 2 boxes"):
        Detections(BOXES, [1], "a")
    with pytest.raises(InputError, match=r"box 0 .* not \(x, y, width, height\)"):
        Detections([(50, 50, 10, 10)], [1], "a")


def test_datasets_from_arrays():
    dataset = Dataset.from_arrays(
        [np.zeros((4, 6))] * 2, [BOXES, []], [["b", "a"], []], groups=["x", "x"]
    )
    assert (dataset.ids, dataset.classes, dataset["1"].size) == (["0", "1"], ("a", "b"), (6, 4))
    assert dataset[1:].classes == ("a", "b")
    assert dataset.group_numbers().tolist() == [0, 0]
    with pytest.raises(InputError, match="needs sizes"):
        Dataset.from_arrays(None, [BOXES], ["a"])


def test_supervision_round_trip():
    import supervision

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


class Boxes:
    """The layout of Ultralytics' class of this name."""

    def __init__(self, data, orig_shape):
        self.data, self.xyxy, self.conf, self.cls = data, data[:, :4], data[:, -2], data[:, -1]
        self.id = data[:, -3] if data.shape[1] == 7 else None


class Results:
    names, orig_shape = dict(enumerate(NAMES)), (48, 64)

    def __init__(self, rows=None):
        self.boxes = None if rows is None else Boxes(rows, self.orig_shape)

    def new(self):
        return Results()


@pytest.mark.parametrize("tracks", [[], [[8, 9]]])
def test_ultralytics_round_trip(tracks):
    given = Results(np.column_stack([BOXES, *tracks, SCORES, IDS]))
    found = adapters.from_ultralytics(given)
    assert found == EXPECTED
    back = adapters.to_ultralytics(found.with_scores([0.1, 0.2]), given)
    assert np.array_equal(back.boxes.data, np.column_stack([BOXES, *tracks, [0.1, 0.2], IDS]))
    assert given.boxes.conf.tolist() == SCORES
    assert adapters.from_ultralytics(adapters.to_ultralytics(found[1], given)) == found[1]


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
