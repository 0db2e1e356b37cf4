"""The layouts that are read, and which of them a path holds."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ctxdet.data.dataset import Dataset
from ctxdet.errors import InputError
from ctxdet.io import bare_images
from ctxdet.io.coco import dataset as coco
from ctxdet.io.coco import files as coco_files
from ctxdet.io.folders import Tree
from ctxdet.io.mot import dataset as mot
from ctxdet.io.voc import dataset as voc
from ctxdet.io.yolo import dataset as yolo
from ctxdet.io.yolo import settings as yolo_settings

FORMATS = ("voc", "coco", "yolo", "mot")

_ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".rar", ".7z")


class Layout(NamedTuple):
    """Attributes:
    suffixes: of a file that stands for a whole dataset.
    find: the file or folder that describes such a dataset in a tree, if there is one.
    read: the dataset, from that and the tree, and a split.
    """

    format: str
    description: str
    suffixes: tuple[str, ...]
    find: Callable[[Tree], Path | None]
    read: Callable[[Path, Tree, str | None], Dataset]


_LISTED = "YOLO with a data.yaml or Darknet's .data"

# The first that fits is taken.
LAYOUTS = (
    Layout("yolo", _LISTED, yolo_settings.SUFFIXES, yolo_settings.find, yolo.read_listed),
    Layout("voc", "VOC XML or PASCAL text", (), voc.find, voc.read),
    Layout("coco", "COCO JSON", (".json",), coco_files.find, coco.read),
    Layout("yolo", _LISTED, (), yolo_settings.find_deeper, yolo.read_listed),
    Layout("yolo", _LISTED, (), yolo_settings.find_any, yolo.read_listed),
    Layout("yolo", "YOLO text files alone", (), yolo.find_unlisted, yolo.read_unlisted),
    Layout("mot", "MOTChallenge sequences", (".ini",), mot.find, mot.read),
)
IMAGES = Layout("images", "images alone", (), lambda tree: tree.root, bare_images.read)

READABLE = "ctxdet reads " + "; ".join(dict.fromkeys(layout.description for layout in LAYOUTS))


def checked_format(name: str) -> str:
    if name.lower() not in FORMATS:
        raise InputError(f"the format must be voc, coco, yolo or mot, not {name!r}")
    return name.lower()


def recognise(path: Path, tree: Tree, format: str | None = None) -> tuple[Layout, Path]:
    """The layout at `path`, among those of `format`, and the file or folder to read."""
    if format is not None and format.lower() == IMAGES.format:
        return IMAGES, path
    formats = FORMATS if format is None else [checked_format(format)]
    layouts = [layout for layout in LAYOUTS if layout.format in formats]
    if not path.is_dir():
        if path.suffix.lower() in _ARCHIVES:
            raise InputError(f"{path} is an archive; unpack it, and give its folder")
        fitting = [layout for layout in layouts if path.suffix.lower() in layout.suffixes]
        return (fitting or (layouts if format else [IMAGES]))[0], path
    for layout in layouts:
        if source := layout.find(tree):
            return layout, source
    if format is not None:
        raise InputError(f"{path} holds no {format.upper()} dataset; {READABLE}")
    return IMAGES, path
