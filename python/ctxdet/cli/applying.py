"""The commands that run a model over images."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ctxdet
from ctxdet.cli import options
from ctxdet.errors import InputError

if TYPE_CHECKING:
    from ctxdet.formats.rows import Rows

_model = click.argument("model_path", metavar="MODEL", type=options.PATH)
_shared = options.together(
    click.option(
        "--format", "format_name", type=options.choice("voc", "coco", "yolo"), help="Of the output."
    ),
    options.output("A folder, or a .json file for COCO."),
    click.option("--draw", type=options.PATH, help="A folder for pictures with the boxes drawn."),
    click.option(
        "--draw-threshold", type=float, help="The lowest score to draw.  [default: the model's]"
    ),
    options.network,
    options.cache,
    options.workers,
)


@click.command()
@_model
@options.dataset
@_shared
def detect(model_path: Path, dataset_path: Path, split: str | None, **rest: Any) -> None:
    """Find objects in a dataset, a folder of images, or one image."""
    model = _load(model_path, "detect_all", rest)
    dataset = ctxdet.read_dataset(dataset_path, split)
    _write(model.detect_all(dataset), model, dataset, model_path, None, **rest)


@click.command()
@_model
@options.dataset
@options.detections
@_shared
def rescore(
    model_path: Path,
    dataset_path: Path,
    split: str | None,
    detections_path: Path,
    class_map: dict[str, str],
    **rest: Any,
) -> None:
    """Give a detector's boxes better scores. The output has the input's format by default."""
    from ctxdet.formats.results import streamed_detections

    model = _load(model_path, "rescore_all", rest)
    dataset = ctxdet.read_dataset(dataset_path, split)
    if not dataset.classes:  # bare images: the detections' ids then mean what they did in training
        dataset = model.named(dataset)
    with streamed_detections(detections_path, dataset, class_map) as (detections, rows):
        _write(model.rescore_all(dataset, detections), model, dataset, model_path, rows, **rest)


def _load(path: Path, method: str, arguments: dict[str, Any]) -> Any:
    """Takes the arguments about features out of `arguments`."""
    model = ctxdet.load(path)
    if not hasattr(model, method):
        other = "rescore" if method == "detect_all" else "detect"
        raise InputError(f"{path} holds a {type(model).__name__}; use it with ctxdet {other}")
    model.cache = arguments.pop("cache")
    model.extractor_ = options.placed(
        getattr(model, "extractor_", None), arguments.pop("network"), arguments.pop("device")
    )
    return model


def _write(
    results: Any,
    model: Any,
    dataset: "ctxdet.Dataset",
    model_path: Path,
    source: "Rows | None",
    format_name: str | None,
    output: Path,
    draw: Path | None,
    draw_threshold: float | None,
) -> None:
    from ctxdet.formats.results import output_format, writes_folder

    name = output_format(output, format_name, None if source is None else source.format)
    inputs = [model_path, None if source is None else source.path]
    options.check_output(output, dataset, inputs, folder=writes_folder(output, name, source))
    if draw:
        from ctxdet.report.drawing import drawn_into

        options.check_output(
            draw, dataset, [model_path, output if name == "coco" else None], folder=True
        )
        results = drawn_into(
            draw, results, dataset, model.threshold_ if draw_threshold is None else draw_threshold
        )
    ctxdet.write_detections(results, output, dataset, name, like=source, classes=model.classes_)
    click.echo(f"Wrote {name} detections for {len(dataset):,} image(s) to {output}")
