"""What a localizer's search score for one box is made of."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.detectors.localizer.joint import KERNELS, JointLayout, Scene
from ctxdet.detectors.localizer.training import ClassModel
from ctxdet.features.feature_map import grown
from ctxdet.learn.kernels import KernelBasis


@dataclass(frozen=True)
class RingExplanation:
    """For the search grid's nearest box to a detection.

    Attributes:
        kernels: the parts of its score, which add up to it. The global one holds the bias.
        regions: in pixels, the box and then its ring's top, bottom, left and right.
        region_scores: each region's part.
    """

    label: str
    kernels: dict[str, float]
    regions: Floats
    region_scores: Floats

    @classmethod
    def of(
        cls,
        scene: Scene,
        xyxy: Floats,
        label: str,
        model: ClassModel,
        layout: JointLayout,
        basis: KernelBasis,
    ) -> Self:
        x0, y0, x1, y1 = box = scene.nearest_on_grid(scene.to_grid(xyxy))
        inside = float(
            np.sum((scene.core.joint_features(layout.core, box) * model.box_weights)[:-1])
        )
        ring = scene.core.joint_maps(layout.core, model.box_weights)[-1]
        left, top, right, bottom = grown(np.array([box]), layout.theta, ring.shape[::-1])[
            0
        ].tolist()
        sides = [
            (left, top, right, y0),
            (left, y1, right, bottom),
            (left, y0, x0, y1),
            (x1, y0, right, y1),
        ]
        scores = [float(ring[b:d, a:c].sum()) for a, b, c, d in sides]
        coefficients, constant = model.global_term
        whole = float(basis(scene.core.whole[None])[0] @ coefficients) + constant
        kernels = dict(zip(KERNELS, (inside, sum(scores), whole), strict=True))
        return cls(
            label, kernels, scene.to_pixels(np.array([box, *sides])), np.array([inside, *scores])
        )
