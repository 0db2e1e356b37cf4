"""Tracing a torch module into an ONNX graph."""

import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ctxdet.errors import InputError, MissingExtraError

_OPSET = 17

Axes = Mapping[str, dict[int, str]]  # for each input or output, the names of the axes that vary


def traced(module: nn.Module, example: Tensor, axes: Axes) -> Any:
    """An `onnx.ModelProto`. The first of `axes` is the input."""
    try:
        import onnx
    except ImportError:
        raise MissingExtraError("Exporting a network", "deep") from None

    [input_name, *output_names], buffer = axes, io.BytesIO()
    try:
        # The newer exporter takes minutes for a graph whose sizes vary.
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                _WithSeparableResizing(module).eval(),
                (example,),
                buffer,
                input_names=[input_name],
                output_names=output_names,
                dynamic_axes=dict(axes),
                opset_version=_OPSET,
                dynamo=False,
            )
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot export this network as ONNX: {reason}") from error
    model = onnx.load_from_string(buffer.getvalue())
    model.producer_name = "ctxdet"
    return model


class _WithSeparableResizing(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, values: Tensor) -> Any:
        with _SeparableResizing():
            return self.module(values)


class _SeparableResizing(TorchFunctionMode):
    """Bicubic resizing as two matrix products.

    A transformer resizes its position embeddings for each image. ONNX Runtime's own operator
    takes as long for that as for two of its layers.
    """

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        is_bicubic = function is functional.interpolate and kwargs.get("mode") == "bicubic"
        if not is_bicubic or not isinstance(kwargs.get("size"), tuple | list):
            return function(*args, **kwargs)
        [maps] = args
        down, across = (
            function(torch.eye(old)[None, None], **kwargs | {"size": (new, old)})[0, 0]
            for old, new in zip(map(int, maps.shape[2:]), kwargs["size"], strict=True)
        )
        return down @ maps @ across.T
