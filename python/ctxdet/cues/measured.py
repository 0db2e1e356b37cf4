"""The built-in cues, which learn here and measure in the core. C++ programs can then run them."""

from functools import cached_property
from typing import Any

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats
from ctxdet._utils.records import Record, flattened
from ctxdet.cues.candidates import Candidates, image_context
from ctxdet.cues.cue import Cue


class CoreCue(Cue):
    """`cpp/src/cues/measures.cpp` finds its code by its `name`."""

    def measure(self, candidates: Candidates) -> Floats:
        """Before any scales or PCA."""
        image = image_context(candidates.size, candidates.features, candidates.opinion)
        columns = candidates.xyxy, candidates.labels, candidates.scores, candidates.logits
        return self._measure(image, *columns, candidates.proposer_numbers, candidates.class_count)

    def pool(self, candidates: Candidates) -> Floats:
        return self.measure(candidates)

    def to_record(self) -> Record:
        """The core reads arrays in single precision."""
        return {
            key: value.astype(np.float32, copy=False) if isinstance(value, np.ndarray) else value
            for key, value in super().to_record().items()
        }

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).pop("_measure", None)  # it was made from the old attributes
        super().__setattr__(name, value)

    @cached_property
    def _measure(self) -> _core.Measure:
        return _core.Measure(*flattened(self.to_record()))


class UnscaledCue(CoreCue):
    """Its rows are as the core measures them."""

    def transform(self, candidates: Candidates) -> Floats:
        return self.measure(candidates)
