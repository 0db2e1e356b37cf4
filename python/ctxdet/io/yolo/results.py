"""YOLO predictions: label files whose lines end in a confidence, and perhaps a track id."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.outputs import is_marked
from ctxdet.data.dataset import Dataset, require_sizes
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.io.folders import Tree, child, without_suffix
from ctxdet.io.photos import file_stems
from ctxdet.io.repairs import Repairs
from ctxdet.io.rows import Rows
from ctxdet.io.text import (
    PIECE_BYTES,
    content_lines,
    first_row,
    plain_table,
    read_text,
    split_fields,
    with_new_scores,
    write_text,
)
from ctxdet.io.yolo.poses import keypoint_fields
from ctxdet.io.yolo.rows import box_lines, confidence_from_end, is_row, prediction
from ctxdet.io.yolo.settings import class_names, listed_names, yaml_fields

NAMES = "names.yaml"
_LINE = np.dtype([("label", float), ("values", float, 5)])

_Batch = list[tuple[str, str, str]]  # each file's image, path and text
_Columns = tuple[list[str], list[str] | list[int], Floats, Floats]


def result_folder(path: Path, dataset: Dataset) -> Path:
    """`path`, or its `labels` folder, where Ultralytics puts the files."""
    inner = child(path, "labels")
    if inner is None or not any(inner.rglob("*.txt")):
        return path
    return (
        path if any(stem.lower().startswith("labels/") for stem in file_stems(dataset)) else inner
    )


def result_files(path: Path, dataset: Dataset) -> dict[str, str]:
    """By image name, the paths of the predictions."""
    if path.is_file():
        return {path.stem: str(path)}
    folder = result_folder(path, dataset)
    names = Tree(folder, own_outputs=True).with_suffix(".txt")
    files = {without_suffix(name): f"{folder}/{name}" for name in names}
    if "classes" in files and (row := first_row(files["classes"])) and not is_row(row):
        del files["classes"]
    return files


def names_files(path: Path) -> list[Path]:
    """Those that give the predictions' own class names. The first counts."""
    folders = [folder for folder in (path, child(path, "labels")) if folder and folder.is_dir()]
    files = (child(folder, name) for folder in folders for name in (NAMES, "classes.txt"))
    return [file for file in files if file and (row := first_row(file)) and not is_row(row)]


def read(rows: Rows, dataset: Dataset) -> None:
    for own in names_files(rows.path)[:1]:
        is_yaml = own.suffix.lower() == ".yaml"
        rows.class_names = class_names(yaml_fields(own), own) if is_yaml else listed_names(own)
    files, repairs = result_files(rows.path, dataset), Repairs()
    rows.normalised, rows.keypoint_fields = (
        True,
        _keypoint_fields(files.values(), rows.path, dataset),
    )
    for batch in _batches(files):
        rows.add(*(_plain_columns(batch) or _columns(batch, rows.keypoint_fields, repairs)))
    rows.notes = repairs.report(rows.path)
    rows.rescored = bool(files) and is_marked(Path(next(iter(files.values()))))


def write(results: Iterable[tuple[str, Detections]], folder: Path, dataset: Dataset) -> None:
    from ctxdet.io.yolo.yaml_edits import new_text

    require_sizes(dataset)
    order = list(dataset.origin.class_names.values() or dataset.classes)
    ids = {name: number for number, name in reversed(list(enumerate(order)))}
    stems = dict(zip(dataset.ids, file_stems(dataset), strict=True))
    for key, found in results:
        for label in dict.fromkeys(labels := found.labels.tolist()):
            if ids.setdefault(label, len(order)) == len(order):
                order.append(label)
        boxes = box_lines([ids[label] for label in labels], found.xyxy, dataset[key].size)
        lines = zip(boxes, found.scores.tolist(), strict=True)
        write_text(
            folder / f"{stems[key]}.txt", "".join(f"{box} {score!r}\n" for box, score in lines)
        )
    write_text(folder / NAMES, new_text({"names": dict(enumerate(order))}))


def rewrite(copies: dict[Path, Path], scores: Floats, rows: Rows) -> None:
    """`copies` says where each file goes, in the order that they were read."""
    remaining, names = map(float, scores), names_files(rows.path)
    for source, target in copies.items():
        text = read_text(source)
        positions = (
            confidence_from_end(split_fields(line), rows.keypoint_fields, source)
            for _, line in content_lines(text)
        )
        write_text(target, text if source in names else with_new_scores(text, remaining, positions))


def _keypoint_fields(files: Iterable[str], path: Path, dataset: Dataset) -> int:
    """What the dataset says; else what the rows show; else what the model saw in training."""
    origin = dataset.origin
    if origin.keypoint_fields:
        return origin.keypoint_fields
    trained = origin.conventions.keypoint_fields if origin.conventions else None
    if (shown := trained or keypoint_fields(files, scored=True)) is not None:
        return shown
    if trained is None and origin.format != "yolo":
        raise InputError(
            f"{path}: the rows could be poses or polygons; give the dataset's data.yaml, with a "
            "kpt_shape if they are poses"
        )
    return 0


def _batches(files: dict[str, str]) -> Iterator[_Batch]:
    batch, size = [], 0
    for key, file in files.items():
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
    if not np.array_equal(labels := table["label"], np.abs(labels).clip(max=2**31).round()):
        return None
    images: list[str] = []
    for (key, _, _), text in zip(batch, texts, strict=True):
        images += [key] * len(text.splitlines())
    if len(images) > len(table):  # there are blank lines
        return None
    centres, halves = values[:, :2], values[:, 2:4] / 2
    return (
        images,
        labels.astype(int).tolist(),
        np.hstack([centres - halves, centres + halves]),
        values[:, 4],
    )


def _columns(batch: _Batch, keypoints: int, repairs: Repairs) -> _Columns:
    images, labels, values = [], [], list[float]()
    for key, file, text in batch:
        for number, line in content_lines(text):
            place = f"{file}, line {number}"
            label, box, confidence = prediction(split_fields(line), keypoints, place)
            images.append(key)
            labels.append(label)
            values += (*repairs.ordered(box, place), confidence)
    table = np.reshape(values, (-1, 5))
    return images, labels, table[:, :4], table[:, 4]
