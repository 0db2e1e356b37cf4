"""How small a dataset's objects are, which decides how finely to look at its images."""

from collections.abc import Iterable

import numpy as np

from ctxdet.data.annotations import Annotations
from ctxdet.data.boxes import areas

_SMALL_SHARE = 0.1
_FEW_OBJECTS = 10  # a class with fewer counts for less


def small_object_side(images: Iterable[tuple[Annotations, tuple[int, int]]]) -> float:
    """As a share of the image's long side, the side that a tenth of the objects lie below.

    Classes count alike, as they do in mean AP. It is 1 where there are no objects.
    """
    counted = [(truth[~truth.ignored], size) for truth, size in images if len(truth) and min(size)]
    if not any(len(truth) for truth, _ in counted):
        return 1.0
    sides = np.concatenate([np.sqrt(areas(truth.xyxy)) / max(size) for truth, size in counted])
    labels = np.concatenate([truth.labels for truth, _ in counted])
    _, label, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = 1 / np.maximum(counts, _FEW_OBJECTS)[label]
    return max(
        float(np.quantile(sides, _SMALL_SHARE, method="inverted_cdf", weights=weights)), 1e-4
    )
