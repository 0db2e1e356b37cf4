"""Noticing a dataset whose labelling was not finished.

Labels cannot prove it, but a detector that is right wherever there are labels is a witness: its
sure detections on nothing then gather in the images that have none.
"""

import warnings

import numpy as np

from ctxdet._utils.arrays import Bools, Ints
from ctxdet.data.dataset import Dataset
from ctxdet.errors import DataWarning
from ctxdet.evaluation.matching import MATCH_IOU, TRUE, Matches

_ENOUGH_TRUE = 10  # detections of a class, to tell what a true one scores
_ENOUGH_IMAGES = 15  # with labels and without, to compare the two
_FEW_LABELLED = 0.45  # of the images; in a fuller dataset, the rest may just be its hard negatives
_TRUSTED_PRECISION = 0.8  # of its sure detections, in the images that have labels of it
# Of the images with sure detections, the shares that a finished dataset leaves without any label,
# and without one of the class. VOC and COCO skip up to a quarter of their tables and plants.
_USUALLY_EMPTY, _USUALLY_SKIPPED = 0.05, 0.25
_STANDARD_ERRORS = 3.5  # above such a share; it is high since every class is tested
_ERRORS_OF_EXCESS = 2.5  # for the one test of all classes together
_FOOLED = 0.3  # the share of true background images on which a detector may be sure
_NAMED = 3  # images or classes in a message


def warn_of_missing_labels(dataset: Dataset, matches: Matches) -> None:
    """Warns of images that seem to lack all their labels, or else those of some classes."""
    found, truths = matches.detections, matches.truths
    image = found.image
    # A detection on an object of another class is a confusion, and shows no missing label.
    on_nothing = (matches.iou_with_any_class < MATCH_IOU) & ~matches.ignored
    true = matches.outcomes() == TRUE
    confirmed, stray, is_sure = np.zeros((3, len(true)), dtype=bool)
    for label in np.flatnonzero(np.bincount(found.label[true]) >= _ENOUGH_TRUE):
        rows = np.flatnonzero(found.label == label)
        sure = rows[found.scores[rows] >= np.median(found.scores[rows[true[rows]]])]
        has_class = np.isin(image[sure], truths.image[truths.label == label])
        is_sure[sure] = True
        if np.mean(~on_nothing[sure[has_class]]) >= _TRUSTED_PRECISION:
            confirmed[sure[has_class]] = stray[sure[on_nothing[sure] & ~has_class]] = True

    in_empty = ~np.isin(image, truths.image)
    if _look_labelled(len(dataset), matches, is_sure, is_sure & on_nothing):
        _warn(dataset, np.unique(image[is_sure & in_empty]), "no labels")
        return
    suspects = np.unique(image[stray & in_empty])
    if len(suspects) <= _FOOLED * (len(dataset) - len(np.unique(truths.image))):
        stray &= ~in_empty
    elif _too_many(suspects, image[confirmed], _USUALLY_EMPTY):
        _warn(dataset, suspects, "no labels")
        return

    confirmed_images, confirmed_labels = image[confirmed], found.label[confirmed]
    by_class = {}
    for label in np.unique(found.label[stray]):
        suspects = np.unique(image[stray & (found.label == label)])
        if _too_many(suspects, confirmed_images[confirmed_labels == label], _USUALLY_SKIPPED):
            by_class[found.classes[label]] = suspects
    if by_class:
        names = [*by_class][:_NAMED] + ["others"] * (len(by_class) > _NAMED)
        suspects = np.unique(np.concatenate([*by_class.values()]))
        _warn(dataset, suspects, f"no labels of the class {' or '.join(names)}")


def _look_labelled(image_count: int, matches: Matches, sure: Bools, astray: Bools) -> bool:
    """Whether images without labels hold about as many sure detections as those with them.

    Background would hold only the false ones, so even a weak detector shows this.
    """
    labelled = np.bincount(matches.truths.image, minlength=image_count) > 0
    if min(labelled.sum(), (~labelled).sum()) < _ENOUGH_IMAGES or labelled.mean() > _FEW_LABELLED:
        return False
    all_sure, false = (
        np.bincount(matches.detections.image[rows], minlength=image_count)
        for rows in (sure, astray)
    )
    excess = all_sure[~labelled].mean() - false[labelled].mean()
    error = np.sqrt(
        all_sure[~labelled].var() / (~labelled).sum() + false[labelled].var() / labelled.sum()
    )
    return bool(excess > max(_ERRORS_OF_EXCESS * error, 0.5 * (all_sure - false)[labelled].mean()))


def _too_many(suspects: Ints, confirmed: Ints, usual_share: float) -> bool:
    """A binomial test on the images that seem to lack labels, and those that have them."""
    expected = usual_share * (len(suspects) + len(np.unique(confirmed)))
    return len(suspects) - 1 > expected + _STANDARD_ERRORS * (expected * (1 - usual_share)) ** 0.5


def _warn(dataset: Dataset, suspects: Ints, lack: str) -> None:
    names = ", ".join(dataset[int(image)].path_name for image in suspects[:_NAMED])
    warnings.warn(
        f"{len(suspects):,} images, such as {names}, have {lack}, yet hold sure detections as "
        "labelled images do. If their labels are unfinished, finish them or "
        "leave those images out: their objects count as false detections",
        DataWarning,
        stacklevel=4,
    )
