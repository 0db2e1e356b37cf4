"""Non-maximum suppression, hard and soft, within each class."""

import numpy as np

from ctxdet import Detections
from ctxdet.data.boxes import iou, suppress


def nms(found: Detections, max_iou: float) -> Detections:
    classes = (found[found.labels == label] for label in np.unique(found.labels))
    return Detections.concatenate(own[suppress(own.xyxy, own.scores, max_iou)] for own in classes)


def numpy_nms(xyxy: np.ndarray, scores: np.ndarray, max_iou: float = 0.5) -> list[int]:
    """The usual greedy loop. It ignores classes, which leaves it the fewest rounds."""
    x0, y0, x1, y1 = xyxy.T
    areas, order, kept = (x1 - x0) * (y1 - y0), scores.argsort()[::-1], []
    while len(order):
        best, rest = order[0], order[1:]
        kept.append(best)
        widths = np.maximum(0, np.minimum(x1[best], x1[rest]) - np.maximum(x0[best], x0[rest]))
        heights = np.maximum(0, np.minimum(y1[best], y1[rest]) - np.maximum(y0[best], y0[rest]))
        shared = widths * heights
        order = rest[shared <= max_iou * (areas[best] + areas[rest] - shared)]
    return kept


def soft_nms(found: Detections, sigma: float) -> Detections:
    """Bodla et al. (2017), with the Gaussian decay."""
    decay = np.exp(
        -(iou(found.xyxy, found.xyxy) ** 2) / sigma * (found.labels[:, None] == found.labels)
    )
    scores, waiting = found.scores.copy(), np.ones(len(found), dtype=bool)
    while waiting.any():
        best = np.where(waiting, scores, -np.inf).argmax()
        waiting[best] = False
        scores[waiting] *= decay[best, waiting]
    return found.with_scores(scores)


def box_voting(found: Detections, min_iou: float) -> Detections:
    """Gidaris and Komodakis (2015): each box becomes the score-weighted mean of its neighbours."""
    near = (iou(found.xyxy, found.xyxy) >= min_iou) & (found.labels[:, None] == found.labels)
    weights = (near | np.eye(len(found), dtype=bool)) * (found.scores + 1e-12)
    xyxy = weights @ found.xyxy / weights.sum(axis=1, keepdims=True)
    return Detections(xyxy, found.scores, found.labels)
