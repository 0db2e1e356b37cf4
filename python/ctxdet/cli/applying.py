"""The commands that run a model over images."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ctxdet
from ctxdet.cli import options
from ctxdet.errors import InputError

if TYPE_CHECKING:
    from ctxdet.io.by_image import ByImage
    from ctxdet.io.result_writing import ResultWriter

Results = Iterable[tuple[str, "ctxdet.Detections"]]

_model = click.argument("model_path", metavar="MODEL", type=options.PATH)
_shared = options.together(
    click.option(
        "--format",
        "format_name",
        type=options.choice("voc", "coco", "yolo", "mot"),
        help="Of the output.",
    ),
    options.output("A folder, or a .json file for COCO."),
    click.option("--draw", type=options.PATH, help="A folder for pictures with the boxes drawn."),
    click.option(
        "--draw-threshold", type=float, help="The lowest score to draw.  [default: the model's]"
    ),
    options.goal("Keep only the boxes that pass each class's threshold"),
    options.network,
    options.cache,
    options.workers,
)


@click.command()
@_model
@options.dataset
@_shared
def detect(
    model_path: Path,
    dataset_path: Path,
    split: str | None,
    format_name: str | None,
    output: Path,
    goal: options.Goal,
    **rest: Any,
) -> None:
    """Find objects in a dataset, a folder of images, or one image."""
    from ctxdet.io.datasets import open_dataset
    from ctxdet.io.result_writing import ResultWriter
    from ctxdet.io.summary import what_was_read

    model = _load(model_path, "detect_all", rest)
    dataset = open_dataset(dataset_path, split, needs_labels=False)
    writer = ResultWriter(output, dataset, format_name, classes=model.classes_)
    sieve = _Sieve(model, goal, False)
    with _drawing(
        sieve(model.detect_all(dataset)), model, sieve, dataset, writer, **rest
    ) as results:
        _say(what_was_read(dataset), output)
        writer.write(results)
    _say(f"{_what_was_written(writer, dataset)}{sieve}", output)


@click.command()
@_model
@options.dataset
@options.detections()
@click.option("--move-boxes", is_flag=True, help="Move the boxes' edges too.")
@click.option(
    "--add-boxes", is_flag=True, help="Append objects that only the second opinion finds."
)
@click.option(
    "--check/--no-check",
    default=True,
    help="Whether to refuse candidates that are plainly unlike training's.",
)
@_shared
def rescore(
    model_path: Path,
    dataset_path: Path,
    split: str | None,
    detections_path: Path,
    class_map: dict[str, str],
    move_boxes: bool,
    add_boxes: bool,
    check: bool,
    format_name: str | None,
    output: Path,
    goal: options.Goal,
    **rest: Any,
) -> None:
    """Give a detector's boxes better scores. The output has the input's format by default."""
    from ctxdet.io.datasets import open_dataset
    from ctxdet.io.result_writing import ResultWriter
    from ctxdet.io.results import streamed_detections
    from ctxdet.io.summary import what_was_read

    model = _load(model_path, "rescore_all", rest)
    sieve = _Sieve(model, goal, add_boxes)
    dataset = model.named(
        open_dataset(dataset_path, split, needs_labels=False, results=[detections_path])
    )
    writer = ResultWriter(output, dataset, format_name, detections_path, model.classes_)
    with streamed_detections(writer.source or detections_path, dataset, class_map) as detections:
        rescored = model.rescore_all(
            dataset, detections, move_boxes=move_boxes, add_boxes=add_boxes, check=check
        )
        with _drawing(sieve(rescored), model, sieve, dataset, writer, **rest) as results:
            _say(what_was_read(dataset, detections.description), output)
            if writer.copies:
                writer.rewrite(
                    results, detections.rows, detections.alignment.positions, filtered=bool(goal)
                )
            else:
                writer.write(results)
        moved = move_boxes and model.second_stage_.box_head is not None
        holds = _what_it_holds(detections, model.classes_, writer.copies, moved)
        holds += "; and any added boxes after them" if add_boxes else ""
    _say(f"{_what_was_written(writer, dataset)}: {holds}{sieve}", output)


class _Sieve:
    """Passes on the detections that meet any goal. As text, it says how many."""

    def __init__(self, model: Any, goal: options.Goal, add_boxes: bool) -> None:
        self.thresholds = model.threshold_table(*goal, add_boxes) if goal else None
        self._kept = 0

    def __call__(self, results: Results) -> Iterator[tuple[str, "ctxdet.Detections"]]:
        from ctxdet.evaluation.thresholds import passing

        scores = self.thresholds.scores if self.thresholds else None
        for key, found in results:
            if scores is not None:
                found = found[passing(found, scores)]
                self._kept += len(found)
            yield key, found

    def __str__(self) -> str:
        if self.thresholds is None:
            return ""
        return f"; the thresholds for {self.thresholds.goal} keep {self._kept:,}"


def _what_was_written(writer: "ResultWriter", dataset: "ctxdet.Dataset") -> str:
    return f"Wrote {writer.format} detections for {len(dataset):,} image(s) to {writer.path}"


def _what_it_holds(
    detections: "ByImage", classes: tuple[str, ...], is_copy: bool, moved: bool
) -> str:
    from ctxdet._utils.text import listing

    raw = {name: count for name, count in detections.class_counts.items() if name not in classes}
    parts = [f"{detections.counts.sum() - sum(raw.values()):,} rows with new scores"]
    if moved:
        parts[0] += " and moved boxes"
    if raw:
        parts.append(f"{sum(raw.values()):,} with raw scores, of the classes {listing(list(raw))}")
    if outside := len(detections.rows) - detections.counts.sum():
        fate = "with raw scores" if is_copy else "left out"
        parts.append(f"{outside:,} {fate}, of images that are not in the dataset")
    return "; ".join(parts)


def _load(path: Path, method: str, arguments: dict[str, Any]) -> Any:
    """Takes the arguments about features out of `arguments`."""
    model = ctxdet.load(path)
    if not hasattr(model, method):
        other = "rescore" if method == "detect_all" else "detect"
        raise InputError(f"{path} holds a {type(model).__name__}; use it with ctxdet {other}")
    model.cache = arguments.pop("cache")
    network, device = arguments.pop("network"), arguments.pop("device")
    if network or device:
        if not isinstance(getattr(model, "extractor_", None), ctxdet.features.Backbone):
            raise InputError(f"{path} has no backbone, so it takes no --network or --device")
        model.extractor_ = model.extractor_.moved(network, device)
    return model


@contextmanager
def _drawing(
    results: Results,
    model: Any,
    sieve: _Sieve,
    dataset: "ctxdet.Dataset",
    writer: "ResultWriter",
    draw: Path | None,
    draw_threshold: float | None,
) -> Iterator[Results]:
    """Yields the results, which are drawn as they pass if that was asked for."""
    if draw is None:
        yield results
        return
    from ctxdet._utils.outputs import FolderOutput
    from ctxdet.io.photos import dataset_inputs
    from ctxdet.report.drawing import drawn_into, picture_name

    options.check_distinct(writer.path if writer.format == "coco" else None, draw)
    names = [picture_name(key) for key in dataset.ids]
    usual = -math.inf if sieve.thresholds else model.threshold_
    threshold = usual if draw_threshold is None else draw_threshold
    with FolderOutput(draw, "pictures", names, dataset_inputs(dataset)).open() as folder:
        yield drawn_into(folder, results, dataset, threshold)


def _say(text: str, output: Path) -> None:
    """On standard error if the results may be going to standard output."""
    from ctxdet._utils.outputs import is_stream

    click.echo(text, err=is_stream(output))
