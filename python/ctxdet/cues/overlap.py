"""How the box overlaps stronger and weaker candidates, of its own class and of others.

This is what lets the model learn non-maximum suppression, and also its opposite: that weak
candidates piled on one place vouch for the best of them.
"""

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates
from ctxdet.cues.cue import ScaledCue


class Overlap(ScaledCue):
    name = "overlap"
    landmarks = 512

    def measure(self, candidates: Candidates) -> Floats:
        return _core.overlap_features(*candidates.columns, candidates.size)
