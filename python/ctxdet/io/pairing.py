"""Pairing label files with photos by their names, where nothing else says which go together."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ctxdet.io.folders import folded, folder_of, name_of, stem_of, without_suffix
from ctxdet.io.paths import PathIndex
from ctxdet.io.repairs import Repairs
from ctxdet.io.splits import usual_name

PHOTO_FOLDERS = ("JPEGImages", "PNGImages", "images")

# A photo and its labels have the same path but for these words.
_ROLES = frozenset(map(folded, [*PHOTO_FOLDERS, "imgs", "img", "annotations", "labels", "xmls"]))
_NO_PHOTOS = re.compile(r"(^|/)(runs|wandb|plots|docs|assets|masks|segmentation\w*|visuali\w*)/")


def pair(label_files: Sequence[str], photos: Sequence[str]) -> list[str | None]:
    """Each label file's photo. Both are relative paths."""
    plain = [_without_roles(photo) for photo in photos]
    keys = [_without_roles(without_suffix(name)) for name in label_files]
    by_key = dict(zip(map(without_suffix, plain[::-1]), photos[::-1], strict=True))
    found = [by_key.get(key) for key in keys]
    if all(found) or not photos:
        return found
    taken = set(found)
    for index, position in enumerate(PathIndex(plain).match(keys)):
        if found[index] is None and position >= 0 and photos[position] not in taken:
            found[index] = photos[position]
    return found


def backgrounds(photos: Sequence[str], paired: Sequence[str], repairs: Repairs) -> list[str]:
    """The photos without labels, which show no objects, less masks and previews of the others."""
    taken = {without_suffix(photo) for photo in paired}
    stems, folders, labelled = set(map(stem_of, paired)), set(map(folder_of, paired)), set(paired)
    found = []
    for photo in photos:
        if photo in labelled:
            continue
        is_copy = folder_of(photo) not in folders and stem_of(photo) in stems
        if is_copy or without_suffix(photo) in taken:
            repairs.remark("images that share a labelled photo's name were skipped", photo)
        elif folder_of(photo) not in folders and _NO_PHOTOS.search(folded(photo)):
            repairs.remark("images among a tool's outputs were skipped", photo)
        else:
            repairs.remark("photos have no label file, and count as background", photo)
            found.append(photo)
    return found


def _without_roles(path: str) -> str:
    return _plain_folder(folder_of(path)) + name_of(path)


@lru_cache
def _plain_folder(folder: str) -> str:
    parts = []
    for part in folder.split("/"):
        words = [word for word in re.split(r"[-_ ]", part) if folded(word) not in _ROLES]
        parts.append("_".join(map(usual_name, words)))
    return "".join(f"{part}/" for part in parts if part)
