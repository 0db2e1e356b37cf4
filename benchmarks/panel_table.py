"""The default rescorer and its rivals on every case of the panel, with intervals."""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

import ctxdet
from ctxdet._utils.arrays import ranking
from ctxdet.data.groups import image_groups
from ctxdet.evaluation.calibration import calibration
from ctxdet.evaluation.matching import TRUE
from ctxdet.evaluation.precision import bootstrap_draws, resampled_aps
from ctxdet.evaluation.text import points
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.training_set import COCO_IOUS
from panel import DATA_HELP, Case, Split, cases
from rivals.boosting import boosted_trees
from rivals.suppression import box_voting, soft_nms
from tables import print_row, timed

_RESAMPLES = 300
_SIGMAS, _VOTING_IOUS = (0.3, 1, 3, np.inf), (0.6, 0.7, 0.8, 0.9, np.inf)  # inf turns each off
_TUNING_IMAGES = 1000
_METHODS = ("soft-NMS and box voting", "boosted trees", "ctxdet, scores", "ctxdet, boxes moved")


def mean_aps(dataset, detections):
    """AP50 and COCO AP."""
    return np.array([ctxdet.evaluate(dataset, detections, key).mean_ap for key in ("voc", "coco")])


def resampled_mean_aps(split: Split, detections):
    """The same two for each resample of the groups of images, by the VOC rules at each IoU."""
    matches = ctxdet.evaluate(split.dataset, detections, "voc").matches
    draws, by_class = bootstrap_draws(image_groups(split.dataset), _RESAMPLES, 0), []
    for label in range(len(matches.truths.classes)):
        own = matches.take(np.flatnonzero((matches.detections.label == label) & ~matches.ignored))
        order, objects = ranking(own.detections.scores), matches.truths.objects_by_image(label)
        hits = np.array([own.outcomes(order, iou)[order] == TRUE for iou in COCO_IOUS])
        by_class.append(resampled_aps(own.detections.image[order], hits, objects, draws))
    by_iou = np.nanmean(by_class, axis=0)
    return np.array([by_iou[0], by_iou.mean(axis=0)])


def suppressed_and_voted(case: Case):
    """With the settings that are best on train, for the sum of both APs."""
    scores = np.concatenate([found.scores for found in case.train.detections.values()])
    prior = Prior.of(scores, "logit")

    def apply(detections, sigma, min_iou):
        result = {}
        for key, found in detections.items():
            if not prior.probabilities:
                found = found.with_scores(expit(prior.standardised(found.scores)))
            result[key] = box_voting(found, min_iou).with_scores(soft_nms(found, sigma).scores)
        return result

    some = case.train.dataset[:_TUNING_IMAGES]
    taught = {key: case.train.detections[key] for key in some.ids}
    best = max(
        itertools.product(_SIGMAS, _VOTING_IOUS),
        key=lambda setting: mean_aps(some, apply(taught, *setting)).sum(),
    )
    return apply(case.val.detections, *best)


def isotonic(case: Case):
    """By class. One without objects in train takes the fit of all together."""
    curves = ctxdet.evaluate(*case.train, "voc").curves

    def fitted(parts):
        scores, hits = zip(*((part.scores, part.hits) for part in parts), strict=True)
        model = IsotonicRegression(out_of_bounds="clip")
        return model.fit(np.concatenate(scores), np.concatenate(hits))

    pooled = fitted(curves.values())
    models = {name: fitted([curve]) for name, curve in curves.items() if len(curve.scores)}

    def calibrated(found):
        scores = np.zeros(len(found))
        for name in np.unique(found.labels):
            own = found.labels == name
            scores[own] = models.get(name, pooled).predict(found.scores[own])
        return found.with_scores(scores)

    return {key: calibrated(found) for key, found in case.val.detections.items()}


def pair(values, errors=None):
    if errors is None:
        return " / ".join(points(value) for value in values)
    both = zip(values, errors, strict=True)
    return " / ".join(f"{points(value, '+')} ±{points(1.96 * error)}" for value, error in both)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    parser.add_argument("--no-rivals", action="store_true", help="they take most of the time")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ctxdet.errors.DataWarning)
    methods = _METHODS[2:] if arguments.no_rivals else _METHODS
    print_row("AP50 / COCO AP", "the detector", *methods, header=True)
    gains, errors, checks = [], [], []
    for case in cases(arguments.data, arguments.only):
        model, took = timed(lambda case=case: ctxdet.Rescorer().fit(*case.train))
        results = [dict(model.rescore_all(*case.val, move_boxes=move)) for move in (False, True)]
        if not arguments.no_rivals:
            results[:0] = suppressed_and_voted(case), boosted_trees(case.train, case.val)
        before = mean_aps(*case.val)
        drawn = resampled_mean_aps(case.val, case.val.detections)
        gains.append([mean_aps(case.val.dataset, own) - before for own in results])
        errors.append([(resampled_mean_aps(case.val, own) - drawn).std(axis=1) for own in results])
        print_row(case.name, pair(before), *map(pair, gains[-1], errors[-1]))

        forecast = model.report_.gain_with_moved_boxes
        reaches = [(estimate.high - estimate.value) / 1.96 for estimate in forecast]
        fits = [
            calibration(ctxdet.evaluate(case.val.dataset, own, "voc"))
            for own in (isotonic(case), results[-2])
        ]
        checks.append(
            [case.name, pair([estimate.value for estimate in forecast], reaches)]
            + [f"{fit.error:.4f} / {fit.brier:.4f}" for fit in fits]
            + [took]
        )
    mean_errors = np.linalg.norm(errors, axis=0) / len(errors)
    print_row("mean", "", *map(pair, np.mean(gains, axis=0), mean_errors))
    header = ("forecast, boxes moved", "isotonic, ECE / Brier", "ctxdet, ECE / Brier", "fit")
    print_row("Case", *header, header=True)
    for row in checks:
        print_row(*row)


if __name__ == "__main__":
    main()
