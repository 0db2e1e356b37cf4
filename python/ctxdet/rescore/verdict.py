"""A fit's answer to "will it help?", in plain words."""

from typing import TYPE_CHECKING

from ctxdet.evaluation.text import points
from ctxdet.evaluation.verdict import Verdict, headline, in_words, is_small

if TYPE_CHECKING:
    from ctxdet.rescore.report import FitReport

# In AP, or as a share of the objects.
_WIDE_INTERVAL = 0.01
_WORTH_AN_OPTION = 0.003
_LITTLE_ROOM = 0.025
_ROOM_FOR_DINOV2 = 0.04  # deep features tend to take a sixth of it or more
_MANY_MISSED = 0.03
_NEARLY_ALL = 0.95  # of the context
_FEW_IMAGES = 200


def verdict(report: "FitReport") -> Verdict | None:
    """None for a model of a release that did not measure its gain."""
    if report.gain is None:
        return None
    gain, (_, before, after) = report.gain.ap50, report.means
    opening = headline("Context", before, after, gain)
    figures = report.tradeoff.sentences() if report.tradeoff else []
    remedies = _remedies(report, is_small(gain))
    if not is_small(gain):
        return Verdict(opening, figures, [], remedies)
    nothing = (
        "Nothing that ctxdet offers. Its scores are still calibrated, and its thresholds hold."
    )
    return Verdict(opening, figures, _reasons(report), remedies or [nothing])


def _reasons(report: "FitReport") -> list[str]:
    (max_recall, before, _), share = report.means, report.settings.get("trust", 1)
    reasons = []
    if max_recall - before < _LITTLE_ROOM:
        reasons.append(
            "The detector's order is nearly the best possible: perfect scores would add only "
            f"{points(max_recall - before)} points."
        )
    if share < _NEARLY_ALL and report.unshrunk_gain:
        reasons.append(
            f"The evidence supports {share:.0%} of the context, so no more is applied. In full, "
            f"it measured {in_words(report.unshrunk_gain.ap50)}."
        )
    if (
        not reasons
        and report.gain
        and report.gain.ap50.value - report.gain.ap50.low > _WIDE_INTERVAL
    ):
        reasons.append("Some classes have too few objects to measure it closely.")
    elif not reasons:
        reasons.append("To these cues, the detector's mistakes look much like its true detections.")
    if 1 - max_recall >= _MANY_MISSED:
        reasons.append(f"{1 - max_recall:.0%} of the objects have no candidate to raise.")
    return reasons


def _remedies(report: "FitReport", gain_is_small: bool) -> list[str]:
    (max_recall, _, after), remedies = report.means, []
    plain, moved, added = report.gain, report.gain_with_moved_boxes, report.gain_with_added_boxes
    curve = report.learning_curve
    if curve and curve.rises:
        remedies.append(
            f"More labels: from half of these images, context learns only {curve.half:.0%} as "
            "much as from all, so the learning curve still rises."
        )
    elif gain_is_small and report.images < _FEW_IMAGES and max_recall - after >= _LITTLE_ROOM:
        remedies.append(f"More labels: {report.images:,} images are too few to learn much from.")
    if plain and moved and moved.coco.value - plain.coco.value >= _WORTH_AN_OPTION:
        remedies.append(f"Moving boxes (--move-boxes): COCO AP then gains {in_words(moved.coco)}.")
    if moved and added and added.ap50.value - moved.ap50.value >= _WORTH_AN_OPTION:
        remedies.append(f"Adding boxes too (--add-boxes): AP50 then gains {in_words(added.ap50)}.")
    if report.cut_at is not None:
        remedies.append(
            f"A lower export threshold: no candidate scores under {report.cut_at:.2g}, so context "
            "has few weak ones to raise."
        )
    if report.could_use_dinov2 and 1 - after >= _ROOM_FOR_DINOV2:
        remedies.append(
            f"DINOv2 is likely to be worth trying (--features dinov2): perfect scores would add "
            f"{points(max_recall - after)} more points, and it can add the "
            f"{1 - max_recall:.0%} of objects that have no candidate."
        )
    return remedies
