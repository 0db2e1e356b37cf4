"""The sizes of box to search for. Sums favour large boxes, so each size is searched alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.data.boxes import areas
from ctxdet.features.source import LabelledMap

MOST_BANDS = 6

_BAND_RATIO = 1.4  # between the sides of its largest and smallest objects
_ENDS = (0.1, 0.9)  # as quantiles; the box head reaches the rest
_SLACK, _SLACK_OF_FEW = 1.05, 3.0  # the second is shared out among the objects
_MOST_BOXES, _BOXES_FOR_AN_OBJECT = 1000, 3


class Band(NamedTuple):
    """Sides are shares of the image's long side. A band of zeros is unused.

    Attributes:
        most_boxes, least_score: past the first few boxes, the search stops at either.
    """

    least_width: float
    least_height: float
    most_width: float
    most_height: float
    most_boxes: float
    least_score: float


def size_bands(images: Sequence[LabelledMap], label: str, least_score: float) -> Floats:
    """A row for each `Band`."""
    own = [
        image.truth.xyxy[(image.truth.labels == label) & ~image.truth.ignored]
        / max(image.features.image_size)
        for image in images
    ]
    xyxy, image = np.vstack(own), np.repeat(np.arange(len(own)), [len(boxes) for boxes in own])
    sides, log_sizes = xyxy[:, 2:] - xyxy[:, :2], np.log(areas(xyxy) + 1e-12) / 2
    smallest, largest = np.quantile(log_sizes, _ENDS)
    count = int(np.clip(np.round((largest - smallest) / np.log(_BAND_RATIO)), 1, MOST_BANDS))
    steps = np.arange(1, count) / count
    # Halfway between equal ratios and equal counts, so that the usual sizes get narrow bands.
    edges = (smallest + steps * (largest - smallest) + np.quantile(log_sizes, steps)) / 2
    band_of = np.digitize(log_sizes, edges)
    bands = np.zeros((MOST_BANDS, len(Band._fields)), dtype=np.float32)
    for band in np.unique(band_of):
        members = band_of == band
        slack = _SLACK + _SLACK_OF_FEW / members.sum()
        least, most = np.quantile(sides[members], _ENDS, axis=0) * [[1 / slack], [slack]]
        most_boxes = min(_BOXES_FOR_AN_OBJECT * np.bincount(image[members]).max(), _MOST_BOXES)
        bands[band] = (*least, *most, most_boxes, least_score)
    return bands
