"""Whether the default rescorer ever does harm: on few images, and on images that are shuffled."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import ctxdet
from ctxdet.evaluation.text import points
from tables import print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", help="a VOC2007 folder with train and val splits")
    parser.add_argument("detections", type=Path, help="a folder with results in train/ and val/")
    parser.add_argument("--draws", type=int, default=6)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ctxdet.errors.DataWarning)  # few images miss some classes
    train, val = (ctxdet.read_dataset(arguments.voc, split) for split in ("train", "val"))
    taught, given = (
        ctxdet.read_detections(arguments.detections / split.origin.split, split)
        for split in (train, val)
    )
    before = ctxdet.evaluate(val, given, classes=given.classes).mean_ap

    def trial(dataset):
        model = ctxdet.Rescorer().fit(dataset, taught)
        after = ctxdet.evaluate(
            val, dict(model.rescore_all(val, given)), classes=given.classes
        ).mean_ap
        return (
            after - before,
            sum(not report.kept_because for report in model.report_.classes.values()),
            model.needs_pixels,
        )

    def show(name, trials):
        gains, changed, pixels = zip(*trials, strict=True)
        spread = (points(value, "+") for value in (min(gains), np.mean(gains), max(gains)))
        print_row(name, len(gains), *spread, f"{min(changed)} to {max(changed)}", sum(pixels))

    print_row(
        "Training images",
        "draws",
        "worst gain",
        "mean",
        "best",
        "classes rescored",
        "draws using pixels",
        header=True,
    )
    orders = [
        np.random.default_rng(seed).permutation(len(train)) for seed in range(arguments.draws)
    ]
    for count in (25, 100, 500):
        show(count, [trial(train[order[:count]]) for order in orders])
    shuffled = (
        replace(sample, image=train[other].image)
        for sample, other in zip(train, orders[0], strict=True)
    )
    show(f"{len(train):,}, shuffled", [trial(train.with_samples(shuffled))])


if __name__ == "__main__":
    main()
