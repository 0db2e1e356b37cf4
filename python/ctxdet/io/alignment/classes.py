"""Which of the dataset's classes each row means."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ctxdet.dataset import Dataset
from ctxdet.errors import DataWarning, InputError
from ctxdet.io.alignment.evidence import Overlaps
from ctxdet.io.alignment.numberings import Numbering, numberings
from ctxdet.io.alignment.votes import Votes, how_to_map
from ctxdet.io.folders import folded
from ctxdet.io.rows import Rows
from ctxdet.io.text import listing

ClassMap = Mapping[str, str] | Mapping[int, str] | Mapping[str | int, str]


class ClassMatch(NamedTuple):
    """The dataset's name for each of the file's labels, and how its ids ran, if it has any."""

    names: dict[str, str]
    numbering: Numbering | None


class _Renaming:
    """Applies a class map, and the dataset's own spelling."""

    def __init__(self, class_map: ClassMap, classes: Sequence[str]) -> None:
        self.given = {folded(str(label)): str(name) for label, name in class_map.items()}
        self._spellings = {folded(name): name for name in reversed(classes)}
        self._classes = set(classes)

    def __call__(self, name: str) -> str:
        name = self.given.get(folded(name), name)
        return name if name in self._classes else self._spellings.get(folded(name), name)


def match_classes(
    rows: Rows, dataset: Dataset, class_map: ClassMap, overlaps: Callable[[], Overlaps]
) -> ClassMatch:
    renamed, stated = _Renaming(class_map, dataset.classes), dataset.origin.class_names
    labels = list(dict.fromkeys([*rows.classes, *rows.labels]))
    ids = [
        key for key in labels if key not in rows.class_names and (key.isdecimal() or key in stated)
    ]
    mapped_ids = [
        key for key in {*ids, *filter(str.isdecimal, renamed.given)} if folded(key) in renamed.given
    ]
    numbering = None
    if ids and mapped_ids:
        table = {key: renamed(key) for key in sorted(mapped_ids)}
        numbering = Numbering("by the class map", table, "usual", "map")
    elif ids and dataset.classes and not rows.class_names:
        ways = [
            way._replace(names={key: renamed(name) for key, name in way.names.items()})
            for way in numberings(dataset, rows.format)
        ]
        votes = dict(zip(rows.labels, overlaps().votes(len(rows.labels)), strict=True))
        counts = {key: votes.get(key, Counter()) for key in ids}
        numbering = Votes(counts, dataset.classes).winner(ways, rows.path)

    # An id without a class must not pass for a class that is called by its digits.
    by_id = {key: f"id {key}" if key in dataset.classes else key for key in ids}
    if numbering:
        unnamed = {key: name for key, name in by_id.items() if key not in numbering.names}
        numbering = numbering._replace(names=(by_id := {**numbering.names, **unnamed}))
    names = {
        label: by_id[label]
        if label in ids
        else renamed(
            label if folded(label) in renamed.given else rows.class_names.get(label, label)
        )
        for label in labels
    }
    _check_known([names[label] for label in rows.labels], rows, dataset)
    return ClassMatch(names, numbering)


def _check_known(names: list[str], rows: Rows, dataset: Dataset) -> None:
    used = list(dict.fromkeys(names))
    unknown = [name for name in used if name not in dataset.classes]
    if unknown and dataset.classes:
        message = (
            f"{rows.path}: the dataset has no class {listing(unknown)} (it has "
            f"{listing(dataset.classes)}); to match them, "
            + how_to_map({unknown[0].removeprefix("id "): "NAME"})
        )
        if len(unknown) == len(used):
            raise InputError(message)
        warnings.warn(message, DataWarning, stacklevel=5)
