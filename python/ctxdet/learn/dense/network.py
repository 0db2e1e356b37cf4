"""The network. Boxes are in cells, and maps are (images, rows, columns, channels).

A small U-Net gives each cell its class logits and a coarse box. Distances regressed from the middle
of a large object are loose, so each edge then attends to the cells near it, and moves to where they
say that the object ends.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ctxdet._utils.arrays import Floats

_CHANNELS = 128
_EDGES, _KEY = 4, 16
_LONGEST_REACH = 6  # as a logarithm
# An edge looks this far around itself: a share of the box's side, and a number of cells.
_SEARCH_SHARE, _SEARCH_CELLS = 0.12, 0.7
_LEAST_LOGIT = -40  # lower ones give denormal weights, which are slow
_FIRST_LOGIT, _FIRST_REACH = -5, 1.2  # few cells are objects, and those are a few cells wide
_SMALL_AT_FIRST = {"outputs.weight": 0.1, "keys.weight": 0.3, "queries.weight": 0.3}


class Prediction(NamedTuple):
    """`logits` and `xyxy` are by image and by cell in reading order. `hidden` is a map."""

    logits: Tensor
    xyxy: Tensor
    hidden: Tensor


class _Block(nn.Module):
    def __init__(self, kernel: int = 3) -> None:
        super().__init__()
        self.spread = nn.Conv2d(_CHANNELS, _CHANNELS, kernel, padding=kernel // 2, groups=_CHANNELS)
        self.norm = nn.LayerNorm(_CHANNELS)
        self.widen = nn.Linear(_CHANNELS, 2 * _CHANNELS)
        self.narrow = nn.Linear(2 * _CHANNELS, _CHANNELS)

    def forward(self, cells: Tensor) -> Tensor:
        spread = self.spread(cells.movedim(3, 1)).movedim(1, 3)
        return cells + self.narrow(self.widen(self.norm(cells + spread)).relu())


class Network(nn.Module):
    def __init__(self, dimension: int, class_count: int) -> None:
        super().__init__()
        self.stem = nn.Linear(dimension, _CHANNELS)
        self.probe = nn.Linear(dimension, class_count)  # a short cut to the logits
        self.fine_in, self.middle_in, self.middle_out = _Block(), _Block(), _Block()
        self.coarse = nn.Sequential(_Block(5), _Block(5))
        self.fine_out = nn.Sequential(_Block(), _Block(), nn.LayerNorm(_CHANNELS))
        self.outputs = nn.Linear(_CHANNELS, class_count + _EDGES)
        # After each edge's key comes its offset within the cell, and after its query a gate.
        self.keys = nn.Linear(_CHANNELS, _EDGES * (_KEY + 1))
        self.queries = nn.Linear(_CHANNELS, _EDGES * (_KEY + 1))

    @classmethod
    def with_weights(cls, weights: Mapping[str, Floats]) -> Self:
        class_count, dimension = weights["probe weight"].shape
        with torch.device("meta"):
            network = cls(dimension, class_count)
        state = {key.replace(" ", "."): torch.tensor(value) for key, value in weights.items()}
        network.load_state_dict(state, assign=True)
        return network

    @classmethod
    def untrained(cls, dimension: int, class_count: int, random: np.random.Generator) -> Self:
        """It leaves torch's own generator alone, which threads and the caller's program share."""
        with torch.device("meta"):
            shapes = {
                key: value.shape for key, value in cls(dimension, class_count).state_dict().items()
            }
        weights = {}
        for key, shape in shapes.items():
            if len(shape) == 1:  # a norm's weight, or a bias
                weights[key] = np.full(shape, key.endswith("weight"), dtype=float)
            elif key.endswith(("narrow.weight", "probe.weight")):
                weights[key] = np.zeros(shape)
            else:
                bound = _SMALL_AT_FIRST.get(key, 1) / np.sqrt(np.prod(shape[1:]))
                weights[key] = random.uniform(-bound, bound, shape)
        weights["outputs.bias"] += np.repeat([_FIRST_LOGIT, _FIRST_REACH], [class_count, _EDGES])
        return cls.with_weights(
            {key.replace(".", " "): value.astype(np.float32) for key, value in weights.items()}
        )

    def weights(self) -> dict[str, Floats]:
        """Under names without dots, which a model file keeps for its paths."""
        return {key.replace(".", " "): value.numpy() for key, value in self.state_dict().items()}

    def forward(self, maps: Tensor) -> Prediction:
        fine = self.fine_in(self.stem(maps))
        middle = self.middle_in(_halved(fine))
        middle = self.middle_out(middle + _doubled(self.coarse(_halved(middle)), middle))
        hidden = self.fine_out(fine + _doubled(middle, fine))
        outputs = self.outputs(hidden).float().flatten(1, 2)
        logits = outputs[..., :-_EDGES] + self.probe(maps).flatten(1, 2)
        reaches, centres = (
            outputs[..., -_EDGES:].clamp(max=_LONGEST_REACH).exp(),
            cell_centres(maps),
        )
        xyxy = torch.cat([centres - reaches[..., :2], centres + reaches[..., 2:]], -1)
        return Prediction(logits, xyxy, hidden)

    def refined(self, prediction: Prediction, image: int, cells: Tensor) -> Tensor:
        """The boxes of some cells of one image. ONNX's exporter lacks `.T` and `.mT`."""
        xyxy, hidden = prediction.xyxy[image, cells], prediction.hidden[image].flatten(0, 1)
        keys, queries = (
            values.float().view(-1, _EDGES, _KEY + 1).transpose(0, 1)
            for values in (self.keys(hidden), self.queries(hidden[cells]))
        )
        with torch.autocast("cpu", enabled=False):  # positions need their digits
            nearness = _nearness(xyxy.detach(), *prediction.hidden.shape[1:3])
            attention = (queries[..., :_KEY] @ keys[..., :_KEY].transpose(1, 2) + nearness).softmax(
                -1
            )
            places = cell_centres(prediction.hidden).repeat(1, 2).t() + keys[..., _KEY]
            edges = (attention @ places[..., None])[..., 0]
            return xyxy + ((edges - xyxy.t()) * queries[..., _KEY].sigmoid()).t()


def cell_centres(maps: Tensor) -> Tensor:
    down, across = (torch.arange(length) + 0.5 for length in maps.shape[1:3])
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1).flatten(0, 1)


def _nearness(xyxy: Tensor, rows: int, columns: int) -> Tensor:
    """By edge, box and cell, the logarithm of a Gaussian of the cell's distance from that edge."""
    by_axis = []
    for axis, length in enumerate((columns, rows)):
        start, end, places = (
            xyxy[:, axis, None],
            xyxy[:, axis + 2, None],
            torch.arange(length) + 0.5,
        )
        beyond = (start - places).relu() + (places - end).relu()
        distances = torch.stack([places - start, beyond, places - end, beyond]).roll(axis, 0)
        by_axis.append(-0.5 * (distances / (_SEARCH_SHARE * (end - start) + _SEARCH_CELLS)) ** 2)
    across, down = by_axis
    return (across[:, :, None] + down[..., None]).flatten(2).clamp(min=_LEAST_LOGIT)


def _halved(maps: Tensor) -> Tensor:
    # There is no padding, but older versions of ONNX Runtime would count an odd side's overhang.
    halved = functional.avg_pool2d(maps.movedim(3, 1), 2, ceil_mode=True, count_include_pad=False)
    return halved.movedim(1, 3)


def _doubled(maps: Tensor, like: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(maps.movedim(3, 1), scale_factor=2).movedim(1, 3)
    return doubled[:, : like.shape[1], : like.shape[2]]
