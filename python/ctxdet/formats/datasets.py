"""Datasets in any format."""

import filecmp
from pathlib import Path

from ctxdet.dataset import Dataset, Origin, Sample, map_samples
from ctxdet.errors import InputError
from ctxdet.files import PathLike, filling
from ctxdet.formats import coco, voc, yolo
from ctxdet.formats.folders import IMAGE_SUFFIXES, child, files_under, folded, split_names
from ctxdet.images import image_size

FORMATS = ("voc", "coco", "yolo")


def checked_format(name: str) -> str:
    if name.lower() not in FORMATS:
        raise InputError(f"the format must be voc, coco or yolo, not {name!r}")
    return name.lower()


def read_dataset(path: PathLike, split: str | None = None, format: str | None = None) -> Dataset:
    """Reads a VOC, COCO or YOLO dataset, or a folder of images, or one image.

    Args:
        path: the dataset's folder, its COCO JSON file or its `data.yaml`.
        split: such as "train" or "val"; every image by default.
        format: "voc", "coco" or "yolo"; recognised from the path by default.
    """
    root = Path(path).absolute()  # a cluster's workers have other working folders
    if not root.exists():
        raise InputError(f"{root} does not exist")
    if folded(root.name) == "vocdevkit" and len(years := [*root.glob("VOC[0-9]*")]) == 1:
        root = years[0]
    name = checked_format(format) if format else _format_of(root)
    readers = {"voc": voc.read, "coco": coco.read, "yolo": yolo.read, "images": _read_images}
    return readers[name](root, split)


def write_dataset(dataset: Dataset, path: PathLike, format: str, split: str | None = None) -> None:
    """Writes the annotations and a copy of the images into a folder, beside any other splits.

    Nothing that is there is replaced. A `DataWarning` says what the format cannot hold. `split`
    defaults to the one that was read.
    """
    name, split = checked_format(format), split or dataset.origin.split or "train"
    with filling(path) as folder:
        if name == "yolo":
            yolo.write(dataset, folder, split, existing=Path(path))
        else:
            {"voc": voc.write, "coco": coco.write}[name](dataset, folder, split)
        for new in folder.rglob("*"):
            old = Path(path, new.relative_to(folder))
            if (
                old.is_file()
                and new.name != yolo.SETTINGS
                and not filecmp.cmp(old, new, shallow=False)
            ):
                raise InputError(
                    f"{old} exists with other content; use other ids, or another folder"
                )


def _format_of(root: Path) -> str:
    if yolo.settings_file(root):
        return "yolo"
    if root.is_file():
        return "coco" if root.suffix.lower() == ".json" else "images"
    if voc.annotation_files(root):
        return "voc"
    return "coco" if coco.annotation_files(root) else "images"


def _read_images(root: Path, split: str | None) -> Dataset:
    if root.is_file():
        return Dataset([Sample(root.stem, root, image_size(root))], origin=Origin(files=(root,)))
    folder = root if split is None else child(root, *split_names(split))
    if folder is None:
        raise InputError(f"{root} has no annotations, and no folder for the split {split!r}")
    unsized = [
        Sample(key, file, (0, 0)) for key, file in files_under(folder, IMAGE_SUFFIXES).items()
    ]
    if not unsized:
        raise InputError(f"{folder} holds neither a VOC, COCO or YOLO dataset nor any images")
    sized = map_samples(_size, unsized, "reading")
    return Dataset((Sample(one.id, one.image, size) for one, size in sized), origin=Origin(split))


def _size(sample: Sample) -> tuple[int, int]:
    return image_size(sample.require_image())
