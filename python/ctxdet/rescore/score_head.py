"""The maximum-margin context model (MMC), however it was fitted.

    margin = alpha * prior(score) + confidence * (sum over cues of f_cue) + bias

With the prior log s, exp(margin) is the posterior of Eq. 9 and 10.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import thread_count
from ctxdet._utils.records import Record, flattened
from ctxdet.cues.cue import CueRows
from ctxdet.learn.calibration import Platt
from ctxdet.learn.forest import Forest
from ctxdet.learn.kernels import Expansion, term_record

TREES = "trees"  # their name among the parts of a margin


class Trees(NamedTuple):
    """A forest on some cues' rows side by side."""

    forest: Forest
    cues: list[str]
    weight: float = 1.0

    def parts(self, rows: CueRows) -> dict[str, Floats]:
        """Each cue's part of the trees' sum."""
        own = [rows[cue] for cue in self.cues]
        by_column = self.weight * self.forest.contributions(np.hstack(own))
        by_cue = np.hsplit(by_column, np.cumsum([values.shape[1] for values in own]))
        return {cue: part.sum(axis=1) for cue, part in zip(self.cues, by_cue, strict=False)}


@dataclass(frozen=True, eq=False)
class MMC:
    """One class's model. By default it keeps the proposer's order.

    Attributes:
        terms: f_cue, by cue.
        confidence: c of Eq. 13 before it is cut off at 0, on those cues side by side; None for 1.
        trees: one more term, on several cues together.
    """

    alpha: float = 1.0
    bias: float = 0.0
    terms: dict[str, Expansion] = field(default_factory=dict)
    confidence: Expansion | None = None
    trees: Trees | None = None

    def calibrated(self, platt: Platt) -> "MMC":
        """The model whose margins are log-odds."""
        return replace(
            self,
            alpha=platt.slope * self.alpha,
            bias=platt.slope * self.bias + platt.intercept,
            terms={cue: term.times(platt.slope) for cue, term in self.terms.items()},
            trees=self.trees._replace(weight=platt.slope * self.trees.weight)
            if self.trees
            else None,
        )


class Scores(NamedTuple):
    """For each candidate. `parts` are each cue's part of the margin."""

    margins: Floats
    confidences: Floats
    parts: Mapping[str, Floats]


class ScoreHead:
    """Every class's MMC, as the core evaluates them."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._evaluate = _core.ScoreHead(*flattened(record))

    @classmethod
    def of(cls, models: Sequence[MMC]) -> Self:
        """From one for each label. Terms with the same basis are stored and evaluated together."""
        by_basis: dict[tuple[str, object], dict[int, Expansion]] = defaultdict(dict)
        confidences = []
        for label, model in enumerate(models):
            for cue, term in model.terms.items():
                by_basis[cue, term.basis][label] = term
            if model.confidence is not None:
                confidences.append(
                    {"cues": [*model.terms]} | term_record({label: model.confidence})
                )
        record: Record = {
            "slopes": [model.alpha for model in models],
            "biases": [model.bias for model in models],
            "terms": [{"cues": [cue]} | term_record(own) for (cue, _), own in by_basis.items()],
            "confidences": confidences,
        }
        if trees := {label: model.trees for label, model in enumerate(models) if model.trees}:
            forest, cues, _ = next(iter(trees.values()))  # all classes share them
            record["terms"].append(
                forest.to_record()
                | {"cues": cues, "labels": list(trees), "constants": [0] * len(trees)}
                | {"coefficients": np.array([[own.weight] for own in trees.values()], np.float32)}
            )
        return cls(record)

    def __call__(self, rows: CueRows, labels: Ints, priors: Floats) -> Scores:
        """Cues that `rows` lacks are left out. The confidence is 0 where that leaves none."""
        return Scores(*self._evaluate(rows, labels, priors, thread_count()))

    @cached_property
    def cues(self) -> set[str]:
        return {cue for term in self.record["terms"] for cue in term["cues"]}

    def parts_by_cue(
        self, rows: CueRows, label: int, parts: Mapping[str, Floats]
    ) -> dict[str, Floats]:
        """`parts` for the cues that this class uses, with the trees' shared out among theirs."""
        by_cue: dict[str, Any] = defaultdict(float)
        for term in (term for term in self.record["terms"] if label in term["labels"]):
            if term["kernel"] == TREES:
                forest = Forest(term["columns"], term["thresholds"], term["values"])
                weight = term["coefficients"][term["labels"].index(label)].item()
                own = Trees(forest, term["cues"], weight).parts(rows)
            else:
                own = {cue: parts[cue] for cue in term["cues"]}
            for cue, part in own.items():
                by_cue[cue] += part
        return dict(by_cue)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.record,)
