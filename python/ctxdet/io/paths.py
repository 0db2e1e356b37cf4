"""The one rule for finding a path that a file states.

Such a path was often written on another machine, or from another working folder, so only its end
can be trusted. It means the path that agrees with it furthest back from the end. A tie means none.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ctxdet.io.folders import Tree, folded, without_image_suffix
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
        self._paths = paths
        self._parts = [_compared(without_image_suffix(path)) for path in paths]
        self._by_end = cache(self._table)

    def closest(self, stated: str) -> list[int]:
        """The positions of the known paths that end most like this one."""
        parts, found = self._stated_parts(stated), list[int]()
        for depth in range(1, len(parts) + 1):
            if not (deeper := self._by_end(depth).get(parts[-depth:])):
                break
            if len(found := deeper) == 1:
                return found
        # Only files of one folder can be told apart by how their names are spelt.
        if len({self._parts[position] for position in found[:8]}) != 1:
            return found
        name = path_parts(stated)[-1]
        for form in (str, folded, without_image_suffix):
            if alike := [i for i in found if form(path_parts(self._paths[i])[-1]) == form(name)]:
                return alike
        return found

    def match(self, stated: Sequence[str]) -> list[int]:
        """For each stated path, the position of the one that it means; or MISSING or AMBIGUOUS."""
        positions = [MISSING] * len(stated)
        claims: dict[int, dict[int, _Claim]] = defaultdict(dict)
        for index, path in enumerate(stated):
            if len(found := self.closest(path)) == 1:
                claims[found[0]][index] = self._claim(path, found[0])
            elif found:
                positions[index] = AMBIGUOUS
        states_folders = any(
            claim.depth > 1 and not claim.parting
            for rivals in claims.values()
            for claim in rivals.values()
        )
        for position, rivals in claims.items():
            fitting = {i: one for i, one in rivals.items() if not _elsewhere(one, states_folders)}
            deepest = max((claim.depth for claim in fitting.values()), default=0)
            winners = {i: claim.parts for i, claim in fitting.items() if claim.depth == deepest}
            for index in winners:
                positions[index] = position if len(set(winners.values())) == 1 else AMBIGUOUS
        return positions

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


def _elsewhere(claim: _Claim, states_folders: bool) -> bool:
    """Whether the claim is a namesake's, as video2/1.jpg is of video1/1.jpg."""
    if claim.parting is None:
        return False
    stated, known = (_DIGITS.sub("", folder) for folder in claim.parting)
    return states_folders or stated == known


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


def find_place(stated: str, bases: Sequence[Path], *, whole: bool = False) -> Path | None:
    """The file or folder at `stated` in one of `bases`; unless `whole`, or at its longest end.

    An end keeps the last part that names a split, or else it could be another split's.
    """
    parts = path_parts(stated)
    last = max((i for i, part in enumerate(parts) if split_named_in(part)), default=len(parts) - 1)
    ends = () if whole else ("/".join(parts[start:]) for start in range(last + 1))
    for end in (stated.replace("\\", "/"), *ends):
        for base in bases:
            place = Path(os.path.normpath(base / os.path.expanduser(end)))  # noqa: PTH111 (never raises)
            if os.path.exists(place):  # noqa: PTH110 (likewise)
                return place
    return None
