"""Matching detections to true objects, average precision, and paired comparison."""

from ctxdet.evaluation.comparison import Comparison, compare
from ctxdet.evaluation.metrics import Evaluation, evaluate

__all__ = ["Comparison", "Evaluation", "compare", "evaluate"]
