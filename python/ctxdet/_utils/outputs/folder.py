"""Outputs of many files.

A result file looks much like a label file, and a drawn picture like a photo. So a hidden ledger in
the folder lists the files that ctxdet wrote, and only those are ever replaced.
"""

import os
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeAlias

import msgspec

from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs.guard import Inputs, check_apart, check_unshared, check_writable
from ctxdet._utils.outputs.staging import install_all, staged
from ctxdet.errors import InputError

Content: TypeAlias = Callable[[], bytes]  # so that only one file is held at a time

LEDGER = ".ctxdet"

_PIECE_BYTES = 2**16  # to read at a time, so that a large file takes no memory


class _Entry(msgspec.Struct):
    """What a ledger holds for one kind of output: checksums by file, and what they cover."""

    files: dict[str, int] = {}
    images: list[str] = []
    marked: list[str] = []


@dataclass
class FolderOutput:
    """Attributes:
    kind: such as "results".
    names: the files to be written, relative to the folder, as far as they are known beforehand.
    read_with: the files already there that a reader would take as part of the new output.
    images: the ids of the images that the output covers.
    """

    path: PathLike
    kind: str
    names: Collection[str]
    inputs: Inputs = Inputs()  # noqa: RUF009 (it is a tuple)
    read_with: Collection[Path] = ()
    images: Collection[str] = ()
    _is_checked = False

    def check(self) -> None:
        """Raises an `InputError` unless the files can be written without loss or confusion."""
        if not self._is_checked:  # `open` looks again when the work is done
            self._superseded(self.names)
            self._is_checked = True

    @contextmanager
    def open(self, marks: Callable[[], bool] = bool) -> Iterator[Path]:
        """Yields a folder to fill, whose files move into `path` if the block succeeds.

        `marks` is asked then whether `is_marked` is to hold for them.
        """
        self.check()
        with staged(self.path) as scratch:
            scratch.mkdir()
            yield scratch
            written = {
                file.relative_to(scratch).as_posix(): _checksum(file)
                for file in sorted(scratch.rglob("*"))
                if file.is_file()
            }
            superseded, ledger = self._superseded(written), _read_ledger(self.path)
            earlier = ledger.get(self.kind, _Entry())
            kept = {name: crc for name, crc in earlier.files.items() if name not in superseded}
            marked = {*earlier.marked} - superseded - written.keys()
            marked |= written.keys() if marks() else set()
            images = {*self.images, *(earlier.images if kept.keys() - written.keys() else ())}
            ledger[self.kind] = _Entry(kept | written, sorted(images), sorted(marked))
            (scratch / LEDGER).write_bytes(msgspec.json.encode(ledger))
            install_all(scratch, self.path)
            for name in superseded:
                Path(self.path, name).unlink()

    def _superseded(self, names: Collection[str]) -> set[str]:
        """Checks each file, and returns those of the earlier output that must go."""
        root = Path(self.path)
        check_writable(root, folder=True)
        folders = {(root / name).parent for name in names}
        for folder in folders:
            check_writable(folder, folder=True)
        check_apart(folders, self.inputs)
        check_unshared(folders, self.inputs)

        earlier = _read_ledger(root).get(self.kind, _Entry())
        left_over = {file.relative_to(root).as_posix() for file in self.read_with} - set(names)
        present = [name for name in (*names, *sorted(left_over)) if (root / name).exists()]
        check_apart([root / name for name in present], self.inputs)
        for name in present:
            if not (file := root / name).is_file() or earlier.files.get(name) != _checksum(file):
                fate = "be read with them" if name in left_over else "be overwritten"
                raise InputError(
                    f"{file} is not among the {self.kind} that ctxdet wrote there, and would "
                    f"{fate}; choose another folder, or delete it first"
                )
            check_writable(file, folder=False)
        if left_over and not set(earlier.images) <= set(self.images):
            raise InputError(
                f"{root} holds {self.kind} for other images, such as {min(left_over)}, which would "
                "be read with the new ones; choose another folder, or delete them first"
            )
        return left_over


def earlier_outputs(folder: PathLike) -> set[str]:
    """The paths of the files that the folder's ledger lists, and that are still as written."""
    return {
        str(file)
        for entry in _read_ledger(folder).values()
        for name, crc in entry.files.items()
        if (file := Path(folder, name)).is_file() and _checksum(file) == crc
    }


def is_marked(path: PathLike) -> bool:
    """Whether the ledger of a folder above it marks the file, and the file is still as written."""
    file = Path(path)
    for folder in file.parents:
        name = file.relative_to(folder).as_posix()
        for entry in _read_ledger(folder).values():
            if name in entry.marked:
                return entry.files.get(name) == _checksum(file)
    return False


def add_files(
    path: PathLike,
    files: Mapping[str, Content],
    edited: Collection[str] = (),
    folders: Collection[str] = (),
) -> None:
    """Adds files to a folder for good: they get no ledger, so no later output replaces them.

    A file that is there already must have the same content, unless it is among the `edited`.
    `folders` are made even if they stay empty.
    """
    check_writable(path, folder=True)
    new = {}
    for name, content in files.items():
        file = Path(path, name)
        if not file.exists() or name in edited:
            new[name] = content
        elif not file.is_file() or file.read_bytes() != content():
            raise InputError(f"{file} exists with other content; use other ids, or another folder")
    homes = {*map(Path, folders), *(Path(name).parent for name in new)}
    for folder in homes:
        check_writable(Path(path, folder), folder=True)
    for name in edited:
        check_writable(Path(path, name), folder=False)
    with staged(path) as scratch:
        scratch.mkdir()
        for folder in homes:
            (scratch / folder).mkdir(parents=True, exist_ok=True)
        for name, content in new.items():
            (scratch / name).write_bytes(content())
        install_all(scratch, path)


def _read_ledger(folder: PathLike) -> dict[str, _Entry]:
    try:
        return msgspec.json.decode(Path(folder, LEDGER).read_bytes(), type=dict[str, _Entry])
    except (OSError, msgspec.DecodeError):
        return {}  # so every file there counts as the user's


def _checksum(path: Path) -> int:
    with path.open("rb") as file:
        return checksum(file, os.fstat(file.fileno()).st_size)


def checksum(file: BinaryIO, size: int) -> int:
    """Of the next `size` bytes."""
    crc = 0
    while piece := file.read(min(size, _PIECE_BYTES)):
        crc, size = zlib.crc32(piece, crc), size - len(piece)
    return crc
