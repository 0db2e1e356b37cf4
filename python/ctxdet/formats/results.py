"""Detections in any format."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ctxdet.dataset import Dataset
from ctxdet.detections import Detections, DetectionSet
from ctxdet.errors import InputError
from ctxdet.files import PathLike
from ctxdet.formats import coco, devkit, yolo
from ctxdet.formats.datasets import checked_format
from ctxdet.formats.rows import ROW, ClassMap, group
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
    stems = {Path(str(sample.image)).stem for sample in dataset} | set(dataset.ids)
    if by_class and not any(file.stem in stems for file in by_class):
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
    results = detections.items() if isinstance(detections, Mapping) else detections
    name = output_format(path, dataset, format, like)
    if target.exists() and name in _HOLDS_TRUTH and _HOLDS_TRUTH[name](target):
        raise InputError(
            f"{target} holds a dataset's labels, which this would overwrite; choose another path"
        )
    if like is None or name != detections_format(like, dataset):
        _WRITE[name](
            results, target, dataset, classes or getattr(detections, "classes", None) or ()
        )
        return
    scores = np.full(len(_READ[name](Path(like), dataset).labels), np.nan)
    for key, found in results:
        if len(found):
            if ROW not in found.data or found.data[ROW].max() >= len(scores):
                raise InputError(f"the detections for {key!r} were not read from {like}")
            scores[found.data[ROW]] = found.scores
    _REWRITE[name](Path(like), scores, target, dataset)
