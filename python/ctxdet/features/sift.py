"""Dense SIFT, and the extractor that turns it into words."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Floats, Pixels
from ctxdet.data.dataset import Sample, map_samples
from ctxdet.data.images import NON_ARRAY_SOURCES, ImageSource, image_array, load_image, shrink
from ctxdet.data.object_sizes import small_object_side
from ctxdet.errors import InputError
from ctxdet.features.codebook import Codebook
from ctxdet.features.extractor import Extractor
from ctxdet.features.feature_map import FeatureMap

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_CODEBOOK_IMAGES = 400
_DESCRIPTORS_PER_WORD = 100
_LEAST_DESCRIPTORS = 50_000
_USUAL_SIDE, _MOST_SIDE, _PIXELS_ON_A_SMALL_OBJECT = 500, 2000, 32


def dense_sift(
    image: ImageSource, step: int = 4, bin_size: int = 4, *, root: bool = False
) -> tuple[Floats, Floats]:
    """SIFT descriptors on a grid, as VLFeat's `vl_dsift` gives them with a flat window.

    Returns:
        (n, 128) unit descriptors in reading order, square-rooted if `root`; and their (n, 2)
        centres as (x, y) pixel indices, the first at 1.5 * bin_size and the rest `step` apart.
    """
    pixels = load_image(image) if isinstance(image, NON_ARRAY_SOURCES) else image_array(image)
    if pixels.dtype == np.uint8:
        grey: Array = _core.to_grey(pixels)
    else:  # keeps the precision that 8 bits would lose
        grey = pixels @ _LUMA if pixels.ndim == 3 else pixels
    descriptors = _core.dense_sift(grey, step, bin_size, root)
    rows, columns, size = descriptors.shape
    centres = np.empty((rows, columns, 2))
    centres[..., 0] = 1.5 * bin_size + step * np.arange(columns)
    centres[..., 1] = 1.5 * bin_size + step * np.arange(rows)[:, None]
    return descriptors.reshape(-1, size), centres.reshape(-1, 2)


@dataclass(frozen=True)
class SiftWords(Extractor):
    """Gives each cell one RootSIFT word for each bin size, and one colour word.

    Attributes:
        words: the size of the SIFT vocabulary.
        step: a cell's side in pixels.
        bin_sizes: the scales. A descriptor spans about five times its bin size.
        colour: whether to add the colour word, one of 128.
        max_side: larger images are scaled down to this many pixels first. If it is None, `fitted`
            chooses it from the objects' sizes.
        codebook: what `fitted` learns.
        branches: if above 1, the vocabulary is a tree of this many equal parts, which is quicker.
    """

    words: int = 1000
    step: int = 4
    bin_sizes: tuple[int, ...] = (4, 6, 8)
    colour: bool = True
    max_side: int | None = _USUAL_SIDE
    codebook: Codebook | None = None
    branches: int = 1

    trains_on_mirrors = True  # it is cheap, and its words change under a flip

    def fitted(self, samples: Sequence[Sample], seed: int = 0) -> Self:
        """A copy with a codebook learned from some of `samples`; itself if it has one."""
        if self.max_side is None:
            side = _PIXELS_ON_A_SMALL_OBJECT / small_object_side(
                (own.truth, own.size) for own in samples
            )
            return replace(self, max_side=int(np.clip(side, _USUAL_SIDE, _MOST_SIDE))).fitted(
                samples, seed
            )
        if self.codebook is not None:
            return self
        if min(self.words, self.max_side, self.branches) < 1 or self.words % self.branches:
            raise InputError(
                "words and max_side must be at least 1, and branches must divide words"
            )
        order = np.random.default_rng(seed).permutation(len(samples))[:_CODEBOOK_IMAGES]
        wanted = max(_LEAST_DESCRIPTORS, _DESCRIPTORS_PER_WORD * self.words)
        draw = partial(self._draw_descriptors, count=wanted // max(1, len(order)), seed=seed)
        drawn = [part for _, part in map_samples(draw, [samples[i] for i in order], "codebook")]
        if not drawn:
            raise InputError("there is no readable image to learn a codebook from")
        return replace(
            self,
            codebook=Codebook.learn(
                np.concatenate(drawn), self.words, seed, branches=self.branches
            ),
        )

    @cached_property
    def cache_key(self) -> str:
        centres = self.codebook.centres.astype(np.float32).tobytes() if self.codebook else b""
        settings = (self.step, tuple(self.bin_sizes), self.colour, self.max_side)
        return f"{type(self).__name__} {settings} {hashlib.sha256(centres).hexdigest()}"

    def __call__(self, pixels: Pixels) -> FeatureMap:
        if self.codebook is None:
            raise InputError("SiftWords has no codebook yet; call fitted(dataset) first")
        pixels = load_image(pixels)
        words = self.codebook.packed.extract_words(
            shrink(pixels, self.max_side or _USUAL_SIDE), self.step, self.bin_sizes, self.colour
        )
        vocabulary = len(self.codebook.centres) + self.colour * _core.COLOUR_WORDS
        return FeatureMap(words, (pixels.shape[1], pixels.shape[0]), vocabulary)

    def _draw_descriptors(self, sample: Sample, count: int, seed: int) -> Floats:
        pixels = shrink(load_image(sample.require_image()), self.max_side or _USUAL_SIDE)
        # Neighbouring descriptors are much alike, so a coarser grid is as good a sample.
        grid = _core.extract_descriptors(pixels, 2 * self.step, self.bin_sizes)
        descriptors = grid.reshape(-1, grid.shape[-1])
        return descriptors[np.random.default_rng(seed).permutation(len(descriptors))[:count]]
