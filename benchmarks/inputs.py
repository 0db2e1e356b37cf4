"""What the benchmarks run on: real photos, and what models learn from them."""

from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pytest

import ctxdet
from ctxdet._utils.arrays import Array
from ctxdet.cues import CUES
from ctxdet.data.detections import DetectionSet
from ctxdet.data.images import load_image, resize, to_rgb
from ctxdet.features import FeatureMap, SiftWords
from ctxdet.rescore.default.recipe import DefaultRecipe
from ctxdet.rescore.running import SizedDetections

SIZES = {"64x64": (64, 64), "500x375": (500, 375), "1080p": (1920, 1080), "24 MP": (6000, 4000)}
BOX_CUES = [name for name, cue in CUES.items() if cue().accepts(None)]


class Inputs:
    def __init__(self, voc: Path | None, detections: Path | None) -> None:
        self._voc, self._detections = voc, detections
        self.split = cache(self._split)
        self.candidates = cache(self._candidates)
        self.relabelled = cache(self._relabelled)
        self.box_rescorer = cache(self._box_rescorer)
        self.learned_maps = cache(self._learned_maps)

    @property
    def voc(self) -> Path:
        return self._voc or pytest.skip("needs --voc")

    @property
    def detections(self) -> Path:
        return self._detections or pytest.skip("needs --detections")

    def _split(self, name: str) -> ctxdet.Dataset:
        return ctxdet.read_dataset(self.voc, name)

    def _candidates(self, split: str) -> DetectionSet:
        return ctxdet.read_detections(self.detections / split, self.split(split))

    @cached_property
    def photos(self) -> list[Array]:
        """The first twelve 500x375 photos of val."""
        samples = [sample for sample in self.split("val") if sample.size == (500, 375)][:12]
        return [to_rgb(load_image(sample.require_image())) for sample in samples]

    def photo(self, size: str) -> Array:
        return resize(self.photos[0], SIZES[size])

    @cached_property
    def words(self) -> SiftWords:
        return SiftWords(1000, bin_sizes=(4,), colour=False).fitted(self.split("train"))

    @cached_property
    def paper_words(self) -> SiftWords:
        return SiftWords(100, bin_sizes=(4,), colour=False).fitted(self.split("train"))

    @cached_property
    def localizer(self) -> ctxdet.Localizer:
        """The paper's model: one weight for each word in the box, and one in the ring."""
        settings = {"theta": 2**-0.5, "cost": 1.2, "pyramid": 1, "refine": False}
        model = ctxdet.Localizer(
            ["cat", "car"], features=self.words, kernel_weights="flat", **settings
        )
        return model.fit(self.split("train")[:1200])

    @cached_property
    def default_localizer(self) -> ctxdet.Localizer:
        return ctxdet.Localizer(["cat", "car"]).fit(self.split("train")[:200])

    @cached_property
    def default_rescorer(self) -> ctxdet.Rescorer:
        return ctxdet.Rescorer().fit(self.split("train"), self.candidates("train"))

    @cached_property
    def rescorer(self) -> ctxdet.Rescorer:
        """With every cue switched on, which is the slowest that the default can be."""
        from unittest.mock import patch

        with patch.object(DefaultRecipe, "trial_images", 0):
            return ctxdet.Rescorer().fit(self.split("train")[:800], self.candidates("train"))

    def _relabelled(
        self, split: str, classes: int
    ) -> tuple[ctxdet.Dataset, dict[str, ctxdet.Detections]]:
        """With all 20 classes as one, or with each dealt out to several, image by image."""
        samples, found = [], {}
        for number, sample in enumerate(self.split(split)):
            truth, own = sample.truth, self.candidates(split)[sample.id]
            names = [
                "object" if classes == 1 else np.char.add(labels, str(number % (classes // 20)))
                for labels in (truth.labels, own.labels)
            ]
            samples.append(
                replace(sample, truth=ctxdet.Annotations(truth.xyxy, names[0], truth.difficult))
            )
            found[sample.id] = ctxdet.Detections(own.xyxy, own.scores, names[1])
        return ctxdet.Dataset(samples), found

    def images_with_about(self, count: int, classes: int) -> list[SizedDetections]:
        """The hundred of val whose numbers of candidates are nearest."""
        val, found = self.relabelled("val", classes)
        nearest = sorted(val, key=lambda sample: abs(len(found[sample.id]) - count))[:100]
        return [(sample.size, found[sample.id]) for sample in nearest]

    def _box_rescorer(self, classes: int) -> ctxdet.Rescorer:
        return ctxdet.Rescorer(cues=BOX_CUES).fit(*self.relabelled("train", classes))

    def _learned_maps(self, kind: str) -> list[tuple[Array, Array]]:
        """(inside, context) for each photo and class.

        "grid" has one cell for each word. "per pixel" puts those words on their pixels, among
        zeros. "dense" has a word on every pixel.
        """
        step = 1 if kind == "dense" else 4
        extractor = replace(self.words, step=step)
        maps = []
        for pixels in self.photos:
            features = extractor(pixels)
            for name in self.localizer.classes_:
                pair = self._cell_scores(features, name)
                if kind == "per pixel":
                    pair, cells = np.zeros((2, *pixels.shape[:2])), pair
                    pair[:, 1::4, 2::4] = cells
                maps.append((pair[0], pair[1]))
        return maps

    def _cell_scores(self, features: FeatureMap, name: str) -> Array:
        search = self.localizer.search_.proposer
        layout, weights = search.layout, search.weights[search.classes.index(name)]
        per_word = weights[:, :-1] / np.sqrt(np.maximum(features.mean(), 1e-12))
        per_cell = layout.share_scale * weights[:, -1] - weights[:, :-1] @ layout.average
        return (features.score_maps(per_word) + per_cell[:, None, None]).astype(
            float
        ) / features.values.size


def random_boxes(count: int, size: tuple[int, int]) -> Array:
    """With sides from a twentieth of the image's to over half."""
    random = np.random.default_rng(0)
    sides = size * np.exp(random.uniform(np.log(0.05), np.log(0.6), (count, 2)))
    starts = random.uniform(0, size - sides)
    return np.hstack([starts, starts + sides])


def synthetic_map(kind: str, shape: tuple[int, int], seed: int = 0) -> Array:
    from scipy.ndimage import gaussian_filter

    random = np.random.default_rng(seed)
    noise = random.normal(size=shape)
    if kind == "one spot":
        y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - random.uniform(
            0.3, 0.7, (2, 1, 1)
        )
        return np.exp(-(x**2 + y**2) / 0.03) + 0.03 * noise - 0.5
    if kind == "heat":
        smooth = gaussian_filter(noise, min(shape) / 20)
        return smooth / smooth.std() - 0.7
    return {
        "noise": noise,
        "points": noise * (random.random(shape) < 0.01),
        "negative": -np.abs(noise) - 0.1,
        "checkerboard": np.indices(shape).sum(axis=0) % 2 * 2.0 - 1,
    }[kind]
