"""Rescoring by a plain SVM for each class."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.svm import SVC

import ctxdet
from ctxdet import Dataset, Detections, Sample
from ctxdet._utils.arrays import Array
from ctxdet.evaluation.matching import IGNORED, TRUE, match
from ctxdet.features import SiftWords, extract
from ctxdet.learn.kernels import mean_width

_MOST_CANDIDATES = 4000  # as for the paper's MMC: the true ones, then the best false ones
_SCORE_WEIGHT = 4  # or the 24 other numbers drown it
_COSTS = (0.1, 1, 10)


def _fitted(
    train: Dataset,
    test: Dataset,
    detections: Mapping[str, Detections],
    label: str,
    describe: Callable[[Sample, Detections], Array],
    kernel: Callable[[Array], Callable[[Array], Array]],
    weak: int = 0,
) -> dict[str, tuple[Detections, Array]]:
    """Each test image's candidates of the class, with the SVM's calibrated probabilities.

    Training also takes `weak` candidates at random from those past the limit.
    """
    own = {key: found[found.labels == label] for key, found in detections.items()}
    matches = match(train, own, [label])
    outcomes = matches.outcomes()
    rows = np.lexsort((-matches.detections.scores, outcomes != TRUE))
    rows = rows[outcomes[rows] != IGNORED]
    rest = np.random.default_rng(0).permutation(rows[_MOST_CANDIDATES:])
    rows = np.append(rows[:_MOST_CANDIDATES], rest[:weak])
    described = np.vstack(
        [describe(sample, own[sample.id]) for sample in train if len(own[sample.id])]
    )[rows]
    against, true = kernel(described), outcomes[rows] == TRUE
    gram, folds = (
        against(described),
        list(GroupKFold(4).split(rows, groups=matches.detections.image[rows])),
    )
    # With few true candidates an unweighted SVM can give up and call all false, so try both ways.
    svms = [
        SVC(C=cost, class_weight=weight, kernel="precomputed")
        for cost in _COSTS
        for weight in (None, "balanced")
    ]
    held_out = [
        cross_val_predict(svm, gram, true, cv=folds, method="decision_function") for svm in svms
    ]
    best = np.argmax([average_precision_score(true, margins) for margins in held_out])
    svm, platt = svms[best].fit(gram, true), LogisticRegression().fit(held_out[best][:, None], true)
    tested = [sample for sample in test if len(own[sample.id])]
    margins = svm.decision_function(
        against(np.vstack([describe(sample, own[sample.id]) for sample in tested]))
    )
    parts = np.split(
        platt.predict_proba(margins[:, None])[:, 1],
        np.cumsum([len(own[sample.id]) for sample in tested]),
    )
    return {sample.id: (own[sample.id], part) for sample, part in zip(tested, parts, strict=False)}


def hog_plus_svm(
    train: Dataset,
    test: Dataset,
    detections: Mapping[str, Detections],
    label: str,
    words: SiftWords,
    directions: int,
) -> dict[str, Detections]:
    """The product of the detector's probability and that of an SVM on the polar descriptor."""

    def describe(sample: Sample, found: Detections) -> Array:
        return (
            extract(words, sample.require_image())
            .polar(found.xyxy, directions)
            .reshape(len(found), -1)
        )

    def kernel(rows: Array) -> Callable[[Array], Array]:
        width = mean_width(ctxdet.chi2_distance(rows))
        return lambda others: ctxdet.chi2_kernel(others, rows, width)

    results = _fitted(train, test, detections, label, describe, kernel)
    return {
        key: found.with_scores(found.scores * context) for key, (found, context) in results.items()
    }


def dpm_style(
    train: Dataset, test: Dataset, detections: Mapping[str, Detections], label: str
) -> dict[str, Detections]:
    """Felzenszwalb et al. (2010), section 7.3: the score, the box and each class's best score."""

    def describe(sample: Sample, found: Detections) -> Array:
        everything = detections[sample.id]
        best = [
            everything.scores[everything.labels == name].max(initial=0) for name in train.classes
        ]
        # Their scores are squashed margins. A probability is too flat near 1 to stand for one.
        own = expit(0.3 * logit(np.clip(found.scores, 1e-7, 1 - 1e-7)))
        return np.column_stack(
            [_SCORE_WEIGHT * own, found.xyxy / (sample.size * 2), np.tile(best, (len(found), 1))]
        )

    def kernel(rows: Array) -> Callable[[Array], Array]:
        scale = np.mean(np.sum(rows**2, axis=1))
        return lambda others: ((1 + others @ rows.T / scale) / 2) ** 3

    # A cubic can turn upwards at scores that it has not seen.
    results = _fitted(train, test, detections, label, describe, kernel, weak=1500)
    return {key: found.with_scores(context) for key, (found, context) in results.items()}
