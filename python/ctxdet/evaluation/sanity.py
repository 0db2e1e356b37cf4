"""Telling a mismatch between detections and dataset from a poor detector."""

import warnings
from collections.abc import Mapping

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.data.boxes import NORMALISED, look_normalised
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.errors import DataWarning, InputError
from ctxdet.evaluation.matching import MATCH_IOU, Matches

_ENOUGH = 10  # confident detections, before a pattern in them counts as evidence
_UNLIKELY = 0.01  # that a detector which saw a split found nothing in it


def check_agreement(
    dataset: Dataset, detections: Mapping[str, Detections], matches: Matches
) -> None:
    """Raises or warns if the detections seem to be about other classes, units or images."""
    found, truths = matches.detections, matches.truths
    if not len(found):
        return
    if (found.label < 0).any():
        labels = {label for key in detections for label in detections[key].labels.tolist()}
        if unknown := sorted(labels - set(dataset.classes)):
            message = (
                f"the dataset has no class {', '.join(unknown[:5])} (it has "
                f"{', '.join(dataset.classes[:5])}); label detections with its class names"
            )
            if len(unknown) == len(labels):
                raise InputError(message)
            warnings.warn(message, DataWarning, stacklevel=3)
    # A dataset need not state its images' sizes, but its objects lie within them.
    if look_normalised(found.xyxy.max(), [found.xyxy], truths.xyxy.max(initial=0)):
        raise InputError(NORMALISED)
    _check_splits(dataset, matches)
    if suspicion := _suspicion(matches):
        warnings.warn(suspicion, DataWarning, stacklevel=3)


def _check_splits(dataset: Dataset, matches: Matches) -> None:
    """Refuses one split's detections against all: the others' objects would count as missed."""
    if len(dataset.origin.splits) < 2:
        return
    ids = np.array(dataset.ids, dtype=object)
    detected, labelled = (
        set(ids[np.unique(table.image)]) for table in (matches.detections, matches.truths)
    )
    splits = {name: labelled.intersection(keys) for name, keys in dataset.origin.splits.items()}
    covered = {name: keys for name, keys in splits.items() if not keys.isdisjoint(detected)}
    images = set().union(*covered.values())
    miss_rate = (len(images - detected) + 1) / (len(images) + 2)
    silent = [
        name
        for name, keys in splits.items()
        if name not in covered and miss_rate ** len(keys) < _UNLIKELY
    ]
    if covered and silent:
        raise InputError(
            f"the detections are for the split {' and '.join(covered)}, and none is for "
            f"{' or '.join(silent)}; give --split {min(covered)}, or split= in Python"
        )


def _highest(scores: Floats, count: int) -> Ints:
    if count >= len(scores):
        return np.arange(len(scores))
    return np.sort(np.argpartition(-scores, count)[:count])


def _suspicion(matches: Matches) -> str | None:
    found, truths = matches.detections, matches.truths
    known = np.flatnonzero(found.label >= 0)
    rows = known[_highest(found.scores[known], len(truths))]
    right = matches.on_object[rows]
    label_beneath = np.append(truths.label, -1)[matches.nearest_of_any_class[rows]]
    confused = ~right & (matches.iou_with_any_class[rows] >= MATCH_IOU) & (label_beneath >= 0)
    swaps = []
    for label, name in enumerate(found.classes):
        own = found.label[rows] == label
        others = np.bincount(label_beneath[own & confused], minlength=1)
        if others.max() >= max(3, 0.6 * own.sum(), 10 * (own & right).sum()):
            swaps.append(f"{name}={found.classes[others.argmax()]}")
    if swaps:
        return (
            "some classes' detections lie on objects of another class, so class ids may be "
            f"shifted; if so, give the class map {','.join(swaps)}"
        )
    if not matches.on_object.any() or (len(rows) >= _ENOUGH and right.mean() < 0.02):
        return (
            "hardly any detection lies on an object; check that they are for this split, in the "
            "pixels of the original images, and in the expected order of coordinates"
        )
    return None
