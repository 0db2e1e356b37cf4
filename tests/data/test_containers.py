import numpy as np
import pytest

from ctxdet import Dataset, Detections, InputError

BOXES, SCORES = [[1.0, 2, 30, 40], [5, 6, 7, 8]], [0.5, 0.25]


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


def test_metadata_follows_the_boxes(rescorer, val):
    sample = val.dataset[0]
    plain = val.detections[sample.id]
    found = Detections(plain.xyxy, plain.scores, plain.labels, metadata={"camera": 3})
    for result in (
        found[::-1],
        found[[]],
        rescorer.rescore(sample.image, found),
        Detections.concatenate([plain, found[[]]]),
    ):
        assert result.metadata == {"camera": 3}
    found[0].metadata["camera"] = 4
    assert (found.metadata, plain.metadata) == ({"camera": 3}, {})


def test_columns_of_different_shapes_are_not_joined():
    parts = [Detections(BOXES, SCORES, "a", {"mask": np.ones((2, n, n))}) for n in (3, 4)]
    with pytest.raises(InputError, match="'mask' entries differ"):
        Detections.concatenate(parts)
