"""The joint feature map of an image and a box, and the search for the box that scores best.

It has three blocks, whose dot products are the paper's kernels (Eq. 1 to 3): the restriction to
the box and its pyramid, the ring, and the whole image. The first two are plain sums over cells,
or the score would not be additive and the search could not bound it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxdet.arrays import Floats, Ints
from ctxdet.features import FeatureMap
from ctxdet.search import Found, best_boxes
from ctxdet.store import stored

KERNELS = ("restriction", "local", "global")

_GRID_SIDE = 32  # search cells along the image's long side, about
_MIN_SIDE = 2


class Scene:
    """A feature map, seen through the coarser grid that boxes are searched on.

    Attributes:
        unit: what one occurrence of each feature adds to a sum. A word counts by the inverse root
            of its frequency in this image, which keeps sums additive yet tames repeated texture.
        whole: the sum over the image: a square-rooted histogram, or the mean vector.
    """

    def __init__(self, feature_map: FeatureMap) -> None:
        self.map = feature_map
        self.pool = max(1, round(max(feature_map.rows, feature_map.columns) / _GRID_SIDE))
        self.extent = np.array([feature_map.columns, feature_map.rows] * 2)
        self.grid = -(-self.extent // self.pool)
        self.cell_count = feature_map.rows * feature_map.columns
        mean = feature_map.mean()
        if feature_map.vocabulary:
            self.whole = np.sqrt(mean)
            self.unit = np.divide(1 / feature_map.values.size, self.whole, where=mean > 0, out=0 * mean)
        else:
            self.whole, self.unit = mean, np.full_like(mean, 1 / self.cell_count)

    @cached_property
    def cell_shares(self) -> Floats:
        """Each search cell's share of the image. Those at the far borders may be smaller."""
        widths, heights = (
            np.diff(np.minimum(np.arange(self.grid[axis] + 1) * self.pool, self.extent[axis]))
            for axis in (0, 1)
        )
        return (np.outer(heights, widths) / self.cell_count).astype(np.float32)

    def to_grid(self, xyxy: Floats) -> Floats:
        return xyxy / (self.map.cell_size * self.pool)

    def to_cells(self, boxes: Ints) -> Ints:
        """From search cells to the feature map's own."""
        return np.minimum(boxes * self.pool, self.extent)

    def to_pixels(self, boxes: Ints) -> Floats:
        return self.to_cells(boxes) * self.map.cell_size


@stored("joint features")
@dataclass(frozen=True, eq=False)
class JointFeatures:
    """The part of the joint feature map that depends on the box.

    It is a matrix with a row for the box, one for each part of the pyramid, and last one for the
    ring. A row is the region's sum less what an average region of its size holds, and then that
    size as a share of the image.

    Attributes:
        average: the mean `Scene.whole` of the training images.
        share_scale: the size's weight, which puts it on the scale of the other numbers.
        pyramid: the parts along each side; 1 for no pyramid.
    """

    average: Floats
    share_scale: float
    theta: float
    pyramid: int

    @property
    def shape(self) -> tuple[int, int]:
        return 2 + (self.pyramid**2 if self.pyramid > 1 else 0), len(self.average) + 1

    def __call__(self, scene: Scene, box: tuple[int, int, int, int]) -> Floats:
        x0, y0, x1, y1 = box
        n, width, height = self.pyramid, x1 - x0, y1 - y0
        dx, dy = int(self.theta * width + 0.5), int(self.theta * height + 0.5)
        regions = [
            (x0 + width * j // n, y0 + height * i // n, x0 + width * (j + 1) // n, y0 + height * (i + 1) // n)
            for i in range(n)
            for j in range(n)
        ]
        regions.append((max(0, x0 - dx), max(0, y0 - dy), x1 + dx, y1 + dy))
        cells = scene.to_cells(np.array(regions))
        shares = ((cells[:, 2] - cells[:, 0]) * (cells[:, 3] - cells[:, 1]) / scene.cell_count).astype(np.float32)
        features = np.empty(self.shape, dtype=np.float32)
        own = features[-len(regions) :]
        own[:, :-1] = scene.map.box_sums(cells) * scene.unit - shares[:, None] * self.average
        own[:, -1] = self.share_scale * shares
        if n > 1:
            features[0] = own[:-1].sum(axis=0)
        features[-1] -= features[0]
        return features

    def search(
        self,
        scene: Scene,
        weights: Floats,
        count: int = 1,
        max_iou: float = 0.0,
        min_score: float = -np.inf,
        truths: Floats | None = None,
    ) -> list[Found]:
        """The boxes whose features have the highest dot product with `weights`, plus any loss."""
        maps = scene.map.score_maps(weights[:, :-1] * scene.unit, scene.pool)
        per_share = self.share_scale * weights[:, -1] - weights[:, :-1] @ self.average
        maps += per_share[:, None, None].astype(np.float32) * scene.cell_shares
        n, shape = self.pyramid, maps.shape[1:]
        return best_boxes(
            maps[0],
            count,
            max_iou,
            context=maps[-1] if weights[-1].any() else None,
            theta=self.theta,
            min_size=(min(_MIN_SIDE, shape[1]), min(_MIN_SIDE, shape[0])),
            min_score=min_score,
            pyramid=[maps[1:-1].reshape(n, n, *shape)] if n > 1 else (),
            truths=truths,
            threshold=0.0,
        )
