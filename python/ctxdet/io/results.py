"""Reading detections in any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import LEDGER
from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import CONVENTIONS, SOURCE, DetectionSet
from ctxdet.errors import InputError
from ctxdet.io.alignment import ClassMap
from ctxdet.io.by_image import ByImage
from ctxdet.io.coco import results as coco
from ctxdet.io.folders import folder_of
from ctxdet.io.layouts import checked_format
from ctxdet.io.photos import file_stems
from ctxdet.io.rows import Rows
from ctxdet.io.text import first_row
from ctxdet.io.voc import results as devkit
from ctxdet.io.yolo import results as yolo
from ctxdet.io.yolo.rows import is_row

_READERS = {"voc": devkit.read, "coco": coco.read, "yolo": yolo.read}
_STREAM_BYTES = 2**22  # of rows, to hold in memory


def read_detections(
    path: PathLike, dataset: Dataset, class_map: ClassMap | None = None, format: str | None = None
) -> DetectionSet:
    """Reads detections for each of the dataset's images, by id. Those with none get an empty set.

    How the file numbers its classes and images is settled from the dataset's objects.

    Args:
        path: a folder of devkit result files, a COCO result file, or a folder of YOLO predictions.
        class_map: the dataset's name for each of the detector's names that differs, or for each
            of its ids that is wanted.
        format: "voc", "coco" or "yolo"; recognised from the path by default.
    """
    with read_rows(path, dataset, format) as rows:
        return in_memory(ByImage(rows, dataset, class_map or {}))


@contextmanager
def streamed_detections(path: PathLike, dataset: Dataset, class_map: ClassMap) -> Iterator[ByImage]:
    """Like `read_detections`, in little memory."""
    with read_rows(path, dataset, None, _STREAM_BYTES) as rows:
        yield ByImage(rows, dataset, class_map)


def in_memory(by_image: ByImage) -> DetectionSet:
    found = DetectionSet(by_image.items())
    found.classes, found.description = by_image.classes or None, by_image.description
    provenance = {CONVENTIONS: by_image.alignment.conventions, SOURCE: by_image.rows.path.resolve()}
    for detections in found.values():  # so that they outlast filtering into another mapping
        detections.metadata |= provenance
    return found


@contextmanager
def read_rows(
    path: PathLike, dataset: Dataset, format: str | None, most_bytes: int = 0
) -> Iterator[Rows]:
    name = checked_format(format) if format else detections_format(path, dataset)
    with Rows(Path(path), name, most_bytes) as rows:
        _READERS[name](rows, dataset)
        yield rows


def detections_format(path: PathLike, dataset: Dataset) -> str:
    """Which of "voc", "coco" and "yolo" the detections at `path` are written in."""
    source = Path(path)
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if not source.is_dir():
        if not source.is_file():
            raise InputError(f"{source} is a pipe or device, and cannot be read twice; give a file")
        if source.suffix.lower() != ".txt":
            return "coco"
        return "yolo" if is_row(first_row(source)) and source.stem in file_stems(dataset) else "voc"
    by_class = set(map(str, devkit.result_files(source, dataset)))
    by_image = yolo.result_files(source, dataset)
    others = {key: file for key, file in by_image.items() if file not in by_class}
    if by_class and others and any(key in others for key in file_stems(dataset)):
        raise InputError(f"{source} holds both devkit files and YOLO predictions; keep one kind")
    if by_class or (not others and (source / LEDGER).exists()):
        return "voc"
    inner = {
        folder_of(file)
        for key, file in others.items()
        if "_det_" in key and (row := first_row(file)) and not is_row(row)
    }
    if inner or not others:
        places = sorted({*inner, *map(str, source.glob("*.json"))})
        hint = f"; name one of {listing(places)}" if places else ""
        raise InputError(f"{source} holds no devkit result files or YOLO predictions{hint}")
    return "yolo"
