"""How typical the box is of its class: in size, shape and place, and in the company that it keeps.

It describes a class by a few numbers, so that rare classes share what the common ones teach. It
learns from the detector's surer boxes and not from the labels, so no fold can leak through it.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.cues.candidates import Candidates, TrainingImage
from ctxdet.cues.cue import ScaledCue
from ctxdet.cues.geometry import Geometry
from ctxdet.cues.measured import CoreCue

_PLACE = slice(1, 5)  # of the geometry: the centre's and the bottom's height, area and aspect
_PRIOR_BOXES = 3  # how many sure boxes' worth of all classes' figures each class starts with
_PRIOR_CANDIDATES = 20  # likewise, for its mean score
_LEAST_DEVIATION = 1e-3


class Typicality(CoreCue, ScaledCue):
    name = "typicality"
    landmarks = 64

    def fit(self, images: Sequence[TrainingImage]) -> Self:
        every = [image.candidates for image in images]
        labels = np.concatenate([candidates.labels for candidates in every])
        sureness = np.concatenate([candidates.scores for candidates in every]) ** 2 + 1e-9
        places = np.vstack(list(map(Geometry().measure, every)))[:, _PLACE]
        slots = every[0].class_count + 1
        counts, sure = (np.bincount(labels, weights, slots) for weights in (None, sureness))

        def class_means(columns: Floats) -> Floats:
            sums = [np.bincount(labels, sureness * column, slots) for column in columns.T]
            overall = np.average(columns, axis=0, weights=sureness)
            return (np.transpose(sums) + _PRIOR_BOXES * overall) / (sure[:, None] + _PRIOR_BOXES)

        self.means = class_means(places)
        self.deviations = (
            np.sqrt(class_means((places - self.means[labels]) ** 2)) + _LEAST_DEVIATION
        )
        self.rates = np.log(
            [(counts + 1) / len(labels), (sure + 1) / (counts + _PRIOR_CANDIDATES)]
        ).T

        # Pointwise mutual information between the classes of one image.
        present = np.array([_presence(candidates) for candidates in every], dtype=np.float32)
        by_chance = np.outer(present.sum(axis=0), present.mean(axis=0))
        self.affinities = np.log((present.T @ present + 1) / (by_chance + 1))
        np.fill_diagonal(self.affinities, 0)
        return super().fit(images)


def _presence(candidates: Candidates) -> Floats:
    """Each class's highest squared score."""
    present = np.zeros(candidates.class_count + 1)
    np.maximum.at(present, candidates.labels, candidates.scores**2)
    return present
