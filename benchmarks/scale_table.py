"""Time and peak memory of each command as a dataset grows. Copies of a train split stand in."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import ctxdet
from programs import run_ctxdet
from tables import print_row, timed


def write_copies(train, detections, count, root):
    """Each copy's images are links, and its candidates are shaken, so that no two are the same."""
    random, images = np.random.default_rng(0), root / "JPEGImages"
    images.mkdir()
    samples, found = [], {}
    for copy in range(count):
        for sample in train:
            key, own = f"{copy}-{sample.id}", detections[sample.id]
            if sample.image:
                (images / f"{key}.jpg").symlink_to(sample.image.resolve())
            samples.append(replace(sample, id=key, image=None))
            found[key] = ctxdet.Detections(
                own.xyxy + random.uniform(0, 1), own.scores ** random.uniform(0.9, 1.1), own.labels
            )
    ctxdet.write_dataset(ctxdet.Dataset(samples), root, "voc", "train")
    ctxdet.write_detections(found, root / "candidates", ctxdet.Dataset(samples))
    return len(samples), sum(map(len, found.values()))


def run(root, line):
    finished, took = timed(lambda: run_ctxdet(*line.split(), cwd=root))
    return f"{took}, {finished.peak / 1024:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder with a train split")
    parser.add_argument("detections", help="its candidates")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--classes", metavar="A,B", help="to train a detector for, and run it too")
    parser.add_argument("--dinov2", action="store_true", help="only train a detector on it")
    arguments = parser.parse_args()
    train = ctxdet.read_dataset(arguments.dataset, "train")
    detections = ctxdet.read_detections(arguments.detections, train)
    commands = [
        "train-rescorer . --detections candidates -o rescorer",
        "rescore rescorer . --detections candidates -o rescored",
        "evaluate . --detections rescored",
    ]
    if arguments.classes:
        commands += [
            f"train . --classes {arguments.classes} -o localizer",
            "detect localizer . -o found",
        ]
    if arguments.dinov2:
        commands = ["train . --features dinov2 --cache maps -o localizer"]
    print_row("Images", "candidates", *(line.split()[0] for line in commands), header=True)
    for count in arguments.copies:
        with tempfile.TemporaryDirectory() as folder:
            sizes = write_copies(train, detections, count, Path(folder))
            print_row(*(f"{size:,}" for size in sizes), *(run(folder, line) for line in commands))


if __name__ == "__main__":
    main()
