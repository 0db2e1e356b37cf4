"""Thresholds against simulated detectors, whose true precision and recall are known."""

import math
from dataclasses import replace

import numpy as np
import pytest

import ctxdet
from ctxdet import Dataset, Detections, InputError
from ctxdet.errors import DataWarning
from ctxdet.evaluation.error_kinds import KINDS, error_kinds
from ctxdet.evaluation.precision import Curve
from ctxdet.evaluation.thresholds import HeldOutCounts
from ctxdet.evaluation.tradeoff import Tradeoff

BOX = np.array([0.0, 0, 10, 10])


def curves_of(hits, scores, labels, images):
    """Each true detection has an object of its own."""
    xyxy = BOX + 20 * np.arange(len(hits))[:, None]
    members = [images == image for image in range(images.max() + 1)]
    dataset = Dataset.from_arrays(
        None,
        [xyxy[own & hits] for own in members],
        [labels[own & hits] for own in members],
        sizes=[(10**5, 10**5)] * len(members),
    )
    found = [Detections(xyxy[own], scores[own], labels[own]) for own in members]
    return ctxdet.evaluate(dataset, dict(zip(dataset.ids, found, strict=True)), "voc").curves


def simulated(seed, counts, copies=1):
    """Calibrated, uniform scores: a threshold t has precision (1 + t) / 2 and recall 1 - t²."""
    random, labels = np.random.default_rng(seed), np.repeat(list(counts), list(counts.values()))
    scores = random.random(len(labels))
    hits, images = random.random(len(labels)) < scores, np.arange(len(labels)) % 40
    curves = curves_of(*(np.tile(column, copies) for column in (hits, scores, labels, images)))
    return HeldOutCounts.of(curves, np.arange(40))


@pytest.mark.parametrize(
    ("goal", "delivered"),
    [((0.8, None), lambda t: (1 + t) / 2), ((None, 0.8), lambda t: 1 - t**2)],
    ids=["precision", "recall"],
)
def test_a_goal_is_nearly_always_met_and_not_by_far(goal, delivered):
    tables = [simulated(seed, {"a": 400, "b": 100}).thresholds(*goal) for seed in range(40)]
    for name in "ab":
        figures = delivered(np.array([table.scores[name] for table in tables]))
        assert np.mean(figures >= 0.8) >= 0.8
        assert np.median(figures) < 0.9


def test_a_rare_class_borrows_from_the_rest():
    assert simulated(0, {"rare": 8}).thresholds(0.9, None).scores == {"rare": math.inf}
    assert simulated(0, {"common": 2000, "rare": 8}).thresholds(0.8, None).scores["rare"] < 0.9


def test_the_table_says_what_a_goal_costs():
    table = simulated(0, {"a": 3000, "b": 3000}).thresholds(0.8, None)
    recalls = [own.recall for own in table.by_class.values()]
    assert table.overall == pytest.approx((0.81, np.mean(recalls)), abs=0.015)
    assert table.rows()[-1] == ["(all)", "", *(f"{share:.1%}" for share in table.overall)]
    with pytest.warns(DataWarning, match="under 10% of the objects of a are found"):
        replace(table, by_class={"a": table.by_class["a"]._replace(recall=0.02)}).warn()


def test_copies_of_one_mistake_are_no_more_evidence():
    once, often = (
        np.mean(
            [
                simulated(seed, {"a": 300}, copies).thresholds(0.8, None).scores["a"]
                for seed in range(5)
            ]
        )
        for copies in (1, 10)
    )
    assert often == pytest.approx(once, abs=0.03)


@pytest.mark.parametrize("name", ["rescorer", "paper", "localizer", "hog"])
def test_every_model_has_thresholds_that_are_saved(request, name, tmp_path):
    model = request.getfixturevalue(name)
    model.save(tmp_path / "model")
    thresholds = model.thresholds(recall=0.3)
    assert thresholds.keys() == {"boat", "car"}
    assert ctxdet.load(tmp_path / "model").thresholds(recall=0.3) == thresholds


def test_a_precision_holds_on_new_scenes(rescorer):
    thresholds, val = rescorer.thresholds(precision=0.9), ctxdet.scenes.generate(300, seed=2)
    curves = ctxdet.evaluate(val.dataset, rescorer.rescore_all(val.dataset, val.detections)).curves
    kept = np.concatenate(
        [own.hits[own.scores >= thresholds[name]] for name, own in curves.items()]
    )
    assert (kept.mean() >= 0.9, len(kept) > 180) == (True, True)


def test_goals_that_cannot_be_met_or_make_no_sense(rescorer):
    with pytest.warns(DataWarning, match=r"no threshold assures precision 99\.99%"):
        assert set(rescorer.thresholds(precision=0.9999).values()) == {math.inf}
    with pytest.warns(DataWarning, match=r"no threshold assures recall 99\.99%"):
        assert set(rescorer.thresholds(recall=0.9999).values()) == {0}
    for goal in ({}, {"precision": 0.9, "recall": 0.9}, {"precision": 95}, {"recall": math.nan}):
        with pytest.raises(InputError, match=r"either|between 0 and 1"):
            rescorer.thresholds(**goal)


def test_the_tradeoff_counts_at_equal_recall_and_equal_precision():
    hits, same = np.array([1, 1, 0, 1, 0, 0, 0], bool), np.zeros(7, int)
    before, after = (
        Curve.pooled([*curves_of(hits, scores, same.astype(str), same).values()])
        for scores in (1 - np.arange(7) / 10, hits + np.arange(7) / 10)
    )
    assert Tradeoff.of(before, after) == (3, 3, 1, 0, 0.95, 2, 3)


def test_each_kind_of_error():
    dataset = Dataset.from_arrays(None, [[BOX, BOX + 50]], [["a", "b"]], sizes=[(200, 200)])
    found = Detections([BOX, BOX + 1, BOX + 4, BOX + 50, BOX + 90], [0.9, 0.8, 0.7, 0.6, 0.5], "a")
    kinds = error_kinds(ctxdet.evaluate(dataset, {"0": found}, "voc").matches)
    assert [[*KINDS, "true"][kind] for kind in kinds] == ["true", *KINDS]
