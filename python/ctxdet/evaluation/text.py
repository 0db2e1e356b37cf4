"""An evaluation as a table, or as JSON data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ctxdet._utils.text import table
from ctxdet.data.dataset import Dataset
from ctxdet.evaluation.comparison import Estimate, Intervals, compare
from ctxdet.evaluation.metrics import METRICS, Evaluation


def points(ap: float, sign: str = "") -> str:
    return f"{100 * ap:{sign}.1f}"


def with_interval(estimate: Estimate, sign: str = "") -> str:
    return "{} ({} to {})".format(*(points(value, sign) for value in estimate))


def as_data(
    dataset: Dataset, evaluation: Evaluation, baseline: Evaluation | None
) -> dict[str, Any]:
    data = evaluation.to_dict() | {"left_out": _left_out(dataset, evaluation)}
    if baseline is None:
        return data
    gain = compare(dataset, baseline, evaluation).mean
    return data | {"baseline": baseline.to_dict(), "gain_at_iou_50": gain._asdict()}


def as_text(dataset: Dataset, evaluation: Evaluation, baseline: Evaluation | None) -> str:
    named = {"AP": evaluation} if baseline is None else {"before": baseline, "after": evaluation}
    gains = None if baseline is None else compare(dataset, baseline, evaluation)
    is_coco = evaluation.metric == "coco"
    lines = [
        f"{METRICS[evaluation.metric]}, on {len(dataset):,} images",
        table(*ap_table(named, None if is_coco else gains)),
    ]
    if 0 < len(detected := evaluation.detected) < len(evaluation.ap):
        means = (np.mean([side.ap[name] for name in detected]) for side in named.values())
        lines.append(
            f"Mean over the {len(detected)} of {len(evaluation.ap)} classes that have detections: "
            + " to ".join(points(float(mean)) for mean in means)
        )
    if evaluation.summary:
        lines.append(
            "  ".join(f"{name} {points(value)}" for name, value in evaluation.summary.items())
        )
    if is_coco and gains:
        lines += ["", METRICS["voc"], table(*ap_table(at_half_iou(named), gains))]
    if left_out := _left_out(dataset, evaluation):
        lines.append(f"Not in the mean (no objects, or not asked for): {', '.join(left_out)}")
    return "\n".join(lines)


def at_half_iou(named: Mapping[str, Evaluation]) -> dict[str, Evaluation]:
    """In the metric that intervals are for."""
    return {
        name: Evaluation.at_half_iou(side.matches) if side.metric == "coco" else side
        for name, side in named.items()
    }


def ap_table(
    named: Mapping[str, Evaluation], intervals: Intervals | None
) -> tuple[list[str], list[list[str]]]:
    """Its header and rows. With two evaluations, the intervals are those of the gain."""
    *_, last = sides = named.values()
    header = ["class", *named]
    rows = [[name, *(points(side.ap[name]) for side in sides)] for name in last.ap]
    rows.append(["mean", *(points(side.mean_ap) for side in sides)])
    if intervals:
        header.append("gain (95% interval)" if len(named) > 1 else "with its 95% interval")
        estimates = [*(intervals.by_class[name] for name in last.ap), intervals.mean]
        for row, estimate in zip(rows, estimates, strict=True):
            row.append(with_interval(estimate, "+" if len(named) > 1 else ""))
    return header, rows


def _left_out(dataset: Dataset, evaluation: Evaluation) -> list[str]:
    return [name for name in dataset.classes if name not in evaluation.ap]
