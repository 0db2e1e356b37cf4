"""VOC devkit result files: one for each class, with lines `id score xmin ymin xmax ymax`."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ctxdet.arrays import Array, Floats
from ctxdet.boxes import reversed_rows
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections
from ctxdet.errors import InputError
from ctxdet.files import filling, replacing, safe_name
from ctxdet.formats.folders import folded
from ctxdet.formats.mending import Mender
from ctxdet.formats.names import file_stems
from ctxdet.formats.rows import Rows
from ctxdet.formats.text import (
    content_lines,
    numbers,
    plain_table,
    split_fields,
    text_pieces,
    with_new_scores,
)

_PREFIX = re.compile(r"(?:.*?_)?det_[^_]+_(?=.)", re.IGNORECASE)
_LINE = np.dtype([("id", object), ("values", float, 5)])


def result_files(path: Path, dataset: Dataset) -> dict[Path, str]:
    """The result files at `path`, with the class that each is named after."""
    known = sorted(map(folded, dataset.classes), key=len, reverse=True)
    found = {}
    endings = tuple(f"_{name}" for name in known)
    for file in [path] if path.is_file() else sorted(path.iterdir(), key=str):
        if file.suffix.lower() != ".txt" or file.name[0] == ".":
            continue
        stem = unquote(file.stem)
        if f"_det_{dataset.origin.split}_" in stem:  # a split's name may hold underscores too
            found[file] = stem.partition(f"_det_{dataset.origin.split}_")[2]
        elif prefix := _PREFIX.match(stem):
            found[file] = stem[prefix.end() :]
        elif (marked := f"_{folded(stem)}").endswith(endings):
            found[file] = next(ending[1:] for ending in endings if marked.endswith(ending))
        elif file == path:
            found[file] = stem
    return found


def read(rows: Rows, dataset: Dataset) -> None:
    files, mender = result_files(rows.path, dataset), Mender()
    rows.classes = list(files.values())
    known = cache(lambda: {*dataset.ids, *file_stems(dataset).values()})
    for file in sorted(set(rows.path.glob("[!.]*.txt")) - files.keys()):
        mender.note("text files were skipped, since they are named after no class", file)
    owners: dict[tuple[str, str], Path] = {}
    for file, label in files.items():
        for first, text in text_pieces(file):
            table = plain_table(text, _LINE)
            if table is None or not np.isfinite(table["values"]).all():
                table = _parse(content_lines(text, first), file, known())
            ids, values = table["id"].tolist(), table["values"]
            for key in dict.fromkeys(ids) if rows.classes.count(label) > 1 else ():
                if (other := owners.setdefault((label, key), file)) != file:
                    raise InputError(
                        f"{other} and {file} both hold {label!r} for image {key!r}; keep one"
                    )
            boxes = values[:, 1:] - (1, 1, 0, 0)
            for row in reversed_rows(boxes):
                boxes[row] = mender.from_voc(values[row, 1:].tolist(), file)
            rows.add(ids, [label] * len(ids), boxes, values[:, 0])
    mender.report(rows.path)


def write(
    results: Iterable[tuple[str, Detections]], path: Path, dataset: Dataset, classes: Sequence[str]
) -> None:
    split = safe_name(dataset.origin.split or "all").replace("_", "-")
    with filling(path) as folder:

        def append(lines: dict[str, list[str]]) -> None:
            for label, own in lines.items():
                name = f"comp4_det_{split}_{safe_name(label)}.txt"
                with (folder / name).open("a", encoding="utf-8") as file:
                    file.writelines(own)

        append({label: [] for label in classes})
        remaining = iter(results)
        while batch := list(itertools.islice(remaining, 256)):
            lines: dict[str, list[str]] = {}
            for key, found in batch:
                for label, line in zip(found.labels.tolist(), _lines(key, found), strict=True):
                    lines.setdefault(label, []).append(line)
            append(lines)


def is_one_file(source: Path, path: Path) -> bool:
    """Whether `rewrite` makes `path` a file, and not a folder."""
    return source.is_file() and path.suffix.lower() == ".txt"


def rewrite(source: Path, scores: Floats, path: Path, dataset: Dataset) -> None:
    remaining, single = map(float, scores), is_one_file(source, path)
    with replacing(path) if single else filling(path) as target:
        for file in result_files(source, dataset):
            with (target if single else target / file.name).open(
                "w", encoding="utf-8", newline=""
            ) as out:
                for _, text in text_pieces(file):
                    out.write(with_new_scores(text, remaining, itertools.repeat(5)))


def _parse(lines: Iterable[tuple[int, str]], file: Path, known: set[str]) -> Array:
    table = []
    for number, line in lines:
        fields, place = split_fields(line), f"{file}, line {number}"
        key = fields[0] if len(fields) == 6 else " ".join(fields[:-5])  # an id may hold spaces
        if len(fields) < 6 or (key not in known and fields[0] in known):
            raise InputError(f"{place}: expected id score xmin ymin xmax ymax, not {line[:60]!r}")
        table.append((key, numbers(fields[-5:], place)))
    return np.array(table, _LINE)


def _lines(key: str, found: Detections) -> Iterator[str]:
    if key[:1] == "#" or ";" in key or " ".join(key.split()) != key:
        raise InputError(f"a devkit file cannot hold the image id {key!r}; write COCO instead")
    for (x0, y0, x1, y1), score in zip(found.xyxy.tolist(), found.scores.tolist(), strict=True):
        yield f"{key} {score!r} {x0 + 1:.8g} {y0 + 1:.8g} {x1:.8g} {y1:.8g}\n"
