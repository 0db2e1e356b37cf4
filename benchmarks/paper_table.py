"""Zheng, Gong and Xiang's tables on VOC2005: HOG, its rivals in context, and MMC."""

import argparse
from pathlib import Path

import ctxdet
from ctxdet._utils.parallel import map_tasks
from ctxdet.evaluation.text import points, with_interval
from rivals.classifiers import hog_plus_svm
from rivals.tas import segment, tas
from tables import merged, print_row

DIRECTIONS = {"car": 16, "motorbike": 1, "person": 16, "bicycle": 1}  # the paper's


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "voc2005", help="a folder of PASCAL 1.00 annotations with train and val splits"
    )
    parser.add_argument("--plot", type=Path, help="where to draw the precision-recall curves")
    arguments = parser.parse_args()
    train, val = (ctxdet.read_dataset(arguments.voc2005, split) for split in ("train", "val"))
    classes, results = list(DIRECTIONS), {}

    def score(name, detections):
        results[name] = result = ctxdet.evaluate(val, detections, "voc07", classes)
        gain = with_interval(ctxdet.compare(val, results["HOG"], result).mean, "+")
        print_row(name, *map(points, result.ap.values()), points(result.mean_ap), gain)

    def rescored(model):
        found = model.fit(train, candidates).rescore_all(val, candidates)
        return {key: own[[label in model.classes_ for label in own.labels]] for key, own in found}

    def mmc(**settings):
        groups = {
            count: [name for name in classes if DIRECTIONS[name] == count] for count in (16, 1)
        }
        models = [
            ctxdet.Rescorer("paper", classes=names, directions=count, **settings)
            for count, names in groups.items()
        ]
        return merged(val, map(rescored, models)), models[0].extractor_

    hog = ctxdet.HogDetector(classes).fit(train)
    candidates = hog.held_out_ | dict(hog.detect_all(val))
    print_row("11-point AP", *classes, "mean", "gain over HOG", header=True)
    score("HOG", candidates)
    samples = [*train, *val]
    regions = dict(zip((sample.id for sample in samples), map_tasks(segment, samples), strict=True))
    score(
        "TAS",
        merged(val, map_tasks(lambda name: tas(train, val, regions, candidates, name), classes)),
    )
    plain, words = mmc(d=0)
    fused = map_tasks(
        lambda name: hog_plus_svm(train, val, candidates, name, words, DIRECTIONS[name]), classes
    )
    score("HOG+SVM", merged(val, fused))
    score("MMC, d = 0", plain)
    score("MMC, d = 0.1", mmc(d=0.1)[0])
    score("default Rescorer", rescored(ctxdet.Rescorer()))
    if arguments.plot:
        ctxdet.report.save_figure(ctxdet.report.plot_precision_recall(results), arguments.plot)


if __name__ == "__main__":
    main()
