"""COCO JSON: datasets and result lists. A box is [x, y, width, height]."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.dataset import Annotations, Dataset, Origin, Sample
from ctxdet.detections import Detections
from ctxdet.errors import InputError
from ctxdet.files import replacing, safe_name, safe_path
from ctxdet.formats.folders import (
    IMAGE_SUFFIXES,
    child,
    files_under,
    folded,
    image_path,
    image_suffix,
    split_names,
    unique_aliases,
    without_image_suffix,
    write_image,
)
from ctxdet.formats.mending import Box, Mender, warn_of_losses
from ctxdet.formats.rows import Rows, file_stems
from ctxdet.formats.text import listing, numbers, read_bytes, read_json, write_text

_OTHER_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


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
    samples, class_ids, image_ids = [], dict[str, int | str](), dict[str, int | str]()
    for name, part in parts.items():
        class_ids |= part.origin.class_ids
        for one in part:
            key = f"{name}/{one.id}" if clash else one.id
            samples.append(Sample(key, one.image, one.size, one.truth))
            image_ids[key] = key if clash else part.origin.image_ids[key]
    origin = Origin(split, tuple(files.values()), class_ids, image_ids)
    return Dataset(samples, class_ids, "coco", origin)


def write(dataset: Dataset, root: Path, split: str) -> None:
    image_ids, class_ids = _image_ids(dataset), _class_ids(dataset, ())
    stems, images, objects = file_stems(dataset), [], list[dict[str, Any]]()
    for sample in dataset:
        name = safe_path(stems[sample.id]).as_posix() + image_suffix(sample)
        write_image(sample, root / safe_name(split) / name)
        width, height = sample.size
        images.append(
            {"id": image_ids[sample.id], "file_name": name, "width": width, "height": height}
        )
        truth = sample.truth
        for row, label in enumerate(truth.labels.tolist()):
            objects.append(
                {
                    "id": len(objects) + 1,
                    "image_id": image_ids[sample.id],
                    "category_id": class_ids[label],
                    "bbox": _bbox(truth.xyxy[row].tolist()),
                    "area": float(truth.area[row]),
                    "iscrowd": int(truth.crowd[row] or truth.difficult[row]),
                    **({"difficult": 1} if truth.difficult[row] else {}),
                }
            )
    categories = [{"id": number, "name": name} for name, number in class_ids.items()]
    document = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    write_text(root / "annotations" / f"instances_{safe_name(split)}.json", json.dumps(document))
    difficult = sum(int(sample.truth.difficult.sum()) for sample in dataset)
    warn_of_losses("COCO", {"difficult objects will look like crowds to other tools": difficult})


def read_results(path: Path, dataset: Dataset) -> Rows:
    document = read_json(path)
    entries = _result_entries(document, path)
    class_names = {str(number): name for name, number in dataset.origin.class_ids.items()}
    file_names: dict[str, str] = {}
    if isinstance(document, dict):  # a whole dataset with scores names its own classes and images
        class_names |= _id_table(document.get("categories", []), "name", path)
        file_names = _id_table(document.get("images", []), "file_name", path)
    rows, mender, values = Rows(class_names=class_names), Mender(), list[float]()
    # Names are surer than ids, which each tool numbers in its own way.
    named = file_names or (entries and isinstance(entries[0], dict) and "file_name" in entries[0])
    rows.by_file_name = bool(named) and (
        not dataset.origin.image_ids or all(map(image_path, dataset))
    )
    for number, entry in enumerate(entries, 1):
        place = f"{path}, result {number}"
        image, category, bbox, score = _fields(
            entry, place, "image_id", "category_id", "bbox", "score"
        )
        image = _key(image)
        if rows.by_file_name:
            image = str(entry.get("file_name") or file_names.get(image, image))
        rows.images.append(image)
        rows.labels.append(str(entry.get("category_name") or _key(category)))
        values += (*mender.ordered(_xyxy(bbox, place), place), *numbers([score], place))
    rows.values = np.reshape(values, (-1, 5))
    mender.report(path)
    return rows


def write_results(
    results: Iterable[tuple[str, Detections]], path: Path, dataset: Dataset, classes: Sequence[str]
) -> None:
    image_ids, class_ids, stems = (
        _image_ids(dataset),
        _class_ids(dataset, classes),
        file_stems(dataset),
    )
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        separator = "["
        for key, found in results:
            columns = (found.xyxy.tolist(), found.scores.tolist(), found.labels.tolist())
            for box, score, label in zip(*columns, strict=True):
                if label not in class_ids:
                    class_ids = _class_ids(dataset, [*class_ids, label])
                entry = {"image_id": image_ids[key], "category_id": class_ids[label]}
                # Where the dataset states no ids, names say what these ones stand for.
                if not dataset.origin.image_ids:
                    entry["file_name"] = stems[key] + image_suffix(dataset[key])
                if label not in dataset.origin.class_ids:
                    entry["category_name"] = label
                file.write(
                    f"{separator}\n{json.dumps(entry | {'bbox': _bbox(box), 'score': score})}"
                )
                separator = ","
        file.write("[]\n" if separator == "[" else "\n]\n")


def rewrite_results(source: Path, scores: Floats, path: Path, dataset: Dataset) -> None:
    document = read_json(source)
    for entry, score in zip(_result_entries(document, source), scores.tolist(), strict=True):
        if not math.isnan(score):
            entry["score"] = score
    with replacing(path) as scratch:
        write_text(scratch, json.dumps(document))


def holds_truth(path: Path) -> bool:
    """Whether the file is a dataset, which results must not replace."""
    if not path.is_file() or b'"images"' not in read_bytes(path):
        return False
    document = read_json(path)
    entries = document.get("annotations") or [{}] if isinstance(document, dict) else []
    return not all(isinstance(entry, dict) and "score" in entry for entry in entries)


def _split_of(file: Path) -> str:
    named_by_folder = file.name.startswith("_annotations")
    return file.resolve().parent.name if named_by_folder else file.stem.removeprefix("instances_")


def _read_file(path: Path, split: str, mender: Mender) -> Dataset:
    document = read_json(path)
    if not isinstance(document, dict) or not isinstance(document.get("images"), list):
        raise InputError(f"{path}: this is not a COCO dataset; it has no list of images")
    names = _id_table(document.get("categories", []), "name", path)
    objects = defaultdict(list)
    used = set()
    for number, entry in enumerate(_entries(document.get("annotations", []), path), 1):
        place = f"{path}, annotation {number}"
        image, category, bbox = _fields(entry, place, "image_id", "category_id", "bbox")
        if _key(category) not in names:
            raise InputError(f"{place}: category_id {category!r} is not among the categories")
        used.add(_key(category))
        x0, y0, x1, y1 = box = mender.ordered(_xyxy(bbox, place), place)
        difficult = bool(entry.get("difficult") in (1, "1") or entry.get("ignore") in (1, "1"))
        crowd = entry.get("iscrowd") in (1, "1") and entry.get("difficult") not in (1, "1")
        [area] = numbers([entry.get("area") or (x1 - x0) * (y1 - y0)], place)
        objects[_key(image)].append((box, names[_key(category)], difficult, crowd, area))

    find_image = _ImageFinder(path, split)
    samples, image_ids = [], {}
    for number, entry in enumerate(document["images"], 1):
        place = f"{path}, image {number}"
        [stated_id] = _fields(entry, place, "id")
        if (key := _key(stated_id)) in image_ids:
            raise InputError(f"{place}: the id {stated_id!r} is used twice")
        image_ids[key] = stated_id
        image = find_image(str(entry.get("file_name", "")))
        stated_size = numbers([entry.get("width") or 0, entry.get("height") or 0], place)
        size = mender.size(image, stated_size, place)
        truth = Annotations(*zip(*objects.pop(key, ()), strict=True))
        truth.xyxy = mender.upright(truth.xyxy, image, stated_size, size, place)
        samples.append(Sample(key, image, size, truth))
    if objects:
        raise InputError(
            f"{path}: annotations name images that are not listed: {listing(list(objects))}"
        )
    # Roboflow repeats a name for an unused parent category, so ids in use come last and win.
    categories = sorted(document.get("categories", []), key=lambda c: _key(c["id"]) in used)
    stated = {names[_key(category["id"])]: category["id"] for category in categories}
    class_ids = dict(sorted(stated.items(), key=lambda item: _key(item[1]).zfill(20)))
    return Dataset(samples, origin=Origin(class_ids=class_ids, image_ids=image_ids))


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
            if len(name) < 255 and "\0" not in name and (folder / name).is_file():
                return folder / name
        if self._loose is None:  # for another machine's paths, and names in another case
            files = files_under(self._folders[0], IMAGE_SUFFIXES).values()
            self._loose = unique_aliases((folded(file.stem), str(file)) for file in files)
        found = self._loose.get(without_image_suffix(folded(name)).rpartition("/")[2])
        return Path(found) if found else None


def _key(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" agree."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _entries(value: Any, path: Path) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{path}: expected a list of COCO entries, not {str(value)[:40]!r}")
    return value


def _result_entries(document: Any, path: Path) -> list[Any]:
    return _entries(
        document.get("annotations", document) if isinstance(document, dict) else document, path
    )


def _fields(entry: Any, place: str, *names: str) -> list[Any]:
    try:
        return [entry[name] for name in names]
    except (KeyError, TypeError):
        missing = [name for name in names if not isinstance(entry, dict) or name not in entry]
        raise InputError(f"{place}: it has no {listing(missing)}") from None


def _id_table(entries: Any, name: str, path: Path) -> dict[str, str]:
    pairs = (
        _fields(entry, f"{path}, {str(entry)[:40]}", "id", name)
        for entry in _entries(entries, path)
    )
    table = {_key(key): "" if value is None else str(value).strip() for key, value in pairs}
    if unnamed := [key for key, value in table.items() if not value]:
        raise InputError(f"{path}: the entry with id {unnamed[0]} has an empty {name}")
    return table


def _xyxy(bbox: Any, place: str) -> Box:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise InputError(f"{place}: bbox must be [x, y, width, height], not {str(bbox)[:60]}")
    x, y, width, height = numbers(bbox, place)
    return x, y, x + width, y + height


def _bbox(box: Box) -> list[float]:
    x0, y0, x1, y1 = box
    return [round(value, 6) for value in (x0, y0, x1 - x0, y1 - y0)]


def _image_ids(dataset: Dataset) -> dict[str, Any]:
    """The stated ids; else the dataset's own as numbers, if they are; else 1, 2, 3 and so on."""
    if dataset.origin.image_ids:
        return dict(dataset.origin.image_ids)
    as_numbers = {key: int(key) for key in dataset.ids if key.isdecimal() and len(key) < 16}
    if len(set(as_numbers.values())) == len(dataset):
        return as_numbers
    return {key: number for number, key in enumerate(dataset.ids, 1)}


def _class_ids(dataset: Dataset, more: Sequence[str]) -> dict[str, Any]:
    ids = dict(dataset.origin.class_ids)
    for name in (*dataset.classes, *more):
        if name not in ids:
            ids[name] = 1 + max((int(n) for n in ids.values() if str(n).isdecimal()), default=0)
    return ids
