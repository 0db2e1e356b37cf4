"""The C++ interface, as a program that embeds the library calls it."""

import ctypes
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import ctxdet
import peers
from inputs import SIZES, synthetic_map
from peers import address
from rivals.words import grey_of, library_words

REPEATS = 20


@pytest.fixture(scope="module")
def native():
    source, build = Path(__file__).parent / "native", peers.BUILD / "native"
    eigen = f"-DCMAKE_PREFIX_PATH={sysconfig.get_path('purelib')}"
    for step in (
        ["-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release", eigen],
        ["--build", build, "-j2"],
    ):
        subprocess.run(["cmake", *step], check=True)
    library = ctypes.CDLL(str(build / "libnative.so"))
    for function in (library.best_sum, library.best_detection, library.first_new_score):
        function.restype = ctypes.c_double
    return library


@pytest.mark.parametrize("who", ["ctxdet", "dlib"])
@pytest.mark.parametrize("size", ["64x64", "500x375"])
@pytest.mark.parametrize("kind", ["heat", "points"])
def test_cpp_best_box(race, native, kind, size, who):
    problems = [synthetic_map(kind, SIZES[size][::-1], seed) for seed in range(100, 116)]

    def search(inside):
        if who == "dlib":
            return peers.dlib_best_sum(inside, REPEATS)
        return native.best_sum(address(inside), *inside.shape, REPEATS)

    scores = race(lambda: list(map(search, problems)), REPEATS * len(problems))
    assert scores == pytest.approx([ctxdet.best_box(inside).score for inside in problems])


@pytest.mark.parametrize("who", ["ctxdet", "VLFeat"])
def test_cpp_dense_sift_at_500x375(race, native, inputs, who):
    grey = grey_of(inputs.photos[1])
    expected, vlfeat = ctxdet.features.dense_sift(grey)[0], peers.VlfeatSift(grey.shape)
    found = np.empty_like(expected)

    def ours():
        native.dense_sift(address(grey), *grey.shape, address(found))
        return found

    assert (
        np.abs(race(ours if who == "ctxdet" else lambda: vlfeat(grey)[0]) - expected).mean() < 1e-3
    )


@pytest.mark.parametrize("who", ["ctxdet", "a vectorised C++ loop"])
def test_cpp_chi2_distances_of_200x200x1000(race, native, who):
    x, y = np.random.default_rng(0).random((2, 200, 1000), dtype=np.float32)
    found = np.empty((200, 200), dtype=np.float32)

    def ours():
        native.chi2_distances(address(x), address(y), *x.shape, address(found))
        return found

    distances = race(ours if who == "ctxdet" else lambda: peers.looped_chi2(x, y))
    np.testing.assert_allclose(distances, ctxdet.chi2_distance(x, y), rtol=1e-4)


@pytest.mark.parametrize("who", ["ctxdet", "ctxdet in Python", "VLFeat and NumPy, the words alone"])
def test_cpp_detect_at_500x375(race, native, inputs, tmp_path, who):
    model, pixels = inputs.default_localizer, np.ascontiguousarray(inputs.photos[1])
    model.export(tmp_path / "model")
    path = bytes(tmp_path / "model")
    if who.startswith("VLFeat"):
        assert len(race(lambda: library_words(model.extractor_, pixels)))
        return

    def embedded():
        return native.best_detection(path, address(pixels), *pixels.shape[:2])

    score = race(embedded if who == "ctxdet" else lambda: model.detect(pixels).scores[0])
    assert score == pytest.approx(embedded())


@pytest.mark.parametrize("who", ["ctxdet", "ctxdet in Python"])
def test_cpp_rescoring_50_real_candidates_by_box_cues(race, native, inputs, tmp_path, who):
    model, images = inputs.box_rescorer(20), inputs.images_with_about(50, 20)
    path = bytes(model.export(tmp_path / "model")[0])
    tables = [
        (size, np.column_stack(own.numbered(model.second_stage_.classes))) for size, own in images
    ]
    jobs = [(path, *size, address(table), len(table), REPEATS) for size, table in tables]

    def in_python():
        return [model.rescore(*image).scores[0] for image in images]

    if who == "ctxdet":
        scores = race(lambda: [native.first_new_score(*job) for job in jobs], REPEATS * len(jobs))
        assert scores == pytest.approx(in_python())
    else:
        assert race(in_python, len(images))
