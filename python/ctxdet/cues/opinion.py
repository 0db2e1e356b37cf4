"""What a dense head makes of the box: its best scores at several overlaps, by class."""

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue
from ctxdet.features import FeatureMap
from ctxdet.learn.dense import DenseHead

_OWN_IOUS, _OTHER_IOUS = (0.0, 0.3, 0.5, 0.7, 0.85), (0.5, 0.8)
_NO_OPINION = 1e-3  # as a probability; it is below the head's lowest


class SecondOpinion(ScaledCue):
    name = "opinion"

    def accepts(self, features: FeatureMap | None) -> bool:
        return bool(features and not features.vocabulary)

    def measure(self, candidates: Candidates) -> Floats:
        return np.vstack([_measure(part) for part in candidates.in_parts()])


def _measure(candidates: Candidates) -> Floats:
    assert candidates.opinion is not None, "a stage with this cue is given one"
    ious, scores = candidates.opinion_ious, expit(candidates.opinion.log_odds)
    own = scores * (candidates.labels[:, None] == candidates.opinion.labels)
    others, fitting = scores - own, own * ious**2

    def best(values: Floats) -> Floats:
        return values.max(axis=1, initial=0)

    supports = np.column_stack(
        [
            *(best(own * (ious >= least)) for least in _OWN_IOUS),
            *(best(others * (ious >= least)) for least in _OTHER_IOUS),
            best(fitting),
            (fitting * ious**2).sum(axis=1),
        ]
    )
    mean_iou = (fitting * ious).sum(axis=1) / (fitting.sum(axis=1) + _NO_OPINION)
    is_its_own = candidates.proposers == DenseHead.name
    logs = np.log(supports + _NO_OPINION)
    return np.column_stack([logs, supports[:, 2:], mean_iou, is_its_own, candidates.logits])
