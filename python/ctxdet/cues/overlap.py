"""How the box overlaps stronger and weaker candidates, of its own class and of others.

This is what lets the model learn non-maximum suppression, and also its opposite: that weak
candidates piled on one place vouch for the best of them.
"""

from ctxdet.cues.cue import ScaledCue
from ctxdet.cues.measured import CoreCue


class Overlap(CoreCue, ScaledCue):
    name = "overlap"
