"""Outputs of one file, which carry a signature that says what they are."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs.guard import Inputs, check_apart, check_unshared, check_writable
from ctxdet._utils.outputs.staging import install, is_stream, staged
from ctxdet.errors import InputError

_END_BYTES = 2**16  # at each end of a file, in which to look for its signature


class FileKind(NamedTuple):
    """`describes` says whether a file is one of this kind that ctxdet wrote."""

    name: str
    describes: Callable[[Path], bool]

    @classmethod
    def signed(cls, name: str, signature: bytes) -> "FileKind":
        """`signature` is a regular expression that matches near the start or end of such a file."""

        def describes(path: Path) -> bool:
            with path.open("rb") as file:
                start = file.read(_END_BYTES)
                file.seek(max(len(start), file.seek(0, os.SEEK_END) - _END_BYTES))
                return re.search(signature, start + file.read(), re.DOTALL) is not None

        return cls(name, describes)


@dataclass(frozen=True)
class FileOutput:
    path: PathLike
    kind: FileKind
    inputs: Inputs = Inputs()  # noqa: RUF009 (it is a tuple)

    def check(self) -> None:
        """Raises an `InputError` unless the file can be written without loss."""
        if is_stream(self.path):
            return
        check_writable(self.path, folder=False)
        check_apart([self.path], self.inputs)
        check_unshared([Path(self.path).parent], self.inputs)
        if (path := Path(self.path)).exists():
            # An empty text file is the labels of an image without objects.
            blank = path.stat().st_size == 0 and path.resolve().suffix.lower() != ".txt"
            if not blank and not self.kind.describes(path):
                raise InputError(
                    f"{path} exists, and is not {self.kind.name} as ctxdet wrote it; "
                    "choose another path, or delete it first"
                )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Yields a file to write, which takes the place of `path` if the block succeeds."""
        self.check()
        with staged(self.path) as scratch:
            with scratch.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            self.check()  # the work may have taken hours
            install(scratch, self.path)
