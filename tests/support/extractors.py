"""A quick extractor of vectors."""

import numpy as np


def patch_colours(pixels):
    rows, columns = pixels.shape[0] // 8, pixels.shape[1] // 8
    patches = pixels[: rows * 8, : columns * 8].reshape(rows, 8, columns, 8, 3) / 255
    return np.dstack([patches.mean(axis=(1, 3)), patches.std(axis=(1, 3))])
