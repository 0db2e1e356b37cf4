"""The kinds of context that a rescorer can use. Each is one module, listed here."""

from ctxdet.rescore.cues import classes, geometry, image, overlap, polar, window
from ctxdet.rescore.cues.cue import Cue, View

CUES = {
    module.CUE.name: module.CUE for module in (polar, window, image, geometry, overlap, classes)
}

__all__ = ["CUES", "Cue", "View"]
