"""From the cues' rows to the features of a linear model, and from its weights back to an MMC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.cues.cue import CueRows
from ctxdet.learn.design import Weights
from ctxdet.learn.kernels import Expansion, Linear, Nystrom
from ctxdet.rescore.score_head import MMC
from ctxdet.rescore.training_set import ClassExamples

# The blocks of a design that are not cues.
PRIOR, BIAS = "(prior)", "(bias)"


@dataclass(frozen=True)
class Embedding:
    """For each cue, the features whose dot products are its kernel."""

    cues: dict[str, Nystrom | Linear]

    def __call__(self, cue_rows: CueRows, rows: Ints | slice = slice(None)) -> dict[str, Floats]:
        return {cue: embed(cue_rows[cue][rows]) for cue, embed in self.cues.items()}

    def model(self, weights: Weights, confidence: Expansion | None = None) -> MMC:
        terms = {cue: embed.expansion(weights[cue]) for cue, embed in self.cues.items()}
        return MMC(weights[PRIOR].item(), weights[BIAS].item(), terms, confidence)

    def margins(self, examples: ClassExamples, rows: Ints, models: Sequence[MMC]) -> Floats:
        """Of these rows, under each of some models that this embedding made with one confidence.

        The models share their bases, so this is far quicker than embedding the rows.
        """
        own = {cue: examples.cue_rows[cue][rows] for cue in self.cues}
        context = np.zeros((len(models), len(rows)))
        for cue, cue_rows in own.items():
            terms = [model.terms[cue] for model in models]
            values = terms[0].basis_values(cue_rows)
            context += [values @ term.coefficients + term.constant for term in terms]
        if confidence := models[0].confidence:
            context *= np.maximum(confidence(np.hstack(list(own.values()))), 0)
        return context + [model.alpha * examples.prior[rows] + model.bias for model in models]
