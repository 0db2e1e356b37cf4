"""COCO result files: a list of scored boxes, or a whole dataset whose annotations have scores."""

import json
import math
from collections.abc import Hashable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.io.coco import schema
from ctxdet.io.coco.json_files import NotInPieces, list_pieces, read_json
from ctxdet.io.coco.schema import Id
from ctxdet.io.coco.signature import is_rescored
from ctxdet.io.photos import file_stems, photo_suffix
from ctxdet.io.repairs import Repairs
from ctxdet.io.rows import Rows
from ctxdet.io.text import check_finite, id_text


class _Result(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    score: float
    file_name: Id = None
    category_name: Id = None


class _Scored(msgspec.Struct):
    annotations: list[_Result]
    images: list[schema.ImageEntry] = []
    categories: list[schema.Category] = []


def read(rows: Rows, dataset: Dataset) -> None:
    try:
        _add(rows, list_pieces(rows.path, _Result), {})
    except NotInPieces:
        rows.clear()
        whole = read_json(rows.path, list[_Result] | _Scored)
        whole = _Scored(whole) if isinstance(whole, list) else whole
        rows.class_names = schema.id_table(whole.categories, "name", rows.path)
        named = [entry for entry in whole.images if entry.file_name]
        _add(rows, [whole.annotations], schema.id_table(named, "file_name", rows.path))


def write(results: Iterable[tuple[str, Detections]], file: BinaryIO, dataset: Dataset) -> None:
    image_ids, class_ids = schema.image_ids(dataset), schema.class_ids(dataset, ())
    stems = dict(zip(dataset.ids, file_stems(dataset), strict=True))
    # Names say what the ids stand for, unless those are a COCO file's and cannot be mistaken.
    stated = set(dataset.origin.class_names.values()) if dataset.origin.format == "coco" else set()
    names_images = not dataset.origin.image_ids or any(
        stem.isdecimal() and dataset.has_id(stem.lstrip("0")) and stem.lstrip("0") != key
        for key, stem in stems.items()
    )

    def opening(key: str, label: str) -> str:
        if label not in class_ids:
            class_ids.update(schema.class_ids(dataset, [*class_ids, label]))
        entry = {"image_id": image_ids[key], "category_id": class_ids[label]}
        if names_images:
            entry["file_name"] = stems[key] + photo_suffix(dataset[key])
        if label not in stated:
            entry["category_name"] = label
        return json.dumps(entry).removesuffix("}")

    separator = "["
    for key, found in results:
        labels = found.labels.tolist()
        openings = {label: opening(key, label) for label in dict.fromkeys(labels)}
        for label, bbox, score in zip(
            labels, schema.to_bboxes(found.xyxy), found.scores.tolist(), strict=True
        ):
            entry = f'{separator}\n{openings[label]}, "bbox": {bbox}, "score": {score}}}'
            file.write(entry.encode())
            separator = ","
    file.write(b"[]" if separator == "[" else b"\n]")


def rewrite(source: Path, scores: Floats, file: BinaryIO) -> None:
    def rescored(entries: list[Any], first: int) -> list[Any]:
        for entry, score in zip(
            entries, scores[first : first + len(entries)].tolist(), strict=True
        ):
            if not math.isnan(score):
                entry["score"] = score
        return entries

    try:
        done = 0
        for entries in list_pieces(source, dict[str, msgspec.Raw]):
            file.write(b",\n" if done else b"[")
            file.write(msgspec.json.encode(rescored(entries, done))[1:-1])
            done += len(entries)
        file.write(b"]")
    except NotInPieces:
        whole = read_json(source)
        rescored(whole if isinstance(whole, list) else whole["annotations"], 0)
        file.truncate(file.seek(0))
        file.write(json.dumps(whole).encode())


def _add(rows: Rows, pieces: Iterable[list[_Result]], file_names: dict[str, str]) -> None:
    repairs = Repairs()

    def place(index: int) -> str:
        return f"{rows.path}, results entry {len(rows) + index + 1}"

    for entries in pieces:
        images: list[Hashable] = [one.image_id for one in entries]
        if file_names or any(map(attrgetter("file_name"), entries)):
            images = [
                (one.image_id, one.file_name or file_names.get(id_text(one.image_id)))
                for one in entries
            ]
        labels = [one.category_id for one in entries]
        if any(map(attrgetter("category_name"), entries)):
            labels = [_label(one, rows.class_names) for one in entries]
        scores = check_finite(np.array([one.score for one in entries]), place)
        boxes = schema.from_bboxes([one.bbox for one in entries], repairs, place)
        rows.add(images, labels, boxes, scores)
    rows.notes, rows.rescored = repairs.report(rows.path), is_rescored(rows.path)


def _label(entry: _Result, class_names: dict[str, str]) -> Id:
    """The entry's id, whose name this enters in `class_names`; or its name, if the id is taken."""
    if not entry.category_name:
        return entry.category_id
    key, name = id_text(entry.category_id), id_text(entry.category_name)
    if entry.category_id is None or class_names.setdefault(key, name) != name:
        class_names[key := f"named {name}"] = name
    return key
