"""How the box overlaps stronger and weaker candidates, of its own class and of others.

This is what lets the model learn non-maximum suppression, and also its opposite: that weak
candidates piled on one place vouch for the best of them.
"""

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    return np.vstack([_describe_rows(view, *block) for block in view.overlaps()])


def _describe_rows(view: View, rows: slice, shared: Floats, iou: Floats) -> Floats:
    beliefs, odds = view.beliefs.astype(np.float32), view.odds.astype(np.float32)
    rank = np.argsort(np.argsort(-view.odds, kind="stable"))
    same, stronger = view.labels[rows, None] == view.labels, rank[rows, None] > rank
    rivals, followers = same & stronger, same & ~stronger
    inside, around = shared / view.areas[rows, None], shared / view.areas
    rival_iou, follower_iou = iou * rivals, iou * followers
    nearest = rival_iou.argmax(axis=1)
    nearest_iou = rival_iou.max(axis=1)

    # Objects of one class in one image tend to have one size, and to stand at one level.
    peers = same * (beliefs + 1e-6)
    peers /= peers.sum(axis=1, keepdims=True)
    sizes, footings = np.log(view.areas), (view.xyxy[:, 3] / view.size[1]).astype(np.float32)

    def most(overlap: Floats, among: np.ndarray) -> Floats:
        return (overlap * among * beliefs).max(axis=1)

    columns = [
        odds[rows],
        2 * beliefs[rows],
        3 * nearest_iou,
        2 * most(iou, rivals),
        most(inside, rivals),
        most(around, rivals),
        (inside * rivals).max(axis=1),
        (around * rivals).max(axis=1),
        np.minimum(odds[nearest] - odds[rows], 2) * nearest_iou,
        np.log1p(rival_iou**2 @ beliefs),
        np.log1p(2 * follower_iou**2 @ beliefs),
        0.5 * np.log1p((follower_iou**2).sum(axis=1)),
        follower_iou.max(axis=1),
        most(around, followers),
        0.5 * np.log1p((around**2 * same) @ beliefs),
        2 * most(iou, ~same & stronger),
        most(iou, ~same & ~stronger),
        0.5 * most(inside, ~same),
        0.5 * np.log1p(rivals.sum(axis=1)),
        0.3 * np.log1p(same.sum(axis=1)),
        0.4 * np.log1p(same @ beliefs),
        0.5 * np.where(same, odds, -np.inf).max(axis=1),
        0.2 * np.log(view.areas[rows] / (view.size[0] * view.size[1]) + 1e-4),
        0.6 * np.tanh((sizes[rows] - peers @ sizes) / 2),
        3 * np.abs(footings[rows] - peers @ footings),
        np.full(len(iou), 0.4 * np.log(len(beliefs))),
    ]
    return np.column_stack(columns)


CUE = Cue("overlap", describe, landmarks=512)
