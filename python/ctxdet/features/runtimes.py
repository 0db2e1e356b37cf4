"""Running a network in the quickest way that keeps its outputs.

A processor with bfloat16 takes that, through OpenVINO. Others take 8-bit products through
ONNX Runtime, since OpenVINO's are no quicker at AVX2 than its floats. A GPU takes half precision.
"""

import os
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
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
_OnImage: TypeAlias = Callable[[Floats], Sequence[Floats]]

_TRACED_SHAPE, _CHECKED_SHAPE = (1, 3, 224, 448), (1, 3, 448, 224)  # patches of 14 to 32 fit both
_LEAST_COSINE = 0.98  # on noise, where DINOv2 in 8 bits has 0.99; photos fare better
_FATAL_ERRORS_ALONE = 4


def require_deep_extra(what: str) -> None:
    try:
        import torch  # noqa: F401 (transformers imports without it, then fails obscurely)
        import transformers  # noqa: F401

        _openvino()
        _onnxruntime()
    except ImportError:
        raise MissingExtraError(what, "deep") from None


def for_module(module: Any, device: str, int8: bool) -> Runtime:
    by_torch = _Torch(module, device)
    if device != "cpu":
        return by_torch
    # Tracing fixes any size that a network computes in Python, so another size must bear it out.
    noise = np.random.default_rng(0).standard_normal(_CHECKED_SHAPE, dtype=np.float32)
    expected = by_torch(noise)
    for prepare in (_in_int8, _by_openvino) if int8 and not has_bfloat16() else (_by_openvino,):
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            run = prepare(module)
            if run and all(map(_agree, run(noise), expected)):
                return run
    return by_torch


def _by_openvino(module: Any) -> Runtime:
    import torch

    example = torch.zeros(_TRACED_SHAPE)
    return _OpenVino(
        _openvino().convert_model(module, example_input=example, input=[(1, 3, -1, -1)])
    )


def _in_int8(module: Any) -> Runtime | None:
    """None for a network of convolutions alone."""
    import torch

    from ctxdet.features import int8, tracing

    axes = {"pixels": {2: "height", 3: "width"}, "middle": {}, "last": {}}
    model = tracing.traced(module, torch.zeros(_TRACED_SHAPE), axes)
    return _OnnxRuntime(model.SerializeToString()) if int8.quantise(model) else None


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


class _Compiled(ABC):
    """It is compiled for each number of threads, and takes one image at a time."""

    def __init__(self, model: Any) -> None:
        self._model, self._lock = model, Lock()
        self._by_threads: dict[int, _OnImage] = {}

    def __call__(self, batch: Floats) -> list[Floats]:
        with self._lock:
            if (threads := thread_count()) not in self._by_threads:
                self._by_threads[threads] = self._compile(threads)
        by_image = (self._by_threads[threads](image[None]) for image in batch)
        return [np.concatenate(outputs) for outputs in zip(*by_image, strict=True)]

    @abstractmethod
    def _compile(self, threads: int) -> _OnImage: ...


class _OpenVino(_Compiled):
    def _compile(self, threads: int) -> _OnImage:
        # An image takes all of its caller's threads. Workers, with one, get a stream each.
        streams = core_count() if threads == 1 else 1
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": streams * threads,
            "ENABLE_CPU_PINNING": False,
        }
        compiled = _openvino().compile_model(self._model, "CPU", settings)
        return lambda image: compiled.create_infer_request().infer(image).to_tuple()


class _OnnxRuntime(_Compiled):
    def _compile(self, threads: int) -> _OnImage:
        onnxruntime = _onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ERRORS_ALONE
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])
        return lambda image: session.run(None, {"pixels": image})


@cache
def _onnxruntime() -> Any:
    """It reports each session to its makers, unless told not to before it is imported."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def _openvino() -> Any:
    """It reports each import and conversion to its makers, unless that module is missing."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino
