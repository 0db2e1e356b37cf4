"""Detections that were read for bare images have ids for labels. Training says what those mean."""

from collections.abc import Collection

import numpy as np

from ctxdet._utils.arrays import Array
from ctxdet.data.conventions import Conventions
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError


def with_class_names(
    found: Detections, trained: Conventions | None, classes: Collection[str]
) -> Detections:
    """`classes` are the model's, which may be digits themselves."""
    if trained is None or found.conventions is None or found.conventions.ids_from != "nowhere":
        return found
    names, ids = trained.class_names_in(found.conventions.format), found.labels.tolist()
    if unknown := [key for key in ids if key not in names and key not in classes]:
        raise InputError(
            f"training does not tell what the class id {unknown[0]} means in this file; read the "
            "detections for rescorer.named(images), with a class map if need be"
        )
    return Detections(found.xyxy, found.scores, [names.get(key, key) for key in ids], found.data)


def as_given(names: Array, given: Detections, trained: Conventions | None) -> Array:
    """The other way: the labels that boxes of these classes would have among `given`."""
    if trained is None or given.conventions is None or given.conventions.ids_from != "nowhere":
        return names
    ids = {name: key for key, name in trained.class_names_in(given.conventions.format).items()}
    return np.array([ids.get(name, name) for name in names.tolist()], dtype=str)
