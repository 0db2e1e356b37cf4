"""YOLO datasets: a text file for each image, with lines `class x-centre y-centre width height`.

Coordinates run from 0 to 1.
"""

import operator
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.dataset import Dataset, Origin, Sample
from ctxdet.errors import ImageError, InputError, warn_unreadable
from ctxdet.files import safe_name, safe_path
from ctxdet.formats.folders import (
    IMAGE_SUFFIXES,
    child,
    files_under,
    folded,
    image_suffix,
    split_names,
    write_image,
)
from ctxdet.formats.mending import Box, Mender, warn_of_losses
from ctxdet.formats.names import file_stems
from ctxdet.formats.objects import Objects
from ctxdet.formats.text import (
    content_lines,
    listing,
    numbers,
    read_text,
    split_fields,
    write_text,
)
from ctxdet.images import image_size

SETTINGS = "data.yaml"
_NOT_SPLITS = ("path", "names", "nc", "download", "kpt_shape", "flip_idx", "roboflow", "channels")


def settings_file(root: Path) -> Path | None:
    if root.is_file():
        return root if root.suffix.lower() in (".yaml", ".yml") else None
    others = [*root.glob("*.yaml")] if child(root, "images", "labels", "train") else []
    return child(root, SETTINGS, "data.yml", "dataset.yaml") or (
        others[0] if len(others) == 1 else None
    )


def read(root: Path, split: str | None) -> Dataset:
    path = settings_file(root)
    if path is None:
        raise InputError(f"{root} has no {SETTINGS}")
    settings = read_settings(path)
    names, keypoints = class_names(settings, path), _keypoint_fields(settings, path)
    splits = [key for key, value in settings.items() if value and key not in _NOT_SPLITS]
    chosen: list[str]
    if split is None:  # Roboflow names a test folder even where there is none
        chosen = [key for key in ("train", "val", "valid", "test") if key in splits]
    else:
        chosen = [name for name in map(folded, split_names(split)) if name in splits][:1]
    if not chosen:
        raise InputError(
            f"{path} has no split {split or 'train'!r}: it has {listing(splits) or 'none'}"
        )
    images = list(
        dict.fromkeys(
            i
            for key in chosen
            for i in _images(path, settings, key, split is None and key == "test")
        )
    )
    if not images:
        raise InputError(f"{path}: no images were found for {listing(chosen)}")

    keys = stems = [image.stem for image in images]
    if len(set(keys)) < len(keys):
        top = os.path.commonpath([image.parent for image in images])
        keys = [image.relative_to(top).with_suffix("").as_posix() for image in images]
    mender, readable, files = Mender(), list[tuple[str, Path, tuple[int, int]]](), [str(path)]
    objects, label_folders = Objects(mender), cache(_label_folders)
    for key, stem, image in zip(keys, stems, images, strict=True):
        try:
            size = image_size(image)
        except ImageError as error:
            warn_unreadable(error)
            continue
        if labels := _label_file(label_folders(str(image).rpartition(os.sep)[0]), stem):
            files.append(labels)
            for number, line in content_lines(read_text(labels)):
                place, fields = f"{labels}, line {number}", split_fields(line)
                label, box = parse_shape(fields[:5] if keypoints else fields, place)
                if label not in names:
                    raise InputError(f"{place}: class {label} is not among the names in {path}")
                pixels = list(map(operator.mul, mender.ordered(box, place), size * 2))
                objects.add(len(readable), size, pixels, names[label], False, labels)
        readable.append((key, image, size))
    if len(files) == 1:
        mender.note("dataset has no label file at all, so it holds no objects", images[0])
    mender.report(path)
    class_ids = {name: int(label) for label, name in names.items()}
    return Dataset(
        (
            Sample(*one, truth)
            for one, truth in zip(readable, objects.by_image(len(readable)), strict=True)
        ),
        class_ids,
        "coco",
        Origin(split, tuple(files), class_ids, keypoint_fields=keypoints),
    )


def write(dataset: Dataset, root: Path, split: str, existing: Path) -> None:
    settings = read_settings(existing / SETTINGS) if (existing / SETTINGS).exists() else {}
    earlier = class_names(settings, existing / SETTINGS) if settings else {}
    ids = {name: int(label) for label, name in earlier.items()}
    for name in dataset.classes:
        ids.setdefault(name, 1 + max(ids.values(), default=-1))
    stems, folder = file_stems(dataset), safe_name(split)
    if files_under(existing / "images" / folder, IMAGE_SUFFIXES).keys() - set(stems.values()):
        raise InputError(
            f"{existing} already holds other images as {split!r}; write to another folder"
        )
    for sample in dataset:
        sample.require_image()  # the format keeps an image's size nowhere else
        name, truth = safe_path(stems[sample.id]), sample.truth[~sample.truth.crowd]
        write_image(sample, root / "images" / folder / f"{name}{image_suffix(sample)}")
        lines = box_lines([ids[label] for label in truth.labels.tolist()], truth.xyxy, sample.size)
        write_text(root / "labels" / folder / f"{name}.txt", "".join(f"{line}\n" for line in lines))
    settings |= {split: f"images/{folder}", "names": {number: name for name, number in ids.items()}}
    write_settings(root / SETTINGS, settings)
    warn_of_losses(
        "YOLO",
        {
            "difficult objects became ordinary ones": sum(s.truth.difficult.sum() for s in dataset),
            "crowds were left out": sum(s.truth.crowd.sum() for s in dataset),
        },
    )


def _keypoint_fields(settings: dict[str, Any], path: Path) -> int:
    shape = settings.get("kpt_shape", [0, 0])
    if not isinstance(shape, list) or len(shape) != 2:
        raise InputError(f"{path}: kpt_shape must be [keypoints, numbers for each]")
    count, size = numbers(shape, path)
    return max(0, int(min(count * size, 10**6)))


def write_settings(path: Path, settings: dict[str, Any]) -> None:
    import yaml

    write_text(path, yaml.safe_dump(settings, allow_unicode=True))


def read_settings(path: Path) -> dict[str, Any]:
    import yaml

    text = read_text(path)
    try:
        # The base loader keeps names such as "no", "on" and "007" as they were typed.
        settings = yaml.load(text.replace("\t", "  "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(
            f"{path}: this is not valid YAML: {' '.join(str(error).split())}"
        ) from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected keys such as train, val and names")
    return {folded(key): value for key, value in settings.items() if value not in ("null", "~")}


def class_names(settings: dict[str, Any], path: Path) -> dict[str, str]:
    """Class names by id."""
    names = settings.get("names")
    pairs = list(
        enumerate(names)
        if isinstance(names, list)
        else names.items()
        if isinstance(names, dict)
        else ()
    )
    if not pairs or not all(
        str(key).isdecimal() and isinstance(name, str) and name for key, name in pairs
    ):
        raise InputError(f"{path}: names must be a list of class names, or a map from id to name")
    return {str(key): name for key, name in sorted((int(key), name) for key, name in pairs)}


def _images(path: Path, settings: dict[str, Any], split: str, optional: bool) -> list[Path]:
    here, entries = path.absolute().parent, settings[split]
    stated = settings.get("path")
    # `path` is often another machine's, and Roboflow's "../train" means the "train" beside it.
    roots = [here / stated.replace("\\", "/"), here] if isinstance(stated, str) else [here]
    images: list[Path] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        if not isinstance(entry, str):
            raise InputError(f"{path}: {split} must be a path, or a list of paths")
        entry = entry.replace("\\", "/")
        places = [root / name for root in roots for name in (entry, entry.removeprefix("../"))]
        place = next((Path(os.path.normpath(p)) for p in places if os.path.exists(p)), None)  # noqa: PTH110 (never raises)
        if place is None:
            if not optional:
                raise InputError(f"{path}: {split} is {entry!r}, which does not exist")
        elif place.is_dir():
            images += files_under(place, IMAGE_SUFFIXES).values()
        else:
            lines = content_lines(read_text(place))
            images += (
                Path(os.path.normpath(place.parent / line.replace("\\", "/"))) for _, line in lines
            )
    return images


def _label_folders(images: str) -> list[str]:
    """The last "images" folder's sibling "labels", or else the images' own folder."""
    parts = Path(images).parts
    marks = [i for i, part in enumerate(parts) if part.lower() == "images"]
    siblings = (
        Path(*parts[:i], name, *parts[i + 1 :]) for i in marks[-1:] for name in ("labels", "Labels")
    )
    return [*map(str, siblings), images]


def _label_file(folders: list[str], stem: str) -> str | None:
    files = (f"{folder}{os.sep}{stem}{suffix}" for folder in folders for suffix in (".txt", ".TXT"))
    return next(filter(os.path.isfile, files), None)


def parse_shape(fields: list[str], place: str) -> tuple[str, Box]:
    """A class id and a box or polygon, as the id and the box around the shape."""
    if len(fields) < 5 or len(fields) % 2 == 0:
        raise InputError(
            f"{place}: expected a class and a box (4 numbers) or polygon (pairs), "
            f"but there are {len(fields)} fields"
        )
    label, *values = numbers(fields, place)
    if label < 0 or not label.is_integer():
        raise InputError(f"{place}: the class must be a whole number from 0, not {fields[0]!r}")
    if max(values) > 2:
        raise InputError(f"{place}: coordinates run from 0 to 1, but one is {max(values):g}")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return str(int(label)), (min(xs), min(ys), max(xs), max(ys))
    x, y, width, height = values
    return str(int(label)), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def box_lines(labels: list[int], xyxy: Floats, size: tuple[int, int]) -> list[str]:
    shapes = np.hstack([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]]) / (size * 2)
    return [
        f"{label} {x:.8g} {y:.8g} {width:.8g} {height:.8g}"
        for label, (x, y, width, height) in zip(labels, shapes.tolist(), strict=True)
    ]
