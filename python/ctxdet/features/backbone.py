"""A frozen vision network's features, by default DINOv2's."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Array, Pixels
from ctxdet.data.dataset import Sample
from ctxdet.data.images import load_image, resize, to_rgb
from ctxdet.data.object_sizes import small_object_side
from ctxdet.errors import InputError
from ctxdet.features import tiles
from ctxdet.features.extractor import Extractor
from ctxdet.features.feature_map import FeatureMap
from ctxdet.features.networks import Network, load_network

_LEAST_PATCHES, _MOST_PATCHES = 26, 160
_PATCHES_ON_A_SMALL_OBJECT = 3.5
_GPU_BATCH = 32


@dataclass(frozen=True)
class Backbone(Extractor):
    """A middle layer's vectors and the last layer's side by side, in half precision.

    Attributes:
        model: a transformers or timm network, by its name on the Hugging Face hub or its folder;
            or an ONNX file.
        patches: cells along the image's long side. Fitting chooses it from the objects' sizes;
            until then it is 26. Past 46, the network sees the image in tiles.
        device: any torch device. It is not saved with a model.
        revision: a branch, tag or commit on the hub. Fitting records the commit.
        fingerprint: of the only weights that it accepts. Fitting records it.
        middle_layer: if not, the last layer alone.
        int8: whether a CPU without bfloat16 may multiply in 8 bits, which is quicker.
    """

    model: str = "facebook/dinov2-small"
    patches: int | None = None
    device: str = field(default="cpu", compare=False)
    revision: str | None = None
    fingerprint: str | None = None
    middle_layer: bool = True
    int8: bool = True

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        tile_count = len(tiles.spans(self.patches or _LEAST_PATCHES)) ** 2
        return 1 if self.device == "cpu" else max(1, _GPU_BATCH // tile_count)

    def fitted(self, samples: Sequence[Sample] = (), seed: int = 0) -> Self:
        """A copy that accepts only the weights that `model` has now."""
        if self.patches is not None and not 1 <= self.patches <= 2 * _MOST_PATCHES:
            raise InputError(f"patches must be from 1 to {2 * _MOST_PATCHES}, not {self.patches}")
        network = self._network("cpu")  # a cluster's client may lack its workers' device
        patches = self.patches or _patches_for(samples, network.stride)
        return replace(
            self, patches=patches, revision=network.commit, fingerprint=network.fingerprint
        )

    def moved(self, model: str | None = None, device: str | None = None) -> Self:
        """A copy that looks for the same weights elsewhere, or runs on another device."""
        revision = self.revision if model in (None, self.model) else None
        return replace(
            self, model=model or self.model, device=device or self.device, revision=revision
        )

    def replaced_by(self, other: Extractor) -> Extractor:
        if isinstance(other, Backbone) and other.patches in (self.patches, None):
            moved = self.moved(other.model, other.device)
            moved = replace(moved, revision=other.revision or moved.revision)
            return moved.fitted() if self.fingerprint else moved
        if self.fingerprint is None:
            return other
        raise InputError(
            f"the model was fitted on Backbone({self.model!r}, patches={self.patches}), "
            f"so it cannot take {other!r}"
        )

    @property
    def cache_key(self) -> str:
        """The same for the same weights, wherever they are kept."""
        fingerprint = self._network(self.device).fingerprint
        patches = self.patches or _LEAST_PATCHES
        return f"backbone {fingerprint} {patches} {self.middle_layer} {self.int8}"

    def __call__(self, pixels: Pixels) -> FeatureMap:
        return self.batch([pixels])[0]

    def batch(self, images: Sequence[Pixels]) -> list[FeatureMap]:
        network, images = self._network(self.device), [load_image(image) for image in images]
        stride, maps = network.stride, dict[int, Array]()
        scaled = [to_rgb(resize(image, self._input_size(image, network))) for image in images]
        by_shape = defaultdict(list)
        for index, image in enumerate(scaled):
            by_axis = (self._spans(side // stride, network) for side in image.shape[:2])
            for down, across in itertools.product(*by_axis):
                tile = image[down.pixels(stride), across.pixels(stride)]
                by_shape[tile.shape].append((tile, index, down, across))
        for alike in by_shape.values():
            layers = network.grids(np.array([tile for tile, *_ in alike]))
            vectors = np.concatenate(
                layers if self.middle_layer else layers[-1:], -1, dtype=np.float16
            )
            for own, (_, index, down, across) in zip(vectors, alike, strict=True):
                if index not in maps:
                    rows, columns = (side // stride for side in scaled[index].shape[:2])
                    maps[index] = np.empty((rows, columns, own.shape[2]), np.float16)
                maps[index][down.kept, across.kept] = own[down.kept_within, across.kept_within]
        return [
            FeatureMap(maps[index], (image.shape[1], image.shape[0]))
            for index, image in enumerate(images)
        ]

    def onnx_graph(self) -> bytes:
        """From (height, width, 3) RGB bytes to the map. It neither resizes nor tiles the image."""
        network = self._network("cpu")
        from ctxdet.features.onnx_export import backbone_graph

        return backbone_graph(network, self.patches or _LEAST_PATCHES, self.middle_layer)

    def _input_size(self, image: Pixels, network: Network) -> tuple[int, int]:
        scale = (self.patches or _LEAST_PATCHES) / max(image.shape[:2])
        height, width = (network.stride * max(1, round(scale * side)) for side in image.shape[:2])
        return network.fixed_size or (width, height)

    @staticmethod
    def _spans(cells: int, network: Network) -> list[tiles.Span]:
        whole = slice(0, cells)
        return [tiles.Span(whole, whole)] if network.fixed_size else tiles.spans(cells)

    def _network(self, device: str) -> Network:
        network = load_network(str(self.model), self.revision, device, self.int8)
        if self.fingerprint not in (None, network.fingerprint):
            raise InputError(
                f"the network {str(self.model)!r} has other weights than the model was fitted on "
                f"(fingerprint {network.fingerprint}, not {self.fingerprint}); point --network or "
                "ctxdet.load's features= at the original weights, or fit again"
            )
        return network


Dinov2 = Backbone  # by the name of its default network


def _patches_for(samples: Sequence[Sample], stride: int) -> int:
    """Enough for the small objects. An image is enlarged only while it fits in one tile."""
    if not samples:
        return _LEAST_PATCHES
    side = small_object_side((sample.truth, sample.size) for sample in samples)
    native = float(np.median([max(sample.size) for sample in samples])) / stride
    most = np.clip(native, tiles.MOST_CELLS, _MOST_PATCHES)
    return round(float(np.clip(_PATCHES_ON_A_SMALL_OBJECT / side, _LEAST_PATCHES, most)))
