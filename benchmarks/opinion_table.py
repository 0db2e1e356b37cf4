"""The gains with DINOv2 and its second opinion: scores alone, boxes moved, and boxes added."""

import argparse
from functools import partial
from pathlib import Path

import ctxdet
from panel import DATA_HELP, cases
from panel_table import mean_aps, pair
from tables import peak_memory, print_row, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--only", nargs="+", default=["yolo11n", "detr", "yolov8m-ppe"])
    parser.add_argument("--cache", help="a folder for DINOv2's feature maps")
    arguments = parser.parse_args()
    header = ("the detector", "scores", "boxes moved", "boxes added", "fit", "peak so far")
    print_row("AP50 / COCO AP", *header, header=True)
    for name, train, val in cases(arguments.data, arguments.only):
        root = arguments.data / "panel" / name
        others = ctxdet.read_dataset(root, "learn") if any(root.glob("*/*learn.json")) else None
        model = ctxdet.Rescorer(features="dinov2", cache=arguments.cache)
        _, took = timed(partial(model.fit, *train, learn_from=others))
        results = (
            dict(model.rescore_all(*val, move_boxes=move, add_boxes=add))
            for move, add in ((False, False), (True, False), (True, True))
        )
        before = mean_aps(*val)
        gains = (pair(mean_aps(val.dataset, own) - before) for own in results)
        print_row(name, pair(before), *gains, took, peak_memory())


if __name__ == "__main__":
    main()
