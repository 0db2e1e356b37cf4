"""Whether the candidates on the same spot agree with the box, about its class and its edges."""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue


class Agreement(ScaledCue):
    name = "agreement"
    landmarks = 128

    def measure(self, candidates: Candidates) -> Floats:
        return _core.agreement_features(*candidates.columns)
