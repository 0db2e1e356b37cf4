"""Which detections and objects a report shows, and how many errors of each kind there are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Bools, Floats, Ints, ranking
from ctxdet.data.boxes import paired_iou
from ctxdet.data.tables import DetectionTable, TruthTable
from ctxdet.evaluation import Evaluation
from ctxdet.evaluation.error_kinds import BACKGROUND, KINDS, WRONG_CLASS, error_kinds
from ctxdet.evaluation.matching import MATCH_IOU, TRUE, Matches
from ctxdet.evaluation.operating_point import operating_point

_SHOWN = 12
_SAME_BOX = 0.99  # as an IoU
_TIGHTER = 0.02  # in IoU, for a move to show
_SURE = 0.5  # the quantile of the true detections' scores


class Example(NamedTuple):
    """`xyxy` is None for an object that was missed, and `earlier` is where the box was before."""

    image: int
    label: str
    text: str
    around: Floats
    xyxy: Floats | None
    earlier: Floats | None = None


class Gallery(NamedTuple):
    heading: str
    note: str
    total: int
    examples: list[Example]


@dataclass(frozen=True)
class Side:
    """An evaluation at the threshold with its best F1."""

    evaluation: Evaluation

    @property
    def matches(self) -> Matches:
        return self.evaluation.matches

    @property
    def table(self) -> DetectionTable:
        return self.matches.detections

    @cached_property
    def threshold(self) -> float:
        return operating_point(list(self.evaluation.curves.values())).threshold

    @cached_property
    def kept(self) -> Bools:
        has_objects = np.isin([*self.table.classes, ""], list(self.evaluation.curves))
        return (self.table.scores >= self.threshold) & has_objects[self.table.label]

    @cached_property
    def true(self) -> Bools:
        return self.matches.outcomes() == TRUE

    @cached_property
    def kinds(self) -> Ints:
        return error_kinds(self.matches)

    @cached_property
    def false_alarms(self) -> Bools:
        return self.kept & (self.kinds >= 0)

    @cached_property
    def missed(self) -> Bools:
        """For each row of the truths."""
        missed = (self.matches.truths.label >= 0) & ~self.matches.truths.ignored
        missed[self.matches.nearest[self.kept & self.true]] = False
        return missed

    def error_counts(self) -> list[int]:
        """For each of `KINDS`, and then the objects missed."""
        counts = np.bincount(self.kinds[self.false_alarms], minlength=len(KINDS))
        return [*counts.tolist(), int(self.missed.sum())]

    def example(self, row: int, text: str, xyxy: Floats | None = None) -> Example:
        """`xyxy` is where the box moved to."""
        table, own = self.table, self.table.xyxy[row]
        shown = (own, None) if xyxy is None else (xyxy, own)
        return Example(int(table.image[row]), table.classes[table.label[row]], text, own, *shown)

    def kind(self, row: int) -> str:
        return [*KINDS][self.kinds[row]]


def galleries(after: Side, before: Side | None, moved: Floats | None) -> Iterator[Gallery]:
    """`moved` has each of `before`'s boxes as it would be moved, if `after` has them unmoved."""
    scores = after.table.scores
    is_sure = scores >= np.quantile(scores[after.true] if after.true.any() else [np.inf], _SURE)
    if before is not None:
        partners = _partners(before.table, after.table)
        yield from _changes(before, after, partners)
        if moved is None:
            moved = np.vstack([after.table.xyxy, np.zeros(4)])[partners]
            moved[partners < 0] = before.table.xyxy[partners < 0]
        if (tightened := _tightened(before, moved)).total:
            yield tightened

    suspects = after.false_alarms & is_sure & np.isin(after.kinds, (BACKGROUND, WRONG_CLASS))
    for heading, note, chosen in (
        (
            "False alarms that remain" if before else "False alarms",
            "The surest first.",
            after.false_alarms & ~suspects,
        ),
        (
            "Likely labelling mistakes",
            "As sure as most true detections, yet with no label there, or another class's.",
            suspects,
        ),
    ):
        rows = _best(chosen, scores, after.table.image)
        examples = [after.example(row, f"{scores[row]:.2f}, {after.kind(row)}") for row in rows]
        yield Gallery(heading, note, int(chosen.sum()), examples)
    yield _missed(after, "Objects still missed" if before else "Objects missed")


def _changes(before: Side, after: Side, partners: Ints) -> Iterator[Gallery]:
    old, new = before.table.scores, np.append(after.table.scores, np.nan)[partners]
    removed = before.false_alarms & ~np.append(after.kept, False)[partners]
    examples = [
        before.example(row, f"{_change(old[row], new[row])}, {before.kind(row)}")
        for row in _best(removed, old, before.table.image)
    ]
    note = "They passed the threshold before, and do not after."
    yield Gallery("False alarms removed", note, int(removed.sum()), examples)

    earlier = np.full(len(after.table) + 1, np.nan)
    earlier[partners] = old
    recovered = after.kept & after.true & np.append(before.missed, False)[after.matches.nearest]
    examples = [
        after.example(row, _change(earlier[row], after.table.scores[row]))
        for row in _best(recovered, after.table.scores, after.table.image)
    ]
    yield Gallery(
        "Objects recovered", "Missed before, and found after.", int(recovered.sum()), examples
    )


def _tightened(before: Side, moved: Floats) -> Gallery:
    rows = np.flatnonzero(before.kept & before.true)
    old, new = before.matches.iou, before.matches.iou.copy()
    new[rows] = paired_iou(moved[rows], before.matches.truths.xyxy[before.matches.nearest[rows]])
    tighter, looser = new > old + _TIGHTER, new < old - _TIGHTER
    examples = [
        before.example(row, f"IoU {_change(old[row], new[row])}", moved[row])
        for row in _best(tighter, new - old, before.table.image)
    ]
    note = (
        f"True boxes whose IoU rose by over {_TIGHTER}; that of {looser.sum():,} fell as much. "
        "Orange is where each was."
    )
    return Gallery("Boxes moved closer", note, int(tighter.sum()), examples)


def _missed(side: Side, heading: str) -> Gallery:
    truths, best = side.matches.truths, np.full(len(side.matches.truths), -np.inf)
    best[side.matches.nearest[side.true]] = side.table.scores[side.true]
    sides = truths.xyxy[:, 2:] - truths.xyxy[:, :2]
    examples = []
    for row in _best(side.missed, sides.min(axis=1), truths.image):
        text = f"scores {best[row]:.2f}" if np.isfinite(best[row]) else "has no candidate"
        label = truths.classes[truths.label[row]]
        examples.append(Example(int(truths.image[row]), label, text, truths.xyxy[row], None))
    return Gallery(heading, "The largest first.", int(side.missed.sum()), examples)


def _change(old: float, new: float) -> str:
    return " → ".join("absent" if np.isnan(value) else f"{value:.2f}" for value in (old, new))


def _best(chosen: Bools, merits: Floats, images: Ints) -> list[int]:
    """The first few of the chosen rows, with one from each image."""
    rows = np.flatnonzero(chosen)
    rows = rows[ranking(merits[rows])]
    return rows[np.sort(np.unique(images[rows], return_index=True)[1])[:_SHOWN]].tolist()


def _partners(before: DetectionTable, after: DetectionTable) -> Ints:
    """For each of `before`'s rows, that of `after` with the same box, perhaps moved; or -1."""
    unflagged = np.zeros(len(after), dtype=bool)
    columns = (after.classes, after.image_count, after.image, after.label, after.xyxy)
    nearest = Matches.of(before, TruthTable(*columns, unflagged, unflagged, after.scores))
    partners = np.where(nearest.on_object, nearest.nearest, -1)
    # A box that moved may now lie nearer its neighbour's old place. Rescoring keeps the order.
    in_order, ious = _in_order(before, after), np.zeros(len(before))
    known = np.flatnonzero(in_order >= 0)
    with np.errstate(invalid="ignore"):
        ious[known] = paired_iou(before.xyxy[known], after.xyxy[in_order[known]])
    is_same = ious >= np.where(nearest.iou < _SAME_BOX, MATCH_IOU, _SAME_BOX)
    return np.where(is_same, in_order, partners)


def _in_order(before: DetectionTable, after: DetectionTable) -> Ints:
    """Pairs the n-th row of a class in an image with the n-th."""
    old, new = (own.image * (len(own.classes) + 1) + own.label + 1 for own in (before, after))
    old_order, new_order = np.argsort(old, kind="stable"), np.argsort(new, kind="stable")
    old, new = old[old_order], new[new_order]
    places = np.searchsorted(new, old) + np.arange(len(old)) - np.searchsorted(old, old)
    exists = places < np.searchsorted(new, old, side="right")
    partners = np.full(len(old), -1)
    partners[old_order[exists]] = new_order[places[exists]]
    return partners
