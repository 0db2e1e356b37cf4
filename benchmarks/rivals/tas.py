"""Things and stuff (Heitz and Koller, 2008).

Each superpixel has a hidden "stuff" cluster, given which its features are Gaussian. Each candidate
has a true-or-false label whose prior is the detector's probability. Each pair of them has observed
relations, with a table given the label and the cluster. Learning is by EM with the labels known,
adding relations greedily; inference is by Gibbs sampling.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.special import expit, logit, softmax
from scipy.stats import Covariance, multivariate_normal
from skimage.color import rgb2lab
from skimage.segmentation import slic
from sklearn.mixture import GaussianMixture

from ctxdet import Dataset, Detections, Sample
from ctxdet._utils.arrays import Array
from ctxdet.data.images import load_image, shrink, to_rgb
from ctxdet.evaluation.matching import TRUE, match
from ctxdet.evaluation.precision import Curve

CLUSTERS = 12
RELATIONS = ("in", "near", "above", "below", "beside", "far above", "far below")

_EM_ROUNDS = 6
_SWEEPS, _BURN_IN = 24, 4


@dataclass(frozen=True)
class Regions:
    features: Array
    centres: Array  # (x, y) in pixels


def segment(sample: Sample) -> Regions:
    """Superpixels with colour, texture and shape features."""
    lab = rgb2lab(shrink(to_rgb(load_image(sample.require_image())), 200))
    _, labels = np.unique(slic(lab, 50, 15, convert2lab=False), return_inverse=True)
    y, x = np.indices(labels.shape) / np.reshape(labels.shape, (2, 1, 1))
    orders = ((0, 1), (1, 0), (1, 1), (0, 2), (2, 0))
    energies = [
        np.log1p(np.abs(ndimage.gaussian_filter(lab[..., 0], s, order)))
        for s in (0.7, 2)
        for order in orders
    ]
    planes = np.array([x, y, *np.moveaxis(lab, 2, 0), *energies]).reshape(-1, labels.size)
    sizes = np.bincount(labels.ravel())
    means, squares = (
        np.array([np.bincount(labels.ravel(), p) for p in values]) / sizes
        for values in (planes, planes[:5] ** 2)
    )
    spreads = np.sqrt(np.maximum(squares - means[:5] ** 2, 0))
    return Regions(
        np.vstack([means[1:], spreads, sizes / labels.size]).T, means[:2].T * sample.size
    )


def _relations(boxes: Array, centres: Array) -> Array:
    """[candidate, region, relation]"""
    offsets = (centres - (boxes[:, None, :2] + boxes[:, None, 2:]) / 2) / np.maximum(
        boxes[:, None, 2:] - boxes[:, None, :2], 1
    )
    across, down = np.abs(offsets[..., 0]), offsets[..., 1]
    inside, column = (across < 0.5) & (np.abs(down) < 0.5), across < 0.75
    return np.dstack(
        [
            inside,
            ~inside & (across < 1) & (np.abs(down) < 1),
            column & (down < -0.5) & (down > -1.5),
            column & (down > 0.5) & (down < 1.5),
            (np.abs(down) < 0.5) & (across > 0.5) & (across < 1.5),
            column & (down <= -1.5),
            column & (down >= 1.5),
        ]
    )


class _Graph:
    """All images' candidates of one class and regions, with a row for each pair in one image."""

    def __init__(
        self,
        dataset: Dataset,
        regions: Mapping[str, Regions],
        detections: Mapping[str, Detections],
        label: str,
    ) -> None:
        self.own = {key: detections[key][detections[key].labels == label] for key in dataset.ids}
        self.features = np.vstack([regions[key].features for key in self.own])
        self.prior = logit(
            np.clip(Detections.concatenate(self.own.values()).scores, 1e-9, 1 - 1e-9)
        )
        pairs, holds, first = [], [], np.zeros((2, 1), dtype=int)
        for key, found in self.own.items():
            counts = (len(found), len(regions[key].centres))
            pairs.append(np.indices(counts).reshape(2, -1) + first)
            holds.append(_relations(found.xyxy, regions[key].centres).reshape(-1, len(RELATIONS)))
            first = first + np.reshape(counts, (2, 1))
        self.candidate, self.region = np.hstack(pairs)
        # Each pair's relations as the bits of one number.
        self.pattern = np.vstack(holds) @ (1 << np.arange(len(RELATIONS)))

    def counts(self, true: Array) -> csr_array:
        """[region, (pattern, label)]"""
        places = (self.region, 2 * self.pattern + true[self.candidate])
        return csr_array(
            (np.ones(len(self.region)), places), shape=(len(self.features), 2 << len(RELATIONS))
        )


@dataclass(frozen=True)
class _Model:
    stuff: list[tuple[float, Array, Array]]  # each cluster's weight, mean and covariance
    tables: Array  # log P(the chosen relations | label, cluster), as [(pattern, label), cluster]

    def appearance(self, graph: _Graph) -> Array:
        return np.column_stack(
            [
                np.log(w)
                + multivariate_normal.logpdf(
                    graph.features, m, Covariance.from_cholesky(np.linalg.cholesky(c))
                )
                for w, m, c in self.stuff
            ]
        )

    def posterior(self, graph: _Graph) -> Array:
        """Gibbs sampling, averaging each label's conditional probability and not its draws."""
        random, appearance = np.random.default_rng(0), self.appearance(graph)
        evidence = self.tables[1::2] - self.tables[::2]
        odds, total = graph.prior, np.zeros(len(graph.prior))
        for sweep in range(_SWEEPS):
            true = random.random(len(odds)) < expit(odds)
            clusters = (
                appearance + graph.counts(true) @ self.tables + random.gumbel(size=appearance.shape)
            ).argmax(axis=1)
            odds = graph.prior + np.bincount(
                graph.candidate, evidence[graph.pattern, clusters[graph.region]], len(odds)
            )
            total += expit(odds) * (sweep >= _BURN_IN)
        return total / (_SWEEPS - _BURN_IN)


def _expectation_maximisation(
    graph: _Graph, true: Array, chosen: list[int], shares: Array
) -> _Model:
    counts, ridge = graph.counts(true), 1e-3 * np.diag(graph.features.var(axis=0) + 1e-9)
    bits = (np.arange(1 << len(RELATIONS))[:, None] >> np.array(chosen, dtype=int)) & 1
    for _ in range(_EM_ROUNDS):
        stuff = [
            (
                own.mean(),
                own @ graph.features / own.sum(),
                np.cov(graph.features.T, aweights=own) + ridge,
            )
            for own in shares.T + 1e-9
        ]
        seen = (counts.T @ shares).reshape(len(bits), -1)
        usual = bits.T @ seen.sum(axis=1, keepdims=True) / seen.sum()
        chance = np.clip((bits.T @ seen + 20 * usual) / (seen.sum(axis=0) + 20), 1e-6, 1 - 1e-6)
        model = _Model(
            stuff, (bits @ np.log(chance) + (1 - bits) @ np.log1p(-chance)).reshape(-1, CLUSTERS)
        )
        shares = softmax(model.appearance(graph) + counts @ model.tables, axis=1)
    return model


def tas(
    train: Dataset,
    test: Dataset,
    regions: Mapping[str, Regions],
    detections: Mapping[str, Detections],
    label: str,
) -> dict[str, Detections]:
    """The test images' candidates of one class, with their posteriors as scores."""
    graph = _Graph(train, regions, detections, label)
    matches = match(train, graph.own, [label])
    true = matches.outcomes() == TRUE
    standard = (graph.features - graph.features.mean(axis=0)) / (graph.features.std(axis=0) + 1e-9)
    shares = (
        GaussianMixture(CLUSTERS, reg_covar=1e-3, max_iter=30, tol=1e-2, random_state=0)
        .fit(standard)
        .predict_proba(standard)
    )

    def trial(chosen: list[int]) -> tuple[float, list[int], _Model]:
        model = _expectation_maximisation(graph, true, chosen, shares)
        return (
            Curve.of(
                matches, model.posterior(graph), matches.truths.objects_by_image(0)
            ).average_precision(),
            chosen,
            model,
        )

    # A relation is added while that raises AP, which suits TAS better here than likelihood would.
    best = trial([])
    while options := [trial([*best[1], k]) for k in range(len(RELATIONS)) if k not in best[1]]:
        if (better := max(options, key=lambda option: option[0]))[0] <= best[0]:
            break
        best = better
    graph = _Graph(test, regions, detections, label)
    scores = np.split(
        best[2].posterior(graph), np.cumsum([len(found) for found in graph.own.values()])
    )
    return {
        key: found.with_scores(own)
        for (key, found), own in zip(graph.own.items(), scores, strict=False)
    }
