"""VOC devkit result files: one for each class, with lines `id score xmin ymin xmax ymax`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.files import escaped, safe_name
from ctxdet._utils.outputs import is_marked
from ctxdet.data.boxes import reversed_rows
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.io.folders import folded, suffix_of, without_suffix
from ctxdet.io.photos import file_stems
from ctxdet.io.repairs import Box, Repairs
from ctxdet.io.rows import Rows
from ctxdet.io.text import (
    Lines,
    Revision,
    batched,
    first_row,
    line_batches,
    numbers,
    plain_table,
    split_fields,
)
from ctxdet.io.yolo.rows import is_row

SCORE_FROM_END = 5  # the box follows it

_PREFIX = re.compile(r"(?:.*?_)?det_([^_]+)_(?=.)", re.IGNORECASE)
_NOT_IN_ID = re.compile(r'[\x00-\x1f,;"\ufeff]|[^\S ]|^[# ]| $| (?= )')


def result_files(path: Path, dataset: Dataset) -> dict[str, str]:
    """The result files at `path`, with the class that each is named after."""
    if path.is_file():
        return {str(path): classes_of([path.name], dataset).get(path.name, unquote(path.stem))}
    found = classes_of(text_files(path), dataset)
    # A photo can be named like such a file too, as in "my_cat.jpg", and its predictions with it.
    stems = set(file_stems(dataset))
    return {
        str(path / name): label
        for name, label in of_split(found, dataset).items()
        if not (is_row(row) if (row := first_row(path / name)) else without_suffix(name) in stems)
    }


def text_files(folder: Path) -> list[str]:
    names = sorted(path.name for path in folder.glob("[!.]*"))
    return [name for name in names if suffix_of(name) == ".txt"]


def of_split(files: Mapping[str, str], dataset: Dataset) -> dict[str, str]:
    """Where a folder holds the files of several splits, as the devkit's does, only this one's."""
    marks = {f"_det_{split}_" for split in (dataset.origin.split, _split_mark(dataset))}
    marked = {name: label for name, label in files.items() if any(mark in name for mark in marks)}
    return marked if marked and dataset.origin.split else dict(files)


def classes_of(names: Iterable[str], dataset: Dataset) -> dict[str, str]:
    endings = sorted((f"_{folded(name)}" for name in dataset.classes), key=len, reverse=True)
    found = {}
    for name in names:
        stem, own_split = without_suffix(name), f"{dataset.origin.split}_"
        if prefix := _PREFIX.match(stem):
            rest = stem[prefix.start(1) :]  # a split's name may hold underscores too
            label = rest[len(own_split) :] if rest.startswith(own_split) else stem[prefix.end() :]
            found[name] = unquote(label)
        elif ending := next(filter(f"_{folded(unquote(stem))}".endswith, endings), None):
            found[name] = ending[1:]
    return found


def file_name(label: str, dataset: Dataset) -> str:
    return f"comp4_det_{_split_mark(dataset)}_{safe_name(label)}.txt"


def _split_mark(dataset: Dataset) -> str:
    return safe_name(dataset.origin.split or "all").replace("_", "-")


def written_id(key: str) -> str:
    """An image id with percent escapes for what would part a line's fields."""
    return escaped(key, _NOT_IN_ID)


def read(rows: Rows, dataset: Dataset) -> None:
    files, repairs = rows.texts, Repairs()
    rows.classes = list(files.values())
    rows.class_names = {label: label for label in rows.classes}
    known = {*dataset.ids, *map(written_id, dataset.ids), *file_stems(dataset)}
    for name in text_files(rows.path) if rows.path.is_dir() else ():
        if str(rows.path / name) not in files and not _PREFIX.match(name):
            repairs.note("text files were skipped, since they are named after no class", name)
    owners: dict[tuple[str, str], str] = {}
    for file, label in files.items():
        for lines in line_batches(file):
            ids, values = _parse_plain(lines) or _parse(lines, known)
            for key in dict.fromkeys(ids) if rows.classes.count(label) > 1 else ():
                if (other := owners.setdefault((label, key), file)) != file:
                    raise InputError(
                        f"{other} and {file} both hold {label!r} for image {key!r}; keep one"
                    )
            boxes = values[:, 1:] - (1, 1, 0, 0)
            for row in reversed_rows(boxes):
                boxes[row] = repairs.from_voc(values[row, 1:].tolist(), file)
            rows.add(ids, [label] * len(ids), boxes, values[:, 0])
    rows.notes, rows.rescored = repairs.report(rows.path), any(map(is_marked, files))


def write(
    results: Iterable[tuple[str, Detections]],
    folder: Path,
    dataset: Dataset,
    classes: Sequence[str],
) -> None:
    """`classes` get a file even if nothing was found."""
    for label in classes:
        (folder / file_name(label, dataset)).touch()
    for batch in batched(results):
        lines = defaultdict(list)
        for key, found in batch:
            image_id = written_id(key)
            for label, score, box in zip(
                found.labels.tolist(), found.scores.tolist(), found.xyxy.tolist(), strict=True
            ):
                lines[label].append(line(image_id, score, box))
        for label in lines:
            with (folder / file_name(label, dataset)).open("a", encoding="utf-8") as file:
                file.writelines(lines[label])


def line(image_id: str, score: float, box: Box) -> str:
    return f"{image_id} {score!r} {_box_text(box)}\n"


def revise(fields: list[str], revision: Revision) -> list[str]:
    score, box = revision
    corners = _box_text(box).split() if box else fields[-4:]
    return [*fields[:-SCORE_FROM_END], repr(score), *corners]


def _box_text(box: Box) -> str:
    x0, y0, x1, y1 = box
    return f"{x0 + 1:.8g} {y0 + 1:.8g} {x1:.8g} {y1:.8g}"


def _parse_plain(lines: Lines) -> tuple[Sequence[str], Floats] | None:
    """As `_parse` does, if single spaces part an id from the five numbers."""
    parts = [text.partition(" ") for text in lines.texts]
    ids, rests = [part[0] for part in parts], [part[2] for part in parts]
    if not all(rests) or any(map(_NOT_IN_ID.search, set(ids))):
        return None
    values = plain_table(rests)
    return (ids, values) if values is not None and values.shape[1] == SCORE_FROM_END else None


def _parse(lines: Lines, known_ids: set[str]) -> tuple[Sequence[str], Floats]:
    """The lines' image ids, and their scores and boxes."""
    ids, values = [], []
    for row, text in enumerate(lines.texts):
        fields, place = split_fields(text), lines.place(row)
        ids.append(key := " ".join(fields[:-SCORE_FROM_END]))  # an id may hold spaces
        if len(fields) <= SCORE_FROM_END or (key not in known_ids and fields[0] in known_ids):
            raise InputError(f"{place}: expected id score xmin ymin xmax ymax, not {text[:60]!r}")
        values.append(numbers(fields[-SCORE_FROM_END:], place))
    return ids, np.array(values)
