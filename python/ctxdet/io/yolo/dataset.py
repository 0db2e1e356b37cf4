"""Reading YOLO datasets: a text file for each image, with a row for each object."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset, Origin, Sample
from ctxdet.data.images import image_size, image_suffixes
from ctxdet.errors import ImageError, InputError, warn_unreadable
from ctxdet.io.folders import Tree, folded, folder_of, keyed, stem_of, suffix_of
from ctxdet.io.objects import Objects
from ctxdet.io.pairing import backgrounds, pair
from ctxdet.io.paths import find_photos
from ctxdet.io.repairs import Repairs
from ctxdet.io.splits import choose_split, in_split, split_named_in, splits_by_folder, usual_name
from ctxdet.io.text import FEWEST_FIELDS, content_lines, first_row, split_fields
from ctxdet.io.yolo.label_files import LabelFiles
from ctxdet.io.yolo.poses import keypoint_fields
from ctxdet.io.yolo.rows import is_prediction, is_row, label_shape
from ctxdet.io.yolo.settings import Settings, listed_names, name_lists, read_settings

_SNIFFED_FILES = 50  # enough to tell a folder of labels from one of predictions
_MOST_UNNAMED = 10**4  # classes; past this, the gaps between ids are no classes


class _Photo(NamedTuple):
    path: Path
    label_file: str | None
    split: str | None


def read_listed(source: Path, tree: Tree, split: str | None) -> Dataset:
    """The dataset that a settings file describes."""
    settings, repairs = read_settings(source), Repairs()
    places = {
        entry: settings.locate(entry, tree)
        for name in settings.splits
        for entry in settings.entries[name]
    }
    if not any(places.values()) and find_unlisted(tree):  # it gives only the names, then
        return read_unlisted(tree.root, tree, split, settings)
    chosen = settings.splits if split is None else [choose_split(settings.entries, split, source)]
    splits: dict[Path, str] = {}
    is_whole = True  # whether each folder's photos are all taken
    for name in chosen:
        for entry in settings.entries[name]:
            if place := places[entry] if entry in places else settings.locate(entry, tree):
                is_whole &= place.is_dir()
                for path in _photos_at(place, settings, tree):
                    splits.setdefault(path, name)
            elif split is not None:
                raise InputError(f"{source}: {name} is {entry!r}, which does not exist")
            else:  # Roboflow names a test folder even where there is none
                mention = repairs.remark if usual_name(name) == "test" else repairs.note
                mention("splits were not found", entry)
    if not splits:
        entries = [entry for name in chosen for entry in settings.entries[name]]
        raise InputError(f"{source}: no images were found in {listing(entries) or 'any split'}")

    labels = LabelFiles()
    photos = [_Photo(path, labels.take(path), name) for path, name in splits.items()]
    for file in labels.untaken() if is_whole else ():
        repairs.note("label files have no photo of a type that is read", file)
    dataset = _dataset(photos, settings, split, labels.folders, repairs)
    trees = (place for place in places.values() if place and place not in source.parents)
    dataset.origin = replace(dataset.origin, photo_trees=tuple(trees))
    return dataset


def find_unlisted(tree: Tree) -> Path | None:
    return tree.root if any(pair(_label_files(tree), tree.photos)) else None


def read_unlisted(
    source: Path, tree: Tree, split: str | None, settings: Settings | None = None
) -> Dataset:
    """Label files and photos that go together by their names."""
    repairs, files = Repairs(), _label_files(tree)
    label_of: dict[str, str] = {}
    for file, photo in zip(files, pair(files, tree.photos), strict=True):
        if photo in label_of:
            raise InputError(f"{source}: both {label_of[photo]} and {file} label {photo}; keep one")
        if photo:
            label_of[photo] = file
        elif is_row(first_row(source / file)):
            repairs.note("label files have no photo of a type that is read", file)
    taken = {*label_of, *backgrounds(tree.photos, list(label_of), repairs)}
    paths = {name: name for name in tree.photos if name in taken}
    listed = _listed_splits(tree, paths)
    splits = listed or splits_by_folder(paths)
    if split is not None:
        if listed:
            chosen = listed[choose_split(listed, split, source)]
        else:
            chosen = in_split(paths, split, source)
        splits, paths = {split: chosen}, {name: name for name in chosen}
    split_of = {path: name for name in splits for path in splits[name]}
    label_files = {path: f"{source}/{file}" for path, file in label_of.items()}
    photos = [_Photo(source / path, label_files.get(path), split_of.get(path)) for path in paths]
    folders = {source / folder for folder in set(map(folder_of, [*files, *label_of]))}
    names = settings.names if settings else _class_list(tree)
    keypoints = settings.keypoint_fields if settings else None
    return _dataset(photos, Settings(source, names, {}, "", keypoints), split, folders, repairs)


def _class_list(tree: Tree) -> dict[str, str]:
    """The class names by id that files in the tree give; none if there is no such file."""
    files = [name for name in name_lists(tree.names) if not is_row(first_row(tree.root / name))]
    lists = {name: names for name in files if (names := listed_names(tree.root / name))}
    longest = max(lists, key=lambda name: len(lists[name]), default="")
    for name, names in lists.items():
        if not names.items() <= lists[longest].items():
            raise InputError(f"{tree.root}: {name} and {longest} list other classes; keep one")
    return lists.get(longest, {})


def _label_files(tree: Tree) -> list[str]:
    """The text files of those folders that hold labels, and not predictions or prose."""
    by_folder: dict[str, list[str]] = {}
    for name in tree.with_suffix(".txt"):
        by_folder.setdefault(folder_of(name), []).append(name)
    stems = {folded(stem_of(photo)) for photo in tree.photos}
    files = []
    for names in by_folder.values():
        named = [name for name in names if folded(stem_of(name)) in stems or name.count(".") > 1]
        filled = (row for name in named if (row := first_row(tree.root / name)))
        rows = list(itertools.islice(filled, _SNIFFED_FILES))
        if not rows or (any(map(is_row, rows)) and not all(map(is_prediction, rows))):
            files += names if rows else named
    return files


def _listed_splits(tree: Tree, photos: Mapping[str, str]) -> dict[str, list[str]]:
    """From lists such as train.txt at the top of the tree."""
    splits = {}
    for name in tree.with_suffix(".txt"):
        if "/" not in name and split_named_in(name):
            paths = _listed_photos(tree.root / name, [tree.root], tree)
            keys = (os.path.relpath(path, tree.root) for path in paths)
            if present := [key for key in keys if key in photos]:
                splits[stem_of(name)] = present
    return splits


def _photos_at(place: Path, settings: Settings, tree: Tree) -> list[Path]:
    if place.is_dir():
        return [place / name for name in tree.below(place).photos]
    if suffix_of(place.name) in image_suffixes():
        return [place]
    bases = [place.parent, settings.path.parent, Path.cwd()]
    home = settings.path.parent if place.is_relative_to(settings.path.parent) else place.parent
    return _listed_photos(place, bases, tree.below(home))


def _listed_photos(path: Path, bases: list[Path], tree: Tree) -> list[Path]:
    """A photo that is not found stands as it is listed, to be named as unreadable."""
    lines = [line.strip('"') for _, line in content_lines(path)]
    stated = [line for line in lines if suffix_of(line) in image_suffixes()] or lines
    found = find_photos(stated, bases, tree)
    return [
        Path(os.path.normpath(photo or bases[0] / name))
        for photo, name in zip(found, stated, strict=True)
    ]


def _dataset(
    photos: list[_Photo],
    settings: Settings,
    split: str | None,
    folders: Iterable[str | Path],
    repairs: Repairs,
) -> Dataset:
    keys = [photo.path.stem for photo in photos]
    top = os.path.commonpath({photo.path.parent for photo in photos})
    if len(set(keys)) < len(keys):
        keys = list(keyed(photo.path.relative_to(top).as_posix() for photo in photos))
    files = [photo.label_file for photo in photos if photo.label_file]
    keypoints = settings.keypoint_fields
    if keypoints is None and not settings.entries:  # a data.yaml would have said so
        keypoints = keypoint_fields(files, scored=False)
        if keypoints is None:
            raise InputError(
                f"{files[0]}: the rows could be poses or polygons; add a data.yaml, with a "
                "kpt_shape if they are poses"
            )

    objects, names = Objects(repairs), dict(settings.names)
    found: dict[str, tuple[_Photo, tuple[int, int]]] = {}
    for key, photo in zip(keys, photos, strict=True):
        try:
            width, height = size = image_size(photo.path)
        except ImageError as error:
            warn_unreadable(error)
            continue
        seen = set()
        for number, line in content_lines(photo.label_file) if photo.label_file else ():
            place, fields = f"{photo.label_file}, line {number}", split_fields(line)
            class_id, box = label_shape(fields, keypoints or 0, place)
            label = str(class_id)
            if label not in names and settings.names:
                raise InputError(
                    f"{place}: class {label} is not among the names in {settings.path}"
                )
            if (row := (label, *box) if len(fields) == FEWEST_FIELDS else tuple(fields)) in seen:
                repairs.note("repeated rows were dropped", place)
                continue
            seen.add(row)
            x0, y0, x1, y1 = repairs.ordered(box, place)
            pixels = (x0 * width, y0 * height, x1 * width, y1 * height)
            name = names.get(label) or names.setdefault(label, f"class_{label}")
            objects.add(len(found), size, pixels, name, False, photo.label_file)
        if not photo.label_file and settings.entries:
            repairs.remark("photos have no label file, and count as background", photo.path)
        found[key] = (photo, size)
    if not found:
        raise InputError(f"{settings.path}: none of its images could be read")
    if not files:
        repairs.note("dataset has no label file at all, so it holds no objects", photos[0].path)
    if not settings.names and names and (count := max(map(int, names)) + 1) <= _MOST_UNNAMED:
        names = {str(number): f"class_{number}" for number in range(count)}

    splits: dict[str, list[str]] = {}
    for key, (photo, _) in found.items():
        if photo.split:
            splits.setdefault(photo.split, []).append(key)
    home = settings.path.parent if settings.entries else settings.path
    origin = Origin(
        "yolo",
        home if Path(top).is_relative_to(home) else Path(os.path.commonpath([top, *folders])),
        settings.path,
        split,
        splits,
        tuple(folders),
        unlabelled=tuple(key for key, (photo, _) in found.items() if not photo.label_file),
        class_names=names,
        keypoint_fields=keypoints or None,
        notes=repairs.report(settings.path),
    )
    truths = objects.by_image(len(found))
    samples = (
        Sample(key, photo.path, size, truth)
        for (key, (photo, size)), truth in zip(found.items(), truths, strict=True)
    )
    return Dataset(samples, dict.fromkeys(names.values()), "coco", origin)
