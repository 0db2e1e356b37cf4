"""Blaschko and Lampert's experiment: restriction-only, flat and learned kernel weights."""

import argparse
from pathlib import Path

import numpy as np

import ctxdet
from ctxdet.evaluation.text import points, with_interval
from tables import peak_memory, print_row, timed

SEVEN = "cat,dog,car,motorbike,bicycle,aeroplane,train"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", help="a VOC2007 folder with train and val splits")
    parser.add_argument("--weights", default="restriction,flat,learned")
    parser.add_argument("--classes", default=SEVEN, help="or 'all'")
    parser.add_argument("--images-per-class", type=int, help="train on only this many")
    parser.add_argument("--features", default="sift")
    parser.add_argument("--cache")
    parser.add_argument("--plot", type=Path, help="where to draw the first two classes' curves")
    arguments = parser.parse_args()
    train, val = (ctxdet.read_dataset(arguments.voc, split) for split in ("train", "val"))
    classes = train.classes if arguments.classes == "all" else arguments.classes.split(",")
    if count := arguments.images_per_class:
        order = np.random.default_rng(0).permutation(len(train)).tolist()
        shown = (
            [i for i in order if name in train[i].truth.labels[~train[i].truth.ignored]][:count]
            for name in classes
        )
        train = train[sorted(set().union(*shown))]

    print_row("Kernel weights", *classes, "mean", "training", header=True)
    results = {}
    for weights in arguments.weights.split(","):
        model = ctxdet.Localizer(
            classes, features=arguments.features, kernel_weights=weights, cache=arguments.cache
        )
        _, took = timed(lambda model=model: model.fit(train))
        results[weights] = result = ctxdet.evaluate(
            val, dict(model.detect_all(val)), "voc07", classes
        )
        print_row(weights, *map(points, result.ap.values()), points(result.mean_ap), took)
    print(f"\n{model.summary()}\nPeak memory {peak_memory()}, on {len(train):,} images")
    for name in list(results)[:-1]:
        gain = ctxdet.compare(val, results[name], result).mean
        print(f"{weights} less {name}: {with_interval(gain, '+')}")
    if arguments.plot:
        ctxdet.report.save_figure(
            ctxdet.report.plot_precision_recall(results, classes[:2]), arguments.plot
        )


if __name__ == "__main__":
    main()
