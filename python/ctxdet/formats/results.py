"""Detections in any format."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections, DetectionSet
from ctxdet.errors import DataWarning, InputError
from ctxdet.files import PathLike
from ctxdet.formats import coco, devkit, yolo
from ctxdet.formats.datasets import checked_format
from ctxdet.formats.rows import ROW, ClassMap, file_stems, group, image_positions
from ctxdet.formats.text import listing

_READ = {"voc": devkit.read, "coco": coco.read_results, "yolo": yolo.read_results}
_WRITE = {"voc": devkit.write, "coco": coco.write_results, "yolo": yolo.write_results}
_REWRITE = {"voc": devkit.rewrite, "coco": coco.rewrite_results, "yolo": yolo.rewrite_results}
_HOLDS_TRUTH = {"coco": coco.holds_truth, "yolo": yolo.holds_truth}


def detections_format(path: PathLike, dataset: Dataset) -> str:
    """Which of "voc", "coco" and "yolo" the detections at `path` are written in."""
    source = Path(path)
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_file():
        return "voc" if source.suffix.lower() == ".txt" else "coco"
    by_class, by_image = devkit.result_files(source, dataset), yolo.result_files(source)
    # A photo can be named after a class too, as in "my_cat.jpg".
    stems = {*file_stems(dataset).values(), *dataset.ids}
    if by_class and not any(file.stem in stems for file in by_class):
        if not stems.isdisjoint(by_image):
            raise InputError(
                f"{source} holds both devkit files and YOLO predictions; keep one kind"
            )
        return "voc"
    inner = sorted({file.parent for file in by_image.values() if "_det_" in file.name})
    if inner or not by_image:
        hint = f"; name one of {listing(inner)}" if inner else ""
        raise InputError(f"{source} holds no devkit result files or YOLO predictions{hint}")
    return "yolo"


def read_detections(
    path: PathLike, dataset: Dataset, class_map: ClassMap | None = None, format: str | None = None
) -> DetectionSet:
    """Reads detections for each of the dataset's images, by id. Those with none get an empty set.

    Args:
        path: a folder of devkit result files, a COCO result file, or a folder of YOLO predictions.
        class_map: the dataset's name for each of the detector's names or ids that differs.
        format: "voc", "coco" or "yolo"; recognised from the path by default.
    """
    recognised = checked_format(format) if format else detections_format(path, dataset)
    return group(_READ[recognised](Path(path), dataset), dataset, class_map or {}, Path(path))


def output_format(
    path: PathLike, dataset: Dataset, format: str | None, like: PathLike | None
) -> str:
    if format:
        return checked_format(format)
    if Path(path).suffix.lower() == ".json":
        return "coco"
    return "voc" if like is None else detections_format(like, dataset)


def write_detections(
    detections: Mapping[str, Detections] | Iterable[tuple[str, Detections]],
    path: PathLike,
    dataset: Dataset,
    format: str | None = None,
    *,
    like: PathLike | None = None,
    classes: Sequence[str] = (),
) -> None:
    """Writes detections, by image id or as a stream of (id, detections), atomically.

    Args:
        format: by default "coco" for a .json path, else that of `like`, else "voc".
        like: the file or folder that these detections were read from. In its own format, the
            output is a copy of it in which only the scores differ.
        classes: classes that get a devkit file even if nothing was found.
    """
    target = Path(path)
    results = _of_known_images(
        detections.items() if isinstance(detections, Mapping) else detections, dataset
    )
    name = output_format(path, dataset, format, like)
    if target.exists() and name in _HOLDS_TRUTH and _HOLDS_TRUTH[name](target):
        raise InputError(
            f"{target} holds a dataset's labels, which this would overwrite; choose another path"
        )
    earlier = {file: file.stat().st_ino for file in _result_files(target)}
    if like is not None and name == detections_format(like, dataset):
        _REWRITE[name](Path(like), _new_scores(results, Path(like), name, dataset), target, dataset)
    else:
        _WRITE[name](
            results, target, dataset, classes or getattr(detections, "classes", None) or ()
        )
    if left := [file.name for file, inode in earlier.items() if file.stat().st_ino == inode]:
        warnings.warn(
            f"{target} also holds files from before, which will be read with the new ones: "
            f"{listing(left, 3)}",
            DataWarning,
            stacklevel=2,
        )


def _of_known_images(
    results: Iterable[tuple[str, Detections]], dataset: Dataset
) -> Iterator[tuple[str, Detections]]:
    ids = set(dataset.ids)
    for key, found in results:
        if key not in ids:
            raise InputError(
                f"the dataset has no image {key!r}; its ids are {listing(dataset.ids, 3)}"
            )
        yield key, found


def _result_files(folder: Path) -> list[Path]:
    return [*folder.glob("*.txt"), *folder.glob("labels/*.txt")] if folder.is_dir() else []


def _new_scores(
    results: Iterable[tuple[str, Detections]], source: Path, name: str, dataset: Dataset
) -> Floats:
    """One for each row of `source`. Those of images that the dataset lacks are NaN."""
    wanted = image_positions(_READ[name](source, dataset), dataset) >= 0
    scores = np.full(len(wanted), np.nan)
    for key, found in results:
        if len(found):
            if ROW not in found.data or found.data[ROW].max() >= len(scores):
                raise InputError(f"the detections for {key!r} were not read from {source}")
            scores[found.data[ROW]] = found.scores
    if np.isnan(scores[wanted]).any():
        raise InputError(f"some rows of {source} are missing; to write only these, leave out like=")
    return scores
