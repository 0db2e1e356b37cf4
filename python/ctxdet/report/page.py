"""One self-contained HTML page about an evaluation. All that comes from users is escaped."""

import base64
import io
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ctxdet._utils.arrays import Ints, ranking
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileKind, FileOutput
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import Detections
from ctxdet.data.tables import DetectionTable
from ctxdet.errors import ImageError, warn_unreadable
from ctxdet.evaluation import Evaluation, compare
from ctxdet.evaluation.comparison import Estimate, Intervals, ap_intervals
from ctxdet.evaluation.matching import FALSE, IGNORED, TRUE, Matches
from ctxdet.evaluation.metrics import METRICS
from ctxdet.evaluation.text import points, with_interval
from ctxdet.report.drawing import draw_boxes
from ctxdet.report.plots import plot_calibration, plot_precision_recall

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT = FileKind.signed(
    "a report", rb"\A<!doctype html>.{,300}default-src 'none'; img-src data:; style-src"
)

_PICTURES = 8
_MOST_CURVES = 100
_OUTCOMES = {TRUE: "true", FALSE: "false", IGNORED: "on a difficult object or crowd"}


class _Gallery(NamedTuple):
    heading: str
    rows: Ints  # of the evaluation's matches
    earlier: np.ndarray | None = None  # every row's score in the baseline


def write_report(
    path: PathLike,
    dataset: Dataset,
    evaluation: Evaluation,
    baseline: Evaluation | None = None,
    title: str = "Detections",
) -> None:
    """AP with intervals, curves, and the detections that moved most against `baseline`.

    Without a baseline, the pictures are of the surest true and false detections.
    """
    (output := FileOutput(path, REPORT)).check()
    named = {"AP": evaluation} if baseline is None else {"before": baseline, "after": evaluation}
    comparison = None if baseline is None else compare(dataset, baseline, evaluation)
    means = " → ".join(points(side.mean_ap) for side in named.values())
    intervals = comparison or ap_intervals(dataset, evaluation)
    page = Template(
        files("ctxdet.report").joinpath("page.html").read_text(encoding="utf-8")
    ).substitute(
        title=escape(title),
        subtitle=f"{len(dataset):,} images, {len(evaluation.matches.detections):,} detections. "
        f"{METRICS[evaluation.metric]}.",
        headline=f"Mean AP {means}",
        table_note="Intervals hold 95% of resamples of the images.",
        table=_table(named, intervals, gains=comparison is not None),
        calibration=_figure(plot_calibration(named), "Calibration curves"),
        curves=_figure(
            plot_precision_recall(named, list(evaluation.ap)[:_MOST_CURVES]),
            "Precision-recall curves",
        ),
        galleries="".join(
            _render(gallery, dataset, evaluation.matches)
            for gallery in _galleries(evaluation, baseline)
        ),
    )
    with output.open() as file:
        file.write(page.encode(errors="replace"))


def _table(named: dict[str, Evaluation], intervals: Intervals, gains: bool) -> str:
    def row(name: str, values: list[float], interval: Estimate) -> str:
        shade = "up" if gains and interval.low > 0 else "down" if interval.high < 0 else ""
        cells = "".join(f"<td>{points(value)}</td>" for value in values)
        figures = with_interval(interval, "+" if gains else "")
        return f'<tr><td>{escape(name)}</td>{cells}<td class="{shade}">{figures}</td></tr>'

    rows = [
        row(name, [side.ap[name] for side in named.values()], own)
        for name, own in intervals.by_class.items()
    ]
    rows.append(row("mean", [side.mean_ap for side in named.values()], intervals.mean))
    loose = " at IoU 0.5" if any(side.metric == "coco" for side in named.values()) else ""
    headings = "".join(
        f"<th>{text}</th>" for text in ("class", *named, ("gain" if gains else "interval") + loose)
    )
    return f"<table><thead><tr>{headings}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _galleries(evaluation: Evaluation, baseline: Evaluation | None) -> Iterator[_Gallery]:
    matches, found = evaluation.matches, evaluation.matches.detections
    earlier = None if baseline is None else _earlier_scores(found, baseline.matches.detections)
    if earlier is None or np.isnan(earlier).all():
        order = ranking(found.scores)
        order = order[found.label[order] >= 0]
        for heading, outcome in (
            ("The surest true detections", TRUE),
            ("The surest false detections", FALSE),
        ):
            yield _Gallery(heading, order[matches.outcomes()[order] == outcome])
        return
    from scipy.stats import rankdata

    # The two sets of scores may be on different scales, so compare places within each class.
    rises = np.zeros(len(earlier))
    for label in range(len(found.classes)):
        rows = np.flatnonzero((found.label == label) & ~np.isnan(earlier))
        near_top = 5 + 0.5 * matches.truths.objects_by_image(label).sum()  # places here matter most
        rises[rows] = np.log(
            (rankdata(-earlier[rows]) + near_top) / (rankdata(-found.scores[rows]) + near_top)
        )
    order = ranking(rises)
    yield _Gallery("Rose most in their class's ranking", order[rises[order] > 0], earlier)
    yield _Gallery("Fell most", order[rises[order] < 0][::-1], earlier)


def _earlier_scores(found: DetectionTable, baseline: DetectionTable) -> np.ndarray:
    """The baseline's score for each box, or NaN where it has no such box."""

    def keys(table: DetectionTable) -> Iterator[tuple[float, ...]]:
        return map(
            tuple,
            np.column_stack([table.image, table.label, np.round(table.xyxy + 0.003, 1)]).tolist(),
        )

    scores = dict(zip(keys(baseline), baseline.scores.tolist(), strict=True))
    return np.array([scores.get(key, np.nan) for key in keys(found)])


def _render(gallery: _Gallery, dataset: Dataset, matches: Matches) -> str:
    found, outcomes, figures = matches.detections, matches.outcomes(), []
    firsts = np.unique(found.image[gallery.rows], return_index=True)[1]  # one from each image
    for row in gallery.rows[np.sort(firsts)[:_PICTURES]].tolist():
        sample, label = dataset[int(found.image[row])], found.classes[found.label[row]]
        before = "" if gallery.earlier is None else f"{gallery.earlier[row]:.2f} → "
        text = f"{label} {before}{found.scores[row]:.2f}"
        picture = ""
        if sample.image is not None:
            shown = Detections(found.xyxy[[row]], found.scores[[row]], label)
            truth = sample.truth[sample.truth.labels == label]
            try:
                drawn = draw_boxes(sample.image, shown, truth=truth, captions=[text], side=360)
            except ImageError as error:
                warn_unreadable(error)
            else:
                drawn.save(buffer := io.BytesIO(), "JPEG", quality=85)
                picture = _image(buffer, "jpeg", text)
        caption = escape(f"{text}, {_OUTCOMES[outcomes[row]]}. {sample.id}")
        figures.append(f"<figure>{picture}<figcaption>{caption}</figcaption></figure>")
    note = "Thin white boxes are the true objects of that class." if figures else "There are none."
    heading = f"<h2>{escape(gallery.heading)}</h2><p>{note}</p>"
    return f'{heading}<div class="gallery">{"".join(figures)}</div>'


def _figure(figure: "Figure", text: str) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return _image(buffer, "png", text)


def _image(buffer: io.BytesIO, kind: str, text: str) -> str:
    data = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{escape(text)}" src="data:image/{kind};base64,{data}">'
