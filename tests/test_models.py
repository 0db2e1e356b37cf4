"""What holds for every kind of model."""

import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors import safe_open
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import ctxdet
from ctxdet import InputError
from ctxdet._utils.records import write_record

KINDS = ["localizer", "hog", "rescorer", "paper"]
RELEASED = Path(__file__).parent / "models"


@pytest.fixture(params=KINDS)
def model(request):
    return request.getfixturevalue(request.param)


def apply(model, part, index=0):
    sample = part.dataset[index]
    if isinstance(model, ctxdet.Rescorer):
        return model.rescore(sample.image, part.detections[sample.id])
    return model.detect(sample.image)


def test_saving_and_pickling_keep_the_results(model, val, tmp_path):
    expected = apply(model, val)
    model.save(tmp_path / "a.ctxdet")
    loaded = ctxdet.load(tmp_path / "a.ctxdet")
    assert apply(loaded, val) == expected == apply(pickle.loads(pickle.dumps(model)), val)
    assert loaded.summary() == model.summary()
    loaded.save(tmp_path / "b.ctxdet")
    assert (tmp_path / "a.ctxdet").read_bytes() == (tmp_path / "b.ctxdet").read_bytes()


def test_clones_are_unfitted(model, val):
    fresh = clone(model).set_params(seed=3)
    assert fresh.get_params().keys() == model.get_params().keys()
    with pytest.raises(NotFittedError):
        apply(fresh, val)


def test_many_threads_can_share_a_model(model, val):
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda index: apply(model, val, index % 6), range(18)))
    assert together == 3 * [apply(model, val, index) for index in range(6)]


def test_the_thread_count_does_not_change_the_model(model, train, tmp_path):
    data = (
        (train.dataset[:30], train.detections)
        if isinstance(model, ctxdet.Rescorer)
        else (train.dataset[:12],)
    )
    for threads in (1, 3):
        with ctxdet.workers(threads):
            clone(model).fit(*data).save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.ctxdet")), ids=lambda path: path.stem)
def test_models_of_every_released_format_still_open(path, tmp_path):
    """Never write these files again: add new ones when the format changes."""
    expected, model = json.loads(path.with_suffix(".json").read_text()), ctxdet.load(path)
    image = RELEASED / "scene.png"
    if path.stem.endswith("vectors"):  # fitted on the mean colours of 8 x 8 pixels
        with Image.open(image) as picture:
            image = ctxdet.FeatureMap(
                np.asarray(picture.convert("RGB").reduce(8)) / 255 - 0.5, picture.size
            )
    found = (
        model.rescore(image, ctxdet.Detections(**expected["given"]))
        if "given" in expected
        else model.detect(image)[:1]
    )
    assert found.labels.tolist() == expected["labels"]
    np.testing.assert_allclose(found.xyxy, expected["xyxy"], atol=2)
    np.testing.assert_allclose(found.scores, expected["scores"], atol=0.03)
    assert model.summary()
    model.save(tmp_path / "migrated")
    assert ctxdet.load(tmp_path / "migrated").summary() == model.summary()


def test_a_model_file_is_plain_safetensors_with_named_arrays(rescorer, tmp_path):
    rescorer.save(tmp_path / "model")
    with safe_open(tmp_path / "model", "numpy") as file:
        description = json.loads(file.metadata()["ctxdet"])
        position = [cue["name"] for cue in description["second_stage"]["cues"]].index("overlap")
        assert file.get_tensor(f"second_stage.cues.{position}.scales").shape == (26,)
    assert (description["version"], description["model"]) == (3, "rescorer")


@pytest.mark.parametrize(
    "state", [{0: 1.0}, {"St. Bernard": np.ones(2)}, [np.ones(2)], np.array(["a"]), {1, 2}]
)
def test_what_would_not_come_back_the_same_is_not_saved(state, tmp_path):
    with pytest.raises(InputError, match=r"cannot save cues\.0\.learned"):
        write_record({"cues": [{"learned": state}]}, tmp_path / "model")


def test_settings_of_any_sequence_type_are_saved(train, tmp_path):
    settings = {"classes": np.array(["car"]), "cues": ("size",), "seed": np.int64(1)}
    ctxdet.Rescorer(**settings).fit(train.dataset, train.detections).save(tmp_path / "model")
    loaded = ctxdet.load(tmp_path / "model")
    assert (loaded.classes, loaded.cues, loaded.seed) == (["car"], ["size"], 1)


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_foreign_truncated_and_newer_files_are_named(tmp_path):
    good = RELEASED / "1-hog.ctxdet"
    (tmp_path / "cut").write_bytes(good.read_bytes()[:-200])
    (tmp_path / "pickle").write_bytes(pickle.dumps([1]))
    np.savez(tmp_path / "arrays.npz", a=[1])
    for name in ("cut", "pickle", "arrays.npz"):
        with pytest.raises(InputError, match=f"{name} is not a ctxdet model, or is damaged"):
            ctxdet.load(tmp_path / name)
    with pytest.raises(InputError, match="No such file"):
        ctxdet.load(tmp_path / "absent")
    write_record({"version": 99}, newer := tmp_path / "newer")
    with pytest.raises(InputError, match=r"version 99.*upgrade"):
        ctxdet.load(newer)


@pytest.mark.parametrize(
    ("good", "bad"), [(b"'shape'", b"'shape{"), (b"(7, 10, 32)", b"(1, 10, 32)")]
)
def test_a_damaged_array_header_is_noticed(tmp_path, good, bad):
    (tmp_path / "model").write_bytes((RELEASED / "1-hog.ctxdet").read_bytes().replace(good, bad))
    with pytest.raises(InputError, match="damaged"):
        ctxdet.load(tmp_path / "model")


@given(st.booleans(), st.data())
def test_a_damaged_file_never_loads_as_another_model(tmp_path_factory, is_old, data):
    expected = tmp_path_factory.getbasetemp() / "good.ctxdet"
    ctxdet.load(RELEASED / "1-hog.ctxdet").save(expected)
    good = (RELEASED / "1-hog.ctxdet" if is_old else expected).read_bytes()
    position = data.draw(
        st.integers(0, 900)
        | st.integers(0, len(good) - 1)
        | st.integers(len(good) - 300, len(good) - 1)
    )
    path = tmp_path_factory.getbasetemp() / "damaged.ctxdet"
    path.write_bytes(
        good[:position] + data.draw(st.binary(min_size=1, max_size=4)) + good[position + 1 :]
    )
    try:
        model = ctxdet.load(path)
    except InputError:
        return
    model.save(path)
    assert path.read_bytes() == expected.read_bytes()


@given(st.sampled_from(["1-hog", "1-localizer", "1-rescorer", "1-paper", "2-vectors"]), st.data())
def test_an_edited_description_loads_or_is_refused(tmp_path_factory, kind, data):
    def change(name, content):
        if not name.endswith(".json"):
            return content
        node = root = json.loads(content)
        while True:
            key = data.draw(
                st.sampled_from(list(node) if isinstance(node, dict) else range(len(node)))
            )
            if not (
                isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))
            ):
                node[key] = data.draw(
                    st.sampled_from(
                        [
                            None,
                            -1,
                            10**30,
                            "x",
                            [],
                            {},
                            {"array": 999},
                            {"class": "os", "state": {}},
                        ]
                    )
                )
                return json.dumps(root)
            node = node[key]

    path = rewritten(
        RELEASED / f"{kind}.ctxdet", tmp_path_factory.getbasetemp() / "edited.ctxdet", change
    )
    try:
        assert type(ctxdet.load(path)).__module__.startswith("ctxdet.")
    except InputError as error:
        assert "edited.ctxdet" in str(error)  # noqa: PT017 (either outcome is allowed)
