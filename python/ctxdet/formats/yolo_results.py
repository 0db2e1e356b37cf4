"""YOLO predictions: label files whose lines end in a confidence, and perhaps a track id."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections
from ctxdet.errors import InputError
from ctxdet.files import filling, safe_path
from ctxdet.formats.folders import Files, child, files_under
from ctxdet.formats.mending import Mender
from ctxdet.formats.names import file_stems
from ctxdet.formats.rows import Rows
from ctxdet.formats.text import (
    PIECE_BYTES,
    content_lines,
    numbers,
    plain_table,
    read_bytes,
    read_text,
    split_fields,
    with_new_scores,
    write_text,
)
from ctxdet.formats.yolo import box_lines, class_names, parse_shape, read_settings, write_settings

_NAMES = "names.yaml"  # beside predictions, where the dataset does not number the classes
_LINE = np.dtype([("label", np.uint32), ("values", float, 5)])

_Batch = list[tuple[str, str, str]]  # each file's image, path and text
_Columns = tuple[list[str], list[str] | list[int], Floats, Floats]


def result_files(path: Path) -> Files:
    files, found = files_under(child(path, "labels") or path, {".txt"}), Files()
    found.names = {unquote(key): file for key, file in files.names.items() if key != "classes"}
    return found


def read(rows: Rows, dataset: Dataset) -> None:
    names = {str(number): name for name, number in _dataset_ids(dataset).items()}
    if own := child(rows.path, _NAMES):
        names = class_names(read_settings(own), own)
    elif own := child(rows.path, "classes.txt"):
        names = {str(i): name for i, (_, name) in enumerate(content_lines(read_text(own)))}
    rows.class_names, rows.normalised, rows.by_file_name = names, True, True
    mender = Mender()
    for batch in _batches(rows.path):
        rows.add(*(_plain_columns(batch) or _columns(batch, dataset, mender)))
    mender.report(rows.path)


def write(
    results: Iterable[tuple[str, Detections]], path: Path, dataset: Dataset, classes: Sequence[str]
) -> None:
    ids = _dataset_ids(dataset) or {name: number for number, name in enumerate(dataset.classes)}
    stems = file_stems(dataset)
    with filling(path) as folder:
        for key, found in results:
            labels = [ids.setdefault(label, len(ids)) for label in found.labels.tolist()]
            lines = zip(
                box_lines(labels, found.xyxy, dataset[key].size), found.scores.tolist(), strict=True
            )
            text = "".join(f"{line} {score!r}\n" for line, score in lines)
            write_text(folder / f"{safe_path(stems[key])}.txt", text)
        names = {"names": {number: name for name, number in ids.items()}}
        write_settings(folder / _NAMES, names)


def rewrite(source: Path, scores: Floats, path: Path, dataset: Dataset) -> None:
    remaining = map(float, scores)
    with filling(path) as folder:
        for file in result_files(source).values():
            text = read_text(file)
            positions = (
                _score_from_end(_prediction_fields(line, dataset), file)
                for _, line in content_lines(text)
            )
            write_text(
                folder / file.relative_to(source), with_new_scores(text, remaining, positions)
            )
        if names := child(source, _NAMES, "classes.txt"):
            write_text(folder / names.name, read_text(names))


def holds_truth(path: Path) -> bool:
    """Whether the folder holds labels, which predictions of the same names must not replace."""
    for file in (*path.glob("*.txt"), *path.glob("[Ll]abels/**/*.txt")):
        fields = read_bytes(file).decode("utf-8-sig", "replace").strip().partition("\n")[0].split()
        unscored = len(fields) == 5 or (len(fields) % 2 == 1 and "." in fields[-1])
        if unscored and fields[0].isdecimal() and "_det_" not in file.name:
            return True
    return False


def _batches(path: Path) -> Iterator[_Batch]:
    batch, size = [], 0
    for key, file in result_files(path).names.items():
        batch.append((key, file, text := read_text(file)))
        if (size := size + len(text)) > PIECE_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _plain_columns(batch: _Batch) -> _Columns | None:
    """If every line is a class, a box and a confidence, with nothing to mend or to report."""
    texts = [text.strip() for _, _, text in batch]
    table = plain_table("\n".join(texts), _LINE)
    if table is None or not ((values := table["values"]).min() >= 0 and values.max() <= 1):
        return None
    images: list[str] = []
    for (key, _, _), text in zip(batch, texts, strict=True):
        images += [key] * len(text.splitlines())
    if len(images) > len(table):  # there are blank lines
        return None
    centres, halves = values[:, :2], values[:, 2:4] / 2
    return (
        images,
        table["label"].tolist(),
        np.hstack([centres - halves, centres + halves]),
        values[:, 4],
    )


def _columns(batch: _Batch, dataset: Dataset, mender: Mender) -> _Columns:
    images, labels, values = [], [], list[float]()
    for key, file, text in batch:
        for number, line in content_lines(text):
            place = f"{file}, line {number}"
            fields = _prediction_fields(line, dataset)
            end = len(fields) - _score_from_end(fields, place)
            label, box = parse_shape(fields[:end], place)
            images.append(key)
            labels.append(label)
            values += (*mender.ordered(box, place), *numbers([fields[end]], place))
    table = np.reshape(values, (-1, 5))
    return images, labels, table[:, :4], table[:, 4]


def _prediction_fields(line: str, dataset: Dataset) -> list[str]:
    """Without a pose model's keypoints, which stand between the box and the confidence."""
    fields, keypoints = split_fields(line), dataset.origin.keypoint_fields
    return fields[:5] + fields[5 + keypoints :] if len(fields) > 5 + keypoints else fields


def _dataset_ids(dataset: Dataset) -> dict[str, int]:
    """The dataset's class ids, if they are of YOLO's kind: 0, 1, 2 and so on."""
    stated = dataset.origin.class_ids
    suits = set(stated.values()) == set(range(len(stated)))
    return {name: int(number) for name, number in stated.items()} if suits else {}


def _score_from_end(fields: list[str], place: object) -> int:
    """1 where the confidence ends the line, 2 where a track id follows it."""
    [last] = numbers(fields[-1:], place)
    if len(fields) >= 6 and len(fields) % 2 == 0 and not (last > 1 and fields[-1].isdecimal()):
        return 1
    if len(fields) >= 7 and len(fields) % 2 == 1 and last.is_integer():
        return 2
    raise InputError(
        f"{place}: expected a class, a box and a confidence, not these {len(fields)} fields; "
        "save predictions with save_conf=True"
    )
