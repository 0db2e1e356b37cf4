"""Running a network: through OpenVINO on a CPU, and through torch in half precision elsewhere.

OpenVINO takes bfloat16 on processors that have it. At AVX2 it is about as quick as torch.
"""

import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import Any, TypeAlias

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import core_count, thread_count
from ctxdet.errors import MissingExtraError

# From a batch of standardised (channels, height, width) images to the network's outputs.
Runtime: TypeAlias = Callable[[Floats], list[Floats]]

_TRACED_SHAPE, _CHECKED_SHAPE = (1, 3, 224, 448), (1, 3, 448, 224)  # patches of 14 to 32 fit both
_LEAST_COSINE = 0.99


def require_deep_extra(what: str) -> None:
    try:
        import torch  # noqa: F401 (transformers imports without it, then fails obscurely)
        import transformers  # noqa: F401

        _openvino()
    except ImportError:
        raise MissingExtraError(what, "deep") from None


def for_module(module: Any, device: str) -> Runtime:
    by_torch = _Torch(module, device)
    if device != "cpu":
        return by_torch
    import torch

    # Tracing fixes any size that a network computes in Python, so another size must bear it out.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        example = torch.zeros(_TRACED_SHAPE)
        traced = _openvino().convert_model(module, example_input=example, input=[(1, 3, -1, -1)])
        by_openvino = _OpenVino(traced)
        noise = np.random.default_rng(0).standard_normal(_CHECKED_SHAPE, dtype=np.float32)
        if all(map(_agree, by_openvino(noise), by_torch(noise))):
            return by_openvino
    return by_torch


def for_onnx(path: str) -> tuple[Runtime, tuple[int, int] | None]:
    """Also the (width, height) of its input, if that is fixed."""
    model = _openvino().Core().read_model(path)
    *_, height, width = model.input().partial_shape
    is_fixed = height.is_static and width.is_static
    return _OpenVino(model), (width.get_length(), height.get_length()) if is_fixed else None


@cache
def has_bfloat16() -> bool:
    """Whether the processor multiplies in it natively."""
    return "BF16" in _openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _agree(output: Floats, expected: Floats) -> bool:
    lengths = np.linalg.norm(output) * np.linalg.norm(expected)
    return output.shape == expected.shape and bool(
        np.vdot(output, expected) >= _LEAST_COSINE * lengths
    )


class _Torch:
    def __init__(self, module: Any, device: str) -> None:
        import torch

        self._device, self._dtype = device, torch.float32 if device == "cpu" else torch.float16
        self._module = module.to(device, self._dtype)

    def __call__(self, batch: Floats) -> list[Floats]:
        import torch

        with torch.inference_mode():
            outputs = self._module(torch.from_numpy(batch).to(self._device, self._dtype))
        return [output.cpu().numpy() for output in outputs]


class _OpenVino:
    def __init__(self, model: Any) -> None:
        self._model, self._lock = model, Lock()
        self._by_threads: dict[int, Any] = {}

    def __call__(self, batch: Floats) -> list[Floats]:
        request = self._compiled(thread_count()).create_infer_request()
        by_image = (request.infer(image[None]).to_tuple() for image in batch)
        return [np.concatenate(outputs) for outputs in zip(*by_image, strict=True)]

    def _compiled(self, threads: int) -> Any:
        """An image takes all of its caller's threads. Workers, with one, get a stream each."""
        with self._lock:
            if threads not in self._by_threads:
                streams = core_count() if threads == 1 else 1
                settings = {
                    "NUM_STREAMS": streams,
                    "INFERENCE_NUM_THREADS": streams * threads,
                    "ENABLE_CPU_PINNING": False,
                }
                self._by_threads[threads] = _openvino().compile_model(self._model, "CPU", settings)
            return self._by_threads[threads]


@cache
def _openvino() -> Any:
    """It reports each import and conversion to its makers, unless that module is missing."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino
