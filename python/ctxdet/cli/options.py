"""The arguments that commands share, and the check on their output paths."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxdet.errors import InputError

if TYPE_CHECKING:
    from ctxdet.dataset import Dataset
    from ctxdet.features import Extractor

Command = Callable[..., None]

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
detections = together(
    click.option(
        "--detections",
        "detections_path",
        type=PATH,
        required=True,
        help="Devkit, COCO or YOLO results.",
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
cache = click.option("--cache", type=PATH, help="A folder in which to keep feature maps.")
network = together(
    click.option(
        "--network", help="DINOv2's hub name or folder.  [default: facebook/dinov2-small]"
    ),
    click.option("--device", help="DINOv2's torch device.  [default: cpu]"),
)


def output(what: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, required=True, help=what)


def workers(command: Command) -> Command:
    @click.option("--threads", type=click.IntRange(1), help="[default: one for each core]")
    @click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to run on.")
    @functools.wraps(command)
    def with_workers(threads: int | None, scheduler: str | None, **arguments: Any) -> None:
        from ctxdet import parallel

        with parallel.workers(threads, scheduler=scheduler):
            command(**arguments)

    return with_workers


def placed(extractor: Any, network_name: str | None, device: str | None) -> "str | Extractor":
    """The extractor, with DINOv2's network and device replaced if they were given."""
    from dataclasses import replace

    from ctxdet.features import Dinov2

    changes = {
        name: value for name, value in (("model", network_name), ("device", device)) if value
    }
    if not changes:
        return extractor
    if extractor != "dinov2" and not isinstance(extractor, Dinov2):
        raise InputError("--network and --device are for DINOv2 features only")
    return replace(Dinov2() if extractor == "dinov2" else extractor, **changes)


def check_output(
    path: Path, data: "Dataset", inputs: Iterable[Path | None], folder: bool | None = False
) -> None:
    """Refuses, before any long work, a path that cannot be written or that would harm an input.

    `folder` says whether the output is one; None if it may be either.
    """
    target = path.resolve()
    if folder is not None and target.exists() and target.is_dir() != folder:
        raise InputError(f"{path} is a {'file' if folder else 'folder'}, but the output is not")
    nearest = next(
        place
        for place in (target, *target.parents)
        if place.is_dir() or (place.exists() and place != target)
    )
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {nearest} is not a writable folder")
    given = [one.resolve() for one in inputs if one is not None]
    harmed = any(target == one or (target.exists() and target.is_relative_to(one)) for one in given)
    if target.exists() and not harmed:
        images = (one.image for one in data if isinstance(one.image, Path))
        places: Iterable[str] = map(str, itertools.chain(data.origin.files, images))
        if target.is_dir():  # results are text files, which have no place among labels or images
            places = {
                name.rpartition(os.sep)[0] or "."
                for name in places
                if not name.lower().endswith(".json")
            }
        harmed = any(os.path.exists(place) and target.samefile(place) for place in places)  # noqa: PTH110 (Path() is slow)
    if harmed:
        raise InputError(f"writing {path} would overwrite an input; choose another path")


def check_model_output(path: Path, data: "Dataset", inputs: Iterable[Path | None]) -> None:
    """Also guards the files of splits that were not read."""
    from ctxdet.formats.folders import IMAGE_SUFFIXES

    check_output(path, data, inputs)
    if path.exists() and path.suffix.lower() in {
        ".json",
        ".xml",
        ".txt",
        ".yaml",
        ".yml",
        *IMAGE_SUFFIXES,
    }:
        raise InputError(
            f"{path} looks like data, which a model would overwrite; choose another path"
        )
