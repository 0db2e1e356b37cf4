"""Detections or tracks: a sequence's `det/det.txt`, or a file that is named after it."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctxdet._utils.outputs import is_marked
from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import TRACKER_ID, Detections
from ctxdet.errors import InputError
from ctxdet.io.folders import Tree, child, folded, name_of, without_suffix
from ctxdet.io.mot.rows import (
    BOX,
    FIELDS,
    MOST_FIELDS,
    PERSON,
    Table,
    box_fields,
    frame_id,
    read_tables,
)
from ctxdet.io.photos import file_stems
from ctxdet.io.repairs import Box, Repairs
from ctxdet.io.rows import Rows
from ctxdet.io.text import Revision, first_row

_DETECTIONS = "/det/det.txt"
_LEAST_SIDE = 1.5  # in pixels; a YOLO row's numbers stay below it


class Frame(NamedTuple):
    sequence: str
    number: int


def frames(dataset: Dataset) -> dict[str, Frame]:
    """By image id. Any other dataset must be one sequence, whose files are numbered."""
    if dataset.origin.format == "mot":
        parts = (key.rpartition("/") for key in dataset.ids)
        return {"".join(own): Frame(own[0], int(own[2])) for own in parts}
    stems = file_stems(dataset)
    if unfit := [stem for stem in stems if not (stem.isdecimal() and int(stem))]:
        raise InputError(
            f"MOT results are for frames that are numbered from 1, unlike {unfit[0]!r}; "
            "write another format"
        )
    return {key: Frame("det", int(stem)) for key, stem in zip(dataset.ids, stems, strict=True)}


def is_row(fields: list[str]) -> bool:
    try:
        values = [float(field) for field in fields]
    except ValueError:
        return False
    return FIELDS <= len(values) <= MOST_FIELDS and max(values[BOX]) > _LEAST_SIDE


def result_files(path: Path, dataset: Dataset) -> dict[str, str]:
    """The files at `path`, with each one's sequence. That is "" unless the dataset is MOT's."""
    is_mot = dataset.origin.format == "mot"
    if path.is_file():
        files = [path] if is_mot or is_row(first_row(path)) else []
    elif is_mot:
        names = Tree(path, own_outputs=True).with_suffix(".txt")
        files = [path / name for name in names if not f"/{folded(name)}".endswith("/gt/gt.txt")]
    else:
        files = [file] if (file := child(child(path, "det") or path, "det.txt")) else []
    if not is_mot:
        return dict.fromkeys(map(str, files), "")

    sequences = list(dict.fromkeys(frame.sequence for frame in frames(dataset).values()))
    found = {str(file): _sequence_of(file, sequences) for file in files}
    # A sequence's own file counts whatever it holds, so that a bad first line is reported.
    found = {
        name: own for name, own in found.items() if own in sequences or is_row(first_row(name))
    }
    if len(found) == 1 and not set(found.values()) & set(sequences):
        if len(sequences) > 1:
            raise InputError(
                f"{min(found)} could be for any of {listing(sequences)}; name it after its "
                "sequence, or give that sequence's folder as the dataset"
            )
        return dict.fromkeys(found, sequences[0])
    owners: dict[str, str] = {}
    for name, sequence in found.items():
        if owners.setdefault(sequence, name) != name:
            raise InputError(f"{owners[sequence]} and {name} are both for {sequence}; give one")
    return found


def _sequence_of(file: Path, sequences: list[str]) -> str:
    """The one that it is named after, perhaps as in MOT17-02-SDP; else its own name."""
    path = folded(file.absolute().as_posix())
    stem = path.removesuffix(_DETECTIONS) if path.endswith(_DETECTIONS) else without_suffix(path)
    for ending in (stem, stem.rpartition("-")[0] if "-" in name_of(stem) else stem):
        if fitting := [name for name in sequences if ending.endswith(f"/{folded(name)}")]:
            return max(fitting, key=len)
    return name_of(stem)


def file_name(sequence: str) -> str:
    return f"{sequence}.txt"


def read(rows: Rows, dataset: Dataset) -> None:
    repairs = Repairs()
    for file, sequence in rows.texts.items():
        for table in read_tables(file, repairs):
            stated, own = np.unique(table.frames, return_inverse=True)
            keys = [frame_id(sequence, frame) if sequence else frame for frame in map(int, stated)]
            images = np.array(keys, dtype=object)[own].tolist()
            rows.add(images, _labels(table, dataset), table.xyxy, table.confidences)
    rows.class_names = {label: label for label in rows.labels}
    rows.notes, rows.rescored = repairs.report(rows.path), any(map(is_marked, rows.texts))


def _labels(table: Table, dataset: Dataset) -> list[str]:
    classes = dataset.classes or (PERSON,)
    if len(classes) == 1:
        return [classes[0]] * len(table.xyxy)
    names = dict(enumerate(classes, 1)) | ({-1: PERSON} if PERSON in classes else {})
    labels = [names.get(own, "") for own in np.nan_to_num(table.rest[:, 0], nan=-1).tolist()]
    if not all(labels):
        raise InputError(
            f"{table.lines.place(labels.index(''))}: the eighth field must be a class, counted "
            f"from 1 through {listing(classes)}"
        )
    return labels


def line(frame: int, box: Box, score: float, label: str, dataset: Dataset, track: int = -1) -> str:
    classes = dataset.classes or (PERSON,)
    if label not in classes:
        raise InputError(
            f"a MOT file for this dataset holds only {listing(classes)}, and not {label!r}; "
            "write another format"
        )
    number = classes.index(label) + 1 if len(classes) > 1 else -1
    return f"{frame},{track},{','.join(box_fields(box))},{score!r},{number},-1,-1\n"


def write(
    results: Iterable[tuple[str, Detections]], files: dict[str, Path], dataset: Dataset
) -> None:
    """`files` are by sequence."""
    by_id = frames(dataset)
    for file in files.values():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    for sequence, own in groupby(results, lambda result: by_id[result[0]].sequence):
        with files[sequence].open("a", encoding="utf-8") as text:
            for key, found in own:
                text.writelines(_lines(by_id[key].number, found, dataset))


def _lines(frame: int, found: Detections, dataset: Dataset) -> Iterator[str]:
    tracks = found.data.get(TRACKER_ID, np.full(len(found), -1))
    columns = (found.xyxy, found.scores, found.labels, tracks)
    for box, score, label, track in zip(*(column.tolist() for column in columns), strict=True):
        yield line(frame, box, score, label, dataset, int(track))


def revise(fields: list[str], revision: Revision) -> list[str]:
    score, box = revision
    return [*fields[:2], *(box_fields(box) if box else fields[BOX]), repr(score), *fields[FIELDS:]]
