"""What a cue is, and what it gets to see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.features import FeatureMap
from ctxdet.rescore.probe import Probe


@dataclass(frozen=True, eq=False)
class View:
    """One image and all its candidates.

    Attributes:
        labels: positions in the model's classes; `class_count` stands for any other class.
        beliefs: the detector's scores, from 0 to 1 whatever its own scale.
        odds: the same as log-odds, standardised.
        features: None where no cue needs pixels.
        probe: draws a heat map for each class, if the features are vectors.
    """

    size: tuple[int, int]
    xyxy: Floats
    labels: Ints
    class_count: int
    beliefs: Floats
    odds: Floats
    features: FeatureMap | None
    directions: int
    radii: tuple[float, ...]
    probe: Probe | None = None

    @property
    def feature_map(self) -> FeatureMap:
        assert self.features is not None, "a cue that reads the feature map must set needs_pixels"
        return self.features

    @cached_property
    def map_xyxy(self) -> Floats:
        """The boxes in the feature map's pixels, which are a resized image's for some detectors."""
        return self.xyxy * (np.divide(self.feature_map.image_size, self.size).tolist() * 2)

    def comparable(self, regions: Floats) -> Floats:
        """(n, regions, dimension) sums or means as flat rows of unit vectors, one for each region.

        Histograms are square-rooted, which makes their Euclidean distance Hellinger's.
        """
        rows = np.sqrt(regions) if self.feature_map.vocabulary else regions.copy()
        rows /= np.maximum(np.sqrt(np.einsum("nrd,nrd->nr", rows, rows)), 1e-12)[..., None]
        return rows.reshape(len(rows), -1)


@dataclass(frozen=True)
class Cue:
    """One kind of context. Its kernel is a Gaussian on the rows that `describe` returns.

    Attributes:
        describe: gives one row for each candidate. Columns count by their spread, so scale them.
        needs_pixels: whether it reads the feature map.
        needs_probe: whether it reads the probe too. Without one, the cue is left out.
        landmarks: how finely the kernel is approximated.
    """

    name: str
    describe: Callable[[View], Floats]
    needs_pixels: bool = False
    needs_probe: bool = False
    landmarks: int = 256

    @property
    def needs_pca(self) -> bool:
        """Whether its rows are pooled features, which PCA shortens."""
        return self.needs_pixels and not self.needs_probe
