"""Which of the dataset's images each row means: by its id, or by its file's name."""

import re
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ctxdet.arrays import Ints
from ctxdet.dataset import Dataset
from ctxdet.errors import DataWarning, InputError
from ctxdet.io.alignment.evidence import Evidence
from ctxdet.io.folders import folded, without_image_suffix
from ctxdet.io.paths import AMBIGUOUS, MISSING, PathIndex
from ctxdet.io.photos import file_stems, photo_suffix, relative_names
from ctxdet.io.rows import Rows
from ctxdet.io.text import id_text, listing
from ctxdet.io.voc.results import written_id

_FRAME_NUMBER = re.compile(r"(.*[/\\])?(frame|image|img)?[-_ ]?\d+(\.\w+)?", re.IGNORECASE)
_CLEARLY_BETTER_FIT = 2.0  # about three more boxes on their objects
_ENOUGH_ROWS, _ENOUGH_IMAGES = 30, 10  # before missing the objects is more than bad luck
_PLAINLY_RIGHT = 0.6  # of the surest boxes on objects; a still scene gets as many in any frame


class Reading(NamedTuple):
    """Each of `Rows.images` as a position in the dataset, or as MISSING or AMBIGUOUS."""

    key: Literal["id", "name"]
    positions: Ints

    @property
    def placed(self) -> int:
        return int((self.positions >= 0).sum())

    def extends(self, other: "Reading") -> bool:
        return bool(((self.positions == other.positions) | (other.positions == MISSING)).all())


class ImageMatch(NamedTuple):
    """Attributes:
    key: what images go by; None if ids and names agree.
    """

    positions: Ints
    key: Literal["id", "name"] | None
    evidence: Evidence


def match_images(rows: Rows, dataset: Dataset) -> ImageMatch:
    readings = _Readings(rows, dataset).possible()
    placed = np.any([reading.positions >= 0 for reading in readings], axis=0)
    evidence = Evidence(rows, dataset, placed)
    best = _best(readings, evidence, rows, dataset)
    names = [key.file_name or key.id or "" for key in rows.images]
    if unclear := [names[index] for index in np.flatnonzero(best.positions == AMBIGUOUS)]:
        raise InputError(
            f"{rows.path}: image names repeat, so it is unclear which images these are: "
            f"{listing(list(dict.fromkeys(unclear)), 3)}; give one split or video at a time, or "
            "name each image with its folder"
        )
    strangers = [names[index] for index in np.flatnonzero(best.positions == MISSING)]
    if strangers and not best.placed:
        raise InputError(
            f"{rows.path}: none of its images ({listing(strangers, 3)}) is in the dataset "
            f"({listing(relative_names(dataset[:4]), 3)}); are they from another split?"
        )
    if all(map(_FRAME_NUMBER.fullmatch, names)) or (best.key == "id" and dataset.origin.image_ids):
        _check_against_chance(best, evidence, rows)
    if strangers:
        warnings.warn(
            f"{rows.path}: {len(strangers):,} of its {len(names):,} images are not in the dataset "
            f"({listing(strangers, 3)}), so their rows are not evaluated or rescored; is this the "
            "right split?",
            DataWarning,
            stacklevel=5,
        )
    agree = len(readings) > 1 and all(
        np.array_equal(one.positions, best.positions) for one in readings
    )
    return ImageMatch(best.positions, None if agree else best.key, evidence)


class _Readings:
    def __init__(self, rows: Rows, dataset: Dataset) -> None:
        self._rows, self._dataset, self._keys = rows, dataset, rows.images

    def possible(self) -> list[Reading]:
        """The likeliest comes first."""
        has_ids = bool(self._dataset.origin.image_ids)
        by_id = self._by_id([key.id for key in self._keys])
        if any(key.file_name for key in self._keys) and self._rows.format == "coco":
            return [self._named(by_id if has_ids else np.full_like(by_id, MISSING))]
        texts = [key.file_name or key.id or "" for key in self._keys]
        by_id, by_name = self._by_id(texts), self._by_name(texts, self._stems)
        if not has_ids:  # its ids are then names themselves, and each fills the other's gaps
            by_id, by_name = _or_else(by_id, by_name), _or_else(by_name, by_id)
        readings = [Reading("id", by_id), Reading("name", by_name)]
        if not has_ids and np.array_equal(by_id, by_name):
            return readings[1:]
        return readings[::-1] if self._rows.format == "yolo" else readings

    def _named(self, by_id: Ints) -> Reading:
        """Names are surer than ids, which each tool numbers in its own way."""
        names = [key.file_name or key.id or "" for key in self._keys]
        own = zip(self._stems, self._dataset, strict=True)
        by_name = self._by_name(names, [stem + photo_suffix(sample) for stem, sample in own])
        # One name under two ids is two images.
        ids: dict[int, set[str | None]] = {}
        for position, key in zip(by_name.tolist(), self._keys, strict=True):
            ids.setdefault(position, set()).add(key.id)
        by_name[np.isin(by_name, [at for at in ids if at >= 0 and len(ids[at]) > 1])] = AMBIGUOUS
        known = np.flatnonzero(by_id >= 0).tolist()
        ids_fit_names = (by_id[index] in self._index.closest(names[index]) for index in known)
        if known and (by_name == AMBIGUOUS).any() and all(ids_fit_names):
            return Reading("id", by_id)
        is_nameless = not any(
            sample.image is not None or sample.file_name for sample in self._dataset
        )
        return Reading("id", by_id) if known and is_nameless else Reading("name", by_name)

    def _by_id(self, texts: Sequence[str | None]) -> Ints:
        ids = {key: position for position, key in enumerate(self._dataset.ids)}
        if not all(text in ids for text in texts):
            stated = self._dataset.origin.image_ids
            aliases = [_unique([folded(key) for key in ids]), _unique(list(map(written_id, ids)))]
            aliases.append(_unique([id_text(stated.get(key, key)) for key in ids]))
            ids = aliases[2] | aliases[0] | aliases[1] | ids
        found = (ids.get(text or "", ids.get(folded(text or ""), MISSING)) for text in texts)
        return np.fromiter(found, np.intp, len(texts))

    def _by_name(self, names: Sequence[str], own_names: Sequence[str]) -> Ints:
        """`own_names` are those that ctxdet writes."""
        own = {name: position for position, name in enumerate(own_names)}
        positions: Ints = np.array([own.get(name, MISSING) for name in names], dtype=np.intp)
        if (positions >= 0).all():
            return positions
        positions = _or_else(positions, np.array(self._index.match(names), dtype=np.intp))
        if (positions == MISSING).any():
            spelt = self._respelt()
            found = [
                spelt.get(_without_zeros(without_image_suffix(name)), MISSING) for name in names
            ]
            positions = _or_else(positions, np.where(np.isin(found, positions), MISSING, found))
        return positions

    def _respelt(self) -> Mapping[str, int]:
        """JSON numbers drop a stem's leading zeros, and Ultralytics writes a/1 as a_1."""
        names = list(map(without_image_suffix, relative_names(self._dataset)))
        shared = min((name.count("/") for name in names), default=0)
        flattened = [
            _unique(["_".join(name.split("/")[depth:]) for name in names])
            for depth in range(shared + 1)
        ]
        numbers = _unique([_without_zeros(name.rpartition("/")[2]) for name in names])
        return {name: at for table in (*flattened, numbers) for name, at in table.items()}

    @cached_property
    def _stems(self) -> list[str]:
        return file_stems(self._dataset)

    @cached_property
    def _index(self) -> PathIndex:
        return PathIndex(relative_names(self._dataset))


def _unique(names: Sequence[str]) -> dict[str, int]:
    """Each name's position, or AMBIGUOUS if it repeats."""
    table: dict[str, int] = {}
    for position, name in enumerate(names):
        table[name] = AMBIGUOUS if name in table else position
    return table


def _without_zeros(name: str) -> str:
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _or_else(first: Ints, second: Ints) -> Ints:
    return np.where(first >= 0, first, np.where(second == MISSING, first, second))


def _best(readings: list[Reading], evidence: Evidence, rows: Rows, dataset: Dataset) -> Reading:
    conventions = dataset.origin.conventions
    usual = conventions.image_key if conventions and conventions.format == rows.format else None
    leader, *rivals = sorted(readings, key=lambda one: (-one.placed, one.key != (usual or one.key)))
    if not rivals or leader.extends(rivals[0]):
        _check_numbers_are_names(leader, usual, rows, dataset)
        return leader
    [rival] = rivals
    own, other = (evidence.overlaps(reading.positions) for reading in (leader, rival))
    if other.fit > own.fit + _CLEARLY_BETTER_FIT or (
        other.hits and not own.hits and rival.placed == leader.placed
    ):
        return rival
    if rival.placed == leader.placed and not len(own.iou) and not usual and rows.format == "coco":
        raise InputError(
            f"{rows.path}: each image_id could be an id of the dataset's or the number in a "
            "photo's name, and there are no labels to tell which; add each row's file_name"
        )
    return leader


def _check_numbers_are_names(
    reading: Reading, usual: str | None, rows: Rows, dataset: Dataset
) -> None:
    """Without the COCO file that gave them, ids from 1 would pass for the numbers of frames."""
    if (
        rows.format != "coco"
        or dataset.origin.image_ids
        or any(key.file_name for key in rows.images)
    ):
        return
    guessed = [
        (key.id, dataset[position].id)
        for key, position in zip(rows.images, reading.positions.tolist(), strict=True)
        if position >= 0 and (key.id or "").isdecimal()
    ]
    if not guessed or usual == "name" or any(len(sample.truth) for sample in dataset):
        return
    remedy = (
        "if they are a COCO file's ids, give that file as the dataset, or add each row's file_name"
    )
    if usual == "id":
        raise InputError(
            f"{rows.path}: in training, image_id was not the number in a photo's name, so these "
            f"cannot be matched to bare photos; {remedy}"
        )
    if padded := [
        pair for pair in guessed if pair[0] != pair[1] and not dataset.origin.conventions
    ]:
        warnings.warn(
            f"{rows.path}: image ids were matched to file names by number, such as "
            f"{padded[0][0]} to {padded[0][1]}; {remedy}",
            DataWarning,
            stacklevel=6,
        )


def _check_against_chance(reading: Reading, evidence: Evidence, rows: Rows) -> None:
    """Every split and video has an image 1, so a number proves nothing. The boxes must."""
    found = evidence.overlaps(reading.positions)
    if (
        len(found.iou) < _ENOUGH_ROWS
        or reading.placed < _ENOUGH_IMAGES
        or found.hit_rate > _PLAINLY_RIGHT
    ):
        return
    # A wrong image may be any, or a like one near by, such as a later frame of the same video.
    placed = reading.positions >= 0
    own, ranks = np.unique(reading.positions[placed], return_inverse=True)
    by_chance = 0.0
    for others in (np.random.default_rng(0).permutation(own), np.roll(own, 1 + len(own) // 25)):
        moved = reading.positions.copy()
        moved[placed] = others[ranks]
        by_chance = max(by_chance, evidence.overlaps(moved).hit_rate)
    if found.hit_rate <= 1.5 * by_chance + 3 / len(found.iou):
        raise InputError(
            f"{rows.path}: {found.hit_rate:.0%} of its surest boxes lie on objects, and "
            f"{by_chance:.0%} would in other images, so its image numbers seem to be those of "
            "another split or video; if not, check that boxes are in the pixels and the order of "
            "coordinates of their format"
        )
