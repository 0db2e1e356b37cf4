"""Whether one set of detections is really better than another, by a paired bootstrap."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctxdet.arrays import Floats, Ints
from ctxdet.dataset import Dataset
from ctxdet.errors import InputError
from ctxdet.evaluation.metrics import Evaluation
from ctxdet.evaluation.precision import bootstrap_draws

_DRAWS_AT_ONCE = 50


class Gain(NamedTuple):
    """A change in AP, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    """Gains in the evaluations' VOC metric, or in all-point AP at IoU 0.5 if theirs is COCO's."""

    metric: str
    mean: Gain
    by_class: dict[str, Gain]


def compare(
    dataset: Dataset, before: Evaluation, after: Evaluation, resamples: int = 500, seed: int = 0
) -> Comparison:
    """Resamples the dataset's images (or groups, if it has them), the same way for both sides."""
    if before.metric != after.metric or before.ap.keys() != after.ap.keys():
        raise InputError("a comparison needs two evaluations of the same metric and classes")
    metric = "voc" if after.metric == "coco" else after.metric
    groups = group_numbers(dataset)

    def gains(draws: Ints) -> Floats:
        return np.array(
            [
                after.curves[name].resampled(draws, metric) - curve.resampled(draws, metric)
                for name, curve in before.curves.items()
            ]
        )

    observed = gains(np.ones((1, len(dataset)), dtype=int))[:, 0]
    draws = bootstrap_draws(groups, resamples, seed)
    drawn = np.hstack([gains(draws[i : i + _DRAWS_AT_ONCE]) for i in range(0, resamples, _DRAWS_AT_ONCE)])
    drawn = drawn[:, ~np.isnan(drawn).all(axis=0)]

    def gain(value: float, values: Floats) -> Gain:
        return Gain(float(value), *np.nanpercentile(values, [2.5, 97.5]).tolist())

    by_class = {name: gain(observed[i], drawn[i]) for i, name in enumerate(before.curves)}
    return Comparison(metric, gain(observed.mean(), np.nanmean(drawn, axis=0)), by_class)


def group_numbers(dataset: Dataset) -> Ints:
    """Each image's group as a number from 0. An image without a group is one by itself."""
    numbers: dict[object, int] = {}
    keys = (sample if sample.group is None else sample.group for sample in dataset)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
