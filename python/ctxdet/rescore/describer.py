"""From an image and its detections to one row of numbers for each cue and candidate."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, finite_array
from ctxdet._utils.store import stored
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.features import FeatureMap
from ctxdet.rescore.cues import CUES, View, polar
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.probe import Probe

MAX_CANDIDATES = 20_000  # in one image

Vectors = dict[str, Floats]  # by cue

_COMPONENTS = 128


@stored("projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """Onto principal components."""

    mean: Floats
    components: Floats

    @classmethod
    def of(cls, rows: Floats, seed: int) -> Self:
        mean = rows.mean(axis=0)
        *_, axes = randomized_svd(
            rows - mean, min(_COMPONENTS, *rows.shape), n_iter=2, random_state=seed
        )
        return cls(mean, np.ascontiguousarray(axes.T))

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.components - self._origin

    @cached_property
    def _origin(self) -> Floats:
        return self.mean @ self.components


@stored("describer")
@dataclass(frozen=True, eq=False)
class Describer:
    """Attributes:
    classes: those that the cues tell apart.
    paper_polar: whether the polar cue is the paper's descriptor as it stands, box included.
    dimension, histograms: of the feature maps that it was fitted on, and whether they hold words.
    """

    prior: Prior
    classes: tuple[str, ...]
    directions: int
    radii: tuple[float, ...]
    paper_polar: bool
    dimension: int | None = None
    histograms: bool = False
    projections: dict[str, Projection] = field(default_factory=dict)
    probe: Probe | None = None

    def view(self, size: tuple[int, int], found: Detections, features: FeatureMap | None) -> View:
        if len(found) > MAX_CANDIDATES:
            raise InputError(
                f"an image has at most {MAX_CANDIDATES:,} candidates, not {len(found):,}"
            )
        if features is not None and self.dimension not in (None, features.dimension):
            raise InputError(
                f"the model's features have dimension {self.dimension}, not {features.dimension}"
            )
        labels = _core.label_positions(found.labels, self.classes)
        return View(
            size,
            found.xyxy.clip(-1e6, 1e6),
            np.where(labels < 0, len(self.classes), labels),
            len(self.classes),
            self.prior.beliefs(found.scores),
            self.prior.standardised(found.scores),
            features,
            self.directions,
            self.radii,
            self.probe,
        )

    def describe(self, view: View, cues: Iterable[str]) -> Vectors:
        """Cues are left out if the view lacks the pixels or the probe that they need."""
        usable = (
            name
            for name in cues
            if (view.features is not None or not CUES[name].needs_pixels)
            and (view.probe is not None or not CUES[name].needs_probe)
        )
        return {name: self.shortened(name, self.raw(name, view)) for name in usable}

    def raw(self, name: str, view: View) -> Floats:
        if name == "polar" and self.paper_polar:
            return polar.bins(view).reshape(len(view.xyxy), -1)
        rows = finite_array(CUES[name].describe(view), f"the rows of the cue {name!r}", 2)
        if len(rows) != len(view.xyxy):
            raise InputError(
                f"the cue {name!r} gave {len(rows)} rows for {len(view.xyxy)} candidates"
            )
        return rows.astype(np.float32, copy=False)

    def shortened(self, name: str, rows: Floats) -> Floats:
        return self.projections[name](rows) if name in self.projections else rows


def joined(vectors: Vectors) -> Floats:
    """All cues side by side."""
    parts = list(vectors.values())
    return parts[0] if len(parts) == 1 else np.hstack(parts)
