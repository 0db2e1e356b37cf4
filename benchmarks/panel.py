"""The panel: other people's detectors on other people's data. docs/benchmarks.md lists them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import ctxdet
from ctxdet import Dataset
from ctxdet.data.detections import DetectionSet

DATA_HELP = "a folder with VOC2007, VOC2007-detections/{detr,yolo11n} and panel/"


class Split(NamedTuple):
    dataset: Dataset
    detections: DetectionSet


class Case(NamedTuple):
    name: str
    train: Split
    val: Split


def cases(data: Path, only: Sequence[str] | None = None) -> Iterator[Case]:
    places = {
        name: (data / "VOC2007", data / "VOC2007-detections" / name, "")
        for name in ("detr", "yolo11n")
    }
    for folder in sorted((data / "panel").glob("*/results")):
        places[folder.parent.name] = (folder.parent, folder, ".json")
    for name in only or places:
        root, results, suffix = places[name]
        splits = []
        for split in ("train", "val"):
            dataset = ctxdet.read_dataset(root, split)
            found = ctxdet.read_detections(results / f"{split}{suffix}", dataset)
            splits.append(Split(dataset, found))
        yield Case(name, *splits)
