"""A rescorer notices candidates and labels that would mislead it, and nothing else."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from ctxdet import Annotations, Dataset, Detections, InputError, Rescorer, Sample, load
from ctxdet.data.boxes import suppress
from ctxdet.errors import DataWarning
from ctxdet.evaluation.matching import match
from ctxdet.evaluation.missing_labels import warn_of_missing_labels
from ctxdet.rescore.checks.profile import Profile
from ctxdet.rescore.checks.summary import BatchSummary, KnownClasses
from ctxdet.scenes import Scenes, generate

SIZE = (640, 360)
LOWEST = 0.02


def street(count, seed, objects=3):
    """A detector that is seldom fooled, never surer than 0.95, and cut at `LOWEST`."""
    random, samples, detections = np.random.default_rng(seed), [], {}
    for number in range(count):
        true = np.arange(24) < objects
        corners = random.uniform(0, (560, 280), (24, 2))
        corners[true, 1] = random.uniform(220, 280, objects)
        boxes = np.hstack([corners, corners + random.uniform(30, 80, (24, 2))])
        labels = random.choice(["bus", "van"], 24)
        scores = 0.95 * expit(random.normal(np.where(true, 1, -3.5), np.where(true, 2, 1.5)))
        key = f"{seed}-{number}"
        samples.append(Sample(key, None, SIZE, Annotations(boxes[true], labels[true])))
        detections[key] = Detections(boxes, scores, labels)[scores >= LOWEST]
    return Scenes(Dataset(samples), detections)


def changed(part, change):
    return {key: change(found) for key, found in part.detections.items()}


def scores(change):
    return lambda found: Detections(found.xyxy, change(found.scores), found.labels)


def boxes(change):
    return lambda found: Detections(change(found.xyxy), found.scores, found.labels)


def in_hundreds(found):
    return found.with_scores(100 * found.scores + 10)


@pytest.fixture(scope="module")
def old():
    return street(150, 0)


@pytest.fixture(scope="module")
def new():
    return street(100, 1)


@pytest.fixture(scope="module")
def model(old):
    return Rescorer(d=0).fit(old.dataset, old.detections)


@pytest.mark.parametrize(
    ("change", "cause", "one_image_proves_it"),
    [
        (scores(lambda s: 100 * s), "another scale", True),
        (scores(logit), "another scale", True),
        (scores(lambda s: s / 10), "another scale", False),
        (scores(expit), "another scale", False),
        (scores(lambda s: expit(2 * logit(s))), "another detector", False),
        (boxes(lambda b: b / (SIZE * 2)), "normalised", True),
        (boxes(lambda b: b[:, [1, 0, 3, 2]]), "swapped", True),
        (boxes(lambda b: 2 * b), "resized", True),
        (boxes(lambda b: 1.2 * b), "resized", False),
        (boxes(lambda b: 0.6 * b), "resized", False),
        (boxes(lambda b: b + np.pad(b[:, :2], [(0, 0), (2, 0)])), "xywh", False),
        (lambda f: Detections.concatenate([f, boxes(lambda b: b + 1)(f)]), "suppress", False),
    ],
)
def test_unlike_candidates_are_refused(model, new, change, cause, one_image_proves_it):
    given = changed(new, change)
    with pytest.raises(InputError, match=f"{cause}.*check=False"):
        next(model.rescore_all(new.dataset, given))
    assert len(dict(model.rescore_all(new.dataset, given, check=False))) == len(given)
    if one_image_proves_it:
        with pytest.raises(InputError, match=cause):
            model.rescore(SIZE, given["1-0"])
        with pytest.raises(InputError, match=cause):
            model.explain(SIZE, given["1-0"], 0)
        assert len(model.rescore(SIZE, given["1-0"], check=False)) == len(given["1-0"])


@pytest.mark.parametrize(
    "change",
    [
        lambda found: found[found.scores > 0.25],
        lambda found: found[found.scores > 0.9],
        lambda found: found[np.argsort(-found.scores)[:1]],
        lambda found: found[suppress(found.xyxy, found.scores, 0.1)],
        lambda found: found[found.labels == "van"],
        lambda found: found[found.xyxy[:, 0] > 300],
        lambda found: found[found.xyxy[:, 2] < 300],
        lambda found: found[found.scores < 0.4],
    ],
    ids=["cut", "high cut", "top 1", "nms", "one class", "right", "left", "hard"],
)
def test_any_part_of_the_candidates_is_served(model, new, change):
    given = changed(new, change)
    for key, better in model.rescore_all(new.dataset, given):
        assert better == model.rescore(SIZE, given[key])


def test_a_few_record_scores_are_served_after_a_high_cut(model, new):
    best = [Detections([(9, 230, 60, 290)], [score], "bus") for score in [0.94] * 15 + [0.99] * 6]
    given = dict(zip(new.dataset.ids, best, strict=False))
    assert sum(len(found) for _, found in model.rescore_all(new.dataset, given)) == 21


@pytest.mark.parametrize("in_training_too", [False, True])
def test_scores_that_round_to_0_and_1_are_served(train, val, in_training_too):
    rounded = scores(lambda s: s.round(1))
    candidates = changed(train, rounded) if in_training_too else train.detections
    model = Rescorer(cues=["size"], d=0).fit(train.dataset, candidates)
    assert len(dict(model.rescore_all(val.dataset, changed(val, rounded)))) == len(val.dataset)


def test_a_lower_threshold_is_served(old, new):
    cut = Rescorer(d=0).fit(old.dataset, changed(old, lambda found: found[found.scores > 0.08]))
    assert len(dict(cut.rescore_all(new.dataset, new.detections))) == len(new.dataset)


def test_rescoring_twice_is_refused_unless_the_model_was_fitted_so(model, new):
    once = dict(model.rescore_all(new.dataset, new.detections))
    with pytest.raises(InputError, match="already rescored"):
        model.rescore(SIZE, once["1-0"])
    as_from_a_file = {key: scores(np.array)(found) for key, found in once.items()}
    with pytest.raises(InputError, match="already rescored"):
        next(model.rescore_all(new.dataset, as_from_a_file))
    assert len(Rescorer(d=0).fit(new.dataset, once).rescore(SIZE, once["1-0"]))


@pytest.mark.parametrize("has_record", [True, False])
def test_a_model_of_raw_scores_refuses_probabilities(old, new, tmp_path, has_record):
    raw = Rescorer(d=0).fit(old.dataset, changed(old, in_hundreds))
    if not has_record:
        raw.profile_ = Profile.guessed(raw.second_stage_.prior)
    raw.save(tmp_path / "raw")
    raw = load(tmp_path / "raw")
    assert len(dict(raw.rescore_all(new.dataset, changed(new, in_hundreds)))) == len(new.dataset)
    for wrong in (new.detections, changed(new, scores(lambda s: 10_000 * s))):
        with pytest.raises(InputError, match="another scale"):
            next(raw.rescore_all(new.dataset, wrong))


def test_candidates_are_read_twice_in_order_and_few_are_kept(model, new):
    asked = []

    class Streamed(Mapping):
        def __getitem__(self, key):
            asked.append(key)
            return new.detections[key]

        def __contains__(self, key):
            return key in new.detections

        def __iter__(self):
            return iter(new.detections)

        def __len__(self):
            return len(new.detections)

    list(model.rescore_all(new.dataset, Streamed()))
    assert asked == 2 * new.dataset.ids
    batch = BatchSummary(
        KnownClasses(model.classes_, model.classes_), [(SIZE, new.detections["1-0"])] * 5000
    )
    assert batch.images == 5000
    assert 250 <= len(batch.sample) <= 500


def test_rows_that_keep_raw_scores_are_counted(old):
    buses = Rescorer(classes=["bus"], d=0).fit(old.dataset, old.detections)
    given = Detections(4 * [(9, 9, 50, 50)], [0.2, 0.3, 0.4, 0.5], ["van", "van", "yak", "bus"])
    message = r"van \(2\), yak \(1\), so 3 of 4 rows keep .* raw scores.* bus are calibrated"
    with pytest.warns(DataWarning, match=message):
        alone = buses.rescore(SIZE, given)
    with pytest.warns(DataWarning, match=message):
        together = dict(buses.rescore_all(old.dataset, {"0-0": given}, check=False))
    assert alone == together["0-0"]
    assert (alone.scores == given.scores).tolist() == [True, True, True, False]


def label_warnings(samples, detections):
    dataset = Dataset(samples)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_missing_labels(dataset, match(dataset, detections, dataset.classes))
    return [str(warning.message) for warning in caught]


def test_a_fit_names_unlabelled_images(old):
    samples = [*old.dataset[:100], *(replace(s, truth=Annotations()) for s in old.dataset[100:])]
    with pytest.warns(DataWarning, match=r"such as 0-10\d, .* have no labels,"):
        Rescorer(cues=["size"], d=0).fit(Dataset(samples), old.detections)


@pytest.mark.parametrize("seed", range(3))
def test_even_a_weak_detector_shows_that_half_the_images_lack_labels(seed):
    whole = generate(200, seed)
    half = [*whole.dataset[:100], *(replace(s, truth=Annotations()) for s in whole.dataset[100:])]
    assert ["have no labels" in text for text in label_warnings(half, whole.detections)] == [True]
    assert label_warnings(whole.dataset, whole.detections) == []


def test_a_class_labelled_in_part_is_named(old):
    rest = (replace(s, truth=s.truth[s.truth.labels != "van"]) for s in old.dataset[60:])
    [message] = label_warnings([*old.dataset[:60], *rest], old.detections)
    assert "no labels of the class van," in message


def test_true_background_raises_no_alarm(old):
    empty = street(1000, 2, objects=0)
    fooled = Detections([(5, 5, 60, 60)], [0.94], "bus")
    detections = old.detections | empty.detections | dict.fromkeys(empty.dataset.ids[::10], fooled)
    assert label_warnings([*old.dataset, *empty.dataset], detections) == []
