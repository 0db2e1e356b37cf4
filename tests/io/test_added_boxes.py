"""A copy of a result file takes added boxes, under its own names for images and classes."""

import json

import numpy as np
import pytest

from ctxdet import (
    Annotations,
    Dataset,
    Detections,
    InputError,
    Sample,
    read_detections,
    write_detections,
)
from ctxdet.adapters import from_torchvision, to_torchvision
from file_samples import put

BOX, NEW = (10, 20, 50, 60), (100, 10, 140, 70)
IDS = {7: "cat", 9: "dog"}


@pytest.fixture
def pets():
    truth = Annotations([BOX], ["cat"])
    return Dataset([Sample(key, None, (200, 100), truth) for key in ("a", "b")], ["cat", "dog"])


def with_added(found, label):
    return {key: own.followed_by(Detections([NEW], [0.25], label)) for key, own in found.items()}


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("in/comp4_det_val_cat.txt", "a 0.5 11 21 50 60", "cat"),
        ("in/comp4_det_val_cat.txt", "a 0.5 11 21 50 60\r\n", "dog"),
        ("in/a.txt", "7 0.15 0.4 0.2 0.4 0.5", "cat"),
        ("in/labels/a.txt", "7 0.15 0.4 0.2 0.4 0.5 12\n", "cat"),
        (
            "in",
            '[{"image_id": "a", "category_id": 7, "bbox": [10, 20, 40, 40], "score": 0.5, "x": 1}]',
            "cat",
        ),
    ],
)
def test_they_are_read_back_after_the_others(pets, tmp_path, name, text, label):
    put(tmp_path, {name: text})
    source, target = tmp_path / "in", tmp_path / "out"
    write_detections(
        with_added(read_detections(source, pets, IDS), label), target, pets, like=source
    )
    written = read_detections(target, pets, IDS)
    written["a"] = written["a"][np.argsort(-written["a"].scores)]  # classes have a file each
    np.testing.assert_allclose(
        np.vstack([written["a"].xyxy, written["b"].xyxy]), [BOX, NEW, NEW], atol=1e-4
    )
    assert written["a"].labels.tolist() == ["cat", label]
    if name == "in":
        first, *added = json.loads(target.read_text())
        assert (first["x"], [row["category_id"] for row in added]) == (1, [7, 7])


def test_a_class_whose_id_is_unknown_is_refused(pets, tmp_path):
    put(tmp_path, {"in/a.txt": "7 0.15 0.4 0.2 0.4 0.5"})
    found = with_added(read_detections(tmp_path / "in", pets, IDS), "dog")
    with pytest.raises(InputError, match="its id for the class 'dog'"):
        write_detections(found, tmp_path / "out", pets, like=tmp_path / "in")
    assert not (tmp_path / "out").exists()


def test_adapters_give_them_their_class_ids():
    pytest.importorskip("torch")
    output = {"boxes": np.array([BOX]), "scores": np.array([0.5]), "labels": np.array([7])}
    for label, names, ids in (("cat", None, [7, 7]), ("dog", IDS, [7, 9])):
        found = from_torchvision(output, IDS).followed_by(Detections([NEW], [0.25], label))
        assert to_torchvision(found, names)["labels"].tolist() == ids
