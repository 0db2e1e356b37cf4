"""The kinds of context that a rescorer can use. Each is one module, listed here."""

from ctxdet.rescore.cues import (
    classes,
    geometry,
    heat,
    image,
    overlap,
    polar,
    relations,
    size,
    window,
)
from ctxdet.rescore.cues.cue import Cue, View

CUES = {
    module.CUE.name: module.CUE
    for module in (polar, window, image, heat, geometry, size, overlap, classes, relations)
}

__all__ = ["CUES", "Cue", "View"]
