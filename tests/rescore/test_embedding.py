"""The C++ rescorer, and the programs in examples/embed, against Python."""

import contextlib
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ctxdet import InputError, Rescorer, _core
from ctxdet._utils.records import read_record, write_record
from ctxdet.cues.candidates import image_context
from ctxdet.features import extract
from extractors import patch_colours

SETTINGS = {
    "box cues": {"cues": ["geometry", "overlap", "classes", "size", "typicality"]},
    "vectors": {"features": patch_colours},
    "one class": {"classes": ["car"], "cues": ["size", "polar", "window", "image"]},
}


@pytest.fixture(scope="module", params=["rescorer", "paper", *SETTINGS])
def model(request, train):
    if request.param in SETTINGS:
        return Rescorer(**SETTINGS[request.param]).fit(train.dataset[:60], train.detections)
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    [path] = model.export(tmp_path_factory.mktemp("export") / "model")
    return path


def in_the_core(content, model, sample, found, move=True):
    embedded = _core.Rescorer(content)
    features = extract(model.extractor_, sample.image) if model.needs_pixels else None
    context = image_context(sample.size, features, None)
    return embedded.rescore(context, found.numbered(embedded.classes()), move, False)


def example(name, *arguments, text=""):
    folder = os.environ.get("CTXDET_EMBED_EXAMPLES") or pytest.skip("examples/embed is not built")
    output = subprocess.check_output(
        [Path(folder, name), *map(str, arguments)], input=text, text=True
    )
    rows = np.array([line.split() for line in output.splitlines()])
    return rows[:, -6:-1].astype(float), rows[:, -1].tolist()


@pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")
@pytest.mark.parametrize("move", [False, True])
def test_the_core_reads_the_file_and_gives_the_same_boxes(model, exported, val, move):
    for sample in val.dataset[:6]:
        found = val.detections[sample.id]
        xyxy, scores, _ = in_the_core(exported.read_bytes(), model, sample, found, move)
        expected = model.rescore(sample.image, found, move_boxes=move)
        assert np.array_equal(np.c_[xyxy, scores], np.c_[expected.xyxy, expected.scores])


@pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")
def test_the_rescoring_example_gives_the_same_boxes(model, exported, val, tmp_path):
    if model.features is patch_colours:
        pytest.skip("the example has no extractor of its own")
    for sample in val.dataset[:4]:
        found = val.detections[sample.id]
        Image.fromarray(sample.image).save(photo := tmp_path / "image.ppm")
        rows = zip(np.c_[found.xyxy, found.scores].tolist(), found.labels, strict=True)
        text = "".join(f"{' '.join(map(repr, row))} {label}\r\n\n" for row, label in rows)
        numbers, labels = example("rescore", exported, *sample.size, photo, text=text)
        expected = model.rescore(sample.image, found, move_boxes=True)
        np.testing.assert_allclose(numbers, np.c_[expected.xyxy, expected.scores], atol=1e-4)
        assert labels == found.labels.tolist()


def test_the_detecting_example_gives_the_same_boxes(localizer, val, tmp_path):
    localizer.export(tmp_path / "model")
    for sample in val.dataset[:5]:
        Image.fromarray(sample.image).save(tmp_path / "image.ppm")
        numbers, labels = example("detect", tmp_path / "model", tmp_path / "image.ppm")
        expected = localizer.detect(sample.image)
        np.testing.assert_allclose(numbers, np.c_[expected.xyxy, expected.scores], atol=1e-4)
        assert labels == expected.labels.tolist()


def test_unfit_input_is_refused(rescorer, localizer, val, tmp_path):
    localizer.export(tmp_path / "localizer")
    with pytest.raises(InputError, match="not a rescorer"):
        _core.Rescorer((tmp_path / "localizer").read_bytes())
    embedded = _core.Rescorer(rescorer.export(tmp_path / "model")[0].read_bytes())
    features, box = extract(rescorer.extractor_, val.dataset[0].image), [(0, 0, 9, 9)]
    for size, own, xyxy, score, message in (
        ((320, 200), None, box, 0.5, "needs the image"),
        ((0, 200), features, box, 0.5, "size"),
        ((320, 200), features, [(9, 0, 0, 9)], 0.5, "ends before it starts"),
        ((320, 200), features, [(0, 0, np.nan, 9)], 0.5, "finite"),
        ((320, 200), features, box, np.nan, "finite"),
    ):
        with pytest.raises(InputError, match=message):
            embedded.rescore(image_context(size, own, None), (xyxy, [score], [0]), True, False)


@settings(max_examples=int(os.environ.get("CTXDET_FUZZ_EXAMPLES", 50)))
@given(data=st.data())
def test_a_damaged_file_is_refused_or_does_no_harm(model, exported, val, data):
    good, sample = exported.read_bytes(), val.dataset[0]
    header = 8 + int.from_bytes(good[:8], "little")
    position = data.draw(st.integers(0, header) | st.integers(0, len(good) - 4))
    patch = data.draw(st.sampled_from([b"0", b"9", b"-", b"\xff\xff\xff\x7f", b"\0\0\x80\xff"]))
    found = val.detections[sample.id]
    try:
        damaged = good[:position] + patch + good[position + len(patch) :]
        _, scores, _ = in_the_core(damaged, model, sample, found)
    except InputError:
        return
    assert len(scores) == len(found)


ODD_VALUES = [None, -1, 0, 1, 3, 1000, 2**31 - 1, 10**30, 1e-30, 0.5, True, "heat", "chi2", [], {}]


def odd_arrays(array):
    return [
        array[:-1],
        array[..., :-1],
        array.T,
        array.ravel(),
        array[None],
        array.astype(np.int64),
        *(np.full(array.shape, value, np.float32) for value in (-1, 1e7, 1e38, np.nan)),
    ]


@settings(max_examples=int(os.environ.get("CTXDET_FUZZ_EXAMPLES", 50)))
@given(data=st.data())
def test_a_damaged_model_with_a_sound_header_is_refused_or_does_no_harm(model, exported, val, data):
    record = read_record(exported)
    node, key = record, data.draw(st.sampled_from(["second_stage"] * 8 + ["extractor", "classes"]))
    while isinstance(part := node[key], dict | list) and part and data.draw(st.integers(0, 9)) < 9:
        keys = list(part) if isinstance(part, dict) else range(len(part))
        node, key = part, data.draw(st.sampled_from(keys))
    odd = odd_arrays(part) if isinstance(part, np.ndarray) else ODD_VALUES
    node[key] = odd[data.draw(st.integers(0, len(odd) - 1))]
    write_record(record, path := exported.with_name("edited"))
    sample = val.dataset[0]
    found = val.detections[sample.id]
    with contextlib.suppress(InputError):
        assert len(in_the_core(path.read_bytes(), model, sample, found)[1]) == len(found)
