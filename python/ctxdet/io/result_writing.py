"""Writing detections in any format, anew or as a copy of their source with new scores."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileOutput, FolderOutput, Inputs
from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import CONFIDENCE, SOURCE, Detections
from ctxdet.errors import DataWarning, InputError
from ctxdet.io.alignment.images import match_images
from ctxdet.io.by_image import ROW
from ctxdet.io.coco import results as coco
from ctxdet.io.coco import signature
from ctxdet.io.layouts import checked_format
from ctxdet.io.photos import dataset_inputs, file_stems
from ctxdet.io.results import detections_format, read_rows
from ctxdet.io.rows import Rows
from ctxdet.io.voc import results as devkit
from ctxdet.io.yolo import results as yolo

Results = Iterable[tuple[str, Detections]]


def write_detections(
    detections: Mapping[str, Detections] | Results,
    path: PathLike,
    dataset: Dataset,
    format: str | None = None,
    *,
    like: PathLike | None = None,
    classes: Sequence[str] = (),
) -> None:
    """Writes detections, by image id or as a stream of (id, detections), atomically.

    They replace only earlier results that ctxdet wrote.

    Args:
        format: by default "coco" for a .json path, else that of `like`, else "voc".
        like: the file or folder that these detections were read from. In its own format, the
            output is a copy of it in which only the scores differ.
        classes: classes that get a devkit file even if nothing was found.
    """
    classes = classes or getattr(detections, "classes", None) or ()
    results = detections.items() if isinstance(detections, Mapping) else detections
    writer = ResultWriter(path, dataset, format, like, classes)
    if like is None or not writer.copies:
        writer.write(results)
        return
    with read_rows(like, dataset, writer.format) as rows:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # reading gave them
            positions = match_images(rows, dataset).positions
        writer.rewrite(results, rows, positions)


class ResultWriter:
    """Checks the output as soon as it is made, so that a refusal comes before any long work.

    Attributes:
        copies: whether the output is a copy of `like`, to be made by `rewrite`.
    """

    def __init__(
        self,
        path: PathLike,
        dataset: Dataset,
        format: str | None = None,
        like: PathLike | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        self.path, self._dataset, self._classes = Path(path), dataset, classes
        source_format = None if like is None else detections_format(like, dataset)
        by_default = "coco" if self.path.suffix.lower() == ".json" else source_format or "voc"
        self.format = checked_format(format or by_default)
        self.copies = self.format == source_format
        self._rescored = False  # the output says so, lest it be rescored again
        sources = [] if like is None else _sources(Path(like), source_format, dataset)
        self._copied: dict[Path, str] = {}
        self._output: FileOutput | FolderOutput
        if self.format == "coco":
            self._output = FileOutput(
                path, signature.RESULTS, Inputs([one for one in sources if one.is_file()])
            )
        else:
            self._copied = self._text_files(Path(like)) if like and self.copies else {}
            self._output = self._folder(dataset_inputs(dataset).including(*sources), like)
        self._output.check()

    def write(self, results: Results) -> None:
        results = self._checked(results)
        if isinstance(self._output, FileOutput):
            with self._output.open() as file:
                coco.write(results, file, self._dataset)
                signature.sign(file, self._rescored)
            return
        with self._output.open(lambda: self._rescored) as folder:
            if self.format == "voc":
                devkit.write(results, folder, self._dataset, self._classes)
            else:
                yolo.write(results, folder, self._dataset)

    def rewrite(self, results: Results, rows: Rows, positions: Ints) -> None:
        """`positions` are those of `rows.images` in the dataset."""
        scores = _new_scores(self._checked(results), rows, positions)
        if isinstance(self._output, FileOutput):
            with self._output.open() as file:
                coco.rewrite(rows.path, scores, file)
                signature.sign(file, self._rescored)
        else:
            with self._output.open(lambda: self._rescored) as folder:
                copies = {source: folder / name for source, name in self._copied.items()}
                if self.format == "voc":
                    devkit.rewrite(copies, scores)
                else:
                    yolo.rewrite(copies, scores, rows)
        if unchanged := int(np.isnan(scores).sum()):
            warnings.warn(
                f"{self.path} also holds {unchanged:,} rows of images that are not in the "
                "dataset; they keep their raw scores, which are not comparable with the new ones",
                DataWarning,
                stacklevel=3,
            )

    def _text_files(self, source: Path) -> dict[Path, str]:
        """The files to copy, with their names in the output."""
        if source.is_file():
            return {source: self.path.name if self._is_one_file(source) else source.name}
        if self.format == "voc":
            return {file: file.name for file in devkit.result_files(source, self._dataset)}
        files = [
            *map(Path, yolo.result_files(source, self._dataset).values()),
            *yolo.names_files(source),
        ]
        return {file: file.relative_to(source).as_posix() for file in files}

    def _is_one_file(self, like: PathLike | None) -> bool:
        return self.copies and Path(like or "").is_file() and self.path.suffix.lower() == ".txt"

    def _folder(self, inputs: Inputs, like: PathLike | None) -> FolderOutput:
        dataset, names = self._dataset, list(self._copied.values())
        if self._is_one_file(like):
            return FolderOutput(self.path.parent, "results", names, inputs)
        if not self.copies and self.format == "voc":
            names = [devkit.file_name(name, dataset) for name in self._classes or dataset.classes]
        elif not self.copies:
            names = [yolo.NAMES, *(f"{stem}.txt" for stem in file_stems(dataset))]
        return FolderOutput(
            self.path, "results", names, inputs, self._read_with(names), dataset.ids
        )

    def _read_with(self, names: list[str]) -> list[Path]:
        """The files in the folder that would be taken as part of the new results."""
        folder, dataset = self.path, self._dataset
        if not folder.is_dir():
            return []
        by_image = {key: Path(file) for key, file in yolo.result_files(folder, dataset).items()}
        if self.format == "yolo":
            at_top = [folder / name for name in devkit.text_files(folder)]
            return list({*by_image.values(), *at_top, *yolo.names_files(folder)})
        taken = devkit.of_split(
            devkit.classes_of([*devkit.text_files(folder), *names], dataset), dataset
        )
        by_class = [folder / name for name in taken if (folder / name).exists()]
        return [*by_class, *(by_image[stem] for stem in file_stems(dataset) if stem in by_image)]

    def _checked(self, results: Results) -> Iterator[tuple[str, Detections]]:
        target = self.path.resolve()
        for key, found in results:
            if found.metadata.get(SOURCE) == target:
                raise InputError(
                    f"writing {self.path} would overwrite an input; choose another path"
                )
            if not self._dataset.has_id(key):
                raise InputError(
                    f"the dataset has no image {key!r}; its ids are {listing(self._dataset.ids, 3)}"
                )
            self._rescored |= CONFIDENCE in found.data
            yield key, found


def _sources(like: Path, format: str | None, dataset: Dataset) -> list[Path]:
    """The files that are read at `like`, or the folder that is read with all below it."""
    if format == "voc":
        return list(devkit.result_files(like, dataset))
    return [like if like.is_file() else yolo.result_folder(like, dataset)]


def _new_scores(results: Results, rows: Rows, positions: Ints) -> Floats:
    """One for each row of the file. Those of images that the dataset lacks are NaN."""
    scores = np.full(len(rows), np.nan)
    for key, found in results:
        if len(found):
            if ROW not in found.data or found.data[ROW].max() >= len(scores):
                raise InputError(f"the detections for {key!r} were not read from {rows.path}")
            scores[found.data[ROW]] = found.scores
    for _, records in rows.batches():
        if np.isnan(scores[records["row"][positions[records["image"]] >= 0]]).any():
            raise InputError(
                f"some rows of {rows.path} are missing; to write only these, leave out like="
            )
    return scores
