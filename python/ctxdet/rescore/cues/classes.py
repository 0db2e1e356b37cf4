"""Which other classes the detector sees in the image, and which of them on the box."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    return _core.class_features(
        view.xyxy, view.labels, view.beliefs, view.odds, view.class_count + 1
    )


CUE = Cue("classes", describe, landmarks=192)
