"""How sure an AP, or a gain in AP, is: intervals from resampling groups of images."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.data.dataset import Dataset
from ctxdet.data.groups import image_groups
from ctxdet.errors import InputError
from ctxdet.evaluation.metrics import Evaluation
from ctxdet.evaluation.precision import bootstrap_draws

_RESAMPLES = 500
_DRAWS_AT_ONCE = 50


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Intervals:
    """In the evaluation's VOC metric, or in all-point AP at IoU 0.5 if its metric is COCO's."""

    mean: Estimate
    by_class: dict[str, Estimate]


def compare(dataset: Dataset, before: Evaluation, after: Evaluation, seed: int = 0) -> Intervals:
    """The gain in AP, by a paired bootstrap over the images; copies and videos count as one."""
    if before.metric != after.metric or before.ap.keys() != after.ap.keys():
        raise InputError("a comparison needs two evaluations of the same metric and classes")

    def gain(name: str, draws: Ints) -> Floats:
        old, new = (side.curves[name].resampled(draws, side.metric) for side in (before, after))
        return new - old

    return _intervals(dataset, after.curves, gain, seed)


def ap_intervals(dataset: Dataset, evaluation: Evaluation, seed: int = 0) -> Intervals:
    def ap(name: str, draws: Ints) -> Floats:
        return evaluation.curves[name].resampled(draws, evaluation.metric)

    return _intervals(dataset, evaluation.curves, ap, seed)


def _intervals(
    dataset: Dataset, classes: Iterable[str], statistic: Callable[[str, Ints], Floats], seed: int
) -> Intervals:
    groups = image_groups(dataset)
    draws = np.vstack([np.ones_like(groups), bootstrap_draws(groups, _RESAMPLES, seed)])
    batches = np.array_split(draws, _RESAMPLES // _DRAWS_AT_ONCE)
    values = {
        name: np.concatenate([statistic(name, batch) for batch in batches]) for name in classes
    }

    def estimate(observed_then_drawn: Floats) -> Estimate:
        low, high = np.nanpercentile(observed_then_drawn, [2.5, 97.5]).tolist()
        return Estimate(float(observed_then_drawn[0]), low, high)

    # A draw can miss all of a class's objects. The mean is then over the other classes.
    means = np.ma.masked_invalid(list(values.values())).mean(axis=0).filled(np.nan)
    return Intervals(estimate(means), {name: estimate(own) for name, own in values.items()})
