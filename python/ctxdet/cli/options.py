"""The arguments that commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxdet.errors import InputError

if TYPE_CHECKING:
    from ctxdet.data.dataset import Dataset

Command = Callable[..., None]

Goal = tuple[float | None, float | None] | None

PATH = click.Path(path_type=Path)


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def comma_list(_: object, __: object, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def class_pairs(_: object, __: object, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.partition("=") for text in texts for pair in text.split(",") if pair.strip()]
    if not all(theirs.strip() and ours.strip() for theirs, _, ours in pairs):
        raise click.BadParameter("expected pairs such as airplane=aeroplane,3=car")
    return {theirs.strip(): ours.strip() for theirs, _, ours in pairs}


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(
        lambda done, more: more(done), reversed(decorators), command
    )


dataset = together(
    click.argument("dataset_path", metavar="DATASET", type=PATH),
    click.option("--split", help="Such as train or val.  [default: every image]"),
)


def detections(required: bool = True) -> Callable[[Command], Command]:
    return together(
        click.option(
            "--detections",
            "detections_path",
            type=PATH,
            required=required,
            help="Devkit, COCO, YOLO or MOT results.",
        ),
        click.option(
            "--class-map",
            multiple=True,
            callback=class_pairs,
            metavar="THEIRS=OURS,...",
            help="The dataset's names for the detector's class names or ids.",
        ),
    )


classes = click.option("--classes", callback=comma_list, metavar="A,B", help="[default: all]")
group_by = click.option(
    "--group-by",
    metavar="REGEX",
    help="Images whose file names give the same match belong together, such as 'video\\d+'.",
)
cache = click.option("--cache", type=PATH, help="A folder in which to keep feature maps.")
network = together(
    click.option(
        "--network",
        help="A backbone's hub name, folder or ONNX file.  [default: facebook/dinov2-small]",
    ),
    click.option("--device", help="The backbone's torch device.  [default: cpu]"),
)


def goal(what: str) -> Callable[[Command], Command]:
    """Gives the command `goal`: a precision and a recall of which one is None, or None."""

    def with_goal(command: Command) -> Command:
        share = click.FloatRange(0, 1, min_open=True, max_open=True)

        @click.option("--precision", type=share, help=f"{what} for this precision, such as 0.95.")
        @click.option("--recall", type=share, help="The same, for a recall.")
        @functools.wraps(command)
        def with_either(precision: float | None, recall: float | None, **arguments: Any) -> None:
            if precision and recall:
                raise click.UsageError("give either --precision or --recall")
            command(goal=(precision, recall) if precision or recall else None, **arguments)

        return with_either

    return with_goal


def output(what: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, required=True, help=what)


def workers(command: Command) -> Command:
    @click.option("--threads", type=click.IntRange(1), help="[default: one for each core]")
    @click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to run on.")
    @functools.wraps(command)
    def with_workers(threads: int | None, scheduler: str | None, **arguments: Any) -> None:
        from ctxdet._utils import parallel

        with parallel.workers(threads, scheduler=scheduler):
            command(**arguments)

    return with_workers


def grouped(data: "Dataset", group_by: str | None) -> "Dataset":
    return data.with_groups(group_by) if group_by else data


def check_distinct(file: Path | None, other: Path | None) -> None:
    """Neither output exists yet, so their own checks cannot see the clash."""
    if file and other and other.resolve().is_relative_to(file.resolve()):
        raise InputError(f"writing {other} would overwrite the output {file}; choose another path")
