"""What the default rescorer gains from few images, and whether it loses where context is noise."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import ctxdet
from ctxdet.evaluation.text import points
from panel import DATA_HELP, Split, cases
from tables import print_row

_NOISE_IMAGES, _COPIES = 240, 4
_PIXEL_CUES = ("image", "polar", "window")


def with_other_photos(train: Split, order) -> Split:
    chosen = train.dataset[order]
    others = (train.dataset[other].image for other in np.roll(order, 1))
    swapped = (replace(sample, image=image) for sample, image in zip(chosen, others, strict=True))
    return Split(chosen.with_samples(swapped), train.detections)


def with_copies(train: Split) -> Split:
    """Named as Roboflow names them."""
    originals = {
        f"{sample.id}_jpg.rf.{copy:032x}": sample
        for sample in train.dataset
        for copy in range(_COPIES)
    }
    samples = (replace(sample, id=key, file_name=f"{key}.jpg") for key, sample in originals.items())
    detections = {key: train.detections[sample.id] for key, sample in originals.items()}
    return Split(train.dataset.with_samples(samples), detections)


def gain(train: Split, val: Split, **settings) -> float:
    taught = {key: train.detections[key] for key in train.dataset.ids}
    model = ctxdet.Rescorer(**settings).fit(train.dataset, taught)
    after = dict(model.rescore_all(*val, move_boxes=True, check=False))
    before, after = (
        ctxdet.evaluate(val.dataset, own, "voc").mean_ap for own in (val.detections, after)
    )
    return after - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    parser.add_argument("--draws", type=int, default=4)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ctxdet.errors.DataWarning)  # few images miss some classes
    header = ("10 images", "100 images", "wrong photos", "wrong photos, copied")
    print_row("Mean gain (worst)", *header, header=True)
    for name, train, val in cases(arguments.data, arguments.only):
        gains = {column: [] for column in header}
        for seed in range(arguments.draws):
            order = np.random.default_rng(seed).permutation(len(train.dataset))
            for count in (10, 100):
                few = Split(train.dataset[order[:count]], train.detections)
                gains[f"{count} images"].append(gain(few, val))
            if train.dataset[0].image is not None:
                wrong = with_other_photos(train, order[:_NOISE_IMAGES])
                copied = with_copies(with_other_photos(train, order[: _NOISE_IMAGES // _COPIES]))
                gains["wrong photos"].append(gain(wrong, val, cues=_PIXEL_CUES))
                gains["wrong photos, copied"].append(gain(copied, val, cues=_PIXEL_CUES))
        cells = (
            f"{points(np.mean(own), '+')} ({points(min(own), '+')})" if own else ""
            for own in gains.values()
        )
        print_row(name, *cells)


if __name__ == "__main__":
    main()
