"""Writing a split as Ultralytics lays it out, beside any that are there."""

import os
import re
from functools import partial
from pathlib import Path

from ctxdet._utils.files import safe_name
from ctxdet._utils.outputs import Content, add_files
from ctxdet.data.boxes import areas, clip
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.errors import InputError
from ctxdet.io.folders import Tree, folded, folder_of, stem_of
from ctxdet.io.photos import file_stems, photo_file, photo_suffix
from ctxdet.io.repairs import warn_of_losses
from ctxdet.io.splits import matching_splits, usual_name
from ctxdet.io.yolo import settings as settings_files
from ctxdet.io.yolo.dataset import find_unlisted
from ctxdet.io.yolo.label_files import label_folders
from ctxdet.io.yolo.rows import box_lines
from ctxdet.io.yolo.settings import Settings, read_settings, yaml_fields, yaml_text

_REQUIRED_SPLITS = ("train", "val")  # Ultralytics opens no dataset without both keys
_ULTRALYTICS_SUFFIXES = (
    *(".avif", ".bmp", ".jp2", ".jpeg", ".jpg"),
    *(".mpo", ".png", ".tif", ".tiff", ".webp"),
)


def write(dataset: Dataset, root: Path, split: str) -> None:
    tree = Tree(root)
    settings = _existing_settings(tree)
    keys = matching_splits(settings.entries, split, within=False)
    key = keys[0] if keys else usual_name(folded(split))
    folder = _photo_folder(settings, key, tree)
    _check_apart_from_others(settings, key, root / folder, tree)
    ids = {name: int(number) for number, name in reversed(settings.names.items())}
    new = [name for name in dataset.classes if name not in ids]
    first_free = 1 + max(map(int, settings.names), default=-1)
    ids |= {name: number for number, name in enumerate(new, first_free)}

    files: dict[str, Content] = {}
    for sample, stem in zip(dataset, file_stems(dataset), strict=True):
        sample.require_image()  # the format keeps an image's size nowhere else
        photo = f"{folder}/{stem}{photo_suffix(sample, _ULTRALYTICS_SUFFIXES)}"
        files |= photo_file(sample, photo)
        labels = f"{label_folders(folder_of(photo))[0]}/{stem_of(photo)}.txt"
        files[labels] = partial(_label_text, sample, ids)
    if any(f"{folder}/{name}" not in files for name in tree.below(root / folder).photos):
        raise InputError(f"{root} already holds other images as {split!r}; write to another folder")

    present = set(map(usual_name, [key, *settings.entries]))
    folders = {name: f"images/{name}" for name in _REQUIRED_SPLITS if name not in present}
    folders[key] = folder
    text = _edited(settings, root, folders, {str(ids[name]): name for name in new})
    name = settings.path.relative_to(root).as_posix()
    files[name] = partial(text.encode, "utf-8", "surrogateescape")
    add_files(root, files, edited=[name], folders=folders.values())
    difficult = sum(sample.truth.difficult.sum() for sample in dataset)
    crowds = sum(sample.truth.crowd.sum() for sample in dataset)
    losses = {"difficult objects became ordinary ones": difficult, "crowds were left out": crowds}
    warn_of_losses("YOLO", losses)


def _existing_settings(tree: Tree) -> Settings:
    path = settings_files.find(tree) or settings_files.find_any(tree) or tree.root / "data.yaml"
    if path.suffix.lower() == ".data" or (not path.exists() and find_unlisted(tree)):
        raise InputError(
            f"{tree.root} holds a YOLO dataset without a data.yaml; write to another folder"
        )
    settings = read_settings(path) if path.exists() else Settings(path, {}, {})
    if settings.keypoint_fields:
        raise InputError(
            f"{path} is a pose dataset, which needs keypoints; write to another folder"
        )
    return settings


def _photo_folder(settings: Settings, key: str, tree: Tree) -> str:
    """Relative to the tree: where the settings have the split, or else images/<split>."""
    if key in settings_files.NOT_SPLITS:
        raise InputError(f"a YOLO split cannot be called {key!r}")
    if key not in settings.entries:
        return f"images/{safe_name(key)}"
    entry, *more = settings.entries[key]
    # Roboflow names a test folder even where there is none.
    place = settings.locate(entry, tree) or settings.roots[0] / entry.removeprefix("../")
    parts = Path(os.path.relpath(place, tree.root)).parts
    if more or place.suffix == ".txt" or ".." in parts or "images" not in parts:
        raise InputError(f"{settings.path} already has {key} in {entry}; write to another folder")
    return "/".join(parts)


def _check_apart_from_others(settings: Settings, key: str, folder: Path, tree: Tree) -> None:
    for other in sorted(set(settings.splits) - {key}):
        places = (settings.locate(entry, tree) for entry in settings.entries[other])
        if any(place and folder.is_relative_to(place) for place in places):
            raise InputError(
                f"{folder} lies in {settings.path.name}'s {other}, which would gain the new "
                "images; write to another folder"
            )


def _edited(settings: Settings, root: Path, folders: dict[str, str], names: dict[str, str]) -> str:
    """The text of the settings, with these splits and new classes."""
    from ctxdet.io.yolo.yaml_edits import new_text, with_items, with_values  # YAML loads slowly

    values: dict[str, str | int] = {
        key: Path(os.path.relpath(root / folder, settings.roots[0])).as_posix()
        for key, folder in folders.items()
        if key not in settings.entries
    }
    if not settings.path.exists():
        return new_text(values | {"names": {int(number): name for number, name in names.items()}})
    text, fields = yaml_text(settings.path), yaml_fields(settings.path)
    if re.search(r"^ *\t", text, re.MULTILINE):
        raise InputError(f"{settings.path} is indented with tabs, which YAML forbids; use spaces")
    if names and not isinstance(fields.get("names"), list | dict):
        raise InputError(f"{settings.path} lists no names to add {min(names.values())!r} to")
    if names and "nc" in fields:
        values["nc"] = len(settings.names) + len(names)
    return with_items(with_values(text, values), "names", names)


def _label_text(sample: Sample, ids: dict[str, int]) -> bytes:
    """Ultralytics drops a whole image for one box that leaves it, so boxes are cut."""
    boxes = clip(sample.truth.xyxy, sample.size)
    kept = ~sample.truth.crowd & (areas(boxes) > 0)
    labels = [ids[label] for label in sample.truth.labels[kept].tolist()]
    return "".join(f"{line}\n" for line in box_lines(labels, boxes[kept], sample.size)).encode()
