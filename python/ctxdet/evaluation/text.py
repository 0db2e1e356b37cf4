"""An evaluation as a table, or as JSON data."""

from typing import Any

import numpy as np

from ctxdet._utils.text import table
from ctxdet.data.dataset import Dataset
from ctxdet.evaluation.comparison import Estimate, compare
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
    header = ["class", *named]
    rows = [[name, *(points(side.ap[name]) for side in named.values())] for name in evaluation.ap]
    rows.append(["mean", *(points(side.mean_ap) for side in named.values())])
    if baseline is not None:
        gains = compare(dataset, baseline, evaluation)
        header.append("gain at IoU 0.5 (95% interval)")
        for row, gain in zip(rows, [*gains.by_class.values(), gains.mean], strict=True):
            row.append(with_interval(gain, "+"))
    lines = [f"{METRICS[evaluation.metric]}, on {len(dataset):,} images", table(header, rows)]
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
    if left_out := _left_out(dataset, evaluation):
        lines.append(f"Not in the mean (no objects, or not asked for): {', '.join(left_out)}")
    return "\n".join(lines)


def _left_out(dataset: Dataset, evaluation: Evaluation) -> list[str]:
    return [name for name in dataset.classes if name not in evaluation.ap]
