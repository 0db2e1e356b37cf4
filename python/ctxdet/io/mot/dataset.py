"""A sequence, or a folder of them. Each has `seqinfo.ini`, `gt/gt.txt` and frames, or some."""

import configparser
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctxdet._utils.arrays import Array, Bools, Floats, Ints
from ctxdet._utils.text import listing
from ctxdet.data.boxes import areas
from ctxdet.data.dataset import Dataset, Origin, Sample
from ctxdet.data.tables import TruthTable
from ctxdet.errors import InputError
from ctxdet.io.folders import Tree, child, folded, folder_of, name_of, stem_of
from ctxdet.io.mot.rows import PERSON, Table, frame_id, read_tables
from ctxdet.io.repairs import Repairs
from ctxdet.io.splits import in_split, splits_by_folder
from ctxdet.io.text import content_lines, read_text

MAX_FRAMES = 1_000_000  # in one sequence
_PEDESTRIAN = 1
_MOST_ID = 2**53  # that a double holds exactly

# The challenge blames no detection on a person on a vehicle, a static one, a distractor or a
# reflection; and in MOT20, nor on a non-motorised vehicle. Its other classes are scenery.
_DISTRACTORS = (2, 7, 8, 12)
_MOT20_DISTRACTORS = (*_DISTRACTORS, 6)


class _Info(NamedTuple):
    frames: int = 0
    size: tuple[int, int] = (0, 0)
    image_folder: str = "img1"
    frame_rate: str | None = None


class _Objects(NamedTuple):
    frames: Ints = np.zeros(0, dtype=int)
    xyxy: Floats = np.zeros((0, 4))
    labels: Array = np.zeros(0, dtype=str)
    difficult: Bools = np.zeros(0, dtype=bool)
    tracks: Ints = np.zeros(0, dtype=int)


def sequence_folders(tree: Tree) -> list[str]:
    """Relative to the tree's root. They count even where they are given as the detections too."""
    folders = []
    for name in tree.unskipped.with_suffix(".ini", ".txt"):
        if folded(name_of(name)) == "seqinfo.ini":
            folders.append(folder_of(name))
        elif f"/{folded(name)}".endswith(("/gt/gt.txt", "/det/det.txt")):
            folders.append(folder_of(folder_of(name)))
    return sorted(set(folders))


def find(tree: Tree) -> Path | None:
    return tree.root if sequence_folders(tree) else None


def read(source: Path, tree: Tree, split: str | None) -> Dataset:
    folders = [""] if source.is_file() else sequence_folders(tree)
    infos = {folder: f"{folder}/seqinfo.ini" for folder in folders}
    if split is not None:
        folders = in_split(infos, split, source)
    repairs, samples, tracks, ids = Repairs(), list[Sample](), dict[str, Ints](), {}
    classes, rates, unlabelled = dict[str, str](), dict[str, str](), list[str]()
    names = [(tree.root / folder).resolve().name for folder in folders]
    for folder, name in zip(folders, names, strict=True):
        sequence = _Sequence(
            tree.root / folder, name if names.count(name) == 1 else folder, repairs
        )
        if classes and sequence.labels and sequence.classes != classes:
            raise InputError(f"{sequence.folder} has other classes than the sequences before it")
        classes = sequence.classes if sequence.labels else classes
        frames = list(sequence.samples(tracks))
        samples += frames
        ids[folder] = [sample.id for sample in frames]
        unlabelled += [] if sequence.labels else ids[folder]
        if sequence.info.frame_rate:
            rates[sequence.name] = sequence.info.frame_rate
    splits = {
        name: [key for folder in own for key in ids[folder]]
        for name, own in splits_by_folder({folder: infos[folder] for folder in folders}).items()
    }
    origin = Origin(
        "mot",
        tree.root,
        source,
        split,
        splits,
        folders=tuple(tree.root / folder / "gt" for folder in folders),
        class_names=classes,
        unlabelled=tuple(unlabelled),
        track_ids=tracks,
        frame_rates=rates,
        states_videos=True,
        notes=repairs.report(source),
    )
    return Dataset(samples, classes.values() or [PERSON], origin=origin)


def require_labels(dataset: Dataset) -> None:
    """A test sequence beside labelled ones must not pass for background."""
    unlabelled = dataset.origin.unlabelled
    if 0 < len(unlabelled) < len(dataset):
        names = list(dict.fromkeys(dataset[key].group for key in unlabelled))
        raise InputError(
            f"{dataset.origin.source}: the sequence {listing(names, 3)} has no gt/gt.txt, and "
            "others have; give a split, or a folder of the labelled ones"
        )


class _Sequence:
    """Attributes:
    classes: by id, if `gt/labels.txt` lists them, as CVAT's exports do.
    """

    def __init__(self, folder: Path, name: str, repairs: Repairs) -> None:
        self.folder, self.name, self._repairs = folder, name, repairs
        self.info, truth_folder = _read_info(child(folder, "seqinfo.ini")), child(folder, "gt")
        self.labels = truth_folder and child(truth_folder, "gt.txt")
        names = truth_folder and child(truth_folder, "labels.txt")
        lines = content_lines(names) if names else ()
        self.classes = {str(number): line for number, (_, line) in enumerate(lines, 1)}

    def samples(self, tracks: dict[str, Ints]) -> Iterator[Sample]:
        """It enters each frame's track ids in `tracks`."""
        info, images = self.info, self._images()
        tables = read_tables(self.labels, self._repairs) if self.labels else ()
        parts = [_Objects(), *map(self._objects, tables)]
        frames, xyxy, labels, difficult, ids = map(np.concatenate, zip(*parts, strict=True))
        count = info.frames or max([*images, int(frames.max(initial=0))])
        if not count:
            raise InputError(f"{self.folder} has no seqinfo.ini, labels or frames to count by")
        size = info.size
        if images:  # a video's frames all have one size
            size = self._repairs.size(images[min(images)], size, self.folder)
        else:
            self._repairs.remark("sequences have no frames, so only boxes are used", self.folder)
        names, label = np.unique(labels, return_inverse=True)
        columns = (label, xyxy, difficult, np.zeros_like(difficult), areas(xyxy))
        truths = TruthTable(tuple(names.tolist()), count, frames - 1, *columns).by_image()
        order = np.argsort(frames, kind="stable")
        by_frame = np.split(ids[order], np.searchsorted(frames[order], range(2, count + 1)))
        for frame, (truth, own) in enumerate(zip(truths, by_frame, strict=True), 1):
            key = frame_id(self.name, frame)
            if len(own):
                tracks[key] = own
            file_name = f"{self.name}/{info.image_folder}/{frame:06d}.jpg"
            yield Sample(key, images.get(frame), size, truth, self.name, file_name)

    def _images(self) -> dict[int, Path]:
        """By frame. Some tools number their files from 0, while rows count from 1."""
        folder = child(self.folder, self.info.image_folder)
        names = Tree(folder).photos if folder else []
        numbers = [stem_of(name).rpartition("_")[2] for name in names]
        if not all(map(str.isdecimal, numbers)) or len(set(numbers)) < len(names):
            numbers = list(map(str, range(1, len(names) + 1)))
        first = int(0 in map(int, numbers))
        frames = [int(number) + first for number in numbers]
        if max(frames, default=0) > MAX_FRAMES:
            raise InputError(f"{folder}: a sequence has at most {MAX_FRAMES:,} frames")
        return {frame: Path(folder or "", name) for frame, name in zip(frames, names, strict=True)}

    def _objects(self, table: Table) -> _Objects:
        """Those that are no scenery. A difficult one counts neither way."""
        place = table.lines.place
        if (is_late := table.frames > (self.info.frames or MAX_FRAMES)).any():
            row = int(is_late.argmax())
            raise InputError(f"{place(row)}: the sequence has no frame {table.frames[row]:,.0f}")
        is_classed = (table.rest[:, 0] > 0) & np.isnan(table.rest[:, 2])  # three are a position
        numbers = np.where(is_classed, np.trunc(table.rest[:, 0]), _PEDESTRIAN)
        difficult, kept = table.confidences == 0, np.ones(len(numbers), dtype=bool)
        if self.classes:
            if (is_unknown := (numbers < 1) | (numbers > len(self.classes))).any():
                row = int(is_unknown.argmax())
                raise InputError(f"{place(row)}: labels.txt has no class {numbers[row]:.0f}")
            labels = np.array([*self.classes.values()])[numbers.astype(int) - 1]
        else:
            distractors = _MOT20_DISTRACTORS if "mot20" in folded(self.name) else _DISTRACTORS
            labels = np.full(len(numbers), PERSON)
            kept = np.isin(numbers, [_PEDESTRIAN, *distractors])
            for row in np.flatnonzero(~kept).tolist():
                if difficult[row]:
                    self._repairs.remark("boxes of vehicles and occluders were skipped", place(row))
                else:
                    self._repairs.note(
                        "boxes were skipped, since no labels.txt names their class", place(row)
                    )
            difficult |= numbers != _PEDESTRIAN
        frames = table.frames.astype(int)
        tracks = table.tracks.clip(-_MOST_ID, _MOST_ID).astype(int)
        return _Objects._make(own[kept] for own in (frames, table.xyxy, labels, difficult, tracks))


def _read_info(path: Path | None) -> _Info:
    if path is None:
        return _Info()
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_file(map(str.strip, read_text(path).splitlines()), str(path))
        fields = {key: value for name in parser for key, value in parser[name].items()}
        keys = ("seqlength", "imwidth", "imheight")
        frames, width, height = (int(fields.get(key) or 0) for key in keys)
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    if not 0 <= frames <= MAX_FRAMES:
        raise InputError(f"{path}: a sequence has at most {MAX_FRAMES:,} frames, not {frames:,}")
    return _Info(
        frames,
        (width, height),
        fields.get("imdir") or _Info().image_folder,
        fields.get("framerate"),
    )
