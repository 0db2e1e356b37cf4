"""Writing a split in the VOC layout."""

import re
from functools import partial
from pathlib import Path

from ctxdet._utils.files import safe_name, safe_path
from ctxdet._utils.outputs import Content, add_files
from ctxdet.data.dataset import Dataset
from ctxdet.errors import InputError
from ctxdet.io.folders import Tree, folder_of, name_of
from ctxdet.io.photos import photo_file, photo_suffix
from ctxdet.io.repairs import warn_of_losses
from ctxdet.io.voc.dataset import find
from ctxdet.io.voc.xml_files import to_xml

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|^\s|\s$|^$")


def write(dataset: Dataset, root: Path, split: str) -> None:
    if unfit := list(filter(_NOT_IN_XML.search, dataset.classes)):
        raise InputError(f"VOC cannot hold the class name {unfit[0]!r}; rename it")
    _check_layout(root)
    files: dict[str, Content] = {}
    for sample in dataset:
        photo = safe_path(sample.id) + photo_suffix(sample)
        files |= photo_file(sample, f"JPEGImages/{photo}")
        files[f"Annotations/{safe_path(sample.id)}.xml"] = partial(to_xml, sample, name_of(photo))
    ids = "".join(f"{safe_path(key)}\n" for key in dataset.ids)
    files[f"ImageSets/Main/{safe_name(split)}.txt"] = ids.encode
    add_files(root, files)
    crowds = sum(int(sample.truth.crowd.sum()) for sample in dataset)
    warn_of_losses("VOC", {"crowds were written as difficult objects": crowds})


def _check_layout(root: Path) -> None:
    """The devkit's folders are read first, so they would hide a dataset laid out otherwise."""
    tree = Tree(root)
    if not find(tree):
        return
    lists = [name for name in tree.with_suffix(".txt") if folder_of(name) == "ImageSets"]
    xml = [name for name in tree.with_suffix(".xml") if not name.startswith("Annotations/")]
    photos = [] if (root / "JPEGImages").is_dir() else tree.photos
    text = [name for name in tree.with_suffix(".txt") if name.startswith("Annotations/")]
    if hidden := (*lists, *xml, *photos, *text):
        raise InputError(
            f"{root} holds a VOC dataset in another layout, and files such as {hidden[0]} would no "
            "longer be read; write to another folder"
        )
