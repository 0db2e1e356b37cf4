"""Fitting the MMC at scale: Nystrom features, a logistic loss, and sharing between classes.

Each cue's function is the sum of one that all classes share and a smaller one of the class's own.
The shared one is fitted first, on all classes' candidates, so a rare class starts from what the
others have taught.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks
from ctxdet.learn.folds import NO_FOLD
from ctxdet.learn.kernels import KernelBasis, Nystrom, distances, mean_width
from ctxdet.learn.linear import LinearFit, fit_logistic
from ctxdet.learn.mkl import updated_weights
from ctxdet.rescore.candidates import Candidates, TrainingSet
from ctxdet.rescore.confidence import fit_confidence
from ctxdet.rescore.cues import CUES
from ctxdet.rescore.describer import Vectors, joined
from ctxdet.rescore.ensemble import Ensemble
from ctxdet.rescore.mmc import MMC, Expansion
from ctxdet.rescore.outcome import ClassFit, Gains, Solution

_SHARED_ROWS = 40_000
_CLASS_ROWS = 4000
_SHARED_VARIANCES = (0.3, 1.5, 7.0)  # of a cue's part of the margin, before its kernel weight
_CLASS_VARIANCES = (0.04, 0.2, 1.0)
_MKL_ROUNDS = 3
_TIGHTNESS = 0.3  # the target's share that rewards tight boxes, for COCO's stricter thresholds
_ONE_CLASS_NU = 0.5
_CLASS_BIAS_VARIANCE = 1.0
_FREE = 100.0  # the variance of a weight that is not to be held back


@dataclass(frozen=True)
class Space:
    """The cues' Nystrom features, side by side."""

    cues: dict[str, Nystrom]

    def __call__(self, vectors: Vectors, rows: Ints | slice = slice(None)) -> Floats:
        return np.hstack([features(vectors[cue][rows]) for cue, features in self.cues.items()])

    @property
    def sizes(self) -> list[int]:
        return [features.whitening.shape[1] for features in self.cues.values()]

    def split(self, weights: Floats) -> list[Floats]:
        return np.split(weights, np.cumsum(self.sizes))[:-1]

    def reweighted(self, fits: Sequence[Floats]) -> Floats:
        """One step of multiple kernel learning, from weights that start with the features'."""
        norms = [[part @ part for part in self.split(weights)] for weights in fits]
        return updated_weights(np.sum(norms, axis=0))


class Sample(NamedTuple):
    """Rows drawn to train on, and how many candidates each stands for."""

    rows: Ints
    counts: Floats


class Layer(NamedTuple):
    """How freely the shared functions, or a class's own, may vary."""

    variance: float
    kernel_weights: Floats

    def variances(self, space: Space) -> Floats:
        return self.variance * np.repeat(self.kernel_weights, space.sizes)


def fit_scalable(training: TrainingSet, ds: tuple[float, ...], seed: int) -> Solution:
    """Chooses the cues, the variances and d among `ds` by out-of-fold AP."""
    classes = training.classes
    random = np.random.default_rng(seed)
    shared_samples = _draw(classes, _SHARED_ROWS, random)
    own_samples = [_draw([one], _CLASS_ROWS, random)[0] for one in classes]
    space = _space(classes, shared_samples, random)

    def clearly_better(new: Solution, old: Solution) -> bool:
        before, after = ([fit.held_out for fit in one.fits] for one in (old, new))
        return Gains.of(classes, before, after, training.groups, seed).sure

    # Each addition must earn its place, so noise in the pixels or the ambiguous set adds nothing.
    first, *others = (
        _Search(classes, one, shared_samples, own_samples) for one in _spaces_to_try(space)
    )
    search, best = first, first.solution(ds[0])
    for other in others:
        if clearly_better(solution := other.solution(ds[0]), best):
            search, best = other, solution
    for d in ds[1:]:
        if clearly_better(solution := search.solution(d), best):
            best = solution
    return best


def _spaces_to_try(space: Space) -> list[Space]:
    boxes = Space(
        {cue: features for cue, features in space.cues.items() if not CUES[cue].needs_pixels}
    )
    return [space] if len(boxes.cues) in (0, len(space.cues)) else [boxes, space]


def _draw(classes: Sequence[Candidates], budget: int, random: np.random.Generator) -> list[Sample]:
    """Favours true and high-scoring candidates. The many easy false ones teach little each."""
    prior, true = (
        np.concatenate([getattr(one, name) for one in classes]) for name in ("prior", "true")
    )
    design = np.column_stack([prior, np.ones_like(prior)])
    belief = expit(design @ fit_logistic(design, true, np.full(2, _FREE)).weights)
    interest = np.sqrt(np.where(true, 1, belief)) + 1e-3
    chance = np.ones(len(true))
    if len(true) > budget:
        scale = budget / interest.sum()
        for _ in range(8):
            scale *= budget / np.minimum(1, scale * interest).sum()
        chance = np.minimum(1, scale * interest)
    parts = np.split(chance, np.cumsum([len(one) for one in classes]))[:-1]
    drawn = (np.flatnonzero(random.random(len(part)) < part) for part in parts)
    return [Sample(rows, 1 / part[rows]) for rows, part in zip(drawn, parts, strict=True)]


def _space(
    classes: Sequence[Candidates], samples: Sequence[Sample], random: np.random.Generator
) -> Space:
    """Landmarks come from the drawn rows, with large classes held back."""
    weights = np.concatenate(
        [np.full(len(rows), max(1, len(rows)) ** -0.5) / counts**0.5 for rows, counts in samples]
    )
    order = np.argsort(random.exponential(size=len(weights)) / weights)
    cues = {}
    for cue in classes[0].vectors:
        rows = np.vstack(
            [one.vectors[cue][sample.rows] for one, sample in zip(classes, samples, strict=True)]
        )
        cues[cue] = Nystrom.of(rows[order[: CUES[cue].landmarks]])
    return Space(cues)


def _targets(candidates: Candidates) -> Floats:
    return (1 - _TIGHTNESS) * candidates.nearly + _TIGHTNESS * candidates.tightness


class _Search:
    """Tunes the shared layer, and then the classes' own, on one set of cues."""

    def __init__(
        self,
        classes: Sequence[Candidates],
        space: Space,
        shared_samples: Sequence[Sample],
        own_samples: Sequence[Sample],
    ) -> None:
        self._classes, self._space = classes, space
        self._own_samples = own_samples
        self._folds = [*np.unique(np.concatenate([one.fold for one in classes])).tolist(), NO_FOLD]
        self._shared_layer, self._shared, self._converged = self._tune_shared(shared_samples)
        self._own_layer, self._plain = self._tune_own()

    def solution(self, d: float) -> Solution:
        fits = (
            [one[0] for one in self._fit_own([self._own_layer], self._folds, d)]
            if d
            else self._plain
        )
        weights = sum(
            layer.variance * layer.kernel_weights for layer in (self._shared_layer, self._own_layer)
        )
        return Solution(
            [replace(fit, converged=fit.converged and self._converged) for fit, _ in fits],
            dict(zip(self._space.cues, (weights / np.sum(weights)).tolist(), strict=True)),
            {
                "shared variance": self._shared_layer.variance,
                "class variance": self._own_layer.variance,
                "d": d,
            },
        )

    def _mean_ap(self, margins: Sequence[Floats]) -> float:
        return float(
            np.mean(
                [
                    one.average_precision(own)
                    for one, own in zip(self._classes, margins, strict=True)
                ]
            )
        )

    def _tune_shared(
        self, samples: Sequence[Sample]
    ) -> tuple[Layer, list[dict[int, Floats]], bool]:
        """Also gives, for each class, the shared weights that did not see each fold."""
        problem = _SharedProblem.of(self._classes, samples, self._space)
        layer, weights = Layer(_SHARED_VARIANCES[1], np.ones(len(self._space.cues))), None
        for _ in range(_MKL_ROUNDS):
            [(weights, _)] = problem.fit([layer.variances(self._space)], NO_FOLD, weights)
            layer = layer._replace(kernel_weights=self._space.reweighted([weights]))
        layers = [layer._replace(variance=variance) for variance in _SHARED_VARIANCES]
        path = partial(problem.fit, [one.variances(self._space) for one in layers])
        # Folds keep the workers evenly busy. The fit on all rows then shares its own work out.
        by_fold = [
            *map_tasks(path, self._folds[:-1], "fitting what classes share"),
            path(NO_FOLD, weights),
        ]
        options = [  # [class][layer][fold]
            [
                {
                    fold: problem.for_class(fit.weights, label)
                    for fold, fit in zip(self._folds, fits, strict=True)
                }
                for fits in zip(*by_fold, strict=True)
            ]
            for label in range(len(self._classes))
        ]
        margins = map_tasks(
            partial(_shared_margins, self._space), list(zip(self._classes, options, strict=True))
        )
        best = int(np.argmax([self._mean_ap(one) for one in zip(*margins, strict=True)]))
        return (
            layers[best],
            [own[best] for own in options],
            all(fits[best].converged for fits in by_fold),
        )

    def _tune_own(self) -> tuple[Layer, list[tuple[ClassFit, Floats]]]:
        layer = Layer(_CLASS_VARIANCES[1], np.ones(len(self._space.cues)))
        for _ in range(_MKL_ROUNDS):
            weights = [weights for [(_, weights)] in self._fit_own([layer], [NO_FOLD])]
            layer = layer._replace(kernel_weights=self._space.reweighted(weights))
        layers = [layer._replace(variance=variance) for variance in _CLASS_VARIANCES]
        options = list(zip(*self._fit_own(layers, self._folds), strict=True))
        best = int(np.argmax([self._mean_ap([fit.held_out for fit, _ in one]) for one in options]))
        return layers[best], list(options[best])

    def _fit_own(
        self, layers: Sequence[Layer], folds: Sequence[int], d: float = 0.0
    ) -> list[list[tuple[ClassFit, Floats]]]:
        fit = partial(_fit_class, self._space, layers, folds, d)
        tasks = list(zip(self._classes, self._own_samples, self._shared, strict=True))
        return list(map_tasks(fit, tasks, "fitting classes"))


@dataclass(frozen=True)
class _SharedProblem:
    """The design's columns are the features, the prior, a constant, and one for each class."""

    design: Floats
    targets: Floats
    counts: Floats
    fold: Ints
    class_count: int

    @classmethod
    def of(
        cls, classes: Sequence[Candidates], samples: Sequence[Sample], space: Space
    ) -> "_SharedProblem":
        tasks = list(zip(classes, samples, strict=True))
        ends = np.cumsum([len(rows) for rows, _ in samples]).tolist()
        width = sum(space.sizes) + 2
        design = np.zeros((ends[-1], width + len(classes)), dtype=np.float32)
        for label, part in enumerate(
            map_tasks(partial(_design, space), [(one, rows) for one, (rows, _) in tasks])
        ):
            own = design[ends[label] - len(part) : ends[label]]
            own[:, :width], own[:, width + label] = part, 1
        columns = ((_targets(one)[rows], counts, one.fold[rows]) for one, (rows, counts) in tasks)
        targets, counts, fold = map(np.concatenate, zip(*columns, strict=True))
        return cls(design, targets, counts, fold, len(classes))

    def for_class(self, weights: Floats, label: int) -> Floats:
        """Weights on the features, the prior and one constant."""
        common, biases = np.split(weights, [-self.class_count])
        return np.append(common[:-1], common[-1] + biases[label])

    def fit(
        self, path: Sequence[Floats], fold: int, start: Floats | None = None
    ) -> list[LinearFit]:
        """One fit for each vector of variances, each starting from the last."""
        counts = self.counts * (self.fold != fold)
        fits = []
        for variances in path:
            fits.append(
                fit_logistic(
                    self.design,
                    self.targets,
                    np.append(
                        variances, [_FREE, _FREE, *[_CLASS_BIAS_VARIANCE] * self.class_count]
                    ),
                    counts=counts,
                    start=start,
                )
            )
            start = fits[-1].weights
        return fits


def _design(space: Space, task: tuple[Candidates, Ints]) -> Floats:
    """The rows' features, prior and a constant."""
    candidates, rows = task
    columns = [
        space(candidates.vectors, rows),
        candidates.prior[rows, None],
        np.ones((len(rows), 1)),
    ]
    return np.hstack(columns, dtype=np.float32)


def _shared_margins(
    space: Space, task: tuple[Candidates, Sequence[dict[int, Floats]]]
) -> list[Floats]:
    """Out-of-fold margins under each option's weights."""
    candidates, options = task
    margins = np.empty((len(options), len(candidates)))
    for fold in np.unique(candidates.fold).tolist():
        rows = np.flatnonzero(candidates.fold == fold)
        design = _design(space, (candidates, rows))
        margins[:, rows] = [design @ weights[fold].astype(np.float32) for weights in options]
    return list(margins)


def _fit_class(
    space: Space,
    layers: Sequence[Layer],
    folds: Sequence[int],
    d: float,
    task: tuple[Candidates, Sample, dict[int, Floats]],
) -> list[tuple[ClassFit, Floats]]:
    """For each layer, the class's fit and its own weights. The last fold must be `NO_FOLD`."""
    candidates, (rows, counts), shared = task
    design = _design(space, (candidates, rows))
    targets, true = _targets(candidates)[rows], candidates.true[rows]
    if d:
        landmarks = joined({cue: candidates.vectors[cue][rows] for cue in space.cues})
        pairwise = distances("euclidean", landmarks, landmarks)
        basis = KernelBasis("euclidean", landmarks, mean_width(pairwise))
        # The folds must test the kind of model that is kept in the end.
        d *= (
            fit_confidence(pairwise, basis.width, true, np.arange(len(rows)), d, _ONE_CLASS_NU)
            is not None
        )

    held_out, converged = np.zeros((len(layers), len(candidates))), True
    for fold in folds:
        train: Ints = np.flatnonzero(candidates.fold[rows] != fold)
        confidence = (
            fit_confidence(pairwise, basis.width, true, train, d, _ONE_CLASS_NU) if d else None
        )
        train = train if confidence is None else confidence.confident
        own = design[train]
        if confidence is not None:
            own[:, :-2] *= confidence.values[train, None]
        # A last column lets the class make more or less of the shared context.
        context = own[:, :-2] @ shared[fold][:-2].astype(np.float32)
        offsets = context + own[:, -2:] @ shared[fold][-2:]
        own = np.column_stack([own, context])
        models, own_weights, start = [], [], None
        for layer in layers:
            variances = np.append(layer.variances(space), [0.1, 0.5, 0.03])
            start, done = fit_logistic(
                own, targets[train], variances, counts=counts[train], offsets=offsets, start=start
            )
            converged &= done
            total = shared[fold] + start[:-1]
            total[:-2] += start[-1] * shared[fold][:-2]
            models.append(
                _model(space, total, None if confidence is None else confidence.expansion(basis))
            )
            own_weights.append(start)
        test = np.flatnonzero(candidates.fold == fold)
        vectors = {cue: candidates.vectors[cue][test] for cue in space.cues}
        owners = np.zeros(len(test), dtype=int)
        for model, margins in zip(models, held_out, strict=True):
            alone = Ensemble([model])
            parts = alone.context(vectors, owners).parts
            margins[test] = alone.margins(candidates.prior[test], parts, owners)
    return [
        (ClassFit(model, margins, {"d": d if model.confidence else 0.0}, converged), weights)
        for model, margins, weights in zip(models, held_out, own_weights, strict=True)
    ]


def _model(space: Space, weights: Floats, confidence: Expansion | None) -> MMC:
    terms = {
        cue: Expansion(features.basis, *features.expansion(part))
        for (cue, features), part in zip(space.cues.items(), space.split(weights), strict=True)
    }
    return MMC(float(weights[-2]), float(weights[-1]), terms, confidence, shares_bases=True)
