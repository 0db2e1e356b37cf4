"""How a result file's names for images and classes are matched to a dataset's."""

import warnings
from collections.abc import Mapping

import numpy as np

from ctxdet.arrays import Ints
from ctxdet.dataset import Dataset
from ctxdet.errors import DataWarning, InputError
from ctxdet.formats.folders import (
    bare_name,
    folded,
    image_path,
    unique_aliases,
    without_image_suffix,
)
from ctxdet.formats.rows import Rows
from ctxdet.formats.text import listing

ClassMap = Mapping[str, str] | Mapping[int, str] | Mapping[str | int, str]


def file_stems(dataset: Dataset) -> dict[str, str]:
    """By image id, the name that files about the image take: its stem, unless stems repeat."""
    stems = {one.id: path.stem if (path := image_path(one)) else one.id for one in dataset}
    return stems if len(set(map(folded, stems.values()))) == len(stems) else {i: i for i in stems}


def image_positions(rows: Rows, dataset: Dataset) -> Ints:
    """Each of `rows.images` as a position in the dataset, or -1."""
    place, names = {key: position for position, key in enumerate(dataset.ids)}, rows.images
    if not rows.by_file_name and all(name in place for name in names):
        return np.array([place[name] for name in names], dtype=np.intp)
    by_id = unique_aliases((folded(key), key) for key in dataset.ids)
    by_stem = unique_aliases((folded(stem), key) for key, stem in file_stems(dataset).items())
    exact = by_id | by_stem if rows.by_file_name else by_stem | by_id
    # JSON numbers and spreadsheets drop leading zeros.
    loose = unique_aliases(
        (alias.lstrip("0"), key) for alias, key in exact.items() if alias.isdigit()
    )

    def position_of(name: str) -> int:
        if name in place and not rows.by_file_name:
            return place[name]
        alias = folded(name)
        bare = without_image_suffix(alias)
        key = (
            exact.get(alias)
            or exact.get(bare)
            or exact.get(bare_name(alias) if bare != alias else "")
        )
        if key is None and alias.isdigit() and not rows.by_file_name:
            key = loose.get(alias.lstrip("0"))
        return -1 if key is None else place[key]

    return np.array(list(map(position_of, names)), dtype=np.intp)


def check_images(rows: Rows, positions: Ints, dataset: Dataset) -> None:
    placed = dict(zip(rows.images, positions.tolist(), strict=True))
    strangers = [name for name, position in placed.items() if position < 0]
    if strangers and len(strangers) == len(placed):
        raise InputError(
            f"{rows.path}: none of its images ({listing(strangers, 3)}) is in the dataset "
            f"({listing(dataset.ids, 3)}); are these the detections of another split?"
        )
    if strangers:
        warnings.warn(
            f"{rows.path}: {len(strangers):,} of its {len(placed):,} images are not in the dataset "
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
            f"{rows.path}: image ids were matched to file names by number, such as "
            f"{guessed[0][0]} to {guessed[0][1]}; "
            "if they are a COCO file's ids, give that file as the dataset",
            DataWarning,
            stacklevel=4,
        )


def dataset_names(rows: Rows, dataset: Dataset, class_map: ClassMap) -> dict[str, str]:
    """The dataset's name for each of the file's labels."""
    given = {folded(str(label)): str(name) for label, name in class_map.items()}
    known = unique_aliases((folded(name), name) for name in dataset.classes)
    names = {}
    for label in dict.fromkeys([*(rows.classes or ()), *rows.labels]):
        stated = rows.class_names.get(label, label)
        name = given.get(folded(label)) or given.get(folded(stated), stated)
        names[label] = name if name in dataset.classes else known.get(folded(name), name)
    used = list(dict.fromkeys(names[label] for label in rows.labels))
    unknown = [name for name in used if name not in dataset.classes]
    if unknown and dataset.classes:
        example = f"{unknown[0]}=NAME"
        if unknown == [str(len(dataset.classes))] and "0" in rows.class_names and "0" not in names:
            example = ",".join(
                f"{i}={name}" for i, name in enumerate(dataset.classes, 1)
            )  # counted from 1
        message = (
            f"{rows.path}: the dataset has no class {listing(unknown)} (it has "
            f"{listing(dataset.classes)}); to match them, give a class map such as "
            f"--class-map '{example}', or class_map= in Python"
        )
        if len(unknown) == len(used):
            raise InputError(message)
        warnings.warn(message, DataWarning, stacklevel=4)
    return names
