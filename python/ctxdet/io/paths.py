"""The one rule for finding a path that a file states.

Such a path was often written on another machine, or from another working folder, so only its end
can be trusted. It means the path that agrees with it furthest back from the end. A tie means none.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ctxdet.io.folders import Tree, folded, folder_of, name_of, suffix_of, without_image_suffix
from ctxdet.io.splits import split_named_in

MISSING, AMBIGUOUS = -1, -2

_DIGITS = re.compile(r"\d+")


def path_parts(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


class _Claim(NamedTuple):
    """A stated path's hold on a known one. The deeper claim is the stronger."""

    depth: int
    parts: tuple[str, ...]
    parting: tuple[str, str] | None  # the first two folders that differ, if any do


class PathIndex:
    """Known paths, to match stated ones against. Letter case and image suffixes only break ties."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._names = [name_of(path.replace("\\", "/")) for path in paths]
        self._parts = [_compared(without_image_suffix(path)) for path in paths]
        self._by_end, self._folders_at = cache(self._table), cache(self._folders)

    def closest(self, stated: str) -> list[int]:
        """The positions of the known paths that end most like this one."""
        parts, found = self._stated_parts(stated), list[int]()
        for depth in range(1, len(parts) + 1):
            if not (deeper := self._by_end(depth).get(parts[-depth:])):
                break
            if len(found := deeper) == 1:
                return found
        # Only files of one folder can be told apart by how their names are spelt.
        if not found or any(self._parts[i] != self._parts[found[0]] for i in found):
            return found
        name = name_of(stated.replace("\\", "/"))
        for form in (str, folded, without_image_suffix):
            if alike := [i for i in found if form(self._names[i]) == form(name)]:
                return alike
        return found

    def match(self, stated: Sequence[str]) -> list[int]:
        """For each stated path, the position of the one that it means; or MISSING or AMBIGUOUS."""
        closest = [self.closest(path) for path in stated]
        claims = {
            index: self._claim(stated[index], found[0])
            for index, found in enumerate(closest)
            if found
        }
        # Paths that agree all the way show how the file states its folders.
        sound_lengths = {
            len(claim.parts) for claim in claims.values() if claim.depth > 1 and not claim.parting
        }
        positions = [MISSING] * len(stated)
        rivals: dict[int, list[int]] = defaultdict(list)
        for index, claim in claims.items():
            if self._is_namesake(claim, sound_lengths):
                continue
            if len(closest[index]) > 1:
                positions[index] = AMBIGUOUS
            else:
                rivals[closest[index][0]].append(index)
        for position, indices in rivals.items():
            deepest = max(claims[index].depth for index in indices)
            winners = [index for index in indices if claims[index].depth == deepest]
            is_one_path = len({claims[index].parts for index in winners}) == 1
            for index in winners:
                positions[index] = position if is_one_path else AMBIGUOUS
        return positions

    def _is_namesake(self, claim: _Claim, sound_lengths: set[int]) -> bool:
        """Whether it is another folder's file, as video2/1.jpg is to video1/1.jpg."""
        if claim.parting is None:
            return False
        stated, known = claim.parting
        return (
            len(claim.parts) in sound_lengths
            or stated in self._folders_at(claim.depth)
            or _DIGITS.sub("", stated) == _DIGITS.sub("", known)
        )

    def _folders(self, depth: int) -> set[str]:
        return {parts[-1 - depth] for parts in self._parts if len(parts) > depth}

    def _table(self, depth: int) -> dict[tuple[str, ...], list[int]]:
        table = defaultdict(list)
        for position, parts in enumerate(self._parts):
            table[parts[-depth:]].append(position)
        return table

    def _stated_parts(self, stated: str) -> tuple[str, ...]:
        # "a.jpg" is the stem of a.jpg.png, unless there is an a.jpg.
        bare = _compared(without_image_suffix(stated))
        return bare if bare[-1:] in self._by_end(1) else _compared(stated)

    def _claim(self, stated: str, position: int) -> _Claim:
        parts = self._stated_parts(stated)
        pairs = list(zip(parts[::-1], self._parts[position][::-1], strict=False))
        for depth, pair in enumerate(pairs):
            if pair[0] != pair[1]:
                return _Claim(depth, parts, pair)
        return _Claim(len(pairs), parts, None)


def _compared(path: str) -> tuple[str, ...]:
    return tuple(path_parts(folded(path)))


def find_photos(stated: Sequence[str], bases: Iterable[Path], tree: Tree) -> list[Path | None]:
    """Each stated photo as it stands in one of `bases`, or else the match for it in `tree`."""
    folders = [base for base in dict.fromkeys(bases) if base.is_dir()]

    def as_stated(name: str) -> Path | None:
        for folder in folders:
            if os.path.isfile(name if name[:1] == "/" else f"{folder}/{name}"):  # noqa: PTH113 (never raises)
                return folder / name
        return None

    found = [as_stated(name.replace("\\", "/")) for name in stated]
    if all(found) or not tree.photos:
        return found
    positions = PathIndex(tree.photos).match(stated)
    taken = set(found)
    for index, position in enumerate(positions):
        if found[index] is None and position >= 0:
            photo = tree.root / tree.photos[position]
            found[index] = None if photo in taken else photo
    return found


def find_in(stated: str, bases: Iterable[Path]) -> Path | None:
    """The file or folder at `stated` in the first of `bases` that has it."""
    stated = os.path.expanduser(stated.replace("\\", "/"))  # noqa: PTH111 (never raises)
    places = (Path(os.path.normpath(base / stated)) for base in bases)
    return next(filter(os.path.exists, places), None)


def find_by_end(stated: str, tree: Tree) -> Path | None:
    """The file or folder in `tree` whose whole path ends `stated`; or that `stated` ends.

    The end they share keeps the last part that names a split, or it could be another split's.
    """
    parts = tuple(part for part in _compared(stated) if part != "..")
    named = [len(parts) - index for index, part in enumerate(parts) if split_named_in(part)]
    homes = map(PurePosixPath, set(map(folder_of, tree.names)))
    folders = {str(folder) for home in homes for folder in (home, *home.parents)}
    files = tree.with_suffix(suffix) if (suffix := suffix_of(stated)) else []
    by_fit = defaultdict(list)
    for name in (*folders, *files):
        known = _compared(name)
        depth = min(len(known), len(parts))
        if depth >= min(named, default=1) and known[-depth:] == parts[-depth:]:
            by_fit[depth, depth == len(known)].append(name)
    best = by_fit[max(by_fit)] if by_fit else []
    return tree.root / best[0] if len(best) == 1 else None
