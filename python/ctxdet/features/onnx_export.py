"""Networks as ONNX graphs, for programs without Python."""

import io
import warnings
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctxdet.errors import InputError, MissingExtraError
from ctxdet.features.networks import Network

_OPSET = 17
_TRACED_CELLS = (16, 24)

Axes = Mapping[str, dict[int, str]]  # for each input or output, the names of the axes that vary


class _PixelsToMap(nn.Module):
    """`Network.grids`, with its layers side by side."""

    def __init__(self, network: Network, middle_layer: bool) -> None:
        super().__init__()
        self.layers, self.stride, self.middle_layer = network.module, network.stride, middle_layer
        self.mean, self.std = torch.tensor(network.mean), torch.tensor(network.std)

    def forward(self, pixels: Tensor) -> Tensor:
        rows, columns = (side // self.stride for side in pixels.shape[:2])
        standard = (pixels.float() / 255 - self.mean) / self.std
        outputs = self.layers(standard.permute(2, 0, 1)[None])
        grids = [
            output[0, output.shape[1] - rows * columns :].reshape(rows, columns, -1)
            if output.ndim == 3
            else functional.interpolate(output, (rows, columns))[0].permute(1, 2, 0)
            for output in (outputs if self.middle_layer else outputs[-1:])
        ]
        return torch.cat(grids, 2)


def backbone_graph(network: Network, patches: int, middle_layer: bool) -> bytes:
    example = torch.zeros(
        *(network.stride * cells for cells in _TRACED_CELLS), 3, dtype=torch.uint8
    )
    axes = {"pixels": {0: "height", 1: "width"}, "map": {0: "rows", 1: "columns"}}
    metadata = {"stride": network.stride, "patches": patches}
    return graph(_PixelsToMap(network, middle_layer), example, axes, metadata)


def head_graph(head: nn.Module, dimension: int) -> bytes:
    by_box = {name: {0: "boxes"} for name in ("xyxy", "log_odds", "labels")}
    axes = {"map": {0: "rows", 1: "columns"}, **by_box}
    return graph(head, torch.zeros(*_TRACED_CELLS, dimension), axes, {})


def graph(module: nn.Module, example: Tensor, axes: Axes, metadata: Mapping[str, int]) -> bytes:
    """The first of `axes` is the input."""
    try:
        import onnx
    except ImportError:
        raise MissingExtraError("Exporting a network", "deep") from None

    [input_name, *output_names], buffer = axes, io.BytesIO()
    try:
        # The newer exporter takes minutes for a graph whose sizes vary.
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                module.eval(),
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
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model.SerializeToString()
