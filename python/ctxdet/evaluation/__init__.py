"""Matching detections to true objects, average precision, and paired comparison."""

from ctxdet.evaluation.comparison import Intervals, compare
from ctxdet.evaluation.metrics import Evaluation, evaluate

__all__ = ["Evaluation", "Intervals", "compare", "evaluate"]
