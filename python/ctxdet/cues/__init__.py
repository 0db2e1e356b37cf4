"""The kinds of context. Each is one module with one `Cue`."""

from ctxdet.cues.agreement import Agreement
from ctxdet.cues.candidates import Candidates, TrainingImage
from ctxdet.cues.classes import Classes
from ctxdet.cues.cue import Cue, PooledCue, ScaledCue, SupervisedCue
from ctxdet.cues.geometry import Geometry
from ctxdet.cues.heat import Heat
from ctxdet.cues.image import WholeImage
from ctxdet.cues.opinion import SecondOpinion
from ctxdet.cues.overlap import Overlap
from ctxdet.cues.polar import Polar
from ctxdet.cues.relations import Relations
from ctxdet.cues.size import Size
from ctxdet.cues.typicality import Typicality
from ctxdet.cues.window import Window

_OF_PIXELS = (Polar, Window, WholeImage, Heat, SecondOpinion)
# Those that the default `Rescorer` tries, and that `cues=` can name.
CUES: dict[str, type[Cue]] = {
    cue.name: cue
    for cue in (*_OF_PIXELS, Geometry, Size, Overlap, Agreement, Typicality, Classes, Relations)
}

__all__ = ["CUES", "Candidates", "Cue", "PooledCue", "ScaledCue", "SupervisedCue", "TrainingImage"]
