"""VOC devkit result files: one for each class, with lines `id score xmin ymin xmax ymax`."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections
from ctxdet.errors import InputError
from ctxdet.files import filling, replacing, safe_name
from ctxdet.formats.folders import folded
from ctxdet.formats.mending import Mender
from ctxdet.formats.rows import Rows, file_stems
from ctxdet.formats.text import (
    content_lines,
    numbers,
    read_text,
    split_fields,
    with_new_scores,
    write_text,
)

_PREFIX = re.compile(r"(?:.*?_)?det_[^_]+_(?=.)", re.IGNORECASE)


def result_files(path: Path, dataset: Dataset) -> dict[Path, str]:
    """The result files at `path`, with the class that each is named after."""
    known = sorted(map(folded, dataset.classes), key=len, reverse=True)
    found = {}
    for file in [path] if path.is_file() else sorted(path.iterdir()):
        if file.suffix.lower() != ".txt" or file.name[0] == ".":
            continue
        stem = unquote(file.stem)
        if f"_det_{dataset.origin.split}_" in stem:  # a split's name may hold underscores too
            found[file] = stem.partition(f"_det_{dataset.origin.split}_")[2]
        elif prefix := _PREFIX.match(stem):
            found[file] = stem[prefix.end() :]
        elif names := [name for name in known if f"_{folded(stem)}".endswith(f"_{name}")]:
            found[file] = names[0]
        elif file == path:
            found[file] = stem
    return found


def read(path: Path, dataset: Dataset) -> Rows:
    files = result_files(path, dataset)
    rows, parts, mender = Rows(classes=list(files.values())), [np.empty((0, 5))], Mender()
    known = {*dataset.ids, *file_stems(dataset).values()}
    for file in sorted(set(path.glob("[!.]*.txt")) - files.keys()):
        mender.note("text files were skipped, since they are named after no class", file)
    owners: dict[tuple[str, str], Path] = {}
    for file, label in files.items():
        ids, values = _parse(file, known)
        for key in dict.fromkeys(ids):
            if (other := owners.setdefault((label, key), file)) != file:
                raise InputError(
                    f"{other} and {file} both hold {label!r} for image {key!r}; keep one"
                )
        rows.images += ids
        rows.labels += [label] * len(ids)
        boxes = values[:, 1:] - (1, 1, 0, 0)
        for row in np.flatnonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1)):
            boxes[row] = mender.from_voc(values[row, 1:].tolist(), file)
        parts.append(np.column_stack([boxes, values[:, 0]]))
    rows.values = np.concatenate(parts)
    mender.report(path)
    return rows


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


def rewrite(source: Path, scores: Floats, path: Path, dataset: Dataset) -> None:
    remaining = iter(scores.tolist())
    with ExitStack() as stack:
        single = source.is_file() and path.suffix.lower() == ".txt"
        target = stack.enter_context(replacing(path) if single else filling(path))
        for file in result_files(source, dataset):
            text = with_new_scores(read_text(file), remaining, itertools.repeat(5))
            write_text(target if single else target / file.name, text)


def _parse(file: Path, known: set[str]) -> tuple[list[str], Floats]:
    ids: list[str] = []
    values: list[float] = []
    names: dict[str, str] = {}  # one string for each image, however many lines it has
    for number, line in content_lines(read_text(file)):
        fields, place = split_fields(line), f"{file}, line {number}"
        key = fields[0] if len(fields) == 6 else " ".join(fields[:-5])  # an id may hold spaces
        if len(fields) < 6 or (key not in known and fields[0] in known):
            raise InputError(f"{place}: expected id score xmin ymin xmax ymax, not {line[:60]!r}")
        ids.append(names.setdefault(key, key))
        values += numbers(fields[-5:], place)
    return ids, np.reshape(values, (-1, 5))


def _lines(key: str, found: Detections) -> Iterator[str]:
    if key[:1] == "#" or ";" in key or " ".join(key.split()) != key:
        raise InputError(f"a devkit file cannot hold the image id {key!r}; write COCO instead")
    for (x0, y0, x1, y1), score in zip(found.xyxy.tolist(), found.scores.tolist(), strict=True):
        yield f"{key} {score!r} {x0 + 1:.8g} {y0 + 1:.8g} {x1:.8g} {y1:.8g}\n"
