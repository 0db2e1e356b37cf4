"""Evaluating the MMCs of many classes on one image's candidates, with one call for each basis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.rescore.describer import Vectors, joined
from ctxdet.rescore.mmc import MMC, Expansion


class Context(NamedTuple):
    """For each candidate, the confidence in its context, and each cue's part of its margin."""

    confidence: Floats
    parts: Vectors


class _Functions:
    """Kernel functions of one basis, each of which belongs to a model."""

    def __init__(self, by_model: dict[int, Expansion], model_count: int) -> None:
        terms = list(by_model.values())
        self._sums = terms[0].basis.sums(np.array([term.coefficients for term in terms]))
        self._constants = np.array([term.constant for term in terms])
        self._slots = np.full(model_count, -1, dtype=np.int32)
        self._slots[list(by_model)] = range(len(terms))
        self._serves_all = len(terms) == model_count

    def write(self, vectors: Floats, owners: Ints, out: Floats) -> None:
        """Evaluates the rows whose models have a function here."""
        slots = self._slots[owners]
        rows = slice(None) if self._serves_all else (slots >= 0).nonzero()[0]
        if len(slots := slots[rows]):
            out[rows] = self._sums(vectors[rows], slots) + self._constants[slots]


class Ensemble:
    """`owners` say, for each candidate, the position of its model."""

    def __init__(self, models: Sequence[MMC]) -> None:
        self._alphas = np.array([model.alpha for model in models])
        self._biases = np.array([model.bias for model in models])
        self._uses_context = np.array([float(bool(model.terms)) for model in models])
        by_basis: dict[tuple[str, int | None], dict[int, Expansion]] = {}
        for owner, model in enumerate(models):
            for cue, term in model.terms.items():
                by_basis.setdefault((cue, None if model.shares_bases else owner), {})[owner] = term
        self._terms = [
            (cue, _Functions(terms, len(models))) for (cue, _), terms in by_basis.items()
        ]
        self._confidences = [
            (owner, list(model.terms), _Functions({owner: model.confidence}, len(models)))
            for owner, model in enumerate(models)
            if model.confidence is not None
        ]

    def context(self, vectors: Vectors, owners: Ints) -> Context:
        """Cues that `vectors` lacks are left out, and the confidence is then 1."""
        confidence = self._uses_context[owners]
        for owner, cues, function in self._confidences:
            if owner in owners and all(cue in vectors for cue in cues):
                function.write(joined({cue: vectors[cue] for cue in cues}), owners, confidence)
                np.maximum(confidence, 0, out=confidence)
        parts: Vectors = {}
        for cue, functions in self._terms:
            if cue in vectors and len(owners):
                functions.write(vectors[cue], owners, parts.setdefault(cue, np.zeros(len(owners))))
        return Context(
            confidence * bool(parts), {cue: confidence * one for cue, one in parts.items()}
        )

    def margins(self, prior: Floats, parts: Vectors, owners: Ints) -> Floats:
        return self._alphas[owners] * prior + sum(parts.values()) + self._biases[owners]
