"""What a dense head makes of the box: its best scores at several overlaps, by class."""

from ctxdet.cues.cue import ScaledCue
from ctxdet.cues.measured import CoreCue
from ctxdet.features import FeatureMap


class SecondOpinion(CoreCue, ScaledCue):
    name = "opinion"

    def accepts(self, features: FeatureMap | None) -> bool:
        return bool(features and not features.vocabulary)
