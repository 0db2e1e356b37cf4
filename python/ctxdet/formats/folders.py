"""Finding and copying the files of a dataset."""

import os
import shutil
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from PIL import Image

from ctxdet.dataset import Sample
from ctxdet.images import load_image

IMAGE_SUFFIXES = frozenset(
    [".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif"]
)


def folded(name: str) -> str:
    """A form in which names match whatever their case, slashes and way of writing accents."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def without_image_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in IMAGE_SUFFIXES else name


def bare_name(name: str) -> str:
    """A path as another machine may have written it, folded, less its folders and image suffix."""
    return without_image_suffix(folded(name)).rpartition("/")[2]


def split_names(split: str) -> list[str]:
    """The split's name, then the other names that tools give it."""
    validation = ["val", "valid", "validation"]
    return [split, *validation] if split.lower() in validation else [split]


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that is in `folder`, in any letter case."""
    present = {folded(name): name for name in os.listdir(folder)} if folder.is_dir() else {}  # noqa: PTH208 (a Path for each is slow)
    for name in names:
        if (folder / name).exists():
            return folder / name
        if folded(name) in present:
            return folder / present[folded(name)]
    return None


class Files(Mapping[str, Path]):
    """Keeps its paths as text, which takes a third of the memory and a tenth of the time."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self._folder = cache(Path)

    def __getitem__(self, key: str) -> Path:
        folder, separator, name = self.names[key].rpartition(os.sep)
        return self._folder(folder + separator) / name  # which shares the folder's parts

    def __contains__(self, key: object) -> bool:
        return key in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def files_under(folder: Path, suffixes: Collection[str]) -> Files:
    """The files below `folder`, hidden ones aside, by relative path without the suffix."""
    found = Files()
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        for name in sorted(names):
            stem, _, suffix = name.rpartition(".")
            if stem and name[0] != "." and f".{suffix.lower()}" in suffixes:
                # Of a.jpg and a.png, the second keeps its suffix, so that neither is lost.
                key = prefix + (name if prefix + stem in found.names else stem)
                found.names[key] = f"{parent}{os.sep}{name}"
    return found


def unique_aliases(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """(alias, name) pairs as a mapping, less the aliases that stand for more than one name."""
    names: dict[str, str | None] = {}
    for alias, name in pairs:
        names[alias] = name if names.get(alias, name) == name else None
    return {alias: name for alias, name in names.items() if name is not None}


def image_path(sample: Sample) -> Path | None:
    if isinstance(sample.image, Path):
        return sample.image
    return Path(sample.image) if isinstance(sample.image, str | os.PathLike) else None


def image_suffix(sample: Sample) -> str:
    path = image_path(sample)
    return path.suffix if path else ".png"


def write_image(sample: Sample, target: Path) -> None:
    """Copies the sample's image, if it has one, or saves it without loss."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if path := image_path(sample):
        shutil.copyfile(path, target)
    elif sample.image is not None:
        Image.fromarray(load_image(sample.image)).save(target)
