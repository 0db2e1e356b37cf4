"""Reading detections in any format."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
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
from ctxdet.io.mot import results as mot
from ctxdet.io.photos import file_stems
from ctxdet.io.rows import ResultFiles, Rows
from ctxdet.io.text import first_row
from ctxdet.io.voc import results as devkit
from ctxdet.io.yolo import results as yolo
from ctxdet.io.yolo.rows import is_row

_READERS = {"voc": devkit.read, "coco": coco.read, "yolo": yolo.read, "mot": mot.read}
_STREAM_BYTES = 2**22  # of rows, to hold in memory


def read_detections(
    path: PathLike, dataset: Dataset, class_map: ClassMap | None = None, format: str | None = None
) -> DetectionSet:
    """Reads detections for each of the dataset's images, by id. Those with none get an empty set.

    How the file numbers its classes and images is settled from the dataset's objects.

    Args:
        path: a folder of devkit result files, a COCO result file, a folder of YOLO predictions,
            or MOT results.
        class_map: the dataset's name for each of the detector's names that differs, or for each
            of its ids that is wanted.
        format: "voc", "coco", "yolo" or "mot"; recognised from the path by default.
    """
    with read_rows(find_results(path, dataset, format), dataset) as rows:
        by_image = ByImage(rows, dataset, class_map or {})
        found = DetectionSet(by_image.items())
    found.classes, found.description = by_image.classes or None, by_image.description
    provenance = {CONVENTIONS: by_image.alignment.conventions, SOURCE: rows.path.resolve()}
    for detections in found.values():  # so that they outlast filtering into another mapping
        detections.metadata |= provenance
    return found


@contextmanager
def streamed_detections(
    path: PathLike | ResultFiles, dataset: Dataset, class_map: ClassMap
) -> Iterator[ByImage]:
    """Like `read_detections`, in little memory."""
    source = path if isinstance(path, ResultFiles) else find_results(path, dataset)
    with read_rows(source, dataset, _STREAM_BYTES) as rows:
        yield ByImage(rows, dataset, class_map)


@contextmanager
def read_rows(source: ResultFiles, dataset: Dataset, most_bytes: int = 0) -> Iterator[Rows]:
    with closing(Rows(source, most_bytes)) as rows:
        _READERS[source.format](rows, dataset)
        yield rows


def find_results(path: PathLike, dataset: Dataset, format: str | None = None) -> ResultFiles:
    """Lists the files at `path`, and recognises their format unless it is given."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path} is a pipe or device, and cannot be read twice; give a file")
    if (format or "mot").lower() == "mot" and (sequences := mot.result_files(path, dataset)):
        return ResultFiles(path, "mot", sequences)
    texts = {"voc": devkit.result_files(path, dataset), "yolo": yolo.result_files(path, dataset)}
    name = checked_format(format or _format_of(path, dataset, texts["voc"], texts["yolo"]))
    if name == "mot":
        raise InputError(f"{path} holds no MOT results: a det.txt, or files named after sequences")
    return ResultFiles(path, name, texts.get(name, {}))


def _format_of(
    path: Path, dataset: Dataset, by_class: dict[str, str], by_image: dict[str, str]
) -> str:
    if path.is_file():
        if path.suffix.lower() != ".txt":
            return "coco"
        return "yolo" if is_row(first_row(path)) and path.stem in file_stems(dataset) else "voc"
    others = {image: file for file, image in by_image.items() if file not in by_class}
    if by_class and others and any(stem in others for stem in file_stems(dataset)):
        raise InputError(f"{path} holds both devkit files and YOLO predictions; keep one kind")
    if by_class or (not others and (path / LEDGER).exists()):
        return "voc"
    inner = {
        folder_of(file)
        for image, file in others.items()
        if "_det_" in image and (row := first_row(file)) and not is_row(row)
    }
    if inner or not others:
        places = sorted({*inner, *map(str, path.glob("*.json"))})
        hint = f"; name one of {listing(places)}" if places else ""
        raise InputError(f"{path} holds no devkit result files or YOLO predictions{hint}")
    return "yolo"
