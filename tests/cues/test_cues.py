"""The cues against their definitions, and how to add one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

import ctxdet
from ctxdet import FeatureMap, InputError, Rescorer, _core
from ctxdet.cues import CUES, Candidates, Cue, SupervisedCue, TrainingImage
from ctxdet.cues.edges import Edges
from ctxdet.cues.probe import fit_probe
from ctxdet.cues.votes import Votes
from ctxdet.cues.window import Window
from ctxdet.learn.dense import Opinion
from oracles import iou


def candidates_on(features, xyxy):
    ones = np.ones(len(xyxy))
    labels, proposers = np.zeros(len(xyxy), int), np.full(len(xyxy), "detector")
    return Candidates(
        features.image_size, features, 2, np.array(xyxy), labels, ones, ones, proposers
    )


def random_candidates(seed):
    """Whole-number boxes and few scores, so that there are ties and boxes without area."""
    random = np.random.default_rng(seed)
    count, classes = random.choice([1, 2, 7, 16, 17, 50]), random.integers(1, 6)
    xyxy = np.sort(random.integers(0, 30, (count, 2, 2)), axis=1).reshape(-1, 4) * 10.0
    scores = random.integers(0, 21, count) / 20
    labels = random.integers(0, classes + 1, count)
    return Candidates(
        (320, 300), None, classes, xyxy, labels, scores, 5 * scores - 2, labels.astype(str)
    )


def overlap_row(candidates, i):
    boxes, scores, logits = candidates.xyxy, candidates.scores, candidates.logits
    areas = np.maximum(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), 1e-3)
    sides = np.minimum(boxes[i, 2:], boxes[:, 2:]) - np.maximum(boxes[i, :2], boxes[:, :2])
    others = np.arange(len(boxes)) != i
    shared = np.maximum(sides, 0).prod(axis=1) * others
    ious, inside, around = shared / (areas[i] + areas - shared), shared / areas[i], shared / areas
    same = candidates.labels == candidates.labels[i]
    stronger = (logits > logits[i]) | ((logits == logits[i]) & (np.arange(len(boxes)) < i))
    rivals, followers, peers = same & stronger, same & ~stronger, same * (scores + 1e-6)
    nearest = np.argmax(ious * rivals)
    return [
        logits[i],
        scores[i],
        max(ious * rivals),
        max(ious * rivals * scores),
        max(inside * rivals * scores),
        max(around * rivals * scores),
        max(inside * rivals),
        max(around * rivals),
        min(logits[nearest] - logits[i], 2) * max(ious * rivals),
        np.log1p(sum(ious**2 * rivals * scores)),
        np.log1p(2 * sum(ious**2 * followers * scores)),
        np.log1p(sum(ious**2 * followers)),
        max(ious * followers),
        max(around * followers * scores),
        np.log1p(sum(around**2 * same * scores)),
        max(ious * ~same * stronger * scores),
        max(ious * ~same * ~stronger * scores),
        max(inside * ~same * scores),
        np.log1p(sum(rivals)),
        np.log1p(sum(same)),
        np.log1p(sum(same * scores)),
        max(logits[same]),
        np.log(areas[i] / np.prod(candidates.size) + 1e-4),
        np.tanh((np.log(areas[i]) - np.average(np.log(areas), weights=peers)) / 2),
        abs(boxes[i, 3] - np.average(boxes[:, 3], weights=peers)) / candidates.size[1],
        np.log(len(boxes)),
    ]


def classes_row(candidates, i):
    row = np.zeros((2, candidates.class_count + 1))
    for box, label, score in zip(
        candidates.xyxy, candidates.labels, candidates.scores, strict=True
    ):
        if label != candidates.labels[i]:
            row[:, label] = np.maximum(row[:, label], [score, score * iou(candidates.xyxy[i], box)])
    return row.ravel()


def relations_row(candidates, i):
    row, own = np.zeros((3, candidates.class_count + 1)), candidates.xyxy[i]
    for box, label, score in zip(
        candidates.xyxy, candidates.labels, candidates.scores, strict=True
    ):
        a, b = (max(np.prod(xyxy[2:] - xyxy[:2]), 1e-3) for xyxy in (own, box))
        shared = np.maximum(np.minimum(own[2:], box[2:]) - np.maximum(own[:2], box[:2]), 0).prod()
        apart = np.sum(((own[:2] + own[2:]) / 2 - (box[:2] + box[2:]) / 2) ** 2) / (a + b)
        measures = np.array([shared / a, shared / b, np.exp(-apart - np.log(a / b) ** 2 / 4)])
        if label != candidates.labels[i]:
            row[:, label] = np.maximum(row[:, label], score * measures)
    return row.ravel()


def geometry_row(candidates, i):
    x0, y0, x1, y1 = shares = candidates.xyxy[i] / np.tile(candidates.size, 2)
    width, height = max(x1 - x0, 0.004), max(y1 - y0, 0.004)
    ratios = [width * height, width * 320 / (height * 300), height / max(y1, 0.05)]
    return [x0 + x1, y0 + y1, y1, *np.log(ratios), *(np.minimum(shares, 1 - shares) < 0.01)]


def size_row(candidates, i):
    box = candidates.xyxy[i]
    gaps = np.minimum(box, np.tile(candidates.size, 2) - box) / 320
    sides = np.maximum((box[2:] - box[:2]) / 320, 0.002)
    return [*np.log(sides), candidates.logits[i], *np.exp(-np.minimum(gaps, 0.1) / 0.006)]


def neighbours(candidates, i):
    """Their IoUs, with 0 for those that do not count, and which are of the box's class."""
    ious = np.array([iou(candidates.xyxy[i], box) for box in candidates.xyxy])
    ious[i] = 0
    return np.where(ious > 0.3, ious, 0), candidates.labels == candidates.labels[i]


def voted_offsets(candidates, i, weights, own_weight):
    box = candidates.xyxy[i]
    if not weights.sum():
        return np.zeros(4)
    mean = (weights @ candidates.xyxy + own_weight * box) / (weights.sum() + own_weight)
    return (mean - box) * (-1, -1, 1, 1) / np.tile(np.maximum(box[2:] - box[:2], 1), 2)


def agreement_row(candidates, i):
    (ious, same), scores, logits = neighbours(candidates, i), candidates.scores, candidates.logits
    support, others = ious * scores * ~same, ~same & (ious > 0.7)
    rival, peers = support.argmax(), same & (ious > 0.5)
    offsets = voted_offsets(candidates, i, peers * scores, scores[i])
    sums = [
        scores @ others,
        sum(others),
        scores @ (same & (ious > 0.7)),
        scores @ peers,
        sum(peers),
    ]
    return [
        logits[i],
        ious[rival] if support.any() else 0,
        np.clip(logits[rival] - logits[i], -4, 4) if support.any() else -4,
        scores[i] / (scores[i] + scores @ others) if scores @ others else 1,
        *np.sqrt([*sums, sum((ious > 0) & (scores > 0.3))]),
        scores[~same].max(initial=0),
        np.sqrt(scores.sum()),
        np.abs(offsets).sum(),
        offsets.sum(),
    ]


def test_edge_votes_are_weighted_means_of_the_neighbours():
    for candidates in map(random_candidates, range(30)):
        cue = Votes().fit([TrainingImage(candidates, candidates.scores > 0.5, None, None, 0)])
        scores = candidates.scores
        votes = cue.transform(candidates)[:, :-7].reshape(len(scores), 4, -1)[..., :8]
        for i in range(len(candidates)):
            ious, same = neighbours(candidates, i)
            close, own_close = ious**6 * np.sqrt(scores), 0.3 * np.sqrt(scores[i])
            kinds = [
                (same * (ious > 0.5) * scores, scores[i]),
                (same * (ious > 0.7) * scores, scores[i]),
                (~same * (ious > 0.7) * scores, scores[i]),
                (same * close, own_close),
                (~same * close, own_close),
                (same * (ious > 0.5) * ious**2, 1),
                (~same * (ious > 0.5) * ious**2, 1),
                (same * (ious > 0) * (ious <= 0.5) * scores, scores[i]),
            ]
            expected = [voted_offsets(candidates, i, *kind) for kind in kinds]
            np.testing.assert_allclose(votes[i].T, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("cue", "oracle"),
    [
        ("overlap", overlap_row),
        ("classes", classes_row),
        ("relations", relations_row),
        ("agreement", agreement_row),
        ("geometry", geometry_row),
        ("size", size_row),
    ],
)
def test_box_cues_match_their_definitions(cue, oracle):
    for candidates in map(random_candidates, range(60)):
        expected = [oracle(candidates, i) for i in range(len(candidates.xyxy))]
        fitted = CUES[cue]().fit(
            [TrainingImage(candidates, candidates.scores > 0.5, None, None, 0)]
        )
        measure = getattr(fitted, "measure", fitted.transform)
        np.testing.assert_allclose(measure(candidates), expected, atol=1e-5)


def test_typicality_matches_its_definition():
    for candidates in map(random_candidates, range(20)):
        training = [TrainingImage(candidates, candidates.scores > 0.5, None, None, 0)]
        cue, labels = CUES["typicality"]().fit(training), candidates.labels
        cue.affinities = np.random.default_rng(0).normal(size=cue.affinities.shape)
        cue = type(cue).from_record(cue.to_record())
        places = np.array([geometry_row(candidates, i)[1:5] for i in range(len(labels))])
        presence = [
            max(candidates.scores[labels == label] ** 2, default=0)
            for label in range(candidates.class_count + 1)
        ]
        expected = np.column_stack(
            [
                candidates.logits,
                cue.rates[labels],
                (places - cue.means[labels]) / cue.deviations[labels],
                cue.affinities[labels] @ presence,
                cue.affinities[labels].clip(0) @ presence,
            ]
        )
        np.testing.assert_allclose(cue.measure(candidates), expected, atol=2e-3)


def test_the_opinion_cue_matches_its_definition():
    for seed in range(20):
        candidates, other = random_candidates(seed), random_candidates(seed + 1)
        opinion = Opinion(other.xyxy + 3.3, other.logits, other.labels)
        scores, expected = expit(other.logits), []
        for box, label, logit in zip(
            candidates.xyxy, candidates.labels, candidates.logits, strict=True
        ):
            ious = np.array([iou(box, own) for own in opinion.xyxy])
            own, rest = scores * (other.labels == label), scores * (other.labels != label)
            supports = [max(own * (ious >= least)) for least in (0, 0.3, 0.5, 0.7, 0.85)]
            supports += [max(rest * (ious >= least)) for least in (0.5, 0.8)]
            supports += [max(own * ious**2), own @ ious**4]
            mean_iou = own @ ious**3 / (own @ ious**2 + 1e-3)
            expected.append([*np.log(np.add(supports, 1e-3)), *supports[2:], mean_iou, 0, logit])
        features = FeatureMap(np.ones((2, 2, 1)), candidates.size)
        found = CUES["opinion"]().measure(replace(candidates, features=features, opinion=opinion))
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_probe_is_a_weighted_ridge_regression_on_unit_vectors():
    values = np.random.default_rng(0).normal(size=(4, 10, 3))
    features = FeatureMap(values, (100, 40))
    objects = np.array([[20, 10, 45, 20]]), np.array([1])
    probe = fit_probe([TrainingImage(candidates_on(features, []), None, *objects, 0)])
    covered = np.zeros((4, 10))
    covered[1, 2:5] = 1, 1, 0.5
    weights = np.maximum(1, np.sqrt(0.3 / covered.mean()) * covered).ravel()
    design = np.c_[
        (values / np.linalg.norm(values, axis=2, keepdims=True)).reshape(40, 3), np.ones(40)
    ]
    ridge = Ridge(100, fit_intercept=False).fit(design, covered.ravel(), weights)
    heat = (design @ probe).T
    np.testing.assert_allclose(heat[1], ridge.predict(design), atol=1e-6)
    assert not heat[[0, 2]].any()


def test_the_heat_cue_averages_over_the_box_however_fine_the_map():
    values = np.random.default_rng(0).choice([-1.0, 1.0], (30, 48, 1))
    heat = CUES["heat"]()
    heat.probe = np.array([[0.5, 0, 0], [0.5, 0, 0]], dtype=np.float32)
    xyxy = np.tile([[40.0, 30, 120, 70], [0, 0, 480, 300]], (150, 1))
    coarse, fine = (
        heat.measure(candidates_on(FeatureMap(cells, (480, 300)), xyxy))
        for cells in (values, values.repeat(3, 0).repeat(3, 1))
    )
    hot = values[..., 0] > 0
    np.testing.assert_allclose(coarse[:, 0], [hot[3:7, 4:12].mean(), hot.mean()] * 150, atol=1e-3)
    np.testing.assert_allclose(coarse[::2, 1], hot[4:6, 6:10].mean(), atol=1e-3)
    np.testing.assert_allclose(fine, coarse, atol=1e-4)


@pytest.mark.parametrize("vocabulary", [None, 6])
@pytest.mark.parametrize("count", [2, 300], ids=["cell by cell", "through a table"])
def test_region_cues_match_their_definitions(vocabulary, count):
    random = np.random.default_rng(count)
    values = random.integers(6, size=(9, 14, 2)) if vocabulary else random.normal(size=(9, 14, 6))
    vectors = np.eye(6)[values].sum(axis=2) if vocabulary else values
    starts = random.integers((14, 9), size=(count, 2))
    cells = np.hstack([starts, random.integers(starts, (14, 9)) + 1])
    candidates = candidates_on(FeatureMap(values, (140, 90), vocabulary), 10.0 * cells)

    def unit(x0, y0, x1, y1):
        total = vectors[max(y0, 0) : y1, max(x0, 0) : x1].sum(axis=(0, 1))
        total = np.sqrt(total) if vocabulary else total
        return total / max(np.linalg.norm(total), 1e-12)

    described = zip(cells, Window().pool(candidates), Edges().pool(candidates), strict=True)
    for (x0, y0, x1, y1), window, edges in described:
        x, y = (x0 + x1) // 2, (y0 + y1) // 2
        quarters = [(x0, y0, x, y), (x, y0, x1, y), (x0, y, x, y1), (x, y, x1, y1)]
        expected = [unit(x0, y0, x1, y1), *(unit(*part) / 2 for part in quarters)]
        np.testing.assert_allclose(window, np.ravel(expected), atol=1e-4)
        dx, dy = (max(1, int(0.2 * side + 0.5)) for side in (x1 - x0, y1 - y0))
        strips = [
            (x0 - dx, y0, x0, y1),
            (x0, y0 - dy, x1, y0),
            (x1, y0, x1 + dx, y1),
            (x0, y1, x1, y1 + dy),
        ]
        np.testing.assert_allclose(
            edges, np.ravel([unit(*strip) / 2 for strip in strips]), atol=1e-4
        )


class Footing(SupervisedCue):
    """How far the box stands from where objects usually do, in any unit."""

    name, unit = "footing", 1.0

    def learn(self, images):
        self.usual = float(np.concatenate([image.object_xyxy[:, 3] for image in images]).mean())
        self.folds_seen = sorted({image.fold for image in images})

    def measure(self, candidates):
        return self.unit * (candidates.xyxy[:, [3]] - self.usual)


def test_a_new_cue_learns_is_saved_and_needs_no_scale(train, val, monkeypatch, tmp_path):
    monkeypatch.setitem(CUES, "footing", Footing)
    size, given = val.dataset[0].size, val.detections["1-0"]

    def fitted():
        return Rescorer(cues=["footing", "overlap"]).fit(train.dataset, train.detections)

    model = fitted()
    assert model.report_.cue_weights["footing"] > 0.1
    model.save(tmp_path / "model")
    expected = model.rescore(size, given)
    assert ctxdet.load(tmp_path / "model").rescore(size, given) == expected
    monkeypatch.setattr(Footing, "unit", 1024.0)
    np.testing.assert_allclose(fitted().rescore(size, given).scores, expected.scores, atol=1e-3)
    monkeypatch.setattr(Footing, "unit", np.nan)
    with pytest.raises(InputError, match="cue 'footing' must be finite"):
        fitted()
    monkeypatch.delitem(CUES, "footing")
    with pytest.raises(InputError, match="cue 'footing', which this program lacks"):
        ctxdet.load(tmp_path / "model")


def test_a_supervised_cue_never_describes_images_that_it_learned_from():
    candidates = candidates_on(FeatureMap(np.ones((1, 1, 1)), (9, 9)), [(1.0, 1, 5, 5)])
    images = [
        TrainingImage(candidates, np.ones(1, bool), candidates.xyxy, [0], fold) for fold in range(3)
    ]
    cue = Footing().fit(images)
    assert (cue.without_fold(images, 1).folds_seen, cue.folds_seen) == ([0, 2], [0, 1, 2])


def test_a_cue_sees_which_detector_proposed_a_box(train, val, monkeypatch):
    class ByOracle(Cue):
        name = "by oracle"

        def transform(self, candidates):
            return candidates.proposers[:, None] == "oracle"

    def with_proposers(part):
        named = {}
        for sample in part.dataset:
            found, truth = part.detections[sample.id], sample.truth
            right = [
                any(iou(box, other) > 0.5 for other in truth.xyxy[truth.labels == label])
                for box, label in zip(found.xyxy, found.labels, strict=True)
            ]
            named[sample.id] = found.with_scores(
                found.scores, proposer=np.where(right, "oracle", "guess")
            )
        return part.dataset, named

    monkeypatch.setitem(CUES, ByOracle.name, ByOracle)
    model = Rescorer(cues=[ByOracle.name]).fit(*with_proposers(train))
    assert ctxdet.evaluate(val.dataset, model.rescore_all(*with_proposers(val))).mean_ap > 0.9


def test_the_exponential_is_accurate_over_its_range():
    distances = np.linspace(0, 80, 100_003, dtype=np.float32)
    expected = np.exp(-distances.astype(float))
    _core.exponentiate(distances, 1)
    np.testing.assert_allclose(distances, expected, rtol=3e-7)


def test_labels_are_found_in_any_layout():
    labels = np.array(["cat", "", "猫", "ca", "cat", "cat", "a\0b", "catfish"])
    names = ["猫", "cat", "a\0b", "cats"]
    expected = [names.index(name) if name in names else -1 for name in labels.tolist()]
    assert _core.label_positions(labels, names).tolist() == expected
    assert _core.label_positions(labels.astype(object), names).tolist() == expected
    assert _core.label_positions(labels[::-2], names).tolist() == expected[::-2]
