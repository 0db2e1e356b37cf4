"""DINOv2 patch features."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from ctxdet.arrays import Pixels
from ctxdet.errors import InputError, MissingExtraError
from ctxdet.features.feature_map import FeatureMap
from ctxdet.images import resize, to_rgb
from ctxdet.store import stored

# The network was trained on pixels standardised by ImageNet's statistics.
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32) * 255

_loading = Lock()


@stored("dinov2")
@dataclass(frozen=True)
class Dinov2:
    """The last layer's patch tokens of a DINOv2 network, as half-precision vectors.

    Attributes:
        model: a name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        patches: patches along the image's long side.
        device: any torch device. It is not saved with a model.
    """

    model: str = "facebook/dinov2-small"
    patches: int = 26
    device: str = field(default="cpu", compare=False)

    @property
    def cache_key(self) -> str:
        """Changes when a folder's weights are written again."""
        files = sorted(Path(self.model).iterdir()) if Path(self.model).is_dir() else []
        return str([(file.name, file.stat().st_mtime_ns) for file in files])

    def __call__(self, pixels: Pixels) -> FeatureMap:
        with _loading:
            network = _network(self.model, self.device)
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


@cache
def _network(model: str, device: str) -> Any:
    try:
        import torch  # noqa: F401 (transformers imports without it, then fails obscurely)
        from transformers import AutoModel
    except ImportError:
        raise MissingExtraError("DINOv2", "deep") from None
    try:
        return AutoModel.from_pretrained(model).to(device).eval()
    except (OSError, ValueError, RuntimeError, AssertionError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load the network {model!r} on {device!r}: {reason}") from error
