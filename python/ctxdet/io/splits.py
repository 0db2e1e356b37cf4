"""Recognising a dataset's splits by the names that tools give them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

from ctxdet._utils.files import safe_name
from ctxdet._utils.text import listing
from ctxdet.errors import InputError
from ctxdet.io.folders import Tree, folded, folder_of

_USUAL_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def split_named_in(name: str) -> str | None:
    """Which of "train", "val" and "test" a name such as "obj_Validation_data" speaks of."""
    words = re.findall(r"[a-z]+", folded(name))
    return next((_USUAL_NAMES[word] for word in words if word in _USUAL_NAMES), None)


def usual_name(split: str) -> str:
    return _USUAL_NAMES.get(folded(split), split)


def matching_splits(names: Collection[str], split: str, *, within: bool = True) -> list[str]:
    """The names that spell the split most closely; `within` lets it be one word of many."""
    wanted = folded(usual_name(split))
    for is_meant in (
        lambda name: name == split,
        lambda name: folded(name) == folded(split) or name == safe_name(split),
        lambda name: usual_name(name) == wanted,
        lambda name: usual_name(name.rstrip("0123456789")) == wanted,
        lambda name: within and split_named_in(name) == wanted,
    ):
        if found := list(filter(is_meant, names)):
            return found
    return []


def subfolder_names(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("*/") if path.is_dir()]


def subfolder(folder: Path, name: str) -> Path | None:
    """The one subfolder of this name, in any letter case or by any name of that split."""
    found = matching_splits(subfolder_names(folder), name, within=False)
    return folder / found[0] if len(found) == 1 else None


def choose_split(names: Collection[str], split: str, source: object) -> str:
    found = matching_splits(names, split)
    if len(found) > 1:
        raise InputError(f"{source}: the split {split!r} may be {listing(found, 8)}; name one")
    if not found:
        known = f"its splits are {listing(list(names), 8)}" if names else "it has none"
        raise InputError(f"{source} has no split {split!r}: {known}; leave it out to take all")
    return found[0]


def split_tree(tree: Tree, split: str | None) -> Tree:
    """The subfolder that holds the whole split, if there is one; else `tree` itself."""
    return tree.below((split and subfolder(tree.root, split)) or tree.root)


def splits_by_folder(paths: Mapping[str, str]) -> dict[str, list[str]]:
    """The keys of these relative paths, by the folder in each that is named after a split."""
    splits = defaultdict(list)
    for key, path in paths.items():
        if name := split_folder(folder_of(path)):
            splits[name].append(key)
    return dict(splits)


def in_split(paths: Mapping[str, str], split: str, source: object) -> list[str]:
    """The keys of those relative paths that lie in the split's folder, at any depth."""
    wanted = f"/{folded(split)}/"
    if keys := [key for key, path in paths.items() if wanted in f"/{folded(folder_of(path))}/"]:
        return keys
    splits = splits_by_folder(paths)
    return splits[choose_split(splits, split, source)]


@lru_cache
def split_folder(folder: str) -> str | None:
    """The part of the path that names a split. A plain "train" comes before "Training data"."""
    named = [part for part in reversed(folder.split("/")) if split_named_in(part)]
    plain = [part for part in named if folded(part).rstrip("0123456789") in _USUAL_NAMES]
    return next(iter(plain or named), None)
