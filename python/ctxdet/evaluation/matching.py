"""Which detections are true, by the VOC rules, for a whole dataset at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet.data.dataset import Annotations, Dataset
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError

TRUE, FALSE, IGNORED = 1, 0, -1
MATCH_IOU = 0.5


@dataclass(frozen=True)
class Table:
    """Boxes of many images as flat columns. `label` is a position in a list of classes, or -1."""

    image: Ints
    label: Ints
    xyxy: Floats


@dataclass(frozen=True)
class Truths(Table):
    difficult: Bools
    crowd: Bools
    area: Floats


@dataclass(frozen=True)
class Matches(Table):
    """A dataset's detections, image by image, each with the true object that it would claim.

    Claims depend on the boxes alone, so they serve for any scores.

    Attributes:
        claim: a row of `truths`; -1 for none.
        overlap: the IoU with the nearest true object of the same class.
        ignored: whether it lies on a difficult object or in a crowd.
    """

    scores: Floats
    claim: Ints
    overlap: Floats
    ignored: Bools
    truths: Truths
    classes: tuple[str, ...]

    def outcomes(self, order: Ints | None = None) -> Ints:
        """TRUE for each object's first claimant, else FALSE or IGNORED.

        `order` ranks the detections; by default their scores do.
        """
        order = ranking(self.scores) if order is None else order
        claimants = order[((self.claim >= 0) & ~self.ignored)[order]]
        firsts = np.full(self.claim.max(initial=-1) + 1, len(order))
        np.minimum.at(firsts, self.claim[claimants], np.arange(len(claimants)))
        outcomes = np.where(self.ignored, IGNORED, FALSE)
        outcomes[claimants[firsts[firsts < len(order)]]] = TRUE
        return outcomes

    def objects_by_image(self, label: int, image_count: int = 0) -> Ints:
        """How many objects of the class a detector should find in each image."""
        truths = self.truths
        wanted = (truths.label == label) & ~truths.difficult & ~truths.crowd
        return np.bincount(truths.image[wanted], minlength=image_count)


def ranking(scores: Floats) -> Ints:
    """Positions from the highest score down. Ties keep their order."""
    # NumPy's unstable sorts use vector instructions, so two of them beat one stable sort.
    order = np.argsort(-scores)
    ranked = scores[order]
    if (falls := ranked[1:] != ranked[:-1]).all():
        return order
    order[1:] += np.cumsum(falls) << 32
    order.sort()
    return order & (2**32 - 1)


def check_ids(dataset: Dataset, detections: Mapping[str, Detections]) -> None:
    if detections and dataset and not any(key in detections for key in dataset.ids):
        raise InputError(
            f"no image of the detections (such as {next(iter(detections))!r}) is in the dataset "
            f"(such as {dataset[0].id!r}); are they from another split?"
        )


def match(
    dataset: Dataset, detections: Mapping[str, Detections], classes: Sequence[str]
) -> Matches:
    """Matches the detections of the dataset's images. Those of other images are left out."""
    if not len(dataset):
        raise InputError("the dataset has no images")
    check_ids(dataset, detections)
    nothing = Detections.empty()
    found = [detections.get(key, nothing) for key in dataset.ids]
    image, label, xyxy, scores = _columns(found, classes, "scores")
    boxes = Table(image, label, xyxy)
    truths = Truths(
        *_columns([one.truth for one in dataset], classes, "difficult", "crowd", "area")
    )

    nearest, overlap = nearest_truths(boxes, truths, ~truths.crowd)
    claim = np.where(overlap >= MATCH_IOU, nearest, -1)
    ignored = np.append(truths.difficult, False)[claim]
    if truths.crowd.any():
        _, covered = nearest_truths(boxes, truths, truths.crowd, within=True)
        ignored |= (claim < 0) & (covered >= MATCH_IOU)
    return Matches(image, label, xyxy, scores, claim, overlap, ignored, truths, tuple(classes))


def nearest_truths(
    boxes: Table, truths: Table, eligible: Bools, *, within: bool = False
) -> tuple[Ints, Floats]:
    """For each box, the eligible truth of its image and class with the highest IoU, and that IoU.

    With `within`, the overlap is the share of the box that the truth covers.
    """
    rows = np.flatnonzero(eligible & (truths.label >= 0))
    nearest, overlap = _core.nearest_truths(
        (boxes.xyxy, boxes.image, boxes.label),
        (truths.xyxy[rows], truths.image[rows], truths.label[rows]),
        within,
    )
    return np.append(rows, -1)[nearest], overlap


def _columns(
    parts: Sequence[Detections | Annotations], classes: Sequence[str], *names: str
) -> list[Array]:
    labels, *columns = (
        np.concatenate(list(map(attrgetter(name), parts))) for name in ("labels", "xyxy", *names)
    )
    image = np.repeat(np.arange(len(parts)), [len(part.xyxy) for part in parts])
    return [image, _core.label_positions(labels, classes), *columns]
