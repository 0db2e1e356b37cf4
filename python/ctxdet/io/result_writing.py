"""Writing detections in any format, anew or as a copy of their source with new scores and boxes."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileOutput, FolderOutput, Inputs
from ctxdet._utils.text import listing
from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import CONFIDENCE, SOURCE, Detections
from ctxdet.errors import DataWarning, InputError
from ctxdet.io.additions import Additions
from ctxdet.io.alignment.images import match_images
from ctxdet.io.coco import results as coco
from ctxdet.io.coco import signature
from ctxdet.io.layouts import checked_format
from ctxdet.io.mot import results as mot
from ctxdet.io.photos import dataset_inputs, file_stems
from ctxdet.io.results import find_results, read_rows
from ctxdet.io.revisions import Revisions
from ctxdet.io.rows import ResultFiles, Rows
from ctxdet.io.text import DROPPED, Revision, copy_revised, read_text, write_text
from ctxdet.io.voc import results as devkit
from ctxdet.io.yolo import results as yolo
from ctxdet.io.yolo.rows import box_lines, revise_prediction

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
        format: by default "coco" for a .json path, else that of `like`, else "mot" for a MOT
            dataset, else "voc".
        like: the file or folder that these detections were read from. In its own format, the
            output is a copy of it in which only the scores, and any boxes that moved, differ.
            Added boxes follow.
        classes: classes that get a devkit file even if nothing was found.
    """
    classes = classes or getattr(detections, "classes", None) or ()
    results = detections.items() if isinstance(detections, Mapping) else detections
    writer = ResultWriter(path, dataset, format, like, classes)
    if writer.source and writer.copies:
        with read_rows(writer.source, dataset) as rows:
            writer.rewrite(results, rows)
    else:
        writer.write(results)


class ResultWriter:
    """Checks the output as soon as it is made, so that a refusal comes before any long work.

    Attributes:
        source: the files at `like`, if that is given.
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
        self.source = None if like is None else find_results(like, dataset)
        usual = "mot" if dataset.origin.format == "mot" else "voc"
        usual = self.source.format if self.source else usual
        by_default = "coco" if self.path.suffix.lower() == ".json" else usual
        self.format = checked_format(format or by_default)
        self.copies = self.source is not None and self.format == self.source.format
        self._rescored = False  # the output says so, lest it be rescored again
        self._copied: dict[str, str] = {}  # each text file's name in the output
        self._sequence_files: dict[str, str] = {}  # likewise, for new MOT results
        inputs = _inputs(self.source, dataset) if self.source else []
        self._output: FileOutput | FolderOutput
        if self.format == "coco":
            files = list(filter(Path.is_file, inputs))
            self._output = FileOutput(path, signature.RESULTS, Inputs(files))
        else:
            self._output = self._folder(dataset_inputs(dataset).including(*inputs))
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
            elif self.format == "mot":
                files = {own: folder / name for own, name in self._sequence_files.items()}
                mot.write(results, files, self._dataset)
            else:
                yolo.write(results, folder, self._dataset)

    def rewrite(
        self, results: Results, rows: Rows, positions: Ints | None = None, *, filtered: bool = False
    ) -> None:
        """Args:
        positions: those of `rows.images` in the dataset, if they are at hand.
        filtered: whether to drop the rows that `results` lack, and not to refuse that.
        """
        additions = Additions(rows, self._dataset)
        with closing(Revisions(rows)) as revisions:
            revisions.add(additions.set_aside(self._checked(results)), self._dataset)
            if len(missing := _missing(revisions.scores, rows, self._dataset, positions)):
                if not filtered:
                    raise InputError(
                        f"some rows of {rows.path} are missing; to write only these, "
                        "leave out like="
                    )
                revisions.scores[missing] = DROPPED
            unchanged = int(np.isnan(revisions.scores).sum())
            if isinstance(self._output, FileOutput):
                with self._output.open() as file:
                    coco.rewrite(
                        rows.path,
                        iter(revisions),
                        coco.added_entries(additions, rows, self._dataset),
                        file,
                    )
                    signature.sign(file, self._rescored)
            else:
                with self._output.open(lambda: self._rescored) as folder:
                    self._copy_texts(rows, iter(revisions), folder)
                    if additions:
                        self._append_lines(rows, additions, folder)
        if unchanged:
            warnings.warn(
                f"{self.path} also holds {unchanged:,} rows of images that are not in the "
                "dataset; they keep their raw scores, which are not comparable with the new ones",
                DataWarning,
                stacklevel=3,
            )

    def _copy_texts(self, rows: Rows, revisions: Iterator[Revision], folder: Path) -> None:
        revise_yolo = partial(revise_prediction, keypoints=rows.keypoint_fields, place=rows.path)
        revise = {"voc": devkit.revise, "mot": mot.revise}.get(self.format, revise_yolo)
        for file, name in self._copied.items():
            if file in rows.texts:
                copy_revised(file, folder / name, revisions, revise)
            else:  # a list of class names
                write_text(folder / name, read_text(file))

    def _append_lines(self, rows: Rows, additions: Additions, folder: Path) -> None:
        dataset, lines = self._dataset, defaultdict(list)
        files = {own: self._copied[file] for file, own in rows.texts.items()}  # by class or image
        stems = dict(zip(dataset.ids, file_stems(dataset), strict=True))
        subfolder = Path(next(iter(files.values()), "")).parent.parts[:1] == ("labels",)
        frames = mot.frames(dataset) if self.format == "mot" else {}
        for key, image, label, xyxy, score in additions:
            if self.format == "mot":
                sequence, frame = frames[key]
                name = files.get(sequence) or files.get("") or mot.file_name(sequence)
                line = mot.line(frame, xyxy.tolist(), score, str(label), dataset)
            elif self.format == "voc":
                name = files.get(str(label)) or devkit.file_name(str(label), dataset)
                line = devkit.line(
                    str(image[0]) if image else devkit.written_id(key), score, xyxy.tolist()
                )
            else:
                name = files[str(image[0])] if image else f"{'labels/' * subfolder}{stems[key]}.txt"
                [box] = box_lines([label], xyxy[None], dataset[key].size)
                line = f"{box}{' 0' * rows.keypoint_fields} {score!r}\n"
            lines[name].append(line)
        for name, own in lines.items():
            before = (folder / name).read_bytes().decode() if (folder / name).exists() else ""
            write_text(folder / name, before + "\n" * (before[-1:] not in "\r\n") + "".join(own))

    def _folder(self, inputs: Inputs) -> FolderOutput:
        dataset, source = self._dataset, self.source
        if source and self.copies:
            if source.path.is_file() and self.path.suffix.lower() == ".txt":
                self._copied = {str(source.path): self.path.name}
                return FolderOutput(self.path.parent, "results", [self.path.name], inputs)
            root = source.path if source.path.is_dir() else source.path.parent
            class_lists = yolo.names_files(source.path) if self.format == "yolo" else []
            for file in (*source.texts, *map(str, class_lists)):
                self._copied[file] = Path(file).relative_to(root).as_posix()
            if self.format == "mot" and source.path.is_file():  # its folder may have named it
                [(file, sequence)] = source.texts.items()
                self._copied[file] = mot.file_name(sequence or "det")
            names = list(self._copied.values())
        elif self.format == "mot":
            sequences = dict.fromkeys(frame.sequence for frame in mot.frames(dataset).values())
            if len(sequences) == 1 and self.path.suffix.lower() == ".txt":
                self._sequence_files = dict.fromkeys(sequences, self.path.name)
                return FolderOutput(self.path.parent, "results", [self.path.name], inputs)
            self._sequence_files = {own: mot.file_name(own) for own in sequences}
            names = list(self._sequence_files.values())
        elif self.format == "voc":
            names = [devkit.file_name(name, dataset) for name in self._classes or dataset.classes]
        else:
            names = [yolo.NAMES, *(f"{stem}.txt" for stem in file_stems(dataset))]
        read_with = self._read_with(names) if self.path.is_dir() else []
        return FolderOutput(self.path, "results", names, inputs, read_with, dataset.ids)

    def _read_with(self, names: list[str]) -> list[Path]:
        """The files in the folder that would be taken as part of the new results."""
        folder, dataset = self.path, self._dataset
        if self.format == "mot":
            return list(map(Path, mot.result_files(folder, dataset)))
        by_image = {image: Path(file) for file, image in yolo.result_files(folder, dataset).items()}
        at_top = devkit.text_files(folder)
        if self.format == "yolo":
            return [*by_image.values(), *map(folder.joinpath, at_top), *yolo.names_files(folder)]
        taken = devkit.of_split(devkit.classes_of([*at_top, *names], dataset), dataset)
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
                ids = listing(self._dataset.ids, 3)
                raise InputError(f"the dataset has no image {key!r}; its ids are {ids}")
            self._rescored |= CONFIDENCE in found.data
            yield key, found


def _inputs(source: ResultFiles, dataset: Dataset) -> list[Path]:
    """The files that are read, or the folder that is read with all below it."""
    if source.format in ("voc", "mot"):
        return list(map(Path, source.texts))
    return [yolo.result_folder(source.path, dataset)]


def _missing(scores: Floats, rows: Rows, dataset: Dataset, positions: Ints | None) -> Ints:
    """The rows of the dataset's images that have no new score."""
    if not np.isnan(scores).any():
        return np.zeros(0, dtype=int)
    if positions is None:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # reading gave them
            positions = match_images(rows, dataset).positions
    known = (records["row"][positions[records["image"]] >= 0] for _, records in rows.batches())
    return np.concatenate([own[np.isnan(scores[own])] for own in known])
