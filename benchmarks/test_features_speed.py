import numpy as np
import pytest

import peers
from ctxdet.detectors.hog.scan import HogPyramid, Template
from ctxdet.features import dense_sift
from inputs import SIZES, random_boxes
from rivals.words import grey_of, nearest

pytestmark = pytest.mark.simd


@pytest.mark.parametrize("who", ["ctxdet", "VLFeat"])
@pytest.mark.parametrize("size", SIZES)
def test_dense_sift(race, inputs, size, who):
    grey = grey_of(inputs.photo(size))
    vlfeat = peers.VlfeatSift(grey.shape)
    descriptors, centres = race(lambda: (dense_sift if who == "ctxdet" else vlfeat)(grey))
    expected, expected_centres = vlfeat(grey)
    assert np.array_equal(centres, expected_centres)
    assert np.abs(descriptors[::97] - expected[::97]).mean() < 1e-3


@pytest.mark.parametrize("who", ["ctxdet", "faiss flat", "NumPy product"])
def test_assignment_to_1000_words(race, inputs, who):
    import faiss

    descriptors, codebook = dense_sift(inputs.photos[0], root=True)[0], inputs.words.codebook
    centres = codebook.centres
    index = faiss.IndexFlatL2(128)
    index.add(centres)

    def by_product():
        return nearest(descriptors, centres)

    contenders = {
        "ctxdet": lambda: codebook.assign(descriptors),
        "faiss flat": lambda: index.search(descriptors, 1)[1][:, 0],
        "NumPy product": by_product,
    }
    assert np.mean(race(contenders[who]) == by_product()) > 0.999


def numpy_polar(features, boxes, directions=16, radii=(0.5, 1, 2)):
    """Bins the words near a box at once. Going box by box is faster than one 3-D array."""
    size, bins = features.vocabulary, 2 + directions * (len(radii) - 1)
    shape, cell = features.values.shape[:2], features.cell_size[[1, 0]]
    ys, xs = ((np.arange(count) + 0.5) * side for count, side in zip(shape, cell, strict=True))
    out = np.zeros((len(boxes), bins, size), dtype=np.float32)
    for row, (x0, y0, x1, y1) in zip(out, boxes, strict=True):
        reach = radii[-1] * min(x1 - x0, y1 - y0)
        down = slice(*ys.searchsorted([(y0 + y1) / 2 - reach, (y0 + y1) / 2 + reach]))
        across = slice(*xs.searchsorted([(x0 + x1) / 2 - reach, (x0 + x1) / 2 + reach]))
        x, y, words = xs[across], ys[down, None], features.values[down, across, 0]
        dx, dy = x - (x0 + x1) / 2, y - (y0 + y1) / 2
        ring = np.searchsorted(
            np.square(radii) * min(x1 - x0, y1 - y0) ** 2, dx * dx + dy * dy, "right"
        )
        sector = (
            np.floor(np.arctan2(dy, dx) * directions / (2 * np.pi) + 0.5).astype(int) % directions
        )
        index = np.where(ring == 0, 0, 1 + (ring - 1) * directions + sector) * size + words
        row[:] = np.bincount(index[ring < len(radii)], minlength=bins * size).reshape(bins, size)
        inside = features.values[
            slice(*ys.searchsorted([y0, y1])), slice(*xs.searchsorted([x0, x1]))
        ]
        row[-1] = np.bincount(inside.ravel(), minlength=size)
    return out / np.maximum(out.sum(axis=2, keepdims=True), 1)


@pytest.mark.parametrize("who", ["ctxdet", "NumPy"])
@pytest.mark.parametrize("boxes", [1, 200, 5000])
def test_polar_descriptors(race, inputs, boxes, who):
    features, xyxy = inputs.paper_words(inputs.photos[0]), random_boxes(boxes, (500, 375))
    described = race(
        lambda: features.polar(xyxy) if who == "ctxdet" else numpy_polar(features, xyxy)
    )
    assert described[:20] == pytest.approx(numpy_polar(features, xyxy[:20]), abs=1e-6)


@pytest.mark.parametrize("who", ["ctxdet", "dlib's fHOG", "dlib's fHOG, a filter of rank 2"])
@pytest.mark.parametrize("size", ["500x375", "1080p"])
def test_hog_scan(race, inputs, size, who):
    """A filter of 10 x 10 cells, on levels 1.2 apart, which are dlib's defaults."""
    pixels = np.ascontiguousarray(inputs.photo(size))
    weights = np.random.default_rng(0).normal(size=(10, 10, 32)).astype(np.float32)

    def ours():
        pyramid = HogPyramid(pixels, 10_000, 1, 1.2, least_cells=(8, 8))
        return len(pyramid.scan(Template(weights, 0.0, 1.0), -np.inf, 100).boxes)

    def theirs():
        rank = 2 if who.endswith("2") else 10
        return peers.compiled().dlib_scan_hog(peers.address(pixels), *pixels.shape[:2], rank)

    assert race(ours if who == "ctxdet" else theirs) >= 0
