"""What a model's training candidates were like, and how a batch can be plainly unlike them.

A higher threshold, suppression, top-k and a choice of classes or images only remove candidates,
and a harder set only shifts them. So no test compares distributions. Each looks for candidates
where training had none, or for none at all where it had many.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.data.boxes import NORMALISED, look_normalised
from ctxdet.errors import InputError
from ctxdet.rescore.checks.summary import OVERSHOOT, BatchSummary
from ctxdet.rescore.prior import Prior

_ENOUGH_IMAGES = 20  # before a pattern in a batch counts as evidence
_ENOUGH_ROWS = 100  # likewise
_MANY = 0.1  # of a batch's images or rows, beyond training's range: too many for an accident
_UNSEEN_IMAGES = 5  # over the number of training's: the share beyond its range by chance
_UNLIKELY = 1e-6  # a chance that counts as proof

_ROUNDING = 0.01  # by which a probability may leave 0 to 1
_FAR = 10  # standard deviations beyond training's margins, where one score proves another scale
_EASIER = 0.5  # log-odds above training's highest score, which an easier set may reach
_HARDER = 4  # log-odds by which the hardest images or class may lower the sure score
_HARDER_AND_CUT_LOWER = 2.5  # the same, where the threshold is not training's either
_DIVIDED = 0.12  # of training's highest score, which a tenth of the scale cannot reach
_SIGMOID_OF_ONE = 0.7311  # the most that a probability gives through a second sigmoid
_THIN_TAIL = 0.25  # the lowest 5% of scores span this much of the next 45%; at a threshold, 0.1

_SHRUNK = 0.8  # of training's reach, along both axes
_STRAYS = 0.005  # of the boxes, which do not count towards that reach
_USUAL_NMS = 0.5  # an IoU that neighbours reach in any crowd
_LOOSER_NMS = 0.1  # in IoU, beyond training's

_REFIT = "pass scores as they were for training, or fit a model on these"
_FOREIGN = f"so they seem to be another detector's, or already rescored; {_REFIT}"
_MISPLACED = "so they seem to be of resized images, or to mix up xyxy and xywh"
_REFRAME = "give (x0, y0, x1, y1) in the original upright image, and its size as (width, height)"


@dataclass(frozen=True)
class Profile:
    """The defaults refuse least. They are for models that have no record of their training.

    Attributes:
        images: how many had candidates; 0 if there is no record.
        lowest, highest: of the scores.
        sure: the score of a sure candidate; see `_sure_score`.
        within_one: the share of the scores from 0 up that do not exceed 1.
        rows_per_image: in those that have any.
        overlap: the IoU within a class that suppression lets through.
        overshooting: the share of boxes that leave the image on the right or below.
        extent: the box around nearly all boxes, from 0 to 1 within the image.
        rescored: whether they came from another rescorer.
    """

    images: int = 0
    lowest: float = 0.0
    highest: float = 1.0
    sure: float | None = None
    within_one: float = 1.0
    rows_per_image: float = 0.0
    overlap: float = 1.0
    overshooting: float = 0.05
    extent: tuple[float, ...] = (0, 0, 0, 0)
    rescored: bool = False

    @classmethod
    def of(cls, batch: BatchSummary, rescored: bool) -> Self:
        scores, boxes = batch.scores(), batch.boxes()
        return cls(
            batch.images,
            batch.lowest,
            batch.highest,
            _sure_score(scores),
            float((np.sum((scores >= 0) & (scores <= 1)) + 1) / (np.sum(scores >= 0) + 1)),
            batch.rows / batch.images,
            float(np.quantile(batch.overlaps(batch.lowest), 0.99)),
            _overshooting(boxes),
            tuple(_extent(boxes).ravel().tolist()),
            rescored,
        )

    @classmethod
    def guessed(cls, prior: Prior) -> Self:
        """From the mean and deviation of margins, which every model has."""
        if prior.probabilities:
            return cls()
        reach = _FAR * prior.deviation
        return cls(
            lowest=prior.mean - reach,
            highest=prior.mean + reach,
            within_one=0.5 if prior.deviation > 1 else 1.0,
        )

    def check(self, batch: BatchSummary, prior: Prior) -> None:
        """Raises if the batch is plainly unlike training's, with the cause and the remedy."""
        if not batch.rows:
            return
        fault = self._wrong_units(batch, prior)
        if not fault and batch.images >= _ENOUGH_IMAGES:
            fault = self._wrong_frame(batch)
            if not fault and self.images:
                fault = (
                    self._squeezed_scores(batch, prior)
                    or self._wrong_scores(batch, prior)
                    or self._wrong_suppression(batch)
                )
        if fault:
            raise InputError(f"{fault}. To rescore them regardless, pass check=False or --no-check")

    def _wrong_units(self, batch: BatchSummary, prior: Prior) -> str | None:
        """What even one image can prove."""
        if batch.rescored and not self.rescored:
            return "these detections are already rescored; pass the detector's own"
        if prior.probabilities:
            off_scale = batch.lowest < -_ROUNDING or batch.highest > 1 + _ROUNDING
        else:
            beyond = max(self.lowest - batch.lowest, batch.highest - self.highest)
            # An image's scores rise and fall together, so they count as only a few draws.
            chance = self.within_one ** min(batch.rows, batch.images + 2)
            off_scale = beyond > _FAR * prior.deviation or (
                batch.lowest >= 0 and batch.highest <= 1 and chance < _UNLIKELY
            )
        if off_scale:
            fitted = (
                "scores from 0 to 1" if prior.probabilities else f"raw scores near {prior.mean:.3g}"
            )
            return (
                f"the scores run from {batch.lowest:.3g} to {batch.highest:.3g}, but the model was "
                f"fitted on {fitted}, so they are on another scale; {_REFIT}"
            )
        boxes = (found.xyxy for _, found in batch.sample)
        if look_normalised(batch.farthest, boxes, max(batch.sample[0][0])):
            return NORMALISED
        if batch.transposed > _MANY * batch.images and (batch.outside or not self.overshooting):
            return (
                "the boxes leave the image, and would fit if its width and height were swapped; "
                + _REFRAME
            )
        if batch.outside > _MANY * batch.images:
            return f"boxes lie wholly outside the image, {_MISPLACED}; {_REFRAME}"
        return None

    def _wrong_frame(self, batch: BatchSummary) -> str | None:
        boxes = batch.boxes()
        # A detector that does not clip its boxes overshoots on the left and above too.
        expected = max(self.overshooting, _overshooting(1 - boxes[:, [2, 3, 0, 1]]))
        if (share := _overshooting(boxes)) > _MANY / 2 + 2 * expected:
            return f"{share:.0%} of the boxes leave their images, {_MISPLACED}; {_REFRAME}"
        (start, end), (usual_start, usual_end) = _extent(boxes), np.reshape(self.extent, (2, 2))
        # Shrinking pulls boxes into the corner. Another view may leave any part empty.
        if (start <= usual_start + _MANY).all() and (end < _SHRUNK * usual_end).all():
            return (
                f"the boxes keep to the left {end[0]:.0%} and top {end[1]:.0%} of their images, "
                f"so they seem to be of resized images; {_REFRAME}"
            )
        return None

    def _squeezed_scores(self, batch: BatchSummary, prior: Prior) -> str | None:
        """A threshold or a harder set leaves fewer rows. Another scale leaves them all."""
        if batch.rows < _ENOUGH_ROWS:
            return None
        has_all_rows = batch.rows / batch.images > _SHRUNK * self.rows_per_image
        bottom = 0 if prior.probabilities else self.lowest
        is_divided = batch.highest - bottom < _DIVIDED * (self.highest - bottom) and (
            has_all_rows or np.mean(batch.scores() < self.lowest) > 0.5
        )
        is_squashed = (
            has_all_rows
            and self.lowest < 0.5 <= batch.lowest
            and batch.highest <= _SIGMOID_OF_ONE < self.highest
        )
        if is_divided or is_squashed:
            return (
                f"the scores run from {batch.lowest:.3g} to {batch.highest:.3g}, and training's "
                f"from {self.lowest:.3g} to {self.highest:.3g}, so they are on another scale; "
                + _REFIT
            )
        return None

    def _wrong_scores(self, batch: BatchSummary, prior: Prior) -> str | None:
        scores, by_chance = batch.scores(), _UNSEEN_IMAGES / self.images
        odds = prior.log_odds(scores)
        # Near 0 and 1, rounding moves log-odds without bound, so each test gives its benefit.
        slack = _rounding(scores)
        bests = prior.log_odds(np.array([found.scores.max() - slack for _, found in batch.sample]))
        [highest] = prior.log_odds(np.array([self.highest]))
        # Of all images, since a high threshold leaves only those with high scores.
        above = np.mean(bests > highest + _EASIER) * batch.images / len(batch.counts)
        if above > _MANY + by_chance:
            return (
                f"{above:.0%} of the images have scores well above training's highest, "
                f"{self.highest:.3g}, {_FOREIGN}"
            )
        below = np.mean(scores + slack < self.lowest)
        cut_lower = len(scores) >= _ENOUGH_ROWS and below > _MANY / 2 + by_chance
        if cut_lower:
            # A lower threshold adds rows, ends them abruptly, and leaves the high scores alone.
            least, weak, median = np.quantile(odds, [0, 0.05, 0.5])
            thin_tail = weak - least > _THIN_TAIL * (median - weak)
            no_more_rows = batch.rows / batch.images < (1 + below + _MANY) * self.rows_per_image
            if (thin_tail and no_more_rows) or (not prior.probabilities and odds.max() < 0):
                return (
                    f"{below:.0%} of the scores are below training's lowest, {self.lowest:.3g}, "
                    + _FOREIGN
                )
        if prior.probabilities and self.sure and (sure := _sure_score(scores)):
            usual, given = prior.log_odds(
                np.array([self.sure - _rounding(np.array([self.sure, self.lowest])), sure + slack])
            )
            if usual - given > (_HARDER_AND_CUT_LOWER if cut_lower else _HARDER):
                return (
                    f"sure candidates score {sure:.4g}, and {self.sure:.4g} in training, {_FOREIGN}"
                )
        return None

    def _wrong_suppression(self, batch: BatchSummary) -> str | None:
        limit, overlaps = max(self.overlap, _USUAL_NMS) + _LOOSER_NMS, batch.overlaps(self.lowest)
        if len(overlaps) >= _ENOUGH_ROWS and (share := np.mean(overlaps > limit)) > _MANY:
            return (
                f"{share:.0%} of the boxes overlap a stronger one by an IoU above {limit:.2f}, and "
                "next to none did in training, so they seem to be another detector's; suppress "
                "them as for training, or fit a model on these"
            )
        return None


def _rounding(scores: Floats) -> float:
    """The most by which rounding to a few decimals may have moved these scores."""
    decimals = (n for n in range(1, 5) if np.allclose(scores, scores.round(n), rtol=0, atol=1e-7))
    return next((0.5 * 10.0**-n for n in decimals), 0.0)


def _sure_score(scores: Floats) -> float | None:
    """The top tenth of probabilities above a half starts here. Weak candidates cannot move it."""
    likely = scores[scores > 0.5]
    return float(np.quantile(likely, 0.9)) if len(likely) >= _ENOUGH_ROWS else None


def _overshooting(boxes: Floats) -> float:
    return float(np.mean(boxes[:, 2:].max(axis=1) > OVERSHOOT))


def _extent(boxes: Floats) -> Floats:
    start, end = np.quantile(boxes[:, :2], _STRAYS, 0), np.quantile(boxes[:, 2:], 1 - _STRAYS, 0)
    return np.clip([start, end], 0, 1)
