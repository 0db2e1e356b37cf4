"""Which of the dataset's classes each row means."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset
from ctxdet.errors import DataWarning, InputError
from ctxdet.io.alignment.evidence import Overlaps
from ctxdet.io.alignment.numberings import Numbering, numberings
from ctxdet.io.alignment.votes import Votes, how_to_map
from ctxdet.io.folders import folded
from ctxdet.io.rows import Rows

ClassMap = Mapping[str, str] | Mapping[int, str] | Mapping[str | int, str]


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
) -> tuple[dict[str, str], Numbering | None]:
    """The dataset's name for each of the file's labels, and how its ids ran, if it has any."""
    renamed = _Renaming(class_map, dataset.classes)
    texts = {
        label: label if folded(label) in renamed.given else rows.class_names.get(label, label)
        for label in dict.fromkeys([*rows.classes, *rows.labels])
    }
    ids = {
        label: text
        for label, text in texts.items()
        if _is_id(text, label in rows.class_names, renamed, dataset)
    }
    numbering = _numbering(ids, renamed, rows, dataset, overlaps) if ids else None

    # An id without a class must not pass for a class that is called by its digits.
    by_id = {key: f"id {key}" if key in dataset.classes else key for key in ids.values()}
    if numbering:
        unnamed = {key: name for key, name in by_id.items() if key not in numbering.names}
        by_id = {**numbering.names, **unnamed}
        numbering = numbering._replace(names=by_id)
    names = {label: by_id[text] if label in ids else renamed(text) for label, text in texts.items()}
    _check_known([names[label] for label in rows.labels], rows, dataset)
    # A model keeps the file's own names too, since later files may come without them.
    stated = {
        key: names.get(key) or renamed(name)
        for key, name in rows.class_names.items()
        if key != name
    }
    if stated and not ids:
        numbering = Numbering("by the file's own names", stated, "usual", "map")
    return names, numbering


def _is_id(text: str, is_named: bool, renamed: _Renaming, dataset: Dataset) -> bool:
    """Digits that a file gives as a name are an id too, unless they name a class."""
    if is_named and (text in dataset.classes or folded(text) in renamed.given):
        return False
    return text.isdecimal() or (not is_named and text in dataset.origin.class_names)


def _numbering(
    ids: Mapping[str, str],
    renamed: _Renaming,
    rows: Rows,
    dataset: Dataset,
    overlaps: Callable[[], Overlaps],
) -> Numbering | None:
    """`ids` are those of the file's labels that are ids."""
    keys = sorted({*ids.values(), *filter(str.isdecimal, renamed.given)})
    if mapped := {key: renamed(key) for key in keys if folded(key) in renamed.given}:
        return Numbering("by the class map", mapped, "usual", "map")
    has_own_list = rows.format == "yolo" and not all(map(str.isdecimal, rows.class_names.values()))
    if has_own_list or not dataset.classes:
        return None
    counts = {key: Counter[str]() for key in ids.values()}
    for label, votes in zip(rows.labels, overlaps().votes(len(rows.labels)), strict=True):
        if label in ids:
            counts[ids[label]] += votes
    ways = numberings(dataset, rows.format, renamed)
    return Votes(counts, dataset.classes).winner(ways, rows.path)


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
