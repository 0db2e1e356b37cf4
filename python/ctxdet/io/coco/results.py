"""COCO result files: a list of scored boxes, or a whole dataset whose annotations have scores."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.io.additions import Additions
from ctxdet.io.coco import schema
from ctxdet.io.coco.json_files import Entries, encoded, members, read_lists
from ctxdet.io.coco.schema import Id
from ctxdet.io.coco.signature import is_rescored
from ctxdet.io.photos import file_stems, photo_suffix
from ctxdet.io.repairs import Repairs
from ctxdet.io.rows import Rows
from ctxdet.io.text import DROPPED, Revision, batched, check_finite, id_text

_RESULT_KEYS = (None, "annotations")  # in a bare list, and in a dataset
_SIDE_ROUNDING = 0.05  # pixels; an area is often taken before the box is rounded to tenths


class _Result(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    score: float
    file_name: Id = None
    category_name: Id = None


def read(rows: Rows, dataset: Dataset) -> None:
    path, repairs = rows.path, Repairs()
    # A dataset may list these after its annotations, so they take a pass of their own.
    lists = read_lists(path, images=schema.ImageEntry, categories=schema.Category)
    rows.class_names = schema.id_table(lists.get("categories", []), "name", path)
    named = [entry for entry in lists.get("images", []) if entry.file_name]
    file_names = schema.id_table(named, "file_name", path)

    def place(index: int) -> str:
        return f"{path}, results entry {len(rows) + index + 1}"

    for entries in _results(path):
        ids, names = [own.image_id for own in entries], [own.file_name for own in entries]
        if file_names or any(names):
            listed = {key: file_names.get(id_text(key)) for key in set(ids)}
            names = [name or listed[key] for key, name in zip(ids, names, strict=True)]
        labels = [
            _named(own, rows.class_names) if own.category_name else own.category_id
            for own in entries
        ]
        scores = check_finite(np.array([entry.score for entry in entries]), place)
        boxes = schema.from_bboxes([entry.bbox for entry in entries], repairs, place)
        rows.add(ids, labels, boxes, scores, names if any(names) else None)
    rows.notes, rows.rescored = repairs.report(path), is_rescored(path)


def write(results: Iterable[tuple[str, Detections]], file: BinaryIO, dataset: Dataset) -> None:
    image_ids, class_ids = schema.image_ids(dataset), schema.class_ids(dataset, ())
    stems = dict(zip(dataset.ids, file_stems(dataset), strict=True))
    # Names say what the ids stand for, unless those are a COCO file's and cannot be mistaken.
    stated = set(dataset.origin.class_names.values()) if dataset.origin.format == "coco" else set()
    names_images = not dataset.origin.image_ids or any(
        stem.isdecimal() and dataset.has_id(stem.lstrip("0")) and stem.lstrip("0") != key
        for key, stem in stems.items()
    )

    separator = "["
    for key, found in results:
        file_name = stems[key] + photo_suffix(dataset[key])
        for label, bbox, score in zip(
            found.labels.tolist(), schema.to_bboxes(found.xyxy), found.scores.tolist(), strict=True
        ):
            if label not in class_ids:
                class_ids = schema.class_ids(dataset, [*class_ids, label])
            entry = {"image_id": image_ids[key], "category_id": class_ids[label]}
            if names_images:
                entry["file_name"] = file_name
            if label not in stated:
                entry["category_name"] = label
            entry |= {"bbox": bbox, "score": score}
            file.write(f"{separator}\n{json.dumps(entry)}".encode())
            separator = ","
    file.write(b"[]" if separator == "[" else b"\n]")


def added_entries(additions: Additions, rows: Rows, dataset: Dataset) -> Iterator[dict[str, Any]]:
    """Images without rows are named as the others are: by their files, or by the dataset's ids."""
    if not additions:
        return
    image_ids, stems = (
        schema.image_ids(dataset),
        dict(zip(dataset.ids, file_stems(dataset), strict=True)),
    )
    has_names, stated = any(name for _, name in rows.stated_images), additions.stated_images.items()
    by_name = any(id_text(own) != id_text(image_ids[key]) for key, (own, _) in stated)
    for key, image, label, xyxy, score in additions:
        stem = stems[key].rpartition("/")[2]
        own_id = (int(stem) if stem.isdecimal() else stem) if by_name else image_ids[key]
        image_id, name = image or (own_id, has_names and stems[key] + photo_suffix(dataset[key]))
        entry: dict[str, Any] = {"image_id": image_id} | ({"file_name": name} if name else {})
        entry["category_id"] = label
        if class_name := rows.class_names.get(id_text(label)):
            entry["category_name"] = class_name
        yield entry | {"bbox": schema.to_bboxes(xyxy[None])[0], "score": score}


def rewrite(
    source: Path, revisions: Iterator[Revision], added: Iterator[dict[str, Any]], file: BinaryIO
) -> None:
    for number, (key, value) in enumerate(members(source)):
        if key is not None:
            file.write((b"," if number else b"{") + encoded(key) + b":")
        if not isinstance(value, Entries):
            file.write(encoded(value))
            continue
        file.write(b"[")
        batches = value.batches()
        if key in _RESULT_KEYS:
            batches = itertools.chain((_revised(own, revisions) for own in batches), batched(added))
        for index, batch in enumerate(filter(None, batches)):
            file.write((b",\n" if index else b"") + encoded(batch)[1:-1])
        file.write(b"]")
    if key is not None:
        file.write(b"}")


def _revised(entries: list[dict[str, Any]], revisions: Iterator[Revision]) -> list[dict[str, Any]]:
    moved, boxes = [], []
    for entry, (score, box) in zip(entries, revisions, strict=False):
        if not math.isnan(score):
            entry["score"] = score
        if box:
            moved.append(entry)
            boxes.append(box)
    for entry, bbox in zip(moved, schema.to_bboxes(np.reshape(boxes, (-1, 4))), strict=True):
        if "area" in entry and _has_box_area(entry):
            entry["area"] = round(bbox[2] * bbox[3], schema.DECIMALS)
        entry["bbox"] = bbox
    return [entry for entry in entries if entry.get("score") != DROPPED]


def _has_box_area(entry: dict[str, Any]) -> bool:
    """As opposed to its mask's. The area may have been cut to a whole number."""
    width, height = (abs(float(side)) for side in entry["bbox"][2:])
    try:
        return abs(float(entry["area"]) - width * height) < 1 + _SIDE_ROUNDING * (width + height)
    except (TypeError, ValueError, OverflowError):  # reading never looked at it
        return False


def _results(path: Path) -> Iterator[list[_Result]]:
    has_results = False
    for key, value in members(path, "results"):
        if key in _RESULT_KEYS and isinstance(value, Entries):
            has_results = True
            yield from value.batches(_Result)
    if not has_results:
        raise InputError(f"{path}: expected a list of results, or a dataset with annotations")


def _named(entry: _Result, class_names: dict[str, str]) -> Id:
    """The entry's id, whose name this enters in `class_names`; or its name, if the id is taken."""
    key, name = id_text(entry.category_id), id_text(entry.category_name)
    if entry.category_id is None or class_names.setdefault(key, name) != name:
        class_names[key := f"named {name}"] = name
    return key
