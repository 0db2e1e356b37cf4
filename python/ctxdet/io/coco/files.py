"""Which JSON files are a COCO dataset's, and which split each is."""

from pathlib import Path
from typing import Any

import msgspec

from ctxdet.io.coco.json_files import read_lists
from ctxdet.io.folders import Tree, folded, stem_of
from ctxdet.io.splits import choose_split, matching_splits, split_folder, split_named_in
from ctxdet.io.text import read_bytes, start_of

_OTHER_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")
_TRUE_BOXES, _SCORED_BOXES, _IMAGES_ALONE = range(3)
_DEEPEST = 3  # folders, as in export/train/annotations


class _Object(msgspec.Struct, gc=False):
    score: Any = msgspec.UNSET


def find(tree: Tree) -> Path | None:
    return tree.root if files_by_split(tree) else None


def annotation_files(source: Path, tree: Tree, split: str | None) -> dict[str, Path]:
    """The files to read, by split."""
    if source.is_file():
        name = _split_of(f"{source.resolve().parent.name}/{source.name}")
        # A file's name may say nothing of its split, but if it names one, it must be this one.
        stated = source.stem.removeprefix("instances_")
        if split is not None and (source.name.startswith("instances_") or split_named_in(stated)):
            choose_split([stated], split, source)
        return {name: source}
    files = files_by_split(tree)
    if split is not None:
        name = choose_split(files, split, source)
        return {name: files[name]}
    return files


def files_by_split(tree: Tree) -> dict[str, Path]:
    names = [name for name in tree.with_suffix(".json") if name.count("/") <= _DEEPEST]
    instances = [name for name in names if stem_of(name).startswith("instances_")]
    others = [
        name
        for name in names
        if name not in instances and not (instances and stem_of(name).startswith(_OTHER_TASKS))
    ]
    ranks = dict.fromkeys(instances, _TRUE_BOXES)
    ranks |= {name: rank for name in others if (rank := _rank(tree.root / name)) is not None}
    files: dict[str, Path] = {}
    for name in sorted(ranks, key=ranks.__getitem__):
        split = _split_of(name)
        # Beside better files, one without true boxes counts only as a split of its own.
        if ranks[name] == min(ranks.values()) or _is_new_split(split, files):
            files[name.removesuffix(".json") if split in files else split] = tree.root / name
    return dict(sorted(files.items()))


def _is_new_split(split: str, files: dict[str, Path]) -> bool:
    usual = split_named_in(split)
    return usual is not None and not matching_splits(files, usual)


def _rank(path: Path) -> int | None:
    """What the file holds; None if it is no COCO dataset."""
    start = start_of(path).replace("\0", "").lstrip("\ufffd \t\r\n")
    if not start.startswith("{"):
        # A damaged file that is named like one counts too, so that reading names its fault.
        is_named_so = split_named_in(path.stem) or "annotations" in folded(path.stem)
        return _TRUE_BOXES if is_named_so and not start.startswith("[") else None
    content = read_bytes(path).replace(b"\0", b"")
    if b'"images"' not in content or not (b'"file_name"' in content or b'"image_id"' in content):
        return None
    if b'"bbox"' not in content and b'"segmentation"' not in content:
        return _IMAGES_ALONE
    if b'"score"' not in content:
        return _TRUE_BOXES
    objects = read_lists(path, annotations=_Object).get("annotations", [])
    is_scored = all(entry.score is not msgspec.UNSET for entry in objects)
    return _SCORED_BOXES if is_scored else _TRUE_BOXES


def _split_of(name: str) -> str:
    """From the file's name if that says which; else from its folder's."""
    *folders, stem = name.removesuffix(".json").split("/")
    stated = stem.removeprefix("instances_")
    folders = [folder for folder in folders if folded(folder) != "annotations"]
    if split_named_in(stated) or not folders:
        return stated
    return split_folder("/".join(folders)) or (stated if stated != stem else folders[-1])
