"""Which other classes the box lies in, holds, or stands beside."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    return _core.relation_features(
        view.xyxy, view.labels, view.beliefs, view.odds, view.class_count + 1
    )


CUE = Cue("relations", describe)
