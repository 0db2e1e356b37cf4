"""Where rescoring's gain comes from: one detector's candidates, rescored in every way."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import ctxdet
from ctxdet._utils.parallel import map_tasks
from ctxdet.cues import CUES
from ctxdet.evaluation.calibration import calibration
from ctxdet.evaluation.text import points, with_interval
from rivals.classifiers import dpm_style
from rivals.suppression import nms, soft_nms
from tables import merged, peak_memory, print_row, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", help="a VOC2007 folder with train and val splits")
    parser.add_argument("detections", type=Path, help="a folder with results in train/ and val/")
    parser.add_argument(
        "--dinov2", action="store_true", help="add the row that needs the deep extra"
    )
    parser.add_argument("--cache", help="a folder for DINOv2's feature maps")
    parser.add_argument("--only", nargs="+", metavar="ROW", help="the rows to compute")
    arguments = parser.parse_args()
    train, val = (ctxdet.read_dataset(arguments.voc, split) for split in ("train", "val"))
    taught, given = (
        ctxdet.read_detections(arguments.detections / split.origin.split, split)
        for split in (train, val)
    )
    classes = given.classes
    detector = ctxdet.evaluate(val, given, "voc", classes)

    def suppressed(method, settings):
        """With whichever setting is best on train."""

        def apply(detections, setting):
            return {key: method(found, setting) for key, found in detections.items()}

        return apply(
            given,
            max(
                settings,
                key=lambda setting: (
                    ctxdet.evaluate(train, apply(taught, setting), "voc", classes).mean_ap
                ),
            ),
        )

    def platt():
        def odds(scores):
            return logit(np.clip(scores, 1e-7, 1 - 1e-7))[:, None]

        for name, curve in ctxdet.evaluate(train, taught, "voc", classes).curves.items():
            model = LogisticRegression(C=100).fit(odds(curve.scores), curve.hits)
            own = {
                key: found[found.labels == name]
                for key, found in given.items()
                if name in found.labels
            }
            yield {
                key: found.with_scores(model.predict_proba(odds(found.scores))[:, 1])
                for key, found in own.items()
            }

    def rescored(*preset, **settings):
        model, took = timed(lambda: ctxdet.Rescorer(*preset, **settings).fit(train, taught))
        times.append(took)
        return dict(model.rescore_all(val, given))

    methods = {
        "the detector": lambda: given,
        "Platt scaling by class": lambda: merged(val, platt()),
        "NMS": lambda: suppressed(nms, (0.3, 0.5, 0.6, 0.7, 0.8)),
        "soft-NMS": lambda: suppressed(soft_nms, (0.1, 0.3, 0.5, 1, 3)),
        "DPM-style rescoring": lambda: merged(
            val, map_tasks(partial(dpm_style, train, val, taught | given), classes)
        ),
        "box cues alone": lambda: rescored(
            cues=[n for n, cue in CUES.items() if cue().accepts(None)]
        ),
        "default": rescored,
        "paper preset": lambda: rescored("paper"),
    }
    if arguments.dinov2:
        methods["DINOv2"] = lambda: rescored(features="dinov2", cache=arguments.cache)
    header = (
        "Scores",
        "AP50",
        "gain (95% interval)",
        "worst class",
        "COCO AP",
        "ECE",
        "Brier",
        "fit",
        "peak so far",
    )
    print_row(*header, header=True)
    for name in arguments.only or methods:
        times = []
        detections = methods[name]()
        result, coco = (
            ctxdet.evaluate(val, detections, metric, classes) for metric in ("voc", "coco")
        )
        gains, fit = ctxdet.compare(val, detector, result), calibration(result)
        print_row(
            *(name, points(result.mean_ap), with_interval(gains.mean, "+")),
            *(
                points(min(gain.value for gain in gains.by_class.values()), "+"),
                points(coco.mean_ap),
            ),
            *((f"{fit.error:.4f}", f"{fit.brier:.4f}") if fit else ("", "")),
            *((times[0], peak_memory()) if times else ("", "")),
        )


if __name__ == "__main__":
    main()
