"""How well the box fits the heat map that the probe draws for its class."""

from collections.abc import Sequence

from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import TrainingImage
from ctxdet.cues.cue import SupervisedCue
from ctxdet.cues.measured import CoreCue
from ctxdet.cues.probe import fit_probe
from ctxdet.features import FeatureMap

MAX_DIMENSION = 2048  # the probe's time grows with its square


class Heat(CoreCue, SupervisedCue):
    name = "heat"
    probe: Floats

    def accepts(self, features: FeatureMap | None) -> bool:
        """One cell's words say too little to learn from."""
        return bool(features and not features.vocabulary and features.dimension <= MAX_DIMENSION)

    def learn(self, images: Sequence[TrainingImage]) -> None:
        self.probe = fit_probe(images)
