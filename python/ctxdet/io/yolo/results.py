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
from ctxdet.io.text import Lines, first_row, line_batches, split_fields, write_text
from ctxdet.io.yolo.poses import keypoint_fields
from ctxdet.io.yolo.rows import box_lines, is_row, plain_predictions, prediction
from ctxdet.io.yolo.settings import class_names, listed_names, yaml_fields

NAMES = "names.yaml"

_LEAST_BATCH = 1000  # lines


def result_folder(path: Path, dataset: Dataset) -> Path:
    """`path`, or its `labels` folder, where Ultralytics puts the files."""
    inner = child(path, "labels")
    if inner is None or not any(inner.rglob("*.txt")):
        return path
    is_photo_folder = any(stem.lower().startswith("labels/") for stem in file_stems(dataset))
    return path if is_photo_folder else inner


def result_files(path: Path, dataset: Dataset) -> dict[str, str]:
    """The files of predictions at `path`, with the image that each is named after."""
    if path.is_file():
        return {str(path): path.stem}
    folder = result_folder(path, dataset)
    return {
        f"{folder}/{name}": without_suffix(name)
        for name in Tree(folder, own_outputs=True).with_suffix(".txt")
        if without_suffix(name) != "classes" or not _lists_names(folder / name)
    }


def names_files(path: Path) -> list[Path]:
    """Those that give the predictions' own class names. The first counts."""
    folders = [folder for folder in (path, child(path, "labels")) if folder and folder.is_dir()]
    files = (child(folder, name) for folder in folders for name in (NAMES, "classes.txt"))
    return [file for file in files if file and _lists_names(file)]


def _lists_names(file: Path) -> bool:
    return bool(row := first_row(file)) and not is_row(row)


def read(rows: Rows, dataset: Dataset) -> None:
    for file in names_files(rows.path)[:1]:
        is_yaml = file.suffix.lower() == ".yaml"
        rows.class_names = class_names(yaml_fields(file), file) if is_yaml else listed_names(file)
    rows.normalised, repairs = True, Repairs()
    rows.keypoint_fields = _keypoint_fields(rows.texts, rows.path, dataset)
    for batch in _batches(rows.texts):
        images = [rows.texts[str(lines.path)] for lines in batch for _ in lines.texts]
        plain = plain_predictions([text for lines in batch for text in lines.texts])
        rows.add(images, *(plain or _parse(batch, rows.keypoint_fields, repairs)))
    rows.notes = repairs.report(rows.path)
    rows.rescored = bool(rows.texts) and is_marked(next(iter(rows.texts)))


def write(results: Iterable[tuple[str, Detections]], folder: Path, dataset: Dataset) -> None:
    from ctxdet.io.yolo.yaml_edits import new_text

    require_sizes(dataset)
    order = list(dataset.origin.class_names.values() or dataset.classes)
    stems = dict(zip(dataset.ids, file_stems(dataset), strict=True))
    for key, found in results:
        labels = found.labels.tolist()
        order += [label for label in dict.fromkeys(labels) if label not in order]
        boxes = box_lines(list(map(order.index, labels)), found.xyxy, dataset[key].size)
        lines = zip(boxes, found.scores.tolist(), strict=True)
        text = "".join(f"{box} {score!r}\n" for box, score in lines)
        write_text(folder / f"{stems[key]}.txt", text)
    write_text(folder / NAMES, new_text({"names": dict(enumerate(order))}))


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


def _batches(files: Iterable[str]) -> Iterator[list[Lines]]:
    """A file has few lines, so several are parsed together."""
    batch, count = [], 0
    for lines in (lines for file in files for lines in line_batches(file)):
        batch.append(lines)
        if (count := count + len(lines.texts)) >= _LEAST_BATCH:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch


def _parse(
    batch: list[Lines], keypoints: int, repairs: Repairs
) -> tuple[list[int], Floats, Floats]:
    """The lines' class ids, boxes and confidences."""
    labels, boxes, scores = [], [], []
    for lines in batch:
        for row, text in enumerate(lines.texts):
            label, box, score = prediction(split_fields(text), keypoints, place := lines.place(row))
            labels.append(label)
            boxes.append(repairs.ordered(box, place))
            scores.append(score)
    return labels, np.array(boxes), np.array(scores)
