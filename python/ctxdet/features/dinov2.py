"""DINOv2 patch features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Pixels
from ctxdet.data.dataset import Sample
from ctxdet.data.images import load_image, resize, to_rgb
from ctxdet.errors import InputError
from ctxdet.features.extractor import Extractor
from ctxdet.features.feature_map import FeatureMap
from ctxdet.features.networks import Network, load_network

# The network was trained on pixels standardised by ImageNet's statistics.
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32) * 255


@dataclass(frozen=True)
class Dinov2(Extractor):
    """The last layer's patch tokens of a DINOv2 network, as half-precision vectors.

    Attributes:
        model: a name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        patches: patches along the image's long side.
        device: any torch device. It is not saved with a model.
        revision: a branch, tag or commit on the hub. Fitting records the commit.
        fingerprint: of the only weights that it accepts. Fitting records it.
    """

    model: str = "facebook/dinov2-small"
    patches: int = 26
    device: str = field(default="cpu", compare=False)
    revision: str | None = None
    fingerprint: str | None = None

    def fitted(self, samples: Sequence[Sample] = (), seed: int = 0) -> Self:
        """A copy that accepts only the weights that `model` has now."""
        network = self._network("cpu")  # a cluster's client may lack its workers' device
        return replace(self, revision=network.commit, fingerprint=network.fingerprint)

    def moved(self, model: str | None = None, device: str | None = None) -> Self:
        """A copy that looks for the same weights elsewhere, or runs on another device."""
        revision = self.revision if model in (None, self.model) else None
        return replace(
            self, model=model or self.model, device=device or self.device, revision=revision
        )

    def replaced_by(self, other: Extractor) -> Extractor:
        if self.fingerprint is None:
            return other
        # The default number of patches is no request to change it.
        if not isinstance(other, Dinov2) or other.patches not in (self.patches, Dinov2.patches):
            raise InputError(
                f"the model was fitted on Dinov2({self.model!r}, patches={self.patches}), "
                f"so it cannot take {other!r}"
            )
        moved = self.moved(other.model, other.device)
        return replace(moved, revision=other.revision or moved.revision).fitted()

    @property
    def cache_key(self) -> str:
        """The same for the same weights, wherever they are kept."""
        return f"dinov2 {self._network(self.device).fingerprint} {self.patches}"

    def __call__(self, pixels: Pixels) -> FeatureMap:
        network, pixels = self._network(self.device).module, load_image(pixels)
        import torch

        height, width = pixels.shape[:2]
        rows, columns = (
            max(1, round(self.patches * side / max(width, height))) for side in (height, width)
        )
        patch = network.config.patch_size
        scaled = (to_rgb(resize(pixels, (columns * patch, rows * patch))) - _MEAN) / _DEVIATION
        batch = torch.from_numpy(scaled).permute(2, 0, 1)[None].to(self.device)
        with torch.inference_mode():
            tokens = network(pixel_values=batch).last_hidden_state[0, -rows * columns :]
        return FeatureMap(tokens.half().cpu().numpy().reshape(rows, columns, -1), (width, height))

    def _network(self, device: str) -> Network:
        network = load_network(str(self.model), self.revision, device)
        if self.fingerprint not in (None, network.fingerprint):
            raise InputError(
                f"the network {str(self.model)!r} has other weights than the model was fitted on "
                f"(fingerprint {network.fingerprint}, not {self.fingerprint}); point --network or "
                "ctxdet.load's features= at the original weights, or fit again"
            )
        return network
