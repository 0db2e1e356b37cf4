"""Precision-recall and calibration curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileKind, FileOutput, Inputs
from ctxdet.errors import InputError
from ctxdet.evaluation import Evaluation
from ctxdet.evaluation.calibration import calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart. Grey is for the baseline.
_COLOURS = ("#777777", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_CREATOR = "Plotted by ctxdet"
_COLUMNS = 5
_LEAST_IN_BIN = 10  # detections; the share of fewer is noise


def plot_precision_recall(
    evaluations: Mapping[str, Evaluation], classes: Sequence[str] | None = None
) -> "Figure":
    """One panel for each class, and in it a curve at IoU 0.5 for each named evaluation."""
    classes = classes or list(next(iter(evaluations.values())).curves)
    figure, panels = _panels(len(classes))
    for name, panel in zip(classes, panels, strict=True):
        for index, (title, evaluation) in enumerate(evaluations.items()):
            curve = evaluation.curves[name]
            ap = curve.average_precision(evaluation.metric)
            # Precision falls straight down between hits, so hits and what precedes them suffice.
            corners = curve.hits | np.append(curve.hits[1:], True)[: len(curve.hits)]
            colour = _colour(index, len(evaluations))
            panel.plot(
                curve.recall[corners],
                curve.precision[corners],
                color=colour,
                label=f"{title}: {100 * ap:.1f}",
            )
        _finish(panel, name, "recall", "precision", "lower left")
    return figure


def plot_calibration(evaluations: Mapping[str, Evaluation]) -> "Figure":
    """How often detections of each score are true. Scores beyond 0 to 1 have no curve."""
    figure, [panel] = _panels(1, side=4.2)
    panel.plot([0, 1], [0, 1], color="#bbbbbb", linestyle=":", label="perfect")
    for index, (title, evaluation) in enumerate(evaluations.items()):
        if found := calibration(evaluation):
            label = f"{title}: error {found.error:.3f}, Brier {found.brier:.3f}"
            shown, colour = found.counts >= _LEAST_IN_BIN, _colour(index, len(evaluations))
            panel.plot(
                found.scores[shown], found.true_shares[shown], ".-", color=colour, label=label
            )
    _finish(panel, "all classes", "score", "share that is true", "upper left")
    return figure


def save_figure(figure: "Figure", path: PathLike) -> None:
    """Writes the format that the path's suffix names, atomically."""
    with plot_output(path).open() as file:
        figure.savefig(file, format=_format(path), dpi=110, metadata={"Creator": _CREATOR})


def plot_output(path: PathLike, inputs: Inputs = Inputs()) -> FileOutput:  # noqa: B008 (it is a tuple)
    _format(path)
    return FileOutput(path, FileKind.signed("a plot", _CREATOR.encode()), inputs)


def _format(path: PathLike) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    return kind


def _panels(count: int, side: float = 2.9) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    columns = min(count, _COLUMNS)
    rows = -(-count // columns)
    figure = Figure((side * columns, side * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _colour(index: int, count: int) -> str:
    return _COLOURS[(index + (count == 1)) % len(_COLOURS)]


def _finish(
    panel: "Axes",
    title: str,
    x_label: str,
    y_label: str,
    corner: Literal["lower left", "upper left"],
) -> None:
    panel.set(xlim=(0, 1), ylim=(0, 1.02), xlabel=x_label, ylabel=y_label)
    panel.set_title(title, parse_math=False)  # a "$" in a class name is not TeX
    panel.spines[["top", "right"]].set_visible(False)
    for text in panel.legend(fontsize=8, edgecolor="none", framealpha=0.7, loc=corner).get_texts():
        text.set_parse_math(False)
