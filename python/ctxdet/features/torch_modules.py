"""Networks of transformers and timm, as modules that give a middle layer and the last."""

import inspect
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from ctxdet.errors import InputError

_MIDDLE_DEPTH = 0.6  # of a transformer; edges are still sharp there
_COARSEST_MIDDLE = 16  # pixels in a cell of a convolutional network's middle layer


def is_used(weight: str) -> bool:
    return not (weight.endswith("mask_token") or weight.startswith("pooler."))


class TransformersLayers(nn.Module):
    def __init__(self, model: str, commit: str | None) -> None:
        from transformers import AutoModel

        super().__init__()
        network, report = AutoModel.from_pretrained(
            model, revision=commit, trust_remote_code=False, output_loading_info=True
        )
        if missing := list(filter(is_used, report["missing_keys"])):  # they would be random
            raise InputError(f"it lacks {len(missing)} of its weights, such as {min(missing)}")
        self.network = getattr(network, "vision_model", network)
        for module in network.modules():
            module.loss_type = "ForCausalLM"  # else tracing logs a warning
        takes = inspect.signature(self.network.forward).parameters
        if "pixel_values" not in takes:
            raise InputError(f"it is a {network.config.model_type!r}, not a vision backbone")
        self._options = {key: True for key in ["interpolate_pos_encoding"] if key in takes}

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(pixel_values=pixels, output_hidden_states=True, **self._options)
        layers = output.get("reshaped_hidden_states") or output.hidden_states
        if layers[-1].ndim == 4:
            return _middle_and_last(layers, pixels)
        return _standardised(
            layers[round(_MIDDLE_DEPTH * (len(layers) - 1))], 2
        ), output.last_hidden_state


class TimmLayers(nn.Module):
    def __init__(self, model: str, commit: str | None) -> None:
        import timm

        super().__init__()
        name = f"local-dir:{model}" if Path(model).is_dir() else f"hf-hub:{model}@{commit}"
        self.network = timm.create_model(name, pretrained=True)
        if hasattr(self.network, "dynamic_img_size"):
            self.network = timm.create_model(name, pretrained=True, dynamic_img_size=True)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        layers = self.network.forward_intermediates(pixels, norm=True, intermediates_only=True)
        return _middle_and_last(layers, pixels)


def _middle_and_last(maps: Sequence[Tensor], pixels: Tensor) -> tuple[Tensor, Tensor]:
    if maps[0].shape[2] == maps[-1].shape[2]:
        middle = maps[round(_MIDDLE_DEPTH * len(maps)) - 1]
    else:
        *_, middle = (own for own in maps if own.shape[2] * _COARSEST_MIDDLE >= pixels.shape[2])
    return _standardised(middle, 1), maps[-1]


def _standardised(layer: Tensor, channel_axis: int) -> Tensor:
    """As the last layer's vectors are. A middle layer's can be a hundred times as long."""
    moved = layer.movedim(channel_axis, layer.ndim - 1)
    standard: Tensor = torch.layer_norm(moved, [int(moved.shape[-1])])
    return standard.movedim(layer.ndim - 1, channel_axis)
