"""An extractor's SIFT words from libraries: Pillow shrinks, VLFeat describes and NumPy assigns."""

from functools import cache

import numpy as np
from PIL import Image

from ctxdet._utils.arrays import Array
from ctxdet.data.images import shrink
from ctxdet.features import SiftWords
from peers import VlfeatSift

_filter = cache(VlfeatSift)


def grey_of(pixels: Array) -> Array:
    return np.asarray(Image.fromarray(pixels).convert("L"), dtype=np.float32)


def nearest(descriptors: Array, centres: Array) -> Array:
    scores = descriptors @ centres.T
    scores -= 0.5 * (centres**2).sum(axis=1)
    return scores.argmax(axis=1)


def library_words(extractor: SiftWords, pixels: Array) -> Array:
    """At the same size and scales, through the same tree. It leaves out the colour word."""
    grey, codebook = grey_of(shrink(pixels, extractor.max_side)), extractor.codebook
    filters = (_filter(grey.shape, extractor.step, size) for size in extractor.bin_sizes)
    descriptors = np.vstack([sift(grey)[0] for sift in filters])
    descriptors = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-9))
    if codebook.branches is None:
        return nearest(descriptors, codebook.centres)
    branch, words = nearest(descriptors, codebook.branches), np.empty(len(descriptors), int)
    for number, centres in enumerate(np.split(codebook.centres, len(codebook.branches))):
        rows = np.flatnonzero(branch == number)
        words[rows] = number * len(centres) + nearest(descriptors[rows], centres)
    return words
