"""A localizer's AP. By default, Blaschko and Lampert's experiment with three kinds of weights."""

import argparse
import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

import ctxdet
from ctxdet.evaluation.text import points, with_interval
from ctxdet.features.source import FeatureSource, map_features
from tables import peak_memory, print_row, timed

SEVEN = "cat,dog,car,motorbike,bicycle,aeroplane,train"


def parts(model):
    """By name, functions of a feature map and an unused job."""

    def head(features, _):
        xyxy, log_odds, labels = model.dense_.head(features).suppressed(0.5)
        return ctxdet.Detections(xyxy, log_odds, np.array(model.classes_)[labels])

    if model.search_ is None:
        return {"the head alone": head}
    return {
        "the search alone": lambda features, _: model.search_.detect(features),
        "the head alone": head,
        "the head in context": lambda features, _: model.dense_.detect(
            features, ctxdet.Detections.empty()
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder with a val split")
    parser.add_argument("--split", default="train", help="the one to train on")
    parser.add_argument("--images", type=int, help="train on only this many")
    parser.add_argument("--weights", default="restriction,flat,learned")
    parser.add_argument("--classes", default=SEVEN, help="or 'all'")
    parser.add_argument("--images-per-class", type=int, help="train on only this many")
    parser.add_argument("--features", default="sift")
    parser.add_argument("--parts", action="store_true", help="of a model with a dense head")
    parser.add_argument("--floats", action="store_true", help="run a backbone without int8 too")
    parser.add_argument("--cache")
    parser.add_argument("--plot", type=Path, help="where to draw the first two classes' curves")
    arguments = parser.parse_args()
    train, val = (
        ctxdet.read_dataset(arguments.dataset, split) for split in (arguments.split, "val")
    )
    classes = train.classes if arguments.classes == "all" else arguments.classes.split(",")
    order = np.random.default_rng(0).permutation(len(train)).tolist()
    if arguments.images:
        train = train[order[: arguments.images]]
    elif count := arguments.images_per_class:
        shown = (
            [i for i in order if name in train[i].truth.labels[~train[i].truth.ignored]][:count]
            for name in classes
        )
        train = train[sorted(set().union(*shown))]

    def row(name, found, took):
        first, *others = (
            ctxdet.evaluate(val, found, key, classes) for key in ("voc07", "voc", "coco")
        )
        means = (result.mean_ap for result in (first, *others))
        print_row(name, *map(points, [*first.ap.values(), *means]), took)
        return first

    print_row("Kernel weights", *classes, "mean", "AP50", "COCO AP", "training", header=True)
    results = {}
    for weights in arguments.weights.split(","):
        model = ctxdet.Localizer(
            classes, features=arguments.features, kernel_weights=weights, cache=arguments.cache
        )
        _, took = timed(lambda model=model: model.fit(train))
        results[weights] = row(weights, dict(model.detect_all(val)), took)
        if arguments.floats:
            exact = copy.copy(model)
            exact.extractor_ = replace(model.extractor_, int8=False)
            row("the same, without int8", dict(exact.detect_all(val)), "")
        for name, detect in parts(model).items() if arguments.parts else ():
            source = FeatureSource(model.extractor_, arguments.cache)
            row(name, dict(map_features(detect, source, val, val.ids, name)), "")
    print(f"\n{model.summary()}\nPeak memory {peak_memory()}, on {len(train):,} images")
    for name in list(results)[:-1]:
        gain = ctxdet.compare(val, results[name], results[weights]).mean
        print(f"{weights} less {name}: {with_interval(gain, '+')}")
    if arguments.plot:
        ctxdet.report.save_figure(
            ctxdet.report.plot_precision_recall(results, classes[:2]), arguments.plot
        )


if __name__ == "__main__":
    main()
