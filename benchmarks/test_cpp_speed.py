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
from test_features_speed import grey_of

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
    library.best_sum.restype = library.best_detection.restype = ctypes.c_double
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


@pytest.mark.parametrize("who", ["ctxdet", "VLFeat"])
def test_cpp_chi2_distances_of_200x200x1000(race, native, who):
    x, y = np.random.default_rng(0).random((2, 200, 1000), dtype=np.float32)
    found = np.empty((200, 200), dtype=np.float32)

    def ours():
        native.chi2_distances(address(x), address(y), *x.shape, address(found))
        return found

    distances = race(ours if who == "ctxdet" else lambda: peers.vlfeat_chi2(x, y))
    np.testing.assert_allclose(distances, ctxdet.chi2_distance(x, y), rtol=1e-4)


@pytest.mark.parametrize("who", ["ctxdet", "ctxdet in Python", "VLFeat's dense SIFT alone"])
def test_cpp_detect_at_500x375(race, native, inputs, tmp_path, who):
    model, pixels = inputs.localizer, np.ascontiguousarray(inputs.photos[1])
    model.export(tmp_path / "model")
    grey, vlfeat, path = grey_of(pixels), peers.VlfeatSift(pixels.shape), bytes(tmp_path / "model")
    if who.startswith("VLFeat"):
        assert len(race(lambda: vlfeat(grey)))
        return

    def embedded():
        return native.best_detection(path, address(pixels), *pixels.shape[:2])

    assert (
        race(embedded if who == "ctxdet" else lambda: model.detect(pixels).scores[0]) == embedded()
    )
