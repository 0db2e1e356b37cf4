"""Finding a photo's label file where Ultralytics and Darknet look for it."""

import os
from functools import cache
from pathlib import Path

from ctxdet.io.folders import folded, stem_of, suffix_of
from ctxdet.io.splits import subfolder
from ctxdet.io.text import first_row
from ctxdet.io.yolo.rows import is_row


def label_folders(photo_folder: str) -> list[str]:
    """The twin under "labels" of a folder under "images", if it is one; then the folder itself."""
    parts = Path(photo_folder).parts
    marks = [i for i, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]
    twins = [str(Path(*parts[:i], "labels", *parts[i + 1 :])) for i in marks[-1:]]
    return [*twins, photo_folder]


class LabelFiles:
    """Hands each photo its label file, whatever the letter case of its path."""

    def __init__(self) -> None:
        self._folders_of = cache(_existing_folders)
        self._files: dict[str, dict[str, str]] = {}
        self._taken: set[str] = set()

    @property
    def folders(self) -> list[str]:
        return list(self._files)

    def take(self, photo: Path) -> str | None:
        name, stem = photo.name, stem_of(photo.name)
        for folder in self._folders_of(str(photo.parent)):
            files = self._listing(folder)
            if path := files.get(stem) or files.get(folded(stem)) or files.get(folded(name)):
                self._taken.add(path)
                return path
        return None

    def untaken(self) -> list[str]:
        paths = {path for files in self._files.values() for path in files.values()}
        return [path for path in sorted(paths - self._taken) if is_row(first_row(path))]

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._files:
            paths = sorted(Path(folder).iterdir(), key=str) if os.path.isdir(folder) else []  # noqa: PTH112 (never raises)
            files = {path.stem: str(path) for path in paths if suffix_of(path.name) == ".txt"}
            self._files[folder] = {folded(stem): path for stem, path in files.items()} | files
        return self._files[folder]


def _existing_folders(photo_folder: str) -> list[str]:
    """Ultralytics follows a link to the photos first, so their labels may be at either end."""
    ends = dict.fromkeys([photo_folder, os.path.realpath(photo_folder)])
    twins: dict[str, str] = {}
    for end in ends:
        for twin in label_folders(end)[:-1]:
            folder = _as_spelt(Path(twin))
            twins.setdefault(os.path.realpath(folder), str(folder))
    return [*twins.values(), photo_folder]


def _as_spelt(folder: Path) -> Path:
    """The folder under the names that it has on disk, such as Labels/valid; if it is there."""
    if os.path.exists(folder):  # noqa: PTH110 (never raises)
        return folder
    parent = _as_spelt(folder.parent)
    return subfolder(parent, folder.name) or parent / folder.name
