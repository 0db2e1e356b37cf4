"""COCO datasets, and the entries that result files share. A box is [x, y, width, height]."""

import itertools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ctxdet.arrays import Floats
from ctxdet.boxes import areas, to_xywh
from ctxdet.dataset import Annotations, Dataset, Origin, Sample
from ctxdet.errors import InputError
from ctxdet.files import safe_name, safe_path
from ctxdet.formats.folders import (
    IMAGE_SUFFIXES,
    bare_name,
    child,
    files_under,
    folded,
    image_suffix,
    split_names,
    unique_aliases,
    write_image,
)
from ctxdet.formats.json_files import read_json
from ctxdet.formats.mending import Mender, warn_of_losses
from ctxdet.formats.names import file_stems
from ctxdet.formats.text import check_finite, id_text, listing, numbers, read_bytes, write_text

_OTHER_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")

Id = int | float | str | None  # tools that go by names leave ids null


class ImageEntry(msgspec.Struct):
    id: Id
    file_name: Any = ""
    width: Any = 0
    height: Any = 0
    video_id: Id = None
    seq_id: Id = None


class Category(msgspec.Struct):
    id: Id
    name: Any


class Boxed(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]


class _Object(Boxed, gc=False):
    area: Any = 0
    iscrowd: Any = 0
    difficult: Any = 0
    ignore: Any = 0


class _Document(msgspec.Struct):
    images: list[ImageEntry]
    annotations: list[_Object] = []
    categories: list[Category] = []


def annotation_files(root: Path) -> dict[str, Path]:
    """A dataset's JSON files by split, as COCO and Roboflow lay them out."""
    if root.is_file():
        return {_split_of(root): root}
    folder = child(root, "annotations")
    files = (
        sorted(folder.glob("*.json") if folder else ())
        or sorted(root.glob("*/_annotations*.json"))
        or [file for file in sorted(root.glob("*.json")) if b'"images"' in read_bytes(file)]
    )
    return {
        _split_of(file): file for file in files if not file.name.startswith((".", *_OTHER_TASKS))
    }


def read(root: Path, split: str | None) -> Dataset:
    files = annotation_files(root)
    # A file's name may say nothing of its split, but if it names one, it must be this one.
    if split is not None and (root.is_dir() or root.name.startswith("instances_")):
        wanted = set(map(folded, split_names(split)))
        chosen = [n for n in files if folded(n) == folded(split)] or [
            n for n in files if folded(n).rstrip("0123456789") in wanted
        ]
        if len(chosen) != 1:
            raise InputError(
                f"{root} has no split {split!r}: its splits are {listing(list(files), 8)}"
            )
        files = {chosen[0]: files[chosen[0]]}
    mender = Mender()
    parts = {name: _read_file(file, name, mender) for name, file in files.items()}
    mender.report(root)
    ids = [key for part in parts.values() for key in part.ids]
    clash = len(set(ids)) < len(ids)  # some tools number each split's images from 0
    samples, of_class, of_image = [], dict[str, int | str](), dict[str, int | str]()
    for name, part in parts.items():
        of_class |= part.origin.class_ids
        for one in part:
            key = f"{name}/{one.id}" if clash else one.id
            samples.append(replace(one, id=key) if clash else one)
            of_image[key] = key if clash else part.origin.image_ids[key]
    origin = Origin(split, tuple(files.values()), of_class, of_image)
    return Dataset(samples, of_class, "coco", origin)


def write(dataset: Dataset, root: Path, split: str) -> None:
    of_image, of_class = image_ids(dataset), class_ids(dataset, ())
    stems, images, objects = file_stems(dataset), [], list[dict[str, Any]]()
    for sample in dataset:
        name = safe_path(stems[sample.id]).as_posix() + image_suffix(sample)
        write_image(sample, root / safe_name(split) / name)
        width, height = sample.size
        images.append(
            {"id": of_image[sample.id], "file_name": name, "width": width, "height": height}
        )
        truth = sample.truth
        for row, (label, bbox) in enumerate(
            zip(truth.labels.tolist(), bboxes(truth.xyxy), strict=True)
        ):
            objects.append(
                {
                    "id": len(objects) + 1,
                    "image_id": of_image[sample.id],
                    "category_id": of_class[label],
                    "bbox": bbox,
                    "area": float(truth.area[row]),
                    "iscrowd": int(truth.crowd[row] or truth.difficult[row]),
                    **({"difficult": 1} if truth.difficult[row] else {}),
                }
            )
    categories = [{"id": number, "name": name} for name, number in of_class.items()]
    document = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    write_text(root / "annotations" / f"instances_{safe_name(split)}.json", json.dumps(document))
    difficult = sum(int(sample.truth.difficult.sum()) for sample in dataset)
    warn_of_losses("COCO", {"difficult objects will look like crowds to other tools": difficult})


def _split_of(file: Path) -> str:
    named_by_folder = file.name.startswith("_annotations")
    return file.resolve().parent.name if named_by_folder else file.stem.removeprefix("instances_")


def _read_file(path: Path, split: str, mender: Mender) -> Dataset:
    document = read_json(path, _Document)
    names, objects = id_table(document.categories, "name", path), document.annotations
    positions: dict[str, int] = {}
    for position, entry in enumerate(document.images):
        if positions.setdefault(id_text(entry.id), position) != position:
            raise InputError(
                f"{path}, images entry {position + 1}: the id {entry.id!r} is used twice"
            )
    owners = {key: id_text(key) for key in dict.fromkeys([one.image_id for one in objects])}
    if unlisted := [key for key in owners.values() if key not in positions]:
        raise InputError(
            f"{path}: annotations name images that are not listed: {listing(unlisted)}"
        )
    images = np.array([positions[owners[one.image_id]] for one in objects], dtype=np.intp)
    truths = _annotations(objects, names, path, mender).split(images, len(positions))

    find_image, samples = _ImageFinder(path, split), []
    for (key, position), entry, truth in zip(
        positions.items(), document.images, truths, strict=True
    ):
        place = f"{path}, images entry {position + 1}"
        image = find_image(str(entry.file_name))
        stated_size = numbers([entry.width or 0, entry.height or 0], place)
        size = mender.size(image, stated_size, place)
        if tuple(stated_size) != size:
            truth.xyxy = mender.upright(truth.xyxy, image, stated_size, size, place)
        video = entry.seq_id if entry.video_id is None else entry.video_id
        samples.append(Sample(key, image, size, truth, video, str(entry.file_name)))
    # Roboflow repeats a name for an unused parent category, so ids in use come last and win.
    used = set(map(id_text, {one.category_id for one in objects}))
    categories = sorted(document.categories, key=lambda one: id_text(one.id) in used)
    stated = {names[id_text(one.id)]: one.id for one in categories}
    classes = dict(sorted(stated.items(), key=lambda item: id_text(item[1]).zfill(20)))
    stated_ids = {key: document.images[position].id for key, position in positions.items()}
    return Dataset(samples, classes, origin=Origin(class_ids=classes, image_ids=stated_ids))


def _annotations(
    objects: list[_Object], names: dict[str, str], path: Path, mender: Mender
) -> Annotations:
    def place(index: int) -> str:
        return f"{path}, annotations entry {index + 1}"

    categories = [one.category_id for one in objects]
    labels = {key: names.get(id_text(key), "") for key in dict.fromkeys(categories)}
    if unknown := [key for key, label in labels.items() if not label]:
        raise InputError(
            f"{place(categories.index(unknown[0]))}: "
            f"category_id {unknown[0]!r} is not among the categories"
        )
    xyxy = boxes(objects, mender, place)
    difficult, ignore, crowd = (
        np.array([value in (1, "1") for value in map(attrgetter(flag), objects)], dtype=bool)
        for flag in ("difficult", "ignore", "iscrowd")
    )
    area = np.array(numbers([one.area or 0 for one in objects], f"{path}, an area"))
    with np.errstate(over="ignore"):
        area = check_finite(np.where(area, area, areas(xyxy)), place)
    return Annotations(
        xyxy, [labels[key] for key in categories], difficult | ignore, crowd & ~difficult, area
    )


class _ImageFinder:
    """COCO does not say where images are. This tries the usual places, the most specific first."""

    def __init__(self, annotations: Path, split: str) -> None:
        here = annotations.absolute().parent
        roots = [here, here.parent] if folded(here.name) == "annotations" else [here]
        places = (split, f"images/{split}", "images", "JPEGImages", "data", ".")
        self._folders = [root / name for root in roots for name in places if (root / name).is_dir()]
        self._loose: dict[str, str] | None = None

    def __call__(self, name: str) -> Path | None:
        for folder in self._folders:
            if os.path.isfile(f"{folder}/{name}" if name[:1] != "/" else name):  # noqa: PTH113 (never raises)
                return folder / name
        if self._loose is None:  # for another machine's paths, and names in another case
            files = files_under(self._folders[0], IMAGE_SUFFIXES).values()
            self._loose = unique_aliases((folded(file.stem), str(file)) for file in files)
        found = self._loose.get(bare_name(name))
        return Path(found) if found else None


def id_table(entries: Iterable[ImageEntry | Category], name: str, path: Path) -> dict[str, str]:
    """The entries' field `name`, by id."""
    pairs = ((entry.id, getattr(entry, name)) for entry in entries)
    table = {id_text(key): "" if value is None else str(value).strip() for key, value in pairs}
    if unnamed := [key for key, value in table.items() if not value]:
        raise InputError(f"{path}: the entry with id {unnamed[0]} has no {name}")
    return table


def boxes(entries: Sequence[Boxed], mender: Mender, place: Callable[[int], str]) -> Floats:
    numbers_in_turn = itertools.chain.from_iterable([entry.bbox for entry in entries])
    xyxy = np.fromiter(numbers_in_turn, float, 4 * len(entries)).reshape(-1, 4)
    with np.errstate(over="ignore", invalid="ignore"):
        for axis in (0, 1):
            xyxy[:, axis + 2] += xyxy[:, axis]
    return mender.all_ordered(check_finite(xyxy, place), place)


def bboxes(xyxy: Floats) -> list[list[float]]:
    sized = to_xywh(xyxy)
    return (sized.round(6) if np.abs(sized).max(initial=0) < 1e300 else sized).tolist()


def image_ids(dataset: Dataset) -> dict[str, Any]:
    """The stated ids; else the dataset's own as numbers, if they are; else 1, 2, 3 and so on."""
    if dataset.origin.image_ids:
        return dict(dataset.origin.image_ids)
    as_numbers = {key: int(key) for key in dataset.ids if key.isdecimal() and len(key) < 16}
    if len(set(as_numbers.values())) == len(dataset):
        return as_numbers
    return {key: number for number, key in enumerate(dataset.ids, 1)}


def class_ids(dataset: Dataset, more: Sequence[str]) -> dict[str, Any]:
    ids = dict(dataset.origin.class_ids)
    for name in (*dataset.classes, *more):
        if name not in ids:
            ids[name] = 1 + max((int(n) for n in ids.values() if str(n).isdecimal()), default=0)
    return ids
