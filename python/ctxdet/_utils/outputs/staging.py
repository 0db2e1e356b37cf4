"""Writing under a hidden name, and putting the finished file in its place."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs.guard import resolved

_OPEN_FILE = re.compile(r"/dev/std(out|err)|(/dev|/proc/self)/fd/\d+")


def is_stream(path: PathLike) -> bool:
    """Whether `path` is a pipe, a device, or an open file such as /dev/stdout."""
    file = Path(path)
    return file.is_fifo() or file.is_char_device() or bool(_OPEN_FILE.fullmatch(str(file)))


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yields a free path on the same disk as `path`, which no one else can read.

    An error in writing it is raised as an error about `path`.
    """
    target, scratch = resolved(path), None
    home = next(place for place in (target, *target.parents) if place.is_dir())
    try:
        with TemporaryDirectory(".part", ".", None if is_stream(path) else home) as folder:
            yield (scratch := Path(folder, "new"))
    except OSError as error:
        named = Path(str(error.filename or scratch))
        if scratch is None or named.is_relative_to(scratch):
            raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
        raise


def install(new: Path, path: PathLike) -> None:
    """Gives `path` the content of the file `new`. Its links, owner and permissions stay."""
    target = resolved(path)
    if is_stream(path) or (target.exists() and target.stat().st_nlink > 1):
        # A rename would put a plain file where the pipe was, or part the file from its hard links.
        mode = "ab" if is_stream(path) else "wb"
        with new.open("rb") as source, Path(path).open(mode) as destination:
            shutil.copyfileobj(source, destination)
        return
    if target.exists():
        with suppress(PermissionError):  # only root may give a file away
            os.chown(new, -1, target.stat().st_gid)
            os.chown(new, target.stat().st_uid, -1)
        shutil.copystat(target, new)
        os.utime(new)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(new, target)


def install_all(scratch: Path, path: PathLike) -> None:
    """Moves the files below `scratch` into the folder `path`. A new folder appears whole."""
    target = resolved(path)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(scratch, target)
        return
    for entry in sorted(scratch.iterdir()):
        move = install_all if entry.is_dir() else install
        move(entry, target / entry.name)
