"""One self-contained HTML page to decide from."""

import base64
import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

from ctxdet._utils.arrays import Floats
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileKind, FileOutput
from ctxdet._utils.parallel import map_tasks
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.errors import ImageError, InputError, warn_unreadable
from ctxdet.evaluation import Evaluation, compare
from ctxdet.evaluation.comparison import Intervals, ap_intervals
from ctxdet.evaluation.error_kinds import KINDS
from ctxdet.evaluation.metrics import METRICS
from ctxdet.evaluation.precision import Curve
from ctxdet.evaluation.text import ap_table, at_half_iou, points
from ctxdet.evaluation.thresholds import Thresholds
from ctxdet.evaluation.tradeoff import Tradeoff
from ctxdet.evaluation.verdict import Verdict, headline
from ctxdet.io.photos import relative_names
from ctxdet.report import markup
from ctxdet.report.drawing import draw_crop
from ctxdet.report.examples import Example, Gallery, Side, galleries
from ctxdet.report.explorer import explorer
from ctxdet.report.plots import plot_calibration, plot_precision_recall

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ctxdet.rescore import Rescorer

REPORT = FileKind.signed(
    "a report", rb"\A<!doctype html>.{,300}default-src 'none'; img-src data:; style-src"
)

_MOST_CURVES = 100


def write_report(
    path: PathLike,
    dataset: Dataset,
    evaluation: Evaluation,
    baseline: Evaluation | None = None,
    title: str = "Detections",
) -> None:
    """A threshold to move, errors by kind, examples, and AP; each against any `baseline`."""
    FileOutput(path, REPORT).check()
    page = _Page(dataset, evaluation, baseline)
    if baseline is None:
        intervals = ap_intervals(dataset, evaluation)
        verdict = Verdict(f"Mean AP is {points(evaluation.mean_ap)}.", [], [], [])
    else:
        intervals = compare(dataset, baseline, evaluation)
        before, after = (side.mean_ap for side in at_half_iou(page.named).values())
        figures = Tradeoff.of(*page.pooled.values()).sentences()
        verdict = Verdict(headline("The change", before, after, intervals.mean), figures, [], [])
    subtitle = f"{len(dataset):,} images, {len(evaluation.matches.detections):,} detections."
    page.write(path, title, subtitle, verdict, intervals)


def write_fit_report(
    path: PathLike,
    rescorer: "Rescorer",
    dataset: Dataset,
    *,
    precision: float | None = None,
    recall: float | None = None,
    title: str = "Will context help?",
) -> None:
    """The same page from a fit's out-of-fold scores, with its verdict. It needs no other split.

    Args:
        dataset: the one that `rescorer` has just been fitted on.
        precision: a goal for which to list each class's threshold.
        recall: or such a goal.
    """
    FileOutput(path, REPORT).check()
    if (held_out := getattr(rescorer, "held_out_", None)) is None:
        raise InputError("out-of-fold boxes are not saved; write the report right after the fit")
    if not all(map(dataset.has_id, held_out.ids)):
        raise InputError("the report needs the dataset that the rescorer was fitted on")
    before, after = map(Evaluation.at_half_iou, held_out.matches())
    if not after.ap:
        raise InputError("the dataset has no labelled objects of these classes to report on")
    thresholds = None
    if precision is not None or recall is not None:
        thresholds = rescorer.threshold_table(precision, recall)
    dataset = dataset.with_samples(dataset[key] for key in held_out.ids)
    report = rescorer.report_
    subtitle = (
        f"{held_out.images.sum():,} images, {len(held_out.after):,} candidates. Each was scored by "
        "a model that had not seen its image, so these figures are a forecast for new ones."
    )
    verdict = report.verdict
    assert verdict is not None
    page = _Page(dataset, after, before, held_out.moved, thresholds, tuple(report.gain_lines()))
    page.write(path, title, subtitle, verdict, None)


@dataclass(frozen=True)
class _Page:
    dataset: Dataset
    after: Evaluation
    before: Evaluation | None
    moved: Floats | None = None
    thresholds: Thresholds | None = None
    notes: tuple[str, ...] = ()

    @property
    def named(self) -> dict[str, Evaluation]:
        if self.before is None:
            return {"AP": self.after}
        return {"before": self.before, "after": self.after}

    @cached_property
    def pooled(self) -> dict[str, Curve]:
        sides = self.named if self.before else {"detections": self.after}
        return {name: Curve.pooled([*side.curves.values()]) for name, side in sides.items()}

    def write(
        self,
        path: PathLike,
        title: str,
        subtitle: str,
        verdict: Verdict,
        intervals: Intervals | None,
    ) -> None:
        template, script = (
            files("ctxdet.report").joinpath(name).read_text(encoding="utf-8")
            for name in ("page.html", "explorer.js")
        )
        after, before = Side(self.after), Side(self.before) if self.before else None
        sides = {"before": before, "after": after} if before else {"count": after}
        curves = plot_precision_recall(self.named, list(self.after.ap)[:_MOST_CURVES])
        page = Template(template).substitute(
            title=escape(title),
            subtitle=escape(subtitle),
            verdict=_verdict(verdict),
            explorer=explorer(self.pooled),
            thresholds=_thresholds(self.thresholds) if self.thresholds else "",
            errors=_errors(sides),
            galleries="".join(map(self._gallery, galleries(after, before, self.moved))),
            tables=self._tables(intervals),
            calibration=_figure(plot_calibration(self.named), "Calibration curves"),
            curves=_figure(curves, "Precision-recall curves"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        with FileOutput(path, REPORT).open() as file:
            file.write(page.encode(errors="replace"))

    def _tables(self, intervals: Intervals | None) -> str:
        """One for each metric."""
        tables = [(at_half_iou(self.named), intervals)]
        if self.after.metric == "coco":
            tables.append((self.named, None))
        return "".join(
            markup.element("p", f"{METRICS[[*named.values()][-1].metric]}.")
            + markup.table(*ap_table(named, own), 'class="total"')
            for named, own in tables
        ) + markup.bullets(self.notes)

    def _gallery(self, gallery: Gallery) -> str:
        shown = self.dataset.with_samples(self.dataset[own.image] for own in gallery.examples)
        pictures = map_tasks(_picture, list(zip(shown, gallery.examples, strict=True)))
        figures = []
        for own, name, picture in zip(
            gallery.examples, relative_names(shown), pictures, strict=True
        ):
            if isinstance(picture, ImageError):
                warn_unreadable(picture)
                picture = ""
            place = "" if picture else ", at {:.0f}, {:.0f} to {:.0f}, {:.0f}".format(*own.around)
            caption = (
                f"<strong>{escape(own.label)}</strong> {escape(own.text)}<br>{escape(name)}{place}"
            )
            figures.append(f"<figure>{picture}<figcaption>{caption}</figcaption></figure>")
        heading = markup.element("h2", f"{gallery.heading}: {gallery.total:,}")
        note = markup.element("p", gallery.note) if figures else ""
        return f'{heading}{note}<div class="gallery">{"".join(figures)}</div>'


def _verdict(verdict: Verdict) -> str:
    parts = [markup.element("p", text) for text in (verdict.headline, *verdict.figures)]
    for heading, items in verdict.lists().items():
        parts += [markup.element("h3", heading), markup.bullets(items)]
    return "".join(parts)


def _thresholds(thresholds: Thresholds) -> str:
    table = markup.table(["class", "threshold", "precision", "recall"], thresholds.rows())
    return f"<h2>A threshold for each class</h2>{markup.element('p', thresholds.caption)}{table}"


def _errors(sides: Mapping[str, Side]) -> str:
    names = [*(f"{kind}: {meaning}" for kind, meaning in KINDS.items()), "missed objects"]
    counts = zip(names, *(side.error_counts() for side in sides.values()), strict=True)
    rows = [[name, *(f"{count:,}" for count in own)] for name, *own in counts]
    thresholds = " before, and ".join(f"{side.threshold:.3g}" for side in sides.values())
    note = (
        f"At the threshold with the best F1: {thresholds}{' after' * (len(sides) > 1)}. In the "
        "pictures below, a detection is blue, and labelled objects are white."
    )
    return markup.element("p", note) + markup.table(["", *sides], rows)


def _picture(task: tuple[Sample, Example]) -> str | ImageError:
    sample, example = task
    if sample.image is None:
        return ""
    try:
        crop = draw_crop(sample.image, example.around, sample.truth, example.xyxy, example.earlier)
    except ImageError as error:
        return error
    crop.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return markup.image(buffer, "jpeg", f"{example.label} {example.text}")


def _figure(figure: "Figure", text: str) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return markup.image(buffer, "png", text)
