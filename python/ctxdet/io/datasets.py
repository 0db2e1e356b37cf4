"""Datasets in any format."""

from collections.abc import Collection
from pathlib import Path

from ctxdet._utils.files import PathLike
from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset
from ctxdet.errors import InputError
from ctxdet.io.coco import writing as coco
from ctxdet.io.folders import Tree
from ctxdet.io.layouts import IMAGES, READABLE, checked_format, recognise
from ctxdet.io.mot import writing as mot
from ctxdet.io.mot.dataset import require_labels
from ctxdet.io.unread_labels import unread_labels
from ctxdet.io.voc import writing as voc
from ctxdet.io.yolo import writing as yolo

_WRITERS = {"voc": voc.write, "coco": coco.write, "yolo": yolo.write, "mot": mot.write}


def read_dataset(path: PathLike, split: str | None = None, format: str | None = None) -> Dataset:
    """Reads a VOC, COCO, YOLO or MOT dataset, or a folder of images, or one image.

    Args:
        path: the dataset's folder, its COCO JSON file or its `data.yaml`.
        split: such as "train" or "val"; every image by default.
        format: "voc", "coco", "yolo", "mot", or "images" to pass over any labels; recognised from
            the path by default.
    """
    return open_dataset(path, split, format, needs_labels=format != IMAGES.format)


def open_dataset(
    path: PathLike,
    split: str | None,
    format: str | None = None,
    *,
    needs_labels: bool = True,
    results: Collection[Path] = (),
) -> Dataset:
    """`read_dataset` for a caller that knows more.

    Args:
        needs_labels: if not, it does no harm that some are in a format that is not read.
        results: paths that hold detections, and so are no part of the dataset.
    """
    given = Path(path).absolute()  # a cluster's workers have other working folders
    if not given.exists():
        raise InputError(f"{given} does not exist")
    tree = Tree(given if given.is_dir() else given.parent, results)
    layout, source = recognise(given, tree, format)
    if layout is IMAGES and given.is_file() and given.suffix.lower() in (".xml", ".csv", ".txt"):
        raise InputError(f"{given} is not a whole dataset; give its folder. {READABLE}")
    dataset = layout.read(source, tree, split)
    if layout.format == "mot":
        if needs_labels:
            require_labels(dataset)
        return dataset
    if layout.format == "yolo":  # its images may lie far from its settings
        tree = tree.below(Path(dataset.origin.root))
    elif not given.is_dir():  # the user chose the one file to read
        return dataset
    if (needs_labels or not dataset) and (unread := unread_labels(dataset, tree)):
        lack = "are in a format or a place that is not read" if dataset else "have no photos"
        raise InputError(
            f"{given}: these files look like labels, but {lack}: {listing(unread, 3)}. {READABLE}"
        )
    if layout is IMAGES and not dataset:
        raise InputError(f"{given} holds neither a VOC, COCO, YOLO or MOT dataset nor any images")
    return dataset


def write_dataset(dataset: Dataset, path: PathLike, format: str, split: str | None = None) -> None:
    """Writes the annotations and a copy of the images into a folder, beside any other splits.

    Nothing that is there is replaced. A `DataWarning` says what the format cannot hold. `split`
    defaults to the one that was read.
    """
    name, root = checked_format(format), Path(path).absolute()
    if root.is_dir() and (present := recognise(root, Tree(root))[0]).format not in (name, "images"):
        raise InputError(
            f"{path} holds a dataset as {present.description}, and only one would be read; "
            "write to another folder"
        )
    _WRITERS[name](dataset, root, split or dataset.origin.split or "train")
