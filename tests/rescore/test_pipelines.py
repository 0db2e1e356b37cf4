"""One call for another library's result."""

import numpy as np
import pytest
import supervision

from ctxdet import InputError

NAMES = ["Car", "boat"]


@pytest.fixture(scope="module")
def scene(rescorer, val):
    """An image, its candidates, their class ids, and the rows and results that pass 0.5."""
    for sample in val.dataset:
        found = val.detections[sample.id]
        better = rescorer.rescore(sample.image, found, move_boxes=True)
        if (rows := np.flatnonzero(better.scores >= 0.5)).any():
            return sample.image, found, (found.labels == "boat").astype(int), rows, better[rows]


def assert_like(expected, xyxy, scores):
    np.testing.assert_allclose(
        np.c_[xyxy, scores], np.c_[expected.xyxy, expected.scores], atol=1e-3
    )


def test_an_ultralytics_result_brings_its_own_image(rescorer, scene, ultralytics):
    import torch

    image, found, ids, rows, expected = scene
    numbers = torch.arange(len(found)).float()[:, None, None]
    result = ultralytics.engine.results.Results(
        image[..., ::-1],
        "photo.jpg",
        dict(enumerate(NAMES)),
        boxes=torch.tensor(np.c_[found.xyxy, np.arange(len(found)), found.scores, ids]).float(),
        masks=numbers * torch.ones(6, 8),
        keypoints=numbers * torch.ones(5, 2),
    )
    back = rescorer.rescore_result(result, threshold=0.5, move_boxes=True)
    assert (type(back), back.names) == (type(result), result.names)
    assert_like(expected, back.boxes.xyxy, back.boxes.conf)
    assert back.boxes.cls.tolist() == ids[rows].tolist()
    for column in (back.boxes.id, back.masks.data[:, 0, 0], back.keypoints.data[:, 0, 0]):
        assert column.tolist() == rows.tolist()
    assert len(rescorer.rescore_result(result[[]])) == 0
    with pytest.raises(InputError, match="already"):
        rescorer.rescore_result(rescorer.rescore_result(result))
    with pytest.raises(InputError, match="pass each in turn"):
        rescorer.rescore_result([result])


def test_a_supervision_result(rescorer, scene):
    image, found, ids, rows, expected = scene
    result = supervision.Detections(found.xyxy, None, found.scores, ids, np.arange(len(found)))
    thresholds = {"car": 0.5, "boat": 0.5}
    back = rescorer.rescore_result(
        result, image, names=NAMES, threshold=thresholds, move_boxes=True
    )
    assert_like(expected, back.xyxy, back.confidence)
    assert (back.tracker_id.tolist(), back.class_id.tolist()) == (rows.tolist(), ids[rows].tolist())
    cars = rescorer.rescore_result(result, image, names=NAMES, threshold={"car": 0})
    assert cars.tracker_id.tolist() == np.flatnonzero(ids == 0).tolist()
    with pytest.raises(InputError, match="pass names="):
        rescorer.rescore_result(result, image)
    with pytest.raises(InputError, match="needs the image"):
        rescorer.rescore_result(result, names=NAMES)


def test_a_dictionary_of_tensors(rescorer, scene):
    torch = pytest.importorskip("torch")
    image, found, ids, rows, expected = scene
    columns = {"boxes": found.xyxy, "scores": found.scores, "labels": ids}
    result = {key: torch.tensor(values) for key, values in columns.items()}
    result["masks"] = torch.arange(len(found))[:, None, None] * torch.ones(3, 3)
    back = rescorer.rescore_result(result, image, names=NAMES, threshold=0.5, move_boxes=True)
    assert_like(expected, back["boxes"], back["scores"])
    assert back["masks"][:, 0, 0].tolist() == rows.tolist()
    assert back["labels"].tolist() == ids[rows].tolist()
