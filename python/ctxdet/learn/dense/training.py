"""Training one network."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch

from ctxdet._utils.arrays import Floats
from ctxdet._utils.parallel import stop_if_abandoned
from ctxdet._utils.progress import logged
from ctxdet.features.runtimes import has_bfloat16
from ctxdet.learn.dense.batches import BATCH_SIZE, augmented, endless_groups
from ctxdet.learn.dense.lessons import Lesson, Lessons
from ctxdet.learn.dense.loss import summed_loss
from ctxdet.learn.dense.muon import Muon
from ctxdet.learn.dense.network import Network

_RATE, _DECAY, _BETAS, _LONGEST_GRADIENT = 5e-3, 0.05, (0.9, 0.98), 5.0
_WARM_UP, _PLAIN_END = 0.06, 0.1  # shares of the steps; the last are not zoomed or mirrored
_COUNT_MEMORY = 0.95  # of the running mean of cells with objects, which divides the loss
# Ten passes, but enough cells for a small set and not too many for a large one.
_PASSES, _MOST_PASSES, _LEAST_CELLS, _MOST_CELLS = 10, 30, 3.5e6, 17e6
# Augmenting slows learning, so it grows from nothing to its full strength between these passes.
_AUGMENTING_PASSES = (3, 23)
_LEAST_CROP, _MOST_CROP = 32, 64  # in cells


class _Plan(NamedTuple):
    steps: int
    crop: int
    strength: float

    @classmethod
    def of(cls, images: Sequence[Lesson]) -> Self:
        """A crop holds all but the largest objects."""
        xyxy = np.vstack([image.xyxy for image in images])
        large = np.quantile((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1), 0.95) if len(xyxy) else 0
        crop = int(np.clip(large, _LEAST_CROP, _MOST_CROP))
        shapes = np.array([image.codes.shape[:2] for image in images])
        cells, in_a_crop = shapes.prod(axis=1).sum(), np.minimum(shapes, crop).prod(axis=1).mean()
        passes = min(np.clip(_PASSES * cells, _LEAST_CELLS, _MOST_CELLS) / cells, _MOST_PASSES)
        steps = int(np.ceil(passes * cells / in_a_crop / min(BATCH_SIZE, len(images))))
        return cls(steps, crop, float(np.interp(passes, _AUGMENTING_PASSES, (0, 1))))


def trained_weights(lessons: Lessons, left_out: int, seed: int) -> dict[str, Floats]:
    """With one fold alone, it learns from that."""
    images = [image for image in lessons.images if image.fold != left_out] or lessons.images
    random, plan, gains = (
        np.random.default_rng([seed, left_out]),
        _Plan.of(images),
        lessons.projection.gains,
    )
    network = Network.untrained(len(gains), lessons.class_count, random)
    dtype = torch.bfloat16 if has_bfloat16() else torch.float32
    # Threads share the cache of cast weights and empty it at will, which changes the rounding.
    mixed_precision = partial(
        torch.autocast, "cpu", torch.bfloat16, has_bfloat16(), cache_enabled=False
    )
    hidden, other_weights, rest = (list[torch.Tensor]() for _ in range(3))
    for name, values in network.named_parameters():
        is_hidden = name.endswith(("stem.weight", "widen.weight", "narrow.weight"))
        (hidden if is_hidden else other_weights if values.ndim > 1 else rest).append(values)
    muon = Muon(hidden, _DECAY, dtype)
    groups = [
        {"params": other_weights, "weight_decay": _DECAY},
        {"params": rest, "weight_decay": 0},
    ]
    adamw = torch.optim.AdamW(groups, betas=_BETAS, foreach=True)

    usual_count = 0.0
    steps = enumerate(itertools.islice(endless_groups(images, random), plan.steps))
    for step, group in logged(steps, f"dense head {left_out + 1}", plan.steps):
        stop_if_abandoned()
        left = 1 - step / plan.steps
        batch = augmented(group, gains, plan.crop, plan.strength * (left > _PLAIN_END), random)
        with torch.enable_grad(), mixed_precision():
            loss, count = summed_loss(network, batch._replace(maps=batch.maps.to(dtype)))
            usual_count += (count - usual_count) * max(1 - _COUNT_MEMORY, 1 / (step + 1))
            loss = loss / max(usual_count, 1)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _LONGEST_GRADIENT, foreach=True)
        rate = _RATE * min((step + 1) / plan.steps / _WARM_UP, left / (1 - _WARM_UP))
        for own in adamw.param_groups:
            own["lr"] = rate
        adamw.step()
        muon.step(rate)
    return network.weights()
