"""The ways to read what rows say of their images: as the dataset's ids, or as files' names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ctxdet._utils.arrays import Ints
from ctxdet.data.dataset import Dataset
from ctxdet.io.folders import folded, name_of, without_image_suffix
from ctxdet.io.paths import AMBIGUOUS, MISSING, PathIndex
from ctxdet.io.photos import file_stems, photo_suffix, relative_names
from ctxdet.io.rows import ImageKey
from ctxdet.io.text import id_text
from ctxdet.io.voc.results import written_id


class Reading(NamedTuple):
    """Each of `Rows.images` as a position in the dataset, or as MISSING or AMBIGUOUS."""

    key: Literal["id", "name"]
    positions: Ints

    @property
    def placed(self) -> int:
        return int((self.positions >= 0).sum())

    def extends(self, other: "Reading") -> bool:
        return bool(((self.positions == other.positions) | (other.positions == MISSING)).all())


def possible_readings(keys: Sequence[ImageKey], format: str, dataset: Dataset) -> list[Reading]:
    """One or two. The likelier comes first."""
    lookup, texts = _Lookup(dataset), [key.text for key in keys]
    if any(key.file_name for key in keys):
        return [_with_file_names(keys, lookup, dataset)]
    by_id, by_name = lookup.by_id(texts), lookup.by_name(texts, lookup.stems)
    if not dataset.origin.image_ids:  # its ids are names too, and each fills the other's gaps
        by_id, by_name = _or_else(by_id, by_name), _or_else(by_name, by_id)
        if np.array_equal(by_id, by_name):
            return [Reading("name", by_name)]
    readings = [Reading("id", by_id), Reading("name", by_name)]
    return readings[::-1] if format == "yolo" else readings


def _with_file_names(keys: Sequence[ImageKey], lookup: "_Lookup", dataset: Dataset) -> Reading:
    """Names are surer than ids, which each tool numbers in its own way."""
    names = [key.text for key in keys]
    written = [
        stem + photo_suffix(sample) for stem, sample in zip(lookup.stems, dataset, strict=True)
    ]
    by_name = lookup.by_name(names, written)
    ids_at = defaultdict(set)
    for position, key in zip(by_name.tolist(), keys, strict=True):
        ids_at[position].add(key.id)
    # One name under two ids is two images.
    by_name[np.isin(by_name, [at for at in ids_at if at >= 0 and len(ids_at[at]) > 1])] = AMBIGUOUS
    has_names = any(sample.image is not None or sample.file_name for sample in dataset)
    if dataset.origin.image_ids and ((by_name == AMBIGUOUS).any() or not has_names):
        by_id = lookup.by_id([key.id or "" for key in keys])
        known = np.flatnonzero(by_id >= 0).tolist()
        ids_fit_names = (by_id[row] in lookup.index.closest(names[row]) for row in known)
        if known and (not has_names or all(ids_fit_names)):
            return Reading("id", by_id)
    return Reading("name", by_name)


class _Lookup:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._paths = dataset, relative_names(dataset)
        self.stems = file_stems(dataset)

    @cached_property
    def index(self) -> PathIndex:
        return PathIndex(self._paths)

    def by_id(self, texts: Sequence[str]) -> Ints:
        ids, stated = self._dataset.ids, self._dataset.origin.image_ids
        spellings = (
            (texts, map(written_id, ids)),
            (map(folded, texts), map(folded, ids)),
            (texts, (id_text(stated.get(key, key)) for key in ids)),
        )
        positions = _positions(texts, ids)
        for names, known in spellings:
            if (positions < 0).any():
                positions = _or_else(positions, _positions(names, known))
        return positions

    def by_name(self, names: Sequence[str], own_names: Sequence[str]) -> Ints:
        """`own_names` are those that ctxdet writes."""
        positions = _positions(names, own_names)
        if (positions < 0).any() and not all(map(str.isdecimal, names)):
            positions = _or_else(positions, np.array(self.index.match(names), dtype=np.intp))
        if not (positions == MISSING).any():
            return positions
        # JSON numbers drop a stem's leading zeros.
        stated = [_without_zeros(without_image_suffix(name)) for name in names]
        stems = map(name_of, self.stems)
        respelt = [_positions(stated, map(_without_zeros, stems))]
        if any("_" in name for name in stated):  # Ultralytics writes a/1 as a_1
            paths = [without_image_suffix(path).split("/") for path in self._paths]
            depths = range(min(map(len, paths), default=0))
            respelt += [_positions(stated, ("_".join(path[n:]) for path in paths)) for n in depths]
        for found in respelt:
            is_taken = np.isin(found, positions[positions >= 0])
            positions = _or_else(positions, np.where(is_taken, MISSING, found))
        return positions


def _positions(names: Iterable[str], known: Iterable[str]) -> Ints:
    table: dict[str, int] = {}
    for position, name in enumerate(known):
        table[name] = AMBIGUOUS if name in table else position
    return np.array([table.get(name, MISSING) for name in names], dtype=np.intp)


def _without_zeros(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def _or_else(first: Ints, second: Ints) -> Ints:
    return np.where((first >= 0) | (second == MISSING), first, second)
