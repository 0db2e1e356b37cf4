"""Which other classes the detector sees in the image, and which of them on the box."""

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    order = np.argsort(view.labels, kind="stable")
    present, starts = np.unique(view.labels[order], return_index=True)
    beliefs = view.beliefs[order].astype(np.float32)
    described = np.zeros((len(order), 2, view.class_count + 1), dtype=np.float32)
    described[:, 0, present] = np.maximum.reduceat(beliefs, starts)
    for rows, _, iou in view.overlaps():
        described[rows, 1, present] = np.maximum.reduceat(iou[:, order] * beliefs, starts, axis=1)
    described[np.arange(len(order)), :, view.labels] = 0  # its own class is the overlap cue's
    return described.reshape(len(order), -1)


CUE = Cue("classes", describe, landmarks=192)
