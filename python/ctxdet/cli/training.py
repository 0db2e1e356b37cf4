"""The commands that fit a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

import ctxdet
from ctxdet.cli import options
from ctxdet.errors import InputError

if TYPE_CHECKING:
    from ctxdet.features import Extractor
    from ctxdet.learn.model import Model

_shared = options.together(
    options.classes,
    options.group_by,
    click.option(
        "--features",
        type=options.choice("sift", "dinov2"),
        help="[default: sift, unless another option needs a network]",
    ),
    options.network,
    click.option(
        "--patches",
        type=click.IntRange(1),
        help="The backbone's cells along a photo's long side.  [default: by the objects' sizes]",
    ),
    options.cache,
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True),
    options.goal("Print each class's threshold"),
    options.output("The model file to write."),
    options.workers,
)


@click.command()
@options.dataset
@click.option(
    "--method",
    type=options.choice("context", "search", "hog"),
    default="context",
    show_default=True,
    help="With --features dinov2, context has a dense head, and search has not.",
)
@click.option(
    "--kernel-weights",
    type=options.choice("learned", "flat", "restriction"),
    default="learned",
    show_default=True,
    help="How the box, its ring and the whole image are weighed.",
)
@click.option(
    "--held-out",
    type=options.PATH,
    help="With --method hog: where to write out-of-fold candidates, for train-rescorer.",
)
@_shared
def train(
    dataset_path: Path,
    split: str | None,
    method: str,
    kernel_weights: Literal["learned", "flat", "restriction"],
    held_out: Path | None,
    group_by: str | None,
    classes: list[str] | None,
    features: str | None,
    network: str | None,
    device: str | None,
    patches: int | None,
    cache: Path | None,
    seed: int,
    goal: options.Goal,
    output: Path,
) -> None:
    """Train a detector on labelled images."""
    from ctxdet._utils.outputs import FileOutput
    from ctxdet._utils.records import MODEL
    from ctxdet.io.result_writing import ResultWriter
    from ctxdet.io.summary import what_was_read

    extractor = _extractor(features, network, device, patches)
    if method == "hog" and (extractor != "sift" or kernel_weights != "learned" or cache):
        raise InputError("--method hog has its own features, and no kernel weights or cache")
    if held_out and method != "hog":
        raise InputError("--held-out goes with --method hog")
    options.check_distinct(output, held_out)
    FileOutput(output, MODEL).check()
    dataset = options.grouped(ctxdet.read_dataset(dataset_path, split), group_by)
    candidates = held_out and ResultWriter(
        held_out, dataset, classes=dataset.learnable_classes(classes)
    )
    click.echo(what_was_read(dataset))
    model = (
        ctxdet.HogDetector(classes, seed=seed)
        if method == "hog"
        else ctxdet.Localizer(
            classes,
            features=extractor,
            kernel_weights=kernel_weights,
            dense_head=False if method == "search" else None,
            cache=cache,
            seed=seed,
        )
    )
    model.fit(dataset).save(output)
    if candidates and isinstance(model, ctxdet.HogDetector):
        candidates.write(model.held_out_.items())
    _summarise(model, goal)


@click.command("train-rescorer")
@options.dataset
@options.detections()
@click.option(
    "--preset", type=options.choice("default", "paper"), default="default", show_default=True
)
@click.option(
    "--cues",
    callback=options.comma_list,
    metavar="A,B",
    help="Such as geometry,overlap,classes.  [default: all]",
)
@click.option(
    "--learn-from",
    metavar="SPLIT",
    help="More labelled images for the second opinion, such as the detector's own training split.",
)
@click.option("--report", type=options.PATH, help="An HTML page to write, from out-of-fold scores.")
@_shared
def train_rescorer(
    dataset_path: Path,
    split: str | None,
    detections_path: Path,
    class_map: dict[str, str],
    preset: Literal["default", "paper"],
    cues: list[str] | None,
    learn_from: str | None,
    report: Path | None,
    group_by: str | None,
    classes: list[str] | None,
    features: str | None,
    network: str | None,
    device: str | None,
    patches: int | None,
    cache: Path | None,
    seed: int,
    goal: options.Goal,
    output: Path,
) -> None:
    """Learn to rescore a detector's boxes from their context."""
    from ctxdet._utils.outputs import FileOutput
    from ctxdet._utils.records import MODEL
    from ctxdet.io.datasets import open_dataset
    from ctxdet.io.summary import what_was_read

    FileOutput(output, MODEL).check()
    if report:
        options.check_distinct(output, report)
        FileOutput(report, ctxdet.report.page.REPORT).check()
    dataset = options.grouped(
        open_dataset(dataset_path, split, results=[detections_path]), group_by
    )
    detections = ctxdet.read_detections(detections_path, dataset, class_map)
    click.echo(what_was_read(dataset, detections.description))
    others = ctxdet.read_dataset(dataset_path, learn_from) if learn_from else None
    if others is not None:
        click.echo(what_was_read(others))
    extractor = _extractor(features or ("dinov2" if learn_from else None), network, device, patches)
    model = ctxdet.Rescorer(
        preset, features=extractor, cues=cues, classes=classes, cache=cache, seed=seed
    )
    model.fit(dataset, detections, learn_from=others).save(output)
    click.echo()
    _summarise(model, goal)
    if report:
        precision, recall = goal or (None, None)
        title = f"Will context help {detections_path.name}?"
        ctxdet.report.write_fit_report(
            report, model, dataset, precision=precision, recall=recall, title=title
        )
        click.echo(f"\nWrote {output}, and the report {report}")


def _extractor(
    features: str | None, network: str | None, device: str | None, patches: int | None
) -> "str | Extractor":
    from ctxdet.features import Backbone

    if features == "dinov2" or (not features and (network or patches)):
        return Backbone(patches=patches).moved(network, device)
    if network or device or patches:
        raise InputError("--network, --device and --patches go with --features dinov2")
    return "sift"


def _summarise(model: "Model", goal: options.Goal) -> None:
    click.echo(model.summary())
    if goal:
        click.echo(f"\n{model.threshold_table(*goal)}")
