"""Which of the dataset's images each row means."""

import re
import warnings
from typing import Literal, NamedTuple

import numpy as np

from ctxdet._utils.arrays import Ints
from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset
from ctxdet.errors import DataWarning, InputError
from ctxdet.io.alignment.evidence import Evidence
from ctxdet.io.alignment.readings import Reading, possible_readings
from ctxdet.io.paths import AMBIGUOUS, MISSING
from ctxdet.io.photos import relative_names
from ctxdet.io.rows import Rows

_ENDS_IN_NUMBER = re.compile(r".*\d(\.[a-z]+)?", re.IGNORECASE)
_CLEARLY_BETTER_FIT = 2.0  # about three more objects found
_ENOUGH_ROWS, _ENOUGH_IMAGES = 30, 10  # before missing the objects is more than bad luck
_CONVINCING_HITS = 0.25  # as a share of the surest boxes; a still camera gets as many in any frame
# Hits must exceed a multiple of chance, and some more. Perhaps only one of a stock detector's
# classes is labelled, so each is tested too, and so many tests take a wider margin.
_TIMES_CHANCE, _MORE_HITS = 1.5, 3
_TIMES_CHANCE_IN_CLASS, _MORE_HITS_IN_CLASS = 2, 8


class ImageMatch(NamedTuple):
    """`key` is what images go by; None if ids and names agree."""

    positions: Ints
    key: Literal["id", "name"] | None
    evidence: Evidence


def match_images(rows: Rows, dataset: Dataset) -> ImageMatch:
    readings = possible_readings(keys := rows.images, rows.format, dataset)
    placed = np.any([reading.positions >= 0 for reading in readings], axis=0)
    evidence = Evidence(rows, dataset, placed)
    best = _best(readings, evidence, rows, dataset)
    names = [key.text for key in keys]
    if unclear := [names[index] for index in np.flatnonzero(best.positions == AMBIGUOUS)]:
        raise InputError(
            f"{rows.path}: image names repeat, so it is unclear which images these are: "
            f"{listing(list(dict.fromkeys(unclear)), 3)}; give one split or video at a time, or "
            "name each image with its folder"
        )
    strangers = [names[index] for index in np.flatnonzero(best.positions == MISSING)]
    if strangers and not best.placed:
        has_splits = len(dataset.origin.splits) > 1
        advice = "give --split" if has_splits else "are they from another split?"
        raise InputError(
            f"{rows.path}: none of its images ({listing(strangers, 3)}) is in the dataset "
            f"({listing(relative_names(dataset), 3)}); {advice}"
        )
    by_stated_id = best.key == "id" and dataset.origin.image_ids
    if by_stated_id or all(map(_ENDS_IN_NUMBER.fullmatch, names)):
        _check_against_chance(best, evidence, rows)
    if strangers:
        warnings.warn(
            f"{rows.path}: {len(strangers):,} of its {len(names):,} images are not in the dataset "
            f"({listing(strangers, 3)}), so their rows are not evaluated or rescored; is this the "
            "right split?",
            DataWarning,
            stacklevel=5,
        )
    agree = len(readings) > 1 and np.array_equal(readings[0].positions, readings[1].positions)
    return ImageMatch(best.positions, None if agree else best.key, evidence)


def _best(readings: list[Reading], evidence: Evidence, rows: Rows, dataset: Dataset) -> Reading:
    conventions = dataset.origin.conventions
    usual = conventions.image_key if conventions and conventions.format == rows.format else None
    leader, *rivals = sorted(readings, key=lambda reading: (-reading.placed, reading.key != usual))
    if not rivals or leader.extends(rivals[0]):
        _check_numbers_are_names(leader, usual, rows, dataset)
        return leader
    [rival] = rivals
    own, other = (evidence.overlaps(reading.positions) for reading in (leader, rival))
    is_as_complete = rival.placed == leader.placed
    if other.fit > own.fit + _CLEARLY_BETTER_FIT or (is_as_complete and other.fit and not own.fit):
        return rival
    if is_as_complete and not len(own.iou) and not usual and rows.format == "coco":
        raise InputError(
            f"{rows.path}: each image_id could be an id of the dataset's or the number in a "
            "photo's name, and there are no labels to tell which; add each row's file_name"
        )
    return leader


def _check_numbers_are_names(
    reading: Reading, usual: str | None, rows: Rows, dataset: Dataset
) -> None:
    """Without the COCO file that gave them, ids from 1 would pass for the numbers of frames."""
    keys = rows.images
    if rows.format != "coco" or dataset.origin.image_ids or any(key.file_name for key in keys):
        return
    guessed = [
        (key.text, dataset[position].id)
        for key, position in zip(keys, reading.positions.tolist(), strict=True)
        if position >= 0 and key.text.isdecimal()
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
    padded = [(number, name) for number, name in guessed if number != name]
    if padded and not dataset.origin.conventions:
        warnings.warn(
            f"{rows.path}: image ids were matched to file names by number, such as "
            f"{padded[0][0]} to {padded[0][1]}; {remedy}",
            DataWarning,
            stacklevel=6,
        )


def _check_against_chance(reading: Reading, evidence: Evidence, rows: Rows) -> None:
    """Every split and video has an image 1, so a number proves nothing. The boxes must."""
    tries, hits = evidence.overlaps(reading.positions).tries_and_hits(len(rows.labels))
    if tries.sum() < _ENOUGH_ROWS or reading.placed < _ENOUGH_IMAGES:
        return
    if hits[tries.argmax()] > _CONVINCING_HITS * tries.max():
        return
    shuffled, placed = reading.positions.copy(), reading.positions >= 0
    shuffled[placed] = np.random.default_rng(0).permutation(shuffled[placed])
    other_tries, other_hits = evidence.overlaps(shuffled).tries_and_hits(len(rows.labels))
    by_chance = tries * other_hits / np.maximum(other_tries, 1)
    in_class = hits > _TIMES_CHANCE_IN_CLASS * by_chance + _MORE_HITS_IN_CLASS
    if hits.sum() <= _TIMES_CHANCE * by_chance.sum() + _MORE_HITS and not in_class.any():
        raise InputError(
            f"{rows.path}: {hits.sum() / tries.sum():.0%} of its surest boxes lie on objects, and "
            f"{by_chance.sum() / tries.sum():.0%} would in other images, so its image numbers seem "
            "to be those of another split or video; if not, check that boxes are in the pixels and "
            "the order of coordinates of their format"
        )
