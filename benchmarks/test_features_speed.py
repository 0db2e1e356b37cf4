import numpy as np
import pytest
from PIL import Image

import peers
from ctxdet.detectors.hog.scan import HogPyramid, Template
from ctxdet.features import dense_sift
from inputs import SIZES, random_boxes

pytestmark = pytest.mark.simd


def grey_of(pixels):
    return np.asarray(Image.fromarray(pixels).convert("L"), dtype=np.float32)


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
    half_norms = 0.5 * (centres**2).sum(axis=1)

    def by_product():
        scores = descriptors @ centres.T
        scores -= half_norms
        return scores.argmax(axis=1)

    contenders = {
        "ctxdet": lambda: codebook.assign(descriptors),
        "faiss flat": lambda: index.search(descriptors, 1)[1][:, 0],
        "NumPy product": by_product,
    }
    assert np.mean(race(contenders[who]) == by_product()) > 0.999


def numpy_polar(features, boxes, directions=16, radii=(0.5, 1, 2)):
    """Bins all words for a box at once. Going box by box is faster than one 3-D array."""
    size, bins = features.vocabulary, 2 + directions * (len(radii) - 1)
    y, x = (np.indices(features.values.shape[:2]).reshape(2, -1) + 0.5) * features.cell_size[
        [1, 0], None
    ]
    words, out = features.values.ravel(), np.zeros((len(boxes), bins, size), dtype=np.float32)
    for row, (x0, y0, x1, y1) in zip(out, boxes, strict=True):
        dx, dy = x - (x0 + x1) / 2, y - (y0 + y1) / 2
        ring = np.searchsorted(
            np.square(radii) * min(x1 - x0, y1 - y0) ** 2, dx * dx + dy * dy, "right"
        )
        sector = (
            np.floor(np.arctan2(dy, dx) * directions / (2 * np.pi) + 0.5).astype(int) % directions
        )
        index = np.where(ring == 0, 0, 1 + (ring - 1) * directions + sector) * size + words
        row[:] = np.bincount(index[ring < len(radii)], minlength=bins * size).reshape(bins, size)
        row[-1] = np.bincount(words[(x >= x0) & (x < x1) & (y >= y0) & (y < y1)], minlength=size)
    return out / np.maximum(out.sum(axis=2, keepdims=True), 1)


@pytest.mark.parametrize("who", ["ctxdet", "NumPy"])
@pytest.mark.parametrize("boxes", [1, 200, 5000])
def test_polar_descriptors(race, inputs, boxes, who):
    features, xyxy = inputs.paper_words(inputs.photos[0]), random_boxes(boxes, (500, 375))
    described = race(
        lambda: features.polar(xyxy) if who == "ctxdet" else numpy_polar(features, xyxy)
    )
    assert described[:20] == pytest.approx(numpy_polar(features, xyxy[:20]), abs=1e-6)


@pytest.mark.parametrize("who", ["ctxdet", "OpenCV"])
@pytest.mark.parametrize("size", ["500x375", "1080p"])
def test_hog_scan(race, inputs, size, who):
    """A 64x128 window at a stride of 8, on levels 1.05 apart, which is OpenCV's default."""
    import cv2

    cv2.setNumThreads(1)
    pixels, opencv = inputs.photo(size), cv2.HOGDescriptor()
    opencv.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    template = Template(
        np.random.default_rng(0).normal(size=(16, 8, 32)).astype(np.float32), 0.0, 1.0
    )

    def ours():
        return HogPyramid(pixels, 10_000, 1, 1.05, 0, (16, 8)).scan(template, -np.inf, 100).boxes

    def theirs():
        return opencv.detectMultiScale(pixels, -1, (8, 8), (0, 0), 1.05, 0)[0]

    assert len(race(ours if who == "ctxdet" else theirs))
