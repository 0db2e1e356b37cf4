"""The order of an image's rows means nothing, even where scores are tied or rows repeated."""

import numpy as np
import pytest

from ctxdet import Detections, Rescorer
from extractors import patch_colours


def tied(found):
    """With coarse scores, a repeated row, and a row that differs from another in its label alone."""
    rounded = Detections(found.xyxy.round(), found.scores.round(1), found.labels)
    other = "car" if rounded.labels[1] == "boat" else "boat"
    relabelled = Detections(rounded.xyxy[[1]], rounded.scores[[1]], other)
    return Detections.concatenate([rounded, rounded[0], relabelled])


@pytest.mark.parametrize("model", ["rescorer", "paper"])
def test_shuffled_rows_get_the_same_scores(request, val, model):
    model, random = request.getfixturevalue(model), np.random.default_rng(0)
    for sample in val.dataset[:15]:
        found = tied(val.detections[sample.id])
        order = random.permutation(len(found))
        better = model.rescore(sample.image, found)
        assert model.rescore(sample.image, found[order]) == better[order]
        assert better.scores[0] == better.scores[-2]
        explanation = model.explain(sample.image, found[order], 2)
        assert explanation.after == pytest.approx(better.scores[order[2]], abs=1e-4)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_shuffled_rows_give_the_same_model(train, tmp_path, preset):
    for seed in range(2):
        random = np.random.default_rng(seed)
        detections = {
            key: tied(found)[random.permutation(len(found) + 2)]
            for key, found in train.detections.items()
        }
        model = Rescorer(preset, features=patch_colours, directions=4, d=0)
        model.fit(train.dataset[:50], detections).save(tmp_path / str(seed))
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()
