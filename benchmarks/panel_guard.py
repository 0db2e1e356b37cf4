"""Fits the default rescorer on every case of the panel, and fails if a gain on `val` has fallen."""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np

import ctxdet
from panel import DATA_HELP, cases
from panel_table import mean_aps, pair
from tables import print_row

# In points of AP50 and COCO AP, with boxes moved. Raise them with the table in docs/benchmarks.md.
_GAINS = {
    "detr": (4.6, 4.4),
    "yolo11n": (2.8, 2.5),
    "acf-pets": (2.9, 8.7),
    "yolo11n-coco": (1.7, 0.5),
    "yolov2-voc": (1.4, 1.2),
    "yolov8m-ppe": (2.8, 1.1),
    "yolov8s-cameratrap": (2.4, 1.5),
    "yolox-mot17": (0.6, 0.8),
}
_ROUNDING = 0.25  # by which vector levels and library versions move one case


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--only", nargs="+", choices=_GAINS, default=list(_GAINS), metavar="CASE")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ctxdet.errors.DataWarning)
    print_row("Gain in AP50 / COCO AP", "recorded", "now", header=True)
    fallen = []
    for name, train, val in cases(arguments.data, arguments.only):
        rescored = dict(ctxdet.Rescorer().fit(*train).rescore_all(*val, move_boxes=True))
        gains = mean_aps(val.dataset, rescored) - mean_aps(*val)
        recorded = np.divide(_GAINS[name], 100)
        print_row(name, pair(recorded), pair(gains))
        if (gains < recorded - _ROUNDING / 100).any():
            fallen.append(name)
    print(f"\nThe gain fell on {', '.join(fallen)}." if fallen else "\nNo gain fell.")
    return int(bool(fallen))


if __name__ == "__main__":
    sys.exit(main())
