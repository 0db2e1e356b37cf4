"""Loading a DINO network once, and telling which weights it has."""

import hashlib
import re
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ctxdet.errors import InputError, MissingExtraError

# These take any image size and ImageNet's statistics, and end their output with the patch tokens.
_MODEL_TYPES = ("dinov2", "dinov2_with_registers", "dinov3_vit")

_loading = Lock()


class Network(NamedTuple):
    module: Any
    commit: str | None  # on the hub; a folder has none
    fingerprint: str


def load_network(model: str, revision: str | None, device: str) -> Network:
    """The network of this hub name or folder. A folder that was written again is read again."""
    with _loading:
        try:
            import torch  # noqa: F401 (transformers imports without it, then fails obscurely)
            import transformers  # noqa: F401
        except ImportError:
            raise MissingExtraError("DINOv2", "deep") from None
        try:
            if Path(model).is_dir():
                return _load(model, None, device, _stamp(Path(model)))
            return _load(model, _commit(model, revision), device, ())
        except Exception as error:  # torch, safetensors and the hub each have their own kinds
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"cannot load the network {model!r} on {device!r}: {reason}"
            ) from error


def _stamp(folder: Path) -> tuple[object, ...]:
    files = [*folder.glob("config.json"), *folder.glob("*.safetensors"), *folder.glob("*.bin")]
    return tuple((file.name, file.stat().st_ctime_ns) for file in sorted(files))


@cache
def _commit(model: str, revision: str | None) -> str:
    from transformers.utils import cached_file

    # The hub's cache keeps each commit's files in a folder of its name.
    return Path(cached_file(model, "config.json", revision=revision)).parent.name


@lru_cache(maxsize=4)
def _load(model: str, commit: str | None, device: str, stamp: tuple[object, ...]) -> Network:
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.from_pretrained(model, revision=commit, trust_remote_code=False)
    if config.model_type not in _MODEL_TYPES:
        raise InputError(
            f"it is a {config.model_type!r}, not a DINOv2 or DINOv3 transformer; "
            "for another network, pass a function of your own as features="
        )
    module, report = AutoModel.from_pretrained(
        model, config=config, revision=commit, output_loading_info=True
    )
    # transformers fills these with random numbers. Only training uses the mask token.
    if missing := [name for name in report["missing_keys"] if not name.endswith("mask_token")]:
        raise InputError(f"it lacks {len(missing)} of its weights, such as {min(missing)}")
    fingerprint = _fingerprint(module.float())
    return Network(module.to(device).eval(), commit, fingerprint)


def _fingerprint(module: Any) -> str:
    """A digest of each layer's numbers.

    It ignores their names and order, since versions of transformers rename and split tensors.
    """
    sums = Counter[tuple[str, int]]()
    for name, tensor in module.named_parameters():
        if name.endswith("mask_token"):
            continue
        layer = "".join(re.findall(r"\.(\d+)\.", name))
        bits = tensor.numpy(force=True).view(np.uint32).astype(np.uint64).ravel()
        sums[layer, 1] += int(bits.sum())
        sums[layer, 2] += int(bits @ bits)  # modulo 2**64
    totals = sorted((key, total % 2**64) for key, total in sums.items())
    summary = repr((module.config.num_attention_heads, totals))
    return hashlib.sha256(summary.encode()).hexdigest()[:16]
