"""How the box overlaps stronger and weaker candidates, of its own class and of others.

This is what lets the model learn non-maximum suppression, and also its opposite: that weak
candidates piled on one place vouch for the best of them.
"""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.rescore.cues.cue import Cue, View


def describe(view: View) -> Floats:
    return _core.overlap_features(view.xyxy, view.labels, view.beliefs, view.odds, view.size)


CUE = Cue("overlap", describe, landmarks=512)
