"""The joint feature map of an image and a box. The core's scene.h defines it, and computes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.store import stored
from ctxdet.data.annotations import Annotations
from ctxdet.features import FeatureMap

KERNELS = ("restriction", "local", "global")  # Eq. 1 to 3


class Scene:
    """A feature map, and the coarser grid that boxes are searched on."""

    def __init__(self, feature_map: FeatureMap) -> None:
        self.map = feature_map

    @cached_property
    def core(self) -> _core.Scene:
        return _core.Scene(self.map.values, self.map.vocabulary)

    def to_grid(self, xyxy: Floats) -> Floats:
        return xyxy / (self.map.cell_size * self.core.pool)

    def to_pixels(self, on_grid: Floats | Ints) -> Floats:
        return np.minimum(on_grid * self.map.cell_size * self.core.pool, self.map.image_size * 2)

    def nearest_on_grid(self, on_grid: Floats) -> list[int]:
        extent = -(-np.array([self.map.columns, self.map.rows]) // self.core.pool)
        edges = np.round(on_grid).astype(int)
        starts = np.clip(edges[:2], 0, extent - 1)
        return [*starts.tolist(), *np.clip(edges[2:], starts + 1, extent).tolist()]

    def __reduce__(self) -> tuple[Any, ...]:
        return Scene, (self.map,)


class Photo(NamedTuple):
    """A training image or its mirror, with its objects in pixels."""

    scene: Scene
    truth: Annotations
    global_features: Floats
    held_out: bool
    mirrored: bool


@stored("joint layout")
@dataclass(frozen=True, eq=False)
class JointLayout:
    average: Floats
    share_scale: float
    theta: float
    pyramid: int

    @classmethod
    def of(cls, wholes: Sequence[Floats], theta: float, pyramid: int) -> Self:
        spread = float(np.sqrt(np.var(wholes, axis=0).sum()))
        return cls(np.mean(wholes, axis=0), spread or 1.0, theta, pyramid)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows for the box, its pyramid's parts and its ring."""
        return 2 + (self.pyramid**2 if self.pyramid > 1 else 0), len(self.average) + 1

    @cached_property
    def core(self) -> tuple[Floats, float, float, int]:
        return self.average, self.share_scale, self.theta, self.pyramid
