"""No input crashes the interpreter, and no failure harms a file."""

import contextlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctxdet
from ctxdet import InputError, _core
from ctxdet.cues import CUES

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::numpy.exceptions.ComplexWarning"
)

integers = st.sampled_from([1, 1, 1, 2, 2, 3, 4, 7, 0, -1, 1001, 2**31 - 1, -(2**31), 2**40])
reals = st.sampled_from([0.5, 0.5, 1.0, 1.2, 1.2, 2.0, 0.0, -1.0, 1e-300, 1e300, np.inf, np.nan])
junk = st.sampled_from(
    [None, "text", b"\0" * 9, 3, [[1, 2], [3]], {}, np.array([["a"]]), np.array([[None]])]
)


@st.composite
def arrays(draw, *shape):
    """Mostly of the shape asked for (None: any length), but of any type, layout and content."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    if random.random() < 0.03:
        return draw(junk)
    lengths = [
        random.choice([0, 1, 2, 3, 9, 17, 40], p=[0.04, *[0.16] * 6])
        if n is None or random.random() < 0.03
        else n
        for n in shape
    ]
    values = random.uniform(random.choice([0, 0, -4]), 4, lengths[random.random() < 0.03 :])
    if shape[-1] == 4 and values.ndim:
        values.sort(axis=-1)  # so that boxes are often valid
    if values.size and random.random() < 0.15:
        values.flat[random.integers(values.size)] = random.choice(
            [np.nan, np.inf, -1e308, 1e38, 2**31 - 1, 65535]
        )
    values = values.astype(
        random.choice(["f8", "f4", "f4", "f2", ">f8", "i8", "i4", "u1", "u2", "?", "c8"])
    )
    layout = random.integers(4)
    if layout == 0:
        values = np.asfortranarray(values)[::-1]
    elif layout == 1:  # unaligned and read-only
        values = np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(
            values.shape
        )
    return values


image, boxes, flat = arrays(None, None) | arrays(None, None, 3), arrays(None, 4), arrays(9, 17)
cells, vocabulary = arrays(None, None, 5), st.sampled_from([None, None, 5, 5, 0, -1, 2**31 - 1])
some = lambda strategy: st.lists(strategy, max_size=3)  # noqa: E731
layouts = st.tuples(arrays(5), reals, reals, st.just(1) | integers)
usually = lambda value, other: st.one_of(*[st.just(value)] * 5, other)  # noqa: E731

real_pairs = st.tuples(reals, reals)


labels = usually(np.array([0, 1, 2, 2, 0]), arrays(5))
columns = st.tuples(arrays(5, 4), arrays(5), labels)


def measure(name, *arguments):
    shapes = {"means": (3, 4), "deviations": (3, 4), "rates": (3, 2), "affinities": (3, 3)}
    shapes |= {"mean": 7, "deviation": 7, "probe": (6, 3)}
    record = {"name": name, "slots": [0, 1, 1], "directions": 4, "radii": [0.5, 1]}
    record |= {"unit_length": True, "has_opinion": True}
    named = {key: np.ones(shape, np.float32) for key, shape in shapes.items()}
    return _core.Measure(json.dumps(record), named)(*arguments)


def score_head(kernel, landmarks, coefficients, rows, labels, priors):
    term = {"cues": ["a"], "kernel": kernel, "width": 1, "labels": [0, 1], "constants": [0, 0]}
    record = {"slopes": [1, 1], "biases": [0, 0], "terms": [term], "confidences": []}
    named = {"terms.0.landmarks": landmarks, "terms.0.coefficients": coefficients}
    return _core.ScoreHead(json.dumps(record), named)({"a": rows}, labels, priors, 1)


def box_head(weights, biases, rows, *rest):
    named = {"terms.0.weights": weights, "biases": biases}
    return _core.BoxHead('{"terms": [{"cue": "a"}]}', named)({"a": rows}, *rest)


BINDINGS = {
    "any_negative": (_core.any_negative, image),
    "to_grey": (_core.to_grey, image),
    "dense_sift": (_core.dense_sift, arrays(None, None), integers, integers, st.booleans()),
    "extract_descriptors": (_core.extract_descriptors, image, integers, some(integers)),
    "assign": (lambda c, x: _core.Codebook(c, None).assign(x), arrays(None, 9), arrays(None, 9)),
    "extract_words": (
        lambda c, *rest: _core.Codebook(c, None).extract_words(*rest),
        arrays(None, 128),
        image,
        integers,
        some(integers),
        st.booleans(),
    ),
    "integral": (lambda *a: _core.IntegralHistogram(*a[:2]).sums(a[2]), cells, vocabulary, boxes),
    "box_sums": (_core.box_sums, cells, vocabulary, boxes),
    "score_maps": (_core.score_maps, cells, vocabulary, arrays(None, 5), integers),
    "polar": (
        _core.polar_descriptors,
        cells,
        vocabulary,
        usually((9, 9), st.tuples(reals, reals)),
        boxes,
        integers,
        some(reals).map(sorted),
    ),
    "chi2": (_core.chi2_distances, arrays(None, 40), arrays(None, 40), integers),
    "exponentiate": (_core.exponentiate, arrays(None, None), reals),
    "measure": (
        measure,
        st.sampled_from([*CUES, "votes", "edges", "shape"]),
        st.tuples(
            real_pairs, st.none() | st.tuples(cells, vocabulary, real_pairs), st.none() | columns
        ),
        *(arrays(5, 4), labels, arrays(5), arrays(5), arrays(5), usually(2, integers)),
    ),
    "cue_columns": (_core.Prior("log", True, 0, 1).cue_columns, columns, integers),
    "canonical_order": (_core.canonical_order, columns, arrays(None)),
    "missed_boxes": (_core.missed_boxes, columns, columns, reals, reals),
    "suppress_by_class": (_core.suppress_by_class, columns, some(reals), reals),
    "coverage": (_core.coverage, reals, reals, integers),
    "probe_cells": (_core.probe_cells, cells),
    "extremes": (_core.LabelIndex(["1"]).extremes, arrays(5, 4), arrays(5), arrays(5)),
    "rival_ious": (
        *(_core.LabelIndex(["1"]).rival_ious, arrays(5, 4), arrays(5), arrays(5), reals, integers),
    ),
    "forest_sums": (_core.forest_sums, *[arrays(2, 31)] * 2, arrays(2, 63), arrays(None, 5)),
    "logistic_loss": (_core.logistic_loss, arrays(5, 19), *[arrays(5)] * 3, arrays(19), integers),
    "snap_to_cells": (_core.snap_to_cells, boxes, st.tuples(integers, integers), real_pairs),
    "ring_bounds": (_core.ring_bounds, boxes, reals, st.tuples(integers, integers)),
    "score_head": (
        score_head,
        st.sampled_from(["linear", "gaussian", "chi2"]),
        *(arrays(3, 3), arrays(2, 3), arrays(5, 3) | arrays(1, 3), arrays(5), arrays(5)),
    ),
    "box_head": (
        box_head,
        *(arrays(2, 4, 3), arrays(2, 4), arrays(5, 3), arrays(5), arrays(1, 2), arrays(5, 4)),
    ),
    "suppress": (_core.suppress, arrays(5, 4), arrays(5), reals, integers),
    "match_boxes": (
        _core.match_boxes,
        st.tuples(arrays(5, 4), arrays(5), arrays(5)),
        st.tuples(arrays(3, 4), usually([0, 1, 1], arrays(3)), arrays(3)),
        arrays(3),
    ),
    "label_positions": (
        _core.label_positions,
        arrays(None)
        | some(st.text(max_size=2)).map(lambda texts: np.array(texts, dtype=str)[::-1]),
        some(st.text(max_size=2)),
    ),
    "hog_levels": (_core.hog_levels, image, reals, reals, integers, integers, integers),
    "hog_responses": (_core.hog_responses, arrays(None, None, 32), arrays(None, None, 32)),
    "joint_features": (
        lambda *a: _core.SearchGrid(*a[:2], 32).joint_features(*a[2:]),
        cells,
        vocabulary,
        layouts,
        usually([0, 0, 1, 1], st.tuples(*[integers] * 4)),
    ),
    "joint_maps": (
        lambda *a: _core.SearchGrid(*a[:2], 32).joint_maps(*a[2:]),
        cells,
        vocabulary,
        layouts,
        arrays(2, 6),
    ),
    "grid_best_box": (
        lambda *a: _core.SearchGrid(*a[:2], 32).best_box(*a[2:]),
        cells,
        vocabulary,
        layouts,
        arrays(2, 6),
        boxes,
        reals,
    ),
    "search": (
        *(_core.search, flat, reals, st.integers(-1, 3), usually(0.3, reals)),
        st.fixed_dictionaries(
            {"budget": usually(9, reals), "max_splits": usually(10**6, integers)},
            optional={
                "threshold": reals,
                "context": flat,
                "pyramid": some(st.tuples(integers, some(flat))),
                "truths": boxes,
                "loss_weight": reals,
                "min_size": st.tuples(integers, integers),
                "max_size": st.tuples(integers, integers),
                "aspect": real_pairs,
                "mask": flat,
                "min_score": reals,
                "bound": st.sampled_from(["paper", "strips"]),
            },
        ),
    ),
}


@pytest.mark.parametrize("name", BINDINGS)
@given(data=st.data())
def test_a_binding_returns_or_raises_and_leaves_its_input_alone(name, data):
    function, *strategies = BINDINGS[name]
    arguments = [data.draw(strategy) for strategy in strategies]
    given_arrays = [
        array for array in arguments if isinstance(array, np.ndarray) and name != "exponentiate"
    ]
    before = [array.tobytes() for array in given_arrays]
    with contextlib.suppress(ValueError, TypeError, RuntimeError):  # the last for a failed cast
        function(*arguments)
    assert [array.tobytes() for array in given_arrays] == before


@pytest.fixture(scope="module")
def exported(localizer, tmp_path_factory):
    localizer.export(path := tmp_path_factory.mktemp("export") / "model")
    return path.read_bytes()


@given(data=st.data())
def test_a_damaged_export_is_refused_or_harmless(exported, words, val, data):
    header_end = 8 + int.from_bytes(exported[:8], "little")
    position = data.draw(st.integers(0, header_end) | st.integers(0, len(exported) - 1))
    byte = data.draw(st.sampled_from([b"\xff", b"0", b"9", b"-", b"e", b" "]))
    start, end = exported[:position], exported[position + 1 :]
    damaged = data.draw(st.sampled_from([start, start + byte + end, start + byte + end]))
    features = words(val.dataset[0].image[:60, :60])
    with contextlib.suppress(InputError):
        xyxy, _, _ = _core.Localizer(damaged).detect(features.values, features.vocabulary, (60, 60))
        assert len(damaged) > len(exported) - 5  # it does not read the checksum at the end
        assert ((xyxy >= 0) & (xyxy <= 60 + 1e-9)).all()


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, timeout=120
    )


@pytest.mark.parametrize("level", _core.simd_levels())
def test_the_environment_chooses_the_vector_level(level):
    assert (
        python(
            "from ctxdet import _core; print(_core.simd_level())", CTXDET_SIMD=level
        ).stdout.strip()
        == level
    )


def test_an_impossible_vector_level_is_named():
    assert (
        "CTXDET_SIMD is 'mmx'"
        in python("import ctxdet; ctxdet.best_box([[-1]])", CTXDET_SIMD="mmx").stderr
    )


@pytest.mark.skipif(
    sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="caps the address space"
)
@pytest.mark.parametrize(
    "call",
    [
        "ctxdet.best_box(huge(40_000, 40_000))",
        "ctxdet.best_box(huge(1, 200_000))",
        "ctxdet.best_box(huge(7000, 7000), huge(7000, 7000))",
        "ctxdet.features.dense_sift(huge(50_000, 50_000))",
        "ctxdet.features.dense_sift(np.zeros((9000, 9000), 'u1'), step=1)",
        "ctxdet.chi2_distance(huge(10**6, 2))",
        "ctxdet.features.IntegralHistogram(ctxdet.FeatureMap(np.zeros((999, 999), int), (9, 9), 60_000))",
        "ctxdet.read_dataset(sparse('a.json', 2**33))",
        "ctxdet.features.dense_sift(vast_png())",
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path, call):
    code = f"""
import os, resource, sys, numpy as np, ctxdet, ctxdet.features, ctxdet.io
os.chdir(sys.argv[1])
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
huge = lambda *shape: np.broadcast_to(np.float32(1), shape)
sparse = lambda name, size: (open(name, "w").truncate(size), name)[1]
vast_png = lambda: (open("a.pgm", "w").write("P5 60000 60000 255 "), "a.pgm")[1]
try:
    {call}
except ctxdet.InputError:
    print("refused")
"""
    result = python(code, tmp_path, OPENBLAS_NUM_THREADS="1")
    assert result.stdout == "refused\n", result.stderr


FAILURES = {
    "full disk": "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900))",
    "killed": "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900)); resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
    "Ctrl-C": "signal.signal(signal.SIGINT, signal.default_int_handler); os.rename = lambda *_: signal.raise_signal(signal.SIGINT)",
}


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX limits")
@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("output", ["model", "found.json", "found/comp4_det_val_car.txt"])
def test_a_failed_write_leaves_the_old_file(on_disk, hog, tmp_path, failure, output):
    hog.save(tmp_path / "hog")
    old = tmp_path / "out" / output
    target = old.parent if "/" in output else old
    if output == "model":
        hog.save(target)
    else:
        ctxdet.write_detections(
            {}, target, ctxdet.read_dataset(on_disk / "voc", "val"), classes=["car"]
        )
    before = old.read_bytes()
    line = ["detect", tmp_path / "hog", on_disk / "voc", "--split", "val", "-o", target]
    if output == "model":
        line = [
            "train-rescorer",
            on_disk / "voc",
            "--split",
            "val",
            "--detections",
            on_disk / "voc-val",
            "--cues",
            "overlap",
            "-o",
            target,
        ]
    code = f"import os, resource, signal, sys; from ctxdet.cli import main; {FAILURES[failure]}; sys.exit(main())"
    result = python(code, *line, PYTHONDONTWRITEBYTECODE="1")
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert old.read_bytes() == before
    assert failure != "full disk" or f"{target}: File too large" in result.stderr
    left = [path.name for path in old.parent.iterdir() if path != old and path.name != ".ctxdet"]
    assert all(name.endswith(".part") for name in left) if failure == "killed" else left == []


def test_without_the_extra_the_error_gives_the_install_command(on_disk, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from ctxdet.cli import main; sys.exit(main())"
    result = python(
        code, "train", on_disk / "voc", "--features", "dinov2", "-o", tmp_path / "model"
    )
    assert (
        result.stderr
        == """error: A network needs the 'deep' extra: run pip install ".[deep]" in a clone of ctxdet\n"""
    )
    assert issubclass(ctxdet.errors.MissingExtraError, ImportError)
