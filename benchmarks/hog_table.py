"""ctxdet's HOG detector beside dlib's, both trained on the same images of each class."""

import argparse

import numpy as np

import ctxdet
from ctxdet.evaluation.text import points
from rivals.dlib_hog import dlib_hog
from tables import print_row, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc2005", help="a folder of PASCAL annotations with train and val splits")
    parser.add_argument("--images", type=int, default=40, help="for each class; dlib is slow")
    parser.add_argument("--costs", type=float, nargs="+", default=[3, 30], help="dlib's C")
    arguments = parser.parse_args()
    train, val = (ctxdet.read_dataset(arguments.voc2005, split) for split in ("train", "val"))
    order = np.random.default_rng(0).permutation(len(train)).tolist()

    def row(name):
        few = train[[i for i in order if name in train[i].truth.labels][: arguments.images]]
        runs = [lambda: dict(ctxdet.HogDetector([name]).fit(few).detect_all(val))]
        runs += [lambda cost=cost: dlib_hog(few, val, name, cost) for cost in arguments.costs]
        for found, took in map(timed, runs):
            yield f"{points(ctxdet.evaluate(val, found, 'voc07', [name]).mean_ap)} ({took})"

    print_row("11-point AP", "ctxdet", *(f"dlib, C = {c:g}" for c in arguments.costs), header=True)
    for name in ("car", "motorbike", "person", "bicycle"):
        print_row(name, *row(name))


if __name__ == "__main__":
    main()
