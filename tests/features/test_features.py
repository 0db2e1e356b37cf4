import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import oracles
from ctxdet import FeatureMap, InputError, Localizer, _core
from ctxdet.detectors.hog.scan import HogPyramid, Template
from ctxdet.errors import UnreadableImageWarning
from ctxdet.features import Codebook, Extractor, IntegralHistogram, SiftWords, dense_sift, extract

seeds = st.integers(0, 2**32 - 1)


def random_map(random, rows=13, columns=17):
    size = tuple(random.integers(20, 200, 2).tolist())
    if random.random() < 0.5:
        return FeatureMap(random.normal(size=(rows, columns, random.integers(1, 80))), size)
    vocabulary = int(random.integers(1, 200))
    return FeatureMap(
        random.integers(vocabulary, size=(rows, columns, random.integers(1, 4))), size, vocabulary
    )


def as_vectors(features):
    return (
        np.eye(features.vocabulary)[features.values].sum(axis=2)
        if features.vocabulary
        else features.values
    )


@pytest.mark.parametrize(("step", "bin_size"), [(4, 4), (1, 2), (3, 5), (7, 1), (20, 3)])
def test_sift_follows_its_definition(step, bin_size):
    grey = np.random.default_rng(0).random((31, 45), dtype=np.float32)
    descriptors, centres = dense_sift(grey, step, bin_size)
    assert descriptors == pytest.approx(oracles.dense_sift(grey, step, bin_size), abs=0.01)
    assert centres[0].tolist() == [1.5 * bin_size] * 2
    assert (centres[1] - centres[0]).tolist() == [step, 0]


@pytest.mark.parametrize(("step", "bin_size"), [(4, 4), (3, 8), (5, 3)])
def test_sift_agrees_with_vlfeat(step, bin_size, val):
    from peers import VlfeatSift

    grey = _core.to_grey(val.dataset[0].image)
    try:
        vlfeat = VlfeatSift(grey.shape, step, bin_size)
    except OSError:
        pytest.skip("VLFeat is not installed")
    (ours, centres), (theirs, their_centres) = dense_sift(grey, step, bin_size), vlfeat(grey)
    assert np.array_equal(centres, their_centres)
    assert np.abs(ours - theirs).max() < 1e-3


def test_sift_of_small_flat_and_colour_images():
    assert dense_sift(np.zeros((12, 40), np.uint8))[0].shape == (0, 128)
    assert not dense_sift(np.full((20, 20), 7, np.uint8))[0].any()
    grey = np.random.default_rng(0).integers(256, size=(30, 30), dtype=np.uint8)
    assert np.array_equal(dense_sift(grey)[0], dense_sift(np.dstack([grey] * 3))[0])
    plain, rooted = dense_sift(grey)[0], dense_sift(grey, root=True)[0]
    assert rooted == pytest.approx(np.sqrt(plain / plain.sum(axis=1, keepdims=True)), abs=1e-5)


@given(
    seeds,
    st.integers(1, 300),
    st.integers(1, 150),
    st.sampled_from([1e-4, 1, 1e4]),
    st.sampled_from([0, 50]),
)
def test_assignment_finds_the_nearest_centre(seed, words, dimension, scale, offset):
    random = np.random.default_rng(seed)
    centres, points = (
        scale * (offset + random.normal(size=(n, dimension))).astype("f") for n in (words, 70)
    )
    distances = cdist(points, centres)
    chosen = distances[np.arange(70), Codebook(centres).assign(points)]
    assert chosen == pytest.approx(distances.min(axis=1), rel=1e-4, abs=1e-5 * scale)


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 70), st.integers(0, 300))
def test_a_tree_takes_the_nearest_centre_of_the_nearest_branch(seed, branches, share, count):
    random = np.random.default_rng(seed)
    roots, centres, points = (
        random.normal(size=(n, 20)) for n in (branches, branches * share, count)
    )
    distances = cdist(points, centres)
    distances[cdist(points, roots).argmin(axis=1)[:, None] != np.arange(len(centres)) // share] = (
        np.inf
    )
    assert Codebook(centres, roots).assign(points).tolist() == distances.argmin(axis=1).tolist()


def test_kmeans_finds_separate_clusters():
    random = np.random.default_rng(0)
    points = (np.eye(4)[random.integers(4, size=2000)] + random.normal(0, 0.02, (2000, 4))).astype(
        "f"
    )
    assert cdist(np.eye(4), Codebook.learn(points, 16).centres).min(axis=1).max() < 0.06


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (61, 45, 3), (900, 1300, 3)])
def test_words_tile_any_image_and_survive_pickling(words, shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    features = words(pixels)
    assert features.image_size == (shape[1], shape[0])
    assert features.columns == max(1, int(min(shape[1], 500) / 4 + 0.5))
    assert np.array_equal(pickle.loads(pickle.dumps(words))(pixels).values, features.values)


def test_words_sit_on_the_pixels_that_they_describe(words):
    pixels = np.full((96, 96, 3), 128, np.uint8)
    pixels[40:56, 40:56] = np.random.default_rng(0).integers(256, size=(16, 16, 3))
    for layer in np.moveaxis(words(pixels).values, 2, 0):
        assert np.argwhere(layer != layer[0, 0]).mean(axis=0) == pytest.approx(
            [11.5, 11.5], abs=0.4
        )


@given(seeds)
def test_box_and_ring_sums(seed):
    random = np.random.default_rng(seed)
    features = random_map(random)
    boxes = np.sort(random.integers(0, (18, 14), (random.choice([2, 60]), 2, 2)), axis=1).reshape(
        -1, 4
    )
    cells, table = as_vectors(features), IntegralHistogram(features)
    expected = np.array([cells[y0:y1, x0:x1].sum(axis=(0, 1)) for x0, y0, x1, y1 in boxes])
    np.testing.assert_allclose(features.box_sums(boxes), expected, atol=1e-4)
    np.testing.assert_allclose(table.boxes(boxes), expected, atol=1e-4)
    first = cells[..., 0].astype(float)
    rings = [oracles.box_score(box, 0 * first, first, 0.4) for box in boxes[:2]]
    np.testing.assert_allclose(table.rings(boxes[:2], 0.4)[:, 0], rings, atol=1e-4)


@given(seeds, st.integers(1, 5), st.integers(1, 11))
def test_score_maps(seed, pool, count):
    random = np.random.default_rng(seed)
    features = random_map(random)
    weights = random.normal(size=(count, features.dimension))
    scores = np.moveaxis(as_vectors(features) @ weights.T, 2, 0)
    for axis in (1, 2):
        scores = np.add.reduceat(scores, np.arange(0, scores.shape[axis], pool), axis)
    np.testing.assert_allclose(features.score_maps(weights, pool), scores, atol=1e-3)


@given(
    seeds,
    st.sampled_from([1, 2, 3, 4, 5, 8, 16]),
    st.sampled_from([(1,), (0.5, 1, 2), (0.5, 1.5, 3.5, 9)]),
)
def test_polar_descriptor_matches_the_per_cell_oracle(seed, directions, radii):
    random = np.random.default_rng(seed)
    features = random_map(random, *random.integers(1, 20, 2))
    # Tiny to large, and over the borders.
    starts = random.uniform(-0.3, 1.1, (3, 2)) * features.image_size
    boxes = np.hstack(
        [starts, starts + 10 ** random.uniform(-2, 2.3, (3, 1)) * random.uniform(0.5, 1, (3, 2))]
    )
    for box, described in zip(boxes, features.polar(boxes, directions, radii), strict=True):
        np.testing.assert_allclose(
            described, oracles.polar_descriptor(features, box, directions, radii), atol=1e-4
        )
    among_many = features.polar(np.tile(boxes, (9, 1)), directions, radii)
    assert np.array_equal(among_many[:3], features.polar(boxes, directions, radii))


@pytest.mark.parametrize("side", [41, 300])  # the second overflows 16-bit counts
@pytest.mark.parametrize("directions", [2, 4, 6, 12, 16])
def test_polar_bins_stay_histograms_when_cells_lie_on_their_borders(side, directions):
    features = FeatureMap(np.random.default_rng(0).integers(5, size=(side, side)), (side, side), 5)
    boxes = [
        (side // 2 - i, side // 2 - i, side // 2 + i + 1, side // 2 + i + 1)
        for i in (0, 2, 5, 12, side)
    ]
    described = features.polar([*boxes, (3, 3, 3, 3)], directions)
    assert np.isin(described.sum(axis=2).round(5), (0, 1)).all()
    assert described.min() >= 0


@pytest.mark.parametrize("columns", [85, 86])  # a row's counts fit in 8 bits, and do not
def test_polar_counts_do_not_overflow(columns):
    features = FeatureMap(np.zeros((9, columns, 3), int), (columns, 9), 2)
    box = (0.2, -70.3, columns, 80)
    assert features.polar([box], 4)[0] == pytest.approx(
        oracles.polar_descriptor(features, box, 4, (0.5, 1, 2))
    )


def test_hog_cells_see_an_edge_and_the_scan_is_a_correlation():
    pixels = np.zeros((64, 96), np.uint8)
    pixels[:, 44:] = 200
    pyramid = HogPyramid(pixels, 640, padding=1)
    level = pyramid.levels[0]
    assert level.shape == (10, 14, 32)
    assert level[0, :, 31].all()
    assert level[4, 6, [0, 18]] == pytest.approx(0.4)  # dark to bright, along +x
    assert not level[4, 6, 1:18].any()
    assert not level[4, 2].any()
    assert HogPyramid(pixels.T, 640, padding=1).levels[0][6, 4, :18].argmax() in (4, 5)

    template = Template(np.random.default_rng(0).normal(size=(4, 3, 32)).astype("f"), 0.5, 1)
    hits = pyramid.scan(template, -np.inf, 10**6)
    assert len(hits.margins) == sum(
        (level.shape[0] - 3) * (level.shape[1] - 2) for level in pyramid.levels
    )
    expected = pyramid.windows(hits.places, (4, 3)) @ template.weights.ravel() + 0.5
    np.testing.assert_allclose(hits.margins, expected, atol=1e-4)


def test_the_cache_is_keyed_by_content_and_settings(tmp_path):
    calls = []

    def extractor(pixels):
        calls.append(1)
        return pixels[::8, ::8] / 255

    first, second = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    with pytest.raises(InputError, match="cache_key"):
        extract(extractor, first, tmp_path)
    extractor.cache_key = "one"
    maps = [extract(extractor, pixels, tmp_path) for pixels in (first, first.copy(), second)]
    assert len(calls) == 2
    assert np.array_equal(maps[0].values, maps[1].values)
    extractor.cache_key = "two"
    extract(extractor, first, tmp_path)
    assert len(calls) == 3
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:50])
    assert np.array_equal(extract(extractor, first, tmp_path).values, maps[0].values)


def test_the_cache_tells_codebooks_apart(tmp_path, words, val):
    other = SiftWords(64, bin_sizes=(2,), codebook=Codebook(words.codebook.centres[::-1]))
    for extractor in (words, other, words):
        image = val.dataset[0].image
        assert np.array_equal(extract(extractor, image, tmp_path).values, extractor(image).values)


@pytest.mark.parametrize(
    ("values", "vocabulary"),
    [([[0, 5]], 5), ([[-1]], 5), ([[0.5]], 5), ([[[np.nan]]], None), (np.ones((2, 2)), None)],
)
def test_bad_feature_maps_are_refused(values, vocabulary):
    with pytest.raises(InputError):
        FeatureMap(np.array(values), (8, 8), vocabulary)


@pytest.mark.parametrize(
    "shape", [(384, 19, 26), (256, 20, 20), (2048, 7, 7), (3, 60, 80), (32, 30, 40), (64, 80, 80)]
)
def test_a_channels_first_map_is_refused(shape):
    image, values = np.zeros((480, 640, 3), np.uint8), np.ones(shape, np.float32)
    with pytest.raises(InputError, match="permute"):
        extract(lambda _: values, image)
    assert extract(lambda _: values.transpose(1, 2, 0), image).dimension == shape[0]


def test_a_channels_first_map_is_refused_wherever_it_enters(train):
    dataset, values = train.dataset[:5], np.ones((384, 20, 20))
    with pytest.raises(InputError, match="permute"):
        FeatureMap(values, (640, 480))
    with pytest.raises(InputError, match="permute"):
        Localizer().fit(dataset, feature_maps=dict.fromkeys(dataset.ids, values))


@pytest.mark.parametrize("shape", [(60, 80, 80), (20, 20, 20), (12, 20, 256), (1, 1, 1)])
def test_a_map_as_deep_as_it_is_wide_or_with_oblong_cells_is_taken(shape):
    assert extract(lambda _: np.ones(shape), np.zeros((480, 640), np.uint8)).values.shape == shape


def test_an_extractor_is_fitted_once_and_gets_batches(train, tmp_path):
    sizes = []

    @dataclass(frozen=True)
    class Centred(Extractor):
        mean: float | None = None
        batch_size = 8

        def fitted(self, samples, seed=0):
            return Centred(samples[0].image.mean())

        def __call__(self, pixels):
            return FeatureMap((pixels[::8, ::8] - self.mean) / 255, pixels.shape[1::-1])

        def batch(self, images):
            sizes.append(len(images))
            return super().batch(images)

    samples = [*train.dataset[:19], replace(train.dataset[19], image=tmp_path / "absent.jpg")]
    model = Localizer(features=Centred(), cost=1, theta=0.5)
    with pytest.warns(UnreadableImageWarning, match="absent.jpg"):
        model.fit(train.dataset.with_samples(samples))
    assert (sorted(sizes), model.extractor_.mean) == ([3, 8, 8], samples[0].image.mean())
