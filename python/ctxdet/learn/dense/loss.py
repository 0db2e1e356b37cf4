"""Which cells answer for each object, and how wrong they are.

An object takes the ten cells that are best by score, IoU and nearness to its centre, as in TOOD
(Feng et al., 2021). Their logits learn their IoU, and their boxes the object's, by GIoU.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ctxdet.learn.dense.batches import Batch
from ctxdet.learn.dense.network import Network, Prediction, cell_centres

_CELLS_FOR_AN_OBJECT = 10
_SCORE_POWER, _IOU_POWER, _LEAST_IOU = 0.5, 3, 0.02
_LEAST_HALF_SIDE = 0.75  # in cells, so that the smallest object holds a cell's centre
_COARSE_WEIGHT, _REFINED_WEIGHT = 1.5, 3.0


def summed_loss(network: Network, batch: Batch) -> tuple[Tensor, int]:
    """Also the number of cells that answer for objects."""
    prediction: Prediction = network(batch.maps)
    halves = ((batch.xyxy[:, 2:] - batch.xyxy[:, :2]) / 2).clamp(min=_LEAST_HALF_SIDE)
    centres = (batch.xyxy[:, :2] + batch.xyxy[:, 2:]) / 2
    offsets = (cell_centres(batch.maps) - centres[:, None]) / halves[:, None]  # by object and cell
    inside = offsets.abs().amax(-1) < 1
    nearness = (-offsets.square().sum(-1)).exp() * inside * ~batch.ignored[:, None]
    objects, cells = _assigned(prediction, batch, nearness)

    image, truths = batch.image[objects], batch.xyxy[objects]
    coarse = prediction.xyxy[image, cells]
    by_image = (
        network.refined(prediction, own, cells[image == own]) for own in image.unique().tolist()
    )
    refined = torch.cat([coarse[:0], *by_image])
    on_boxes = _COARSE_WEIGHT * _giou_loss(coarse, truths) + _REFINED_WEIGHT * _giou_loss(
        refined, truths
    )

    targets, weights = torch.zeros_like(prediction.logits), torch.ones_like(prediction.logits)
    unsure, covered = (inside & batch.ignored[:, None]).nonzero().T
    weights[batch.image[unsure], covered, batch.labels[unsure]] = 0
    answering = image, cells, batch.labels[objects]
    weights[answering] = 1
    targets[answering] = (_iou(coarse, truths)[0] + _iou(refined, truths)[0]).detach() / 2
    on_logits = functional.binary_cross_entropy_with_logits(
        prediction.logits, targets, weights, reduction="sum"
    )
    return on_logits + on_boxes.sum(), len(cells)


def _assigned(prediction: Prediction, batch: Batch, nearness: Tensor) -> tuple[Tensor, Tensor]:
    """Pairs of an object and a cell, in the objects' order. A cell keeps its best-fitting one."""
    ious, _ = _iou(prediction.xyxy.detach()[batch.image], batch.xyxy[:, None])
    scores = prediction.logits.detach()[batch.image, :, batch.labels].sigmoid()
    fitness = scores**_SCORE_POWER * (ious + _LEAST_IOU) ** _IOU_POWER * nearness
    best, cells = fitness.topk(min(_CELLS_FOR_AN_OBJECT, fitness.shape[1]))
    objects, cells = (best > 0).nonzero()[:, 0], cells[best > 0]
    places, ious = batch.image[objects] * fitness.shape[1] + cells, ious[objects, cells]
    highest = (
        torch.zeros(prediction.xyxy.shape[:2]).flatten().scatter_reduce(0, places, ious, "amax")
    )
    wins = ious >= highest[places]
    return objects[wins], cells[wins]


def _area(starts: Tensor, ends: Tensor) -> Tensor:
    sides = (ends - starts).relu()
    return sides[..., 0] * sides[..., 1]


def _iou(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Also the union."""
    shared = _area(torch.maximum(first, second)[..., :2], torch.minimum(first, second)[..., 2:])
    union = _area(*first.split(2, -1)) + _area(*second.split(2, -1)) - shared + 1e-6
    return shared / union, union


def _giou_loss(first: Tensor, second: Tensor) -> Tensor:
    iou, union = _iou(first, second)
    hull = _area(torch.minimum(first, second)[..., :2], torch.maximum(first, second)[..., 2:])
    return 2 - iou - union / (hull + 1e-6)
