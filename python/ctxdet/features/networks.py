"""Loading a vision network once, and telling which weights it has."""

import hashlib
import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.errors import InputError
from ctxdet.features import runtimes

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_PROBE_SIDE = 224

_loading = Lock()


@dataclass(frozen=True)
class Network:
    """Attributes:
    run: gives patch tokens or (channels, rows, columns) maps, the last layer's last.
    mean, std: by channel, of the pixels that it was trained on, from 0 to 1.
    commit: on the hub; a folder or file has none.
    fixed_size: the only (width, height) that it takes, if there is one.
    module: torch's, unless it came as ONNX.
    """

    run: runtimes.Runtime
    mean: tuple[float, ...]
    std: tuple[float, ...]
    commit: str | None
    fingerprint: str
    fixed_size: tuple[int, int] | None = None
    module: Any = None

    @cached_property
    def stride(self) -> int:
        """The pixels along a side of a cell of its finest output."""
        width, height = self.fixed_size or (_PROBE_SIDE, _PROBE_SIDE)
        outputs = self.run(np.zeros((1, 3, height, width), dtype=np.float32))
        if any(output.ndim not in (3, 4) for output in outputs):
            raise InputError("its outputs must be patch tokens or feature maps")
        # Rounding down leaves out the class token and registers.
        rows = (
            o.shape[2] if o.ndim == 4 else math.isqrt(o.shape[1] * height // width) for o in outputs
        )
        return round(height / max(rows))

    def grids(self, images: Floats) -> list[Floats]:
        """Its outputs for RGB bytes, as (images, rows, columns, channels) on the finest grid."""
        scales, offsets = 1 / (255 * np.array(self.std)), np.divide(self.mean, self.std)
        batch = images.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        batch *= scales[:, None, None]
        batch -= offsets[:, None, None]
        rows, columns = (side // self.stride for side in images.shape[1:3])
        return [_on_grid(output, rows, columns) for output in self.run(batch)]


def _on_grid(output: Floats, rows: int, columns: int) -> Floats:
    if output.ndim == 3:
        return output[:, -rows * columns :].reshape(len(output), rows, columns, -1)
    down, across = (
        np.arange(count) * own // count
        for count, own in zip((rows, columns), output.shape[2:], strict=True)
    )
    return output.transpose(0, 2, 3, 1)[:, down[:, None], across]


def load_network(model: str, revision: str | None, device: str, int8: bool) -> Network:
    """The network of this hub name, folder or file. One that was written again is read again."""
    with _loading:
        runtimes.require_deep_extra("A network")
        try:
            if Path(model).exists():
                network = _load(model, None, device, int8, _stamp(Path(model)))
            else:
                network = _load(model, _commit(model, revision), device, int8, ())
            network.stride  # noqa: B018 (a network that cannot run fails here, and is named)
        except Exception as error:  # torch, safetensors and the hub each have their own kinds
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"cannot load the network {model!r} on {device!r}: {reason}"
            ) from error
    return network


def _stamp(place: Path) -> tuple[object, ...]:
    patterns = ("config.json", "*.safetensors", "*.bin")
    files = [place] if place.is_file() else [file for own in patterns for file in place.glob(own)]
    return tuple((file.name, file.stat().st_ctime_ns) for file in sorted(files))


@cache
def _commit(model: str, revision: str | None) -> str:
    from transformers.utils import cached_file

    if model.lower().endswith(".onnx"):
        raise InputError("there is no such file")
    # The hub's cache keeps each commit's files in a folder of its name.
    return Path(cached_file(model, "config.json", revision=revision)).parent.name


def _json_file(model: str, commit: str | None, name: str) -> dict[str, Any]:
    from transformers.utils import cached_file

    path = cached_file(model, name, revision=commit, _raise_exceptions_for_missing_entries=False)
    return json.loads(Path(path).read_bytes()) if path else {}


@lru_cache(maxsize=4)
def _load(
    model: str, commit: str | None, device: str, int8: bool, stamp: tuple[object, ...]
) -> Network:
    if Path(model).is_file():
        if device != "cpu":
            raise InputError("an ONNX file runs on the CPU")
        run, fixed_size = runtimes.for_onnx(model)
        digest = hashlib.sha256(Path(model).read_bytes()).hexdigest()[:16]
        return Network(run, _IMAGENET["mean"], _IMAGENET["std"], None, digest, fixed_size)
    from ctxdet.features.torch_modules import TimmLayers, TransformersLayers

    module: TimmLayers | TransformersLayers
    if timm_settings := _json_file(model, commit, "config.json").get("pretrained_cfg"):
        module, pixels = TimmLayers(model, commit), _IMAGENET | timm_settings
    else:
        module, stated = (
            TransformersLayers(model, commit),
            _json_file(model, commit, "preprocessor_config.json"),
        )
        pixels = {key: stated.get(f"image_{key}") or usual for key, usual in _IMAGENET.items()}
    fingerprint = _fingerprint(module.float().eval().network)
    run = runtimes.for_module(module, device, int8)
    return Network(
        run, tuple(pixels["mean"]), tuple(pixels["std"]), commit, fingerprint, None, module
    )


def _fingerprint(module: Any) -> str:
    """A digest of each layer's numbers.

    It ignores their names and order, since versions of transformers rename and split tensors.
    """
    from ctxdet.features.torch_modules import is_used

    sums = Counter[tuple[str, int]]()
    for name, tensor in module.named_parameters():
        if not is_used(name):
            continue
        layer = "".join(re.findall(r"\.(\d+)\.", name))
        bits = tensor.numpy(force=True).view(np.uint32).astype(np.uint64).ravel()
        sums[layer, 1] += int(bits.sum())
        sums[layer, 2] += int(bits @ bits)  # modulo 2**64
    totals = sorted((key, total % 2**64) for key, total in sums.items())
    heads = getattr(getattr(module, "config", None), "num_attention_heads", None)
    return hashlib.sha256(repr((heads, totals)).encode()).hexdigest()[:16]
