"""Slow, obvious versions of the fast paths."""

import itertools
import math

import numpy as np


def iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / union if union else 0.0


def box_score(box, inside, context=None, theta=2**-0.5, pyramid=(), truths=(), loss_weight=1, **_):
    """The definition, cell by cell."""
    x0, y0, x1, y1 = box
    width, height = x1 - x0, y1 - y0
    terms = list(inside[y0:y1, x0:x1].flat)
    if context is not None:
        dx, dy = math.floor(theta * width + 0.5), math.floor(theta * height + 0.5)
        ring = np.zeros(inside.shape, dtype=bool)
        ring[max(0, y0 - dy) : y1 + dy, max(0, x0 - dx) : x1 + dx] = True
        ring[y0:y1, x0:x1] = False
        terms += list(context[ring])
    for level in pyramid:
        n = len(level)
        for i, j in itertools.product(range(n), repeat=2):
            rows = slice(y0 + height * i // n, y0 + height * (i + 1) // n)
            terms += list(level[i, j, rows, x0 + width * j // n : x0 + width * (j + 1) // n].flat)
    if len(truths):
        terms.append(loss_weight * (1 - max(iou(box, truth) for truth in truths)))
    return math.fsum(terms)


def best_sum(values):
    """Kadane's algorithm between every pair of rows."""
    values = values if len(values) < values.shape[1] else values.T
    best = -np.inf
    for top in range(len(values)):
        bands = np.pad(values[top:].cumsum(0).cumsum(1), ((0, 0), (1, 0)))
        best = max(best, (bands[:, 1:] - np.minimum.accumulate(bands, axis=1)[:, :-1]).max())
    return best


class AllBoxes:
    """Every box of a map, as arrays indexed [pair of y edges, pair of x edges]."""

    def __init__(self, shape):
        self.shape = shape
        self.y0, self.y1 = (edge[:, None] for edge in np.triu_indices(shape[0] + 1, 1))
        self.x0, self.x1 = (edge[None, :] for edge in np.triu_indices(shape[1] + 1, 1))
        self.width, self.height = self.x1 - self.x0, self.y1 - self.y0

    def sums(self, values, x0, y0, x1, y1):
        """As products with 0-or-1 matrices, so no summed-area table is involved."""
        y, x = np.arange(self.shape[0]), np.arange(self.shape[1])[:, None]
        return ((y0 <= y) & (y < y1)) @ values.astype(float) @ ((x0 <= x) & (x < x1))

    def iou(self, box):
        across = np.maximum(0, np.minimum(self.x1, box[2]) - np.maximum(self.x0, box[0]))
        shared = across * np.maximum(0, np.minimum(self.y1, box[3]) - np.maximum(self.y0, box[1]))
        return shared / (self.width * self.height + (box[2] - box[0]) * (box[3] - box[1]) - shared)

    def scores(
        self,
        inside,
        context=None,
        theta=2**-0.5,
        min_size=(1, 1),
        max_size=(10**6, 10**6),
        aspect=(0, math.inf),
        mask=None,
        pyramid=(),
        truths=(),
        loss_weight=1,
        **_,
    ):
        """Illegal boxes score minus infinity."""
        x0, y0, x1, y1, width, height = self.x0, self.y0, self.x1, self.y1, self.width, self.height
        total = self.sums(inside, x0, y0, x1, y1)
        if context is not None:
            dx, dy = np.floor(theta * width + 0.5), np.floor(theta * height + 0.5)
            total += self.sums(context, x0 - dx, y0 - dy, x1 + dx, y0)
            total += self.sums(context, x0 - dx, y1, x1 + dx, y1 + dy)
            total += self.sums(context, x0 - dx, y0, x0, y1)
            total += self.sums(context, x1, y0, x1 + dx, y1)
        for level in pyramid:
            n = len(level)
            for i, j in itertools.product(range(n), repeat=2):
                left, right = x0 + width * j // n, x0 + width * (j + 1) // n
                top, bottom = y0 + height * i // n, y0 + height * (i + 1) // n
                total += self.sums(level[i, j], left, top, right, bottom)
        if len(truths):
            total += loss_weight * (1 - np.max([self.iou(truth) for truth in truths], axis=0))
        legal = (min_size[0] <= width) & (width <= max_size[0])
        legal = legal & (min_size[1] <= height) & (height <= max_size[1])
        legal &= (aspect[0] <= width / height) & (width / height <= aspect[1])
        if mask is not None:
            legal &= self.sums(mask, x0, y0, x1, y1) == 0
        return np.where(legal, total, -np.inf)

    def at(self, scores, box):
        row = (self.y0[:, 0] == box[1]) & (self.y1[:, 0] == box[3])
        return scores[row, (self.x0[0] == box[0]) & (self.x1[0] == box[2])].item()


def polar_descriptor(feature_map, box, directions, radii):
    """Drops every cell into its bin, one at a time."""
    bins = [[] for _ in range(2 + directions * (len(radii) - 1))]
    cell_width, cell_height = feature_map.cell_size[:2]
    centre_x, centre_y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    unit = min(box[2] - box[0], box[3] - box[1])

    def covered(start, end, cell, count):
        inside = [i for i in range(count) if start <= (i + 0.5) * cell < end]
        return inside or [min(max(math.floor((start + end) / 2 / cell), 0), count - 1)]

    columns = covered(box[0], box[2], cell_width, feature_map.columns)
    rows = covered(box[1], box[3], cell_height, feature_map.rows)
    for row, column in np.ndindex(feature_map.rows, feature_map.columns):
        value = feature_map.values[row, column]
        if feature_map.vocabulary:
            value = np.bincount(value, minlength=feature_map.vocabulary) / len(value)
        dx, dy = (column + 0.5) * cell_width - centre_x, (row + 0.5) * cell_height - centre_y
        ring = sum(math.hypot(dx, dy) >= radius * unit for radius in radii)
        sector = math.floor(math.atan2(dy, dx) / math.tau * directions + 0.5) % directions
        if ring < len(radii):
            bins[1 + (ring - 1) * directions + sector if ring else 0].append(value)
        if row in rows and column in columns:
            bins[-1].append(value)
    empty = np.zeros(feature_map.dimension)
    return np.array([np.mean(values, axis=0) if values else empty for values in bins])


def dense_sift(grey, step, bin_size):
    """From the definition, with an exact arc tangent."""
    dy, dx = np.gradient(grey.astype(float))
    position = np.arctan2(dy, dx) % math.tau * 8 / math.tau
    distance = np.abs((position[..., None] - np.arange(8) + 4) % 8 - 4)
    planes = np.hypot(dx, dy)[..., None] * np.maximum(0, 1 - distance)
    planes = np.pad(planes, [(bin_size, bin_size)] * 2 + [(0, 0)], mode="edge")
    offsets = np.arange(-bin_size, bin_size + 1)
    triangle = bin_size - np.abs(offsets)
    window = [
        np.exp(-0.5 * ((offsets[1:-1] - bin_size * (i - 1.5)) / (2 * bin_size)) ** 2).mean()
        for i in range(4)
    ]
    descriptors = []
    for y in range(0, grey.shape[0] - 3 * bin_size, step):
        for x in range(0, grey.shape[1] - 3 * bin_size, step):
            bins = []
            for i, j in np.ndindex(4, 4):
                patch = planes[y + i * bin_size :, x + j * bin_size :][
                    : len(offsets), : len(offsets)
                ]
                bins.append(window[i] * window[j] * np.einsum("y,x,yxt", triangle, triangle, patch))
            clipped = np.minimum(np.ravel(bins) / np.linalg.norm(bins), 0.2)
            descriptors.append(clipped / np.linalg.norm(clipped))
    return np.reshape(descriptors, (-1, 128))
