"""Listing the files in a user's folders."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ctxdet._utils.outputs import LEDGER, earlier_outputs
from ctxdet.data.images import image_suffixes

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "__pycache__", "site-packages")


def folded(name: str) -> str:
    """A form in which names match whatever their case, slashes and way of writing accents."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def suffix_of(name: str) -> str:
    return name.removeprefix(without_suffix(name)).lower()


def without_suffix(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if stem and "/" not in suffix else name


def without_image_suffix(name: str) -> str:
    return without_suffix(name) if suffix_of(name) in image_suffixes() else name


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(name: str) -> str:
    return without_suffix(name_of(name))


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that is in `folder`, in any letter case."""
    present = {folded(name): name for name in os.listdir(folder)} if folder.is_dir() else {}  # noqa: PTH208 (a Path for each is slow)
    for name in names:
        if os.path.exists(folder / name):  # noqa: PTH110 (never raises)
            return folder / name
        if folded(name) in present:
            return folder / present[folded(name)]
    return None


def keyed(names: Iterable[str]) -> dict[str, str]:
    """File names by themselves less their suffix. Of a.jpg and a.png, the second keeps its."""
    by_key: dict[str, str] = {}
    for name in names:
        key = without_suffix(name)
        by_key[name if key in by_key else key] = name
    return by_key


class Tree:
    """The visible files below a folder, as relative paths with forward slashes.

    Args:
        skipped: files and folders to pass over.
        own_outputs: whether to list the pictures and results that ctxdet wrote, which are no part
            of a dataset.
    """

    def __init__(self, root: Path, skipped: Collection[Path] = (), own_outputs: bool = False):
        self.root, self._skipped, self._own_outputs = root, skipped, own_outputs
        self._subtrees: dict[Path, Tree] = {}

    @cached_property
    def names(self) -> list[str]:
        here = self.root.resolve()
        inside = (path for path in map(Path.resolve, self._skipped) if here in path.parents)
        return list(self._walk({str(self.root / path.relative_to(here)) for path in inside}))

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    @cached_property
    def photos(self) -> list[str]:
        return self.with_suffix(*image_suffixes())

    @cached_property
    def unskipped(self) -> "Tree":
        return Tree(self.root, (), self._own_outputs) if self._skipped else self

    def below(self, folder: Path) -> "Tree":
        if folder not in self._subtrees:
            self._subtrees[folder] = Tree(folder, self._skipped, self._own_outputs)
        return self if folder == self.root else self._subtrees[folder]

    def _walk(self, skipped: set[str]) -> Iterator[str]:
        for parent, folders, names in os.walk(self.root, followlinks=True):
            here = Path(parent)
            if LEDGER in names and not self._own_outputs:
                skipped |= earlier_outputs(here)
            folders[:] = sorted(
                name
                for name in folders
                if _is_listed(here / name) and str(here / name) not in skipped
            )
            prefix = "".join(f"{part}/" for part in here.relative_to(self.root).parts)
            for name in sorted(names):
                if name[0] != "." and not (skipped and str(here / name) in skipped):
                    yield prefix + name


def _is_listed(folder: Path) -> bool:
    loops = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (loops or folder.name[0] == "." or folder.name in _SYSTEM_FOLDERS)
