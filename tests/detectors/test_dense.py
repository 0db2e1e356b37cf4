"""The dense head, as a detector and as a second opinion. These need the `deep` extra."""

import json
import logging
import pickle
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import ctxdet
from ctxdet import Detections, InputError, Localizer, Rescorer, _core, evaluate
from ctxdet._utils import progress
from ctxdet.cli import main
from ctxdet.cues.candidates import image_context
from ctxdet.data.boxes import paired_iou
from ctxdet.features import FeatureMap
from ctxdet.features.source import FeatureSource
from ctxdet.learn.dense import DenseHead, Lessons
from extractors import patch_colours

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.skipif(not find_spec("openvino"), reason="it is part of the deep extra"),
    pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning"),
]


@pytest.fixture(scope="module", autouse=True)
def brief_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctxdet.learn.dense.training._MOST_PASSES", 4)
        patch.setattr("ctxdet.detectors.localizer.rare_classes._RARE", 0)
        yield


def half_size(pixels):
    return patch_colours(np.asarray(Image.fromarray(pixels).resize((160, 104))))


@pytest.fixture(scope="module")
def detector(train):
    return Localizer(features=half_size, dense_head=True).fit(train.dataset)


def without_boats_on_the_left(part):
    return {
        key: found[(found.labels != "boat") | (found.xyxy[:, 0] > 130)]
        for key, found in part.detections.items()
    }


@pytest.fixture(scope="module")
def opinionated(train):
    taught = without_boats_on_the_left(train)
    model = Rescorer(features=half_size)
    return model.fit(train.dataset[:50], taught, learn_from=train.dataset[50:])


def test_it_detects_and_its_summary_forecasts_how_well(detector, val, tmp_path):
    found = dict(detector.detect_all(val.dataset))
    result = evaluate(val.dataset, found, "voc")
    assert result.mean_ap > 0.7
    assert np.mean(list(detector.report_.ap.values())) == pytest.approx(result.mean_ap, abs=0.2)
    assert "held-out images" in detector.summary()
    kept = sum((own.scores >= detector.threshold_).sum() for own in found.values())
    assert kept == pytest.approx(sum(len(sample.truth) for sample in val.dataset), rel=0.3)

    detector.save(tmp_path / "model")
    loaded, sample = ctxdet.load(tmp_path / "model", features=half_size), val.dataset[0]
    assert loaded.detect(sample.image) == found[sample.id]
    assert pickle.loads(pickle.dumps(detector)).detect(sample.image) == found[sample.id]
    with pytest.raises(InputError, match="only in Python"):
        _core.Localizer((tmp_path / "model").read_bytes())
    with pytest.raises(InputError, match="dense_head=False"):
        detector.explain(sample.image, found[sample.id], 0)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (3, 2), (90, 70)])
def test_maps_of_any_size(detector, shape):
    size = (8 * shape[1], 8 * shape[0])
    found = detector.detect(FeatureMap(np.random.default_rng(0).random((*shape, 6)), size))
    assert np.all((found.xyxy >= 0) & (found.xyxy <= size * 2))


def test_the_search_joins_it_for_rare_classes(train, val, monkeypatch):
    monkeypatch.setattr("ctxdet.detectors.localizer.rare_classes._RARE", 30)
    model = Localizer(["car"], features=half_size, dense_head=True, cost=1, theta=0.5)
    model.fit(train.dataset[:24])
    assert list(model.kernel_weights_) == ["car"]
    assert evaluate(val.dataset, model.detect_all(val.dataset), "voc", ["car"]).mean_ap > 0.4


def test_a_member_never_sees_its_fold_and_threads_change_nothing(train):
    samples, folds = train.dataset[:8], [0, 1, 2, 3] * 2
    source = FeatureSource.fitted(half_size, None, samples, None, None, 0)
    lessons, state = Lessons.read(source, samples, folds, ["boat", "car"], 0), torch.get_rng_state()
    lies = [own._replace(xyxy=own.xyxy / 2) if own.fold == 0 else own for own in lessons.images]
    with ctxdet.workers(1):
        honest = DenseHead().fit(lessons, 0)
    with ctxdet.workers(3):
        misled = DenseHead().fit(replace(lessons, images=lies), 0)
    pairs = zip(honest.members, misled.members, strict=True)
    alike = [np.array_equal(first["stem weight"], second["stem weight"]) for first, second in pairs]
    assert alike == [True, False, False, False]
    assert torch.equal(state, torch.get_rng_state())


def test_giou_matches_its_definition():
    from ctxdet.learn.dense.loss import _giou_loss

    corners = np.random.default_rng(0).random((2, 50, 2, 2))
    first, second = np.sort(corners, axis=2).reshape(2, 50, 4) * 30
    oracle = pytest.importorskip("torchvision.ops").generalized_box_iou_loss
    first, second = torch.tensor(first), torch.tensor(second)
    np.testing.assert_allclose(_giou_loss(first, second), oracle(first, second), atol=1e-5)


def test_augmented_boxes_stay_on_their_cells():
    from ctxdet.learn.dense import Lesson
    from ctxdet.learn.dense.batches import augmented

    codes, random = np.zeros((40, 50, 1), np.int8), np.random.default_rng(0)
    codes[10:30, 15:27] = 100
    lesson = Lesson(codes, np.array([(15.0, 10, 27, 30)]), np.zeros(1, int), np.zeros(1, bool), 0)
    for _ in range(40):
        batch = augmented([lesson], np.ones(1), 32, 1.0, random)
        rows, columns = np.nonzero(batch.maps[0, ..., 0].numpy() > 60)
        if len(rows) and not batch.ignored.all():
            lit = np.array([(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)])
            assert paired_iou(lit, batch.xyxy.numpy()) > 0.8


def test_words_are_refused(train, words):
    with pytest.raises(InputError, match="needs vectors"):
        Localizer(features=words, dense_head=True).fit(train.dataset[:4])
    with pytest.raises(InputError, match="learn_from is for"):
        Rescorer(cues=["size"]).fit(train.dataset, train.detections, learn_from=train.dataset)


def test_a_second_opinion_adds_what_the_detector_missed(opinionated, val):
    given = without_boats_on_the_left(val)
    plain, added = (
        dict(opinionated.rescore_all(val.dataset, given, add_boxes=add)) for add in (False, True)
    )
    aps = [evaluate(val.dataset, own, "voc").ap["boat"] for own in (given, plain, added)]
    assert aps[0] < aps[1] < aps[2] - 0.15
    for key, found in given.items():
        assert added[key][: len(found)] == plain[key]
        assert set(added[key].proposers[len(found) :]) <= {"dense"}
    report = opinionated.report_
    assert report.gain_with_added_boxes.ap50.value > report.gain.ap50.value + 0.05
    assert "and boxes added" in opinionated.summary()


def test_added_boxes_come_last_with_blank_columns(opinionated, val, tmp_path, rescorer):
    sample = next(own for own in val.dataset if "boat" in own.truth.labels)
    given = Detections([(0, 0, 9, 9)], [0.3], "car", {"track": [7], "note": np.array([{}])})
    opinionated.save(tmp_path / "model")
    loaded = ctxdet.load(tmp_path / "model", features=half_size)
    found = loaded.rescore(sample.image, given, add_boxes=True)
    assert found == opinionated.rescore(sample.image, given, add_boxes=True)
    assert (found.data["track"][:2].tolist(), found.data["note"][:2].tolist()) == (
        [7, -1],
        [{}, None],
    )
    assert len(loaded.rescore(sample.image, Detections.empty(), add_boxes=True))
    why = loaded.explain(sample.image, given, -1)
    assert why.after == pytest.approx(found.scores[0], rel=1e-4)
    assert "opinion" in why.contributions
    with pytest.raises(InputError, match="only a second opinion"):
        rescorer.rescore(sample.image, given, add_boxes=True)


def test_a_copy_among_the_other_images_keeps_its_fold(train):
    from ctxdet.rescore.describing import TrainingData
    from ctxdet.rescore.second_opinion import _folds_of

    data = TrainingData.of(train.dataset[:40], train.detections, "logit", 0)
    folds = _folds_of(train.dataset[30:60], data)
    assert folds[:10].tolist() == data.folds[30:].tolist()
    assert np.mean(folds[10:] == -1) > 0.7


def test_the_commands_take_a_network_and_another_split(on_disk, tmp_path, monkeypatch, capsys):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "network")
    monkeypatch.setattr("ctxdet.learn.dense.training._MOST_PASSES", 0.3)
    monkeypatch.setattr("ctxdet.features.backbone._PATCHES_ON_A_SMALL_OBJECT", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    common = [on_disk / "coco", "--split", "val", "--detections", on_disk / "coco-val"]
    for line in (
        [
            "train-rescorer",
            *common,
            "--learn-from",
            "train",
            "--network",
            tmp_path / "network",
            "-o",
            tmp_path / "model",
        ],
        [
            "rescore",
            tmp_path / "model",
            *common,
            "--add-boxes",
            "--move-boxes",
            "-o",
            tmp_path / "out.json",
        ],
    ):
        assert main(list(map(str, line))) == 0
    output = capsys.readouterr()
    assert "and boxes added" in output.out
    assert "dense head 1: 1 of" in output.err
    assert not logging.getLogger("ctxdet").handlers
    old, new = (
        json.loads(path.read_text()) for path in (on_disk / "coco-val", tmp_path / "out.json")
    )
    assert [row["image_id"] for row in new[: len(old)]] == [row["image_id"] for row in old]


def test_the_exported_head_and_the_core_give_the_same_boxes(opinionated, val, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model, head = opinionated.export(tmp_path / "model.ctxdet")
    embedded, session = _core.Rescorer(model.read_bytes()), runtime.InferenceSession(head)
    given = without_boats_on_the_left(val)
    for sample, rows in zip(val.dataset[:6], [13, 13, 13, 9, 1, 30], strict=True):
        values = np.resize(half_size(sample.image).astype(np.float32), (rows, 20, 6))
        features, found = FeatureMap(values, sample.size), given[sample.id]
        shares, log_odds, labels = session.run(None, {"map": values})
        context = image_context(
            sample.size, features, (shares * (sample.size * 2), log_odds, labels)
        )
        xyxy, scores, _ = embedded.rescore(context, found.numbered(embedded.classes()), True, True)
        expected = opinionated.rescore(features, found, move_boxes=True, add_boxes=True)
        np.testing.assert_allclose(xyxy, expected.xyxy, atol=0.1)
        np.testing.assert_allclose(scores, expected.scores, atol=0.01)
    with pytest.raises(InputError, match="exported head"):
        embedded.rescore((*context[:2], None), found.numbered(embedded.classes()), True, True)
    assert opinionated.export(tmp_path / "model.ctxdet") == [model, head]  # it knows its own files
