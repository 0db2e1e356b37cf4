"""Detections in any format."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from ctxdet.arrays import Floats
from ctxdet.dataset import Dataset
from ctxdet.detections import Detections, DetectionSet
from ctxdet.errors import DataWarning, InputError
from ctxdet.files import PathLike
from ctxdet.formats import coco_results, devkit, yolo_results
from ctxdet.formats.by_image import ROW, ByImage
from ctxdet.formats.datasets import checked_format
from ctxdet.formats.names import ClassMap, file_stems, image_positions
from ctxdet.formats.rows import Rows
from ctxdet.formats.text import listing

_MODULES = {"voc": devkit, "coco": coco_results, "yolo": yolo_results}
_HOLDS_TRUTH = {"coco": coco_results.holds_truth, "yolo": yolo_results.holds_truth}
_STREAM_BYTES = 2**22  # of rows, to hold in memory


def detections_format(path: PathLike, dataset: Dataset) -> str:
    """Which of "voc", "coco" and "yolo" the detections at `path` are written in."""
    source = Path(path)
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_file():
        return "voc" if source.suffix.lower() == ".txt" else "coco"
    by_class, by_image = devkit.result_files(source, dataset), yolo_results.result_files(source)
    # A photo can be named after a class too, as in "my_cat.jpg".
    stems = {*file_stems(dataset).values(), *dataset.ids}
    if by_class and not any(file.stem in stems for file in by_class):
        if not stems.isdisjoint(by_image):
            raise InputError(
                f"{source} holds both devkit files and YOLO predictions; keep one kind"
            )
        return "voc"
    inner = sorted({by_image[key].parent for key in by_image if "_det_" in key.rpartition("/")[2]})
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
    with _rows(path, dataset, format) as rows:
        by_image = ByImage(rows, dataset, class_map or {})
        found = DetectionSet(by_image.items())
    found.classes = by_image.classes
    return found


@contextmanager
def streamed_detections(
    path: PathLike, dataset: Dataset, class_map: ClassMap
) -> Iterator[tuple[Mapping[str, Detections], Rows]]:
    """Like `read_detections` in little memory, and with the rows, to write with as `like`."""
    with _rows(path, dataset, None, _STREAM_BYTES) as rows:
        yield ByImage(rows, dataset, class_map), rows


def output_format(path: PathLike, format: str | None, like: str | None) -> str:
    """`like` is the format that was read."""
    if format:
        return checked_format(format)
    return "coco" if Path(path).suffix.lower() == ".json" else like or "voc"


def writes_folder(path: Path, format: str, like: Rows | None) -> bool:
    if like is not None and like.format == format == "voc":
        return not devkit.is_one_file(like.path, path)
    return format != "coco"


def write_detections(
    detections: Mapping[str, Detections] | Iterable[tuple[str, Detections]],
    path: PathLike,
    dataset: Dataset,
    format: str | None = None,
    *,
    like: PathLike | Rows | None = None,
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
    source_format = (
        like.format
        if isinstance(like, Rows)
        else None
        if like is None
        else detections_format(like, dataset)
    )
    name = output_format(path, format, source_format)
    if target.exists() and name in _HOLDS_TRUTH and _HOLDS_TRUTH[name](target):
        raise InputError(
            f"{target} holds a dataset's labels, which this would overwrite; choose another path"
        )
    earlier = {str(file): file.stat().st_ino for file in _result_files(target)}
    if like is None or name != source_format:
        _MODULES[name].write(
            results, target, dataset, classes or getattr(detections, "classes", None) or ()
        )
    else:
        with nullcontext(like) if isinstance(like, Rows) else _rows(like, dataset, name) as rows:
            _MODULES[name].rewrite(rows.path, _new_scores(results, rows, dataset), target, dataset)
    if left := [
        Path(file).name for file, inode in earlier.items() if Path(file).stat().st_ino == inode
    ]:
        warnings.warn(
            f"{target} also holds files from before, which will be read with the new ones: "
            f"{listing(left, 3)}",
            DataWarning,
            stacklevel=2,
        )


@contextmanager
def _rows(
    path: PathLike, dataset: Dataset, format: str | None, most_bytes: int = 0
) -> Iterator[Rows]:
    name = checked_format(format) if format else detections_format(path, dataset)
    with Rows(Path(path), name, most_bytes) as rows:
        _MODULES[name].read(rows, dataset)
        yield rows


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


def _new_scores(results: Iterable[tuple[str, Detections]], rows: Rows, dataset: Dataset) -> Floats:
    """One for each row of the file. Those of images that the dataset lacks are NaN."""
    scores = np.full(len(rows), np.nan)
    for key, found in results:
        if len(found):
            if ROW not in found.data or found.data[ROW].max() >= len(scores):
                raise InputError(f"the detections for {key!r} were not read from {rows.path}")
            scores[found.data[ROW]] = found.scores
    listed = image_positions(rows, dataset) >= 0
    if any(np.isnan(scores[one["row"][listed[one["image"]]]]).any() for _, one in rows.batches()):
        raise InputError(
            f"some rows of {rows.path} are missing; to write only these, leave out like="
        )
    return scores
