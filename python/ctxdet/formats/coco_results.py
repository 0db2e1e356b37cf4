"""COCO result files: a list of scored boxes, or a whole dataset whose annotations have scores."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ctxdet.arrays import Floats
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections
from ctxdet.files import replacing
from ctxdet.formats import coco
from ctxdet.formats.coco import Id
from ctxdet.formats.folders import image_path, image_suffix
from ctxdet.formats.json_files import NotInPieces, list_pieces, read_json
from ctxdet.formats.mending import Mender
from ctxdet.formats.names import file_stems
from ctxdet.formats.rows import Rows
from ctxdet.formats.text import check_finite, id_text, read_bytes, write_text


class _Result(coco.Boxed, gc=False):
    score: float
    file_name: Id = None
    category_name: Id = None


class _Scored(msgspec.Struct):
    annotations: list[_Result]
    images: list[coco.ImageEntry] = []
    categories: list[coco.Category] = []


def read(rows: Rows, dataset: Dataset) -> None:
    rows.class_names = {str(number): name for name, number in dataset.origin.class_ids.items()}
    try:
        _add(rows, list_pieces(rows.path, _Result), {}, dataset)
    except NotInPieces:
        rows.clear()
        whole = read_json(rows.path, list[_Result] | _Scored)
        whole = _Scored(whole) if isinstance(whole, list) else whole
        rows.class_names |= coco.id_table(whole.categories, "name", rows.path)
        _add(
            rows, [whole.annotations], coco.id_table(whole.images, "file_name", rows.path), dataset
        )


def write(
    results: Iterable[tuple[str, Detections]], path: Path, dataset: Dataset, classes: Sequence[str]
) -> None:
    image_ids, class_ids = coco.image_ids(dataset), coco.class_ids(dataset, classes)
    stems = file_stems(dataset)

    def opening(key: str, label: str) -> str:
        if label not in class_ids:
            class_ids.update(coco.class_ids(dataset, [*class_ids, label]))
        entry = {"image_id": image_ids[key], "category_id": class_ids[label]}
        # Where the dataset states no ids, names say what these ones stand for.
        if not dataset.origin.image_ids:
            entry["file_name"] = stems[key] + image_suffix(dataset[key])
        if label not in dataset.origin.class_ids:
            entry["category_name"] = label
        return json.dumps(entry).removesuffix("}")

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        separator = "["
        for key, found in results:
            labels = found.labels.tolist()
            openings = {label: opening(key, label) for label in dict.fromkeys(labels)}
            for label, bbox, score in zip(
                labels, coco.bboxes(found.xyxy), found.scores.tolist(), strict=True
            ):
                file.write(f'{separator}\n{openings[label]}, "bbox": {bbox}, "score": {score}}}')
                separator = ","
        file.write("[]\n" if separator == "[" else "\n]\n")


def rewrite(source: Path, scores: Floats, path: Path, dataset: Dataset) -> None:
    def rescored(entries: list[Any], first: int) -> list[Any]:
        for entry, score in zip(
            entries, scores[first : first + len(entries)].tolist(), strict=True
        ):
            if not math.isnan(score):
                entry["score"] = score
        return entries

    with replacing(path) as scratch:
        try:
            with scratch.open("wb") as file:
                done = 0
                for entries in list_pieces(source, dict[str, msgspec.Raw]):
                    file.write(b",\n" if done else b"[")
                    file.write(msgspec.json.encode(rescored(entries, done))[1:-1])
                    done += len(entries)
                file.write(b"]\n")
        except NotInPieces:
            whole = read_json(source)
            rescored(whole if isinstance(whole, list) else whole["annotations"], 0)
            write_text(scratch, json.dumps(whole))


def holds_truth(path: Path) -> bool:
    """Whether the file is a dataset, which results must not replace."""
    if not path.is_file() or _starts_a_list(path) or b'"images"' not in read_bytes(path):
        return False
    document = read_json(path)
    entries = document.get("annotations") or [{}] if isinstance(document, dict) else []
    return not all(isinstance(entry, dict) and "score" in entry for entry in entries)


def _starts_a_list(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1) == b"["


def _add(
    rows: Rows, pieces: Iterable[list[_Result]], file_names: dict[str, str], dataset: Dataset
) -> None:
    mender = Mender()
    for entries in pieces:
        # Names are surer than ids, which each tool numbers in its own way.
        if not len(rows) and entries and (file_names or entries[0].file_name is not None):
            rows.by_file_name = not dataset.origin.image_ids or all(map(image_path, dataset))
        if rows.by_file_name:
            images = [
                one.file_name or file_names.get(id_text(one.image_id), one.image_id)
                for one in entries
            ]
        else:
            images = [one.image_id for one in entries]

        def place(index: int) -> str:
            return f"{rows.path}, results entry {len(rows) + index + 1}"

        scores = check_finite(np.array([one.score for one in entries]), place)
        labels = [one.category_name or one.category_id for one in entries]
        rows.add(images, labels, coco.boxes(entries, mender, place), scores)
    mender.report(rows.path)
