"""Whether a path may be written at all. Links are followed, so no spelling gets round a check."""

import os
from collections.abc import Collection, Hashable, Iterable
from pathlib import Path
from typing import NamedTuple

from ctxdet._utils.files import PathLike
from ctxdet.errors import InputError


class Inputs(NamedTuple):
    """What a run reads.

    Attributes:
        paths: files, and folders that are read with all that lies below them.
        folders: those in which a new picture or text file would pass for a photo or its labels.
    """

    paths: Collection[PathLike] = ()
    folders: Collection[PathLike] = ()

    def including(self, *paths: PathLike) -> "Inputs":
        return self._replace(paths=(*self.paths, *paths))


def resolved(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


def check_apart(paths: Iterable[PathLike], inputs: Inputs) -> None:
    """Refuses paths that are inputs, or lie in one."""
    sources = set(map(resolved, inputs.paths))
    identities = set(map(_identity, sources))
    for path in paths:
        target = resolved(path)
        if _identity(target) in identities:
            raise InputError(f"writing {path} would overwrite an input; choose another path")
        if around := sources.intersection(target.parents):
            raise InputError(f"{path} lies inside the input {min(around)}; choose another path")


def _identity(path: Path) -> Hashable:
    """The same for all of a file's hard links."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path


def check_unshared(folders: Collection[Path], inputs: Inputs) -> None:
    """Refuses folders from which the dataset takes its photos or labels."""
    taken = set(map(resolved, inputs.folders))
    for folder in folders:
        if resolved(folder) in taken:
            raise InputError(
                f"{folder} is where the dataset keeps photos or labels, so new files there would "
                "pass for them or overwrite an input; choose another folder"
            )


def check_writable(path: PathLike, *, folder: bool) -> None:
    target = resolved(path)
    if target.exists() and target.is_dir() != folder:
        found, needed = ("file", "folder") if folder else ("folder", "file")
        raise InputError(f"{path} is a {found}, but this output is a {needed}; choose another path")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is write-protected")
    home = target if folder else target.parent
    nearest = next(place for place in (home, *home.parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {nearest} is not a writable folder")
