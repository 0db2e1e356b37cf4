"""The box's sides and their products, in cells: its geometry, as a linear model needs it."""

from ctxdet.cues.cue import ScaledCue
from ctxdet.cues.measured import CoreCue
from ctxdet.features import FeatureMap


class Shape(CoreCue, ScaledCue):
    name = "shape"

    def accepts(self, features: FeatureMap | None) -> bool:
        return features is not None
