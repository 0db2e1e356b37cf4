"""Any of those libraries' results, and the way back to it."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ctxdet._utils.arrays import Array
from ctxdet._utils.text import listing
from ctxdet.adapters.columns import CLASS_ID, Names, class_labels
from ctxdet.adapters.supervision import from_supervision, to_supervision
from ctxdet.adapters.torchvision import from_torchvision, to_torchvision
from ctxdet.adapters.ultralytics import from_ultralytics, to_ultralytics
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError


class Adapted(NamedTuple):
    """`image` is the result's own, as RGB, if it has one."""

    detections: Detections
    back: Callable[[Detections], Any]
    image: Array | None = None


def adapt(result: Any, names: Names | None, classes: Collection[str]) -> Adapted:
    """`classes` are a model's, whose letter case the labels take."""
    if isinstance(result, Detections):
        adapted = Adapted(result, lambda found: found)
    elif hasattr(result, "orig_img"):
        adapted = _ultralytics(result, names)
    elif isinstance(result, Mapping):
        adapted = Adapted(from_torchvision(result, names), partial(_like_tensors, result, names))
    elif hasattr(result, "confidence"):
        adapted = Adapted(from_supervision(result, names), partial(to_supervision, names=names))
    else:
        raise InputError(
            "expected one image's result from Ultralytics, supervision, torchvision or "
            f"transformers, not a {type(result).__name__}; of a list, pass each in turn"
        )
    labels = set(adapted.detections.labels.tolist())
    if unnamed := sorted(label for label in labels - set(classes) if label.isdecimal()):
        raise InputError(
            f"the result does not say what its class ids mean, such as {listing(unnamed, 3)}; "
            "pass names="
        )
    spellings = {name.casefold(): name for name in classes}
    changes = {own: spellings.get(own.casefold(), own) for own in labels - set(classes)}
    if all(own == name for own, name in changes.items()):
        return adapted
    undone = {name: own for own, name in changes.items()}
    return Adapted(
        _renamed(adapted.detections, changes),
        lambda found: adapted.back(_renamed(found, undone)),
        adapted.image,
    )


def _ultralytics(result: Any, names: Names | None) -> Adapted:
    found, image = from_ultralytics(result), result.orig_img
    if image is not None and image.ndim == 3 and image.shape[2] >= 3:
        image = image[..., 2::-1]  # it holds BGR
    if names is None:
        return Adapted(found, partial(to_ultralytics, like=result), image)
    ours = class_labels(np.array(list(result.names)), names)
    changes = dict(zip(result.names.values(), ours, strict=True))
    undone = {name: own for own, name in changes.items()}

    def back(better: Detections) -> Any:
        ids, labels = better.data[CLASS_ID].tolist(), better.labels.tolist()
        theirs = [
            result.names.get(key) or undone.get(own, own)
            for key, own in zip(ids, labels, strict=True)
        ]
        return to_ultralytics(Detections(better.xyxy, better.scores, theirs, better.data), result)

    return Adapted(_renamed(found, changes), back, image)


def _like_tensors(given: Mapping[str, Any], names: Names | None, found: Detections) -> Any:
    """Each tensor goes back to the device that it came from."""
    output = to_torchvision(found, names)
    for key, value in output.items():
        if hasattr(value, "to") and hasattr(source := given.get(key, given["boxes"]), "device"):
            output[key] = (
                value.numpy() if isinstance(source, np.ndarray) else value.to(source.device)
            )
    return output


def _renamed(found: Detections, changes: Mapping[str, str]) -> Detections:
    labels = np.array([changes.get(label, label) for label in found.labels.tolist()], dtype=str)
    return Detections.unchecked(found.xyxy, found.scores, labels, found.data, found.metadata)
