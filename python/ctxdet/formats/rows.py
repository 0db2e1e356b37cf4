"""Result files as flat rows, and how their images and classes are matched to a dataset's."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ctxdet.arrays import Floats, Ints
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections, DetectionSet
from ctxdet.errors import DataWarning, InputError
from ctxdet.formats.folders import folded, image_path, unique_aliases, without_image_suffix
from ctxdet.formats.text import listing

ClassMap = Mapping[str, str] | Mapping[int, str] | Mapping[str | int, str]

ROW = "source_row"  # the column that lets new scores be written back where the old ones stood


@dataclass
class Rows:
    """A result file's detections in its own order, under its own names for images and classes."""

    images: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    values: Floats = field(default_factory=lambda: np.empty((0, 5)))  # x0, y0, x1, y1, score
    class_names: Mapping[str, str] | None = None  # where labels are ids: the names of those known
    classes: list[str] | None = None  # all that the detector looks for, if the format says
    normalised: bool = False
    by_file_name: bool = False  # whether images go by file name rather than by id


def group(rows: Rows, dataset: Dataset, class_map: ClassMap, source: Path) -> DetectionSet:
    """The rows as detections for each of the dataset's images."""
    found = DetectionSet()
    positions = image_positions(rows, dataset)
    _check_images(rows, positions, dataset, source)
    names = _class_names(rows, dataset, class_map, source)
    if rows.classes is not None:
        found.classes = tuple(dict.fromkeys(names[label] for label in rows.classes))
    labels = np.array([names[label] for label in rows.labels], dtype=str)
    xyxy, scores = rows.values[:, :4], rows.values[:, 4]
    if rows.normalised:
        xyxy = xyxy * np.tile([sample.size for sample in dataset], 2)[positions]
    elif len(xyxy) and xyxy.max() <= 2 and min(max(sample.size) for sample in dataset) > 16:
        raise InputError(
            f"{source}: all boxes lie within two pixels of the corner, so they seem to be "
            "normalised; multiply them by the image's width and height"
        )
    order = np.argsort(positions, kind="stable")
    ends = np.searchsorted(positions[order], np.arange(len(dataset) + 1))
    for sample, start, end in zip(dataset, ends, ends[1:], strict=False):
        own = order[start:end]
        found[sample.id] = Detections(xyxy[own], scores[own], labels[own], {ROW: own})
    return found


def file_stems(dataset: Dataset) -> dict[str, str]:
    """By image id, the name that files about the image take: its stem, unless stems repeat."""
    stems = {one.id: path.stem if (path := image_path(one)) else one.id for one in dataset}
    return stems if len(set(map(folded, stems.values()))) == len(stems) else {i: i for i in stems}


def image_positions(rows: Rows, dataset: Dataset) -> Ints:
    """Each row's image as a position in the dataset, or -1."""
    by_id = unique_aliases((folded(key), key) for key in dataset.ids)
    by_stem = unique_aliases((folded(stem), key) for key, stem in file_stems(dataset).items())
    exact = by_id | by_stem if rows.by_file_name else by_stem | by_id
    # JSON numbers and spreadsheets drop leading zeros.
    loose = unique_aliases(
        (alias.lstrip("0"), key) for alias, key in exact.items() if alias.isdigit()
    )
    place = {key: position for position, key in enumerate(dataset.ids)}

    def position_of(name: str) -> int:
        if name in place and not rows.by_file_name:
            return place[name]
        alias = folded(name)
        bare = without_image_suffix(alias)
        key = (
            exact.get(alias)
            or exact.get(bare)
            or exact.get(bare.rpartition("/")[2] if bare != alias else "")
        )
        if key is None and alias.isdigit() and not rows.by_file_name:
            key = loose.get(alias.lstrip("0"))
        return -1 if key is None else place[key]

    positions = {name: position_of(name) for name in dict.fromkeys(rows.images)}
    return np.array([positions[name] for name in rows.images], dtype=np.intp)


def _check_images(rows: Rows, positions: Ints, dataset: Dataset, source: Path) -> None:
    placed = dict(zip(rows.images, positions.tolist(), strict=True))
    strangers = [name for name, position in placed.items() if position < 0]
    if strangers and len(strangers) == len(placed):
        raise InputError(
            f"{source}: none of its images ({listing(strangers, 3)}) is in the dataset "
            f"({listing(dataset.ids, 3)}); are these the detections of another split?"
        )
    if strangers:
        warnings.warn(
            f"{source}: {len(strangers):,} of its {len(placed):,} images are not in the dataset "
            f"and are left out ({listing(strangers, 3)}); is this the right split?",
            DataWarning,
            stacklevel=4,
        )
    guessed = [
        (n, dataset[i].id)
        for n, i in placed.items()
        if i >= 0 and n.isdigit() and n != dataset[i].id
    ]
    if guessed and not any(len(sample.truth) for sample in dataset):  # so no AP would show a slip
        warnings.warn(
            f"{source}: image ids were matched to file names by number, such as {guessed[0][0]} to "
            f"{guessed[0][1]}; if they are a COCO file's ids, give that file as the dataset",
            DataWarning,
            stacklevel=4,
        )


def _class_names(rows: Rows, dataset: Dataset, class_map: ClassMap, source: Path) -> dict[str, str]:
    given = {folded(str(label)): str(name) for label, name in class_map.items()}
    known = unique_aliases((folded(name), name) for name in dataset.classes)
    names = {}
    for label in dict.fromkeys([*(rows.classes or ()), *rows.labels]):
        stated = (rows.class_names or {}).get(label, label)
        name = given.get(folded(label)) or given.get(folded(stated), stated)
        names[label] = name if name in dataset.classes else known.get(folded(name), name)
    used = list(dict.fromkeys(names[label] for label in dict.fromkeys(rows.labels)))
    unknown = [name for name in used if name not in dataset.classes]
    if unknown and dataset.classes:
        example = f"{unknown[0]}=NAME"
        if (
            unknown == [str(len(dataset.classes))]
            and "0" in (rows.class_names or ())
            and "0" not in names
        ):
            example = ",".join(
                f"{i}={name}" for i, name in enumerate(dataset.classes, 1)
            )  # counted from 1
        message = (
            f"{source}: the dataset has no class {listing(unknown)} (it has "
            f"{listing(dataset.classes)}); to match them, give a class map such as "
            f"--class-map '{example}', or class_map= in Python"
        )
        if len(unknown) == len(used):
            raise InputError(message)
        warnings.warn(message, DataWarning, stacklevel=4)
    return names
