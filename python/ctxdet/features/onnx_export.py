"""Networks as ONNX graphs, for programs without Python."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctxdet.features.networks import Network
from ctxdet.features.tracing import traced

_TRACED_CELLS = (16, 24)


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
    model = traced(_PixelsToMap(network, middle_layer), example, axes)
    for key, value in (("stride", network.stride), ("patches", patches)):
        model.metadata_props.add(key=key, value=str(value))
    return model.SerializeToString()


def head_graph(head: nn.Module, dimension: int) -> bytes:
    by_box = {name: {0: "boxes"} for name in ("xyxy", "log_odds", "labels")}
    axes = {"map": {0: "rows", 1: "columns"}, **by_box}
    return traced(head, torch.zeros(*_TRACED_CELLS, dimension), axes).SerializeToString()
