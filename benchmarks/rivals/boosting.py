"""LightGBM on ctxdet's own box cues and targets, tuned for each case by cross-validation."""

import math

import lightgbm
import numpy as np
from scipy.special import expit

from ctxdet import Detections
from ctxdet.cues import CUES
from ctxdet.cues.cue import describe, for_each_candidate
from ctxdet.rescore.describing import TrainingData
from ctxdet.rescore.ordering import in_canonical_order
from ctxdet.rescore.stage import as_candidates
from panel import Split

_FIXED = {
    "objective": "cross_entropy",
    "learning_rate": 0.05,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "verbose": -1,
}
_GRID = [
    {"num_leaves": leaves, "lambda_l2": penalty} for leaves in (7, 15, 31) for penalty in (1, 20)
]
_MOST_ROUNDS, _PATIENCE = 1000, 30
_ENOUGH_HELD_OUT = 15_000  # rows to tune on; large cases need only one fold for that


def boosted_trees(train: Split, val: Split) -> dict[str, Detections]:
    data = TrainingData.of(*train, "logit", seed=0)
    cues = [cue() for cue in CUES.values() if cue().accepts(None)]
    training = data.described(cues, None, data.classes, len(data.matches.detections))

    def columns(prior, labels, cue_rows):
        return np.column_stack([prior, labels, *(cue_rows[cue.name] for cue in training.cues)])

    rows = np.vstack(
        [
            columns(own.prior, np.full(len(own), label), own.cue_rows)
            for label, own in enumerate(training.classes)
        ]
    )
    targets = np.concatenate([own.targets for own in training.classes])
    fold = np.concatenate([own.fold for own in training.classes])
    folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    folds = folds[: math.ceil(_ENOUGH_HELD_OUT * len(folds) / len(rows))]
    rising_in_score = {"monotone_constraints": [1] + [0] * (rows.shape[1] - 1)}
    examples = lightgbm.Dataset(
        rows, targets, categorical_feature=[1], params=_FIXED, free_raw_data=False
    )

    def tried(choice):
        settings = _FIXED | rising_in_score | choice
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        history = lightgbm.cv(settings, examples, _MOST_ROUNDS, folds, callbacks=[stop])
        losses = history["valid cross_entropy-mean"]
        return losses[-1], settings, len(losses)

    _, settings, rounds = min(map(tried, _GRID), key=lambda trial: trial[0])
    booster = lightgbm.train(settings, examples, rounds)

    def rescored(found, size):
        candidates = as_candidates(found, size, None, data.classes, data.prior)
        cue_rows = for_each_candidate(describe(training.cues, candidates), len(found))
        own = columns(data.prior(found.scores), candidates.labels, cue_rows)
        return found.with_scores(expit(booster.predict(own, raw_score=True, num_threads=1)))

    return {
        sample.id: rescored(
            in_canonical_order(val.detections[sample.id], data.classes)[0], sample.size
        )
        for sample in val.dataset
        if len(val.detections[sample.id])
    }
