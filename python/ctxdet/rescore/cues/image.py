"""What the whole image holds."""

from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    return view.comparable(view.feature_map.mean()[None, None]).repeat(len(view.xyxy), axis=0)


CUE = Cue("image", describe, needs_pixels=True, landmarks=192)
