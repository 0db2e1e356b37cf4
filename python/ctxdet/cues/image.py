"""What the whole image holds."""

from ctxdet.cues.cue import PCA_LENGTH, PooledCue
from ctxdet.cues.measured import CoreCue


class WholeImage(CoreCue, PooledCue):
    """Without `unit_length`, a map of vectors gives their mean as it is."""

    name = "image"
    landmarks = 192

    def __init__(self, length: int | None = PCA_LENGTH, unit_length: bool = True) -> None:
        super().__init__(length)
        self.unit_length = unit_length
