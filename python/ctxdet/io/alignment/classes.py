"""Which of the dataset's classes each row means."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ctxdet.dataset import Dataset
from ctxdet.errors import DataWarning, InputError
from ctxdet.io.alignment.evidence import Overlaps
from ctxdet.io.alignment.numberings import Numbering, numberings
from ctxdet.io.folders import folded
from ctxdet.io.rows import Rows
from ctxdet.io.text import listing

ClassMap = Mapping[str, str] | Mapping[int, str] | Mapping[str | int, str]
Votes = Mapping[str, Counter[str]]  # by id, how many rows lie on objects of each class

_STRONG_EVIDENCE = 4  # rows, to overrule what is usual
_HOW_TO_MAP = "give a class map such as --class-map '{}', or class_map= in Python"


class ClassMatch(NamedTuple):
    """The dataset's name for each of the file's labels, and how its ids ran, if it has any."""

    names: dict[str, str]
    numbering: Numbering | None


def match_classes(
    rows: Rows, dataset: Dataset, class_map: ClassMap, overlaps: Callable[[], Overlaps]
) -> ClassMatch:
    given = {folded(str(label)): str(name) for label, name in class_map.items()}
    spellings = {folded(name): name for name in reversed(dataset.classes)}

    def in_dataset(name: str) -> str:
        return name if name in dataset.classes else spellings.get(folded(name), name)

    def renamed(name: str) -> str:
        return in_dataset(given.get(folded(name), name))

    file_labels = rows.labels
    labels = list(dict.fromkeys([*rows.classes, *file_labels]))
    stated = dataset.origin.class_names
    ids = [
        one for one in labels if one not in rows.class_names and (one.isdecimal() or one in stated)
    ]
    numbering = None
    if any(key.isdecimal() or key in map(folded, ids) for key in given) and ids:
        table = {key: in_dataset(name) for key, name in given.items()}
        numbering = Numbering(
            "by the class map",
            table | {key: table[folded(key)] for key in ids if folded(key) in table},
            "usual",
            "map",
        )
    elif ids and dataset.classes and not rows.class_names:
        ways = [
            way._replace(names={key: renamed(name) for key, name in way.names.items()})
            for way in numberings(dataset, rows.format)
        ]
        votes = {key: Counter[str]() for key in ids}
        for number, counts in overlaps().votes.items():
            votes.get(file_labels[number], Counter()).update(counts)
        numbering = _Contest(votes, dataset, rows).winner(ways)

    names = {}
    for label in labels:
        if label not in ids:
            names[label] = renamed(
                label if folded(label) in given else rows.class_names.get(label, label)
            )
        elif numbering and label in numbering.names:
            names[label] = numbering.names[label]
        else:  # an id without a name must not pass for a class that is called by its digits
            names[label] = f"id {label}" if label in dataset.classes else label
    _check_known([names[label] for label in rows.labels], rows, dataset)
    if numbering:
        numbering = numbering._replace(
            names={**numbering.names, **{key: names[key] for key in ids}}
        )
    return ClassMatch(names, numbering)


class _Contest:
    """Finds the numbering that beats every other that reads the file's ids differently."""

    def __init__(self, votes: Votes, dataset: Dataset, rows: Rows) -> None:
        self._votes, self._dataset, self._path = votes, dataset, rows.path
        self._classes = set(dataset.classes)

    def winner(self, ways: list[Numbering]) -> Numbering | None:
        distinct: dict[tuple[str | None, ...], Numbering] = {}
        for way in ways:
            meaning = tuple(self._meaning(way, key) for key in self._votes)
            if way.standing == "usual" or (
                any(meaning) and (way.standing != "guess" or self._is_borne_out(way))
            ):
                distinct.setdefault(meaning, way)
        rivals = list(distinct.values())
        best = next(
            (
                way
                for way in rivals
                if all(self._beats(way, other) for other in rivals if other is not way)
            ),
            None,
        )
        self._check_order(best or max(rivals, key=self._support, default=None))
        if best is None and rivals:
            example = ",".join(f"{key}={name}" for key, name in list(rivals[0].names.items())[:2])
            raise InputError(
                f"{self._path}: its class ids ({listing(sorted(self._votes, key=_by_number), 8)}) may count "
                f"{' or '.join(way.description for way in rivals)}, and there are too few labelled "
                f"objects under its boxes to tell; {_HOW_TO_MAP.format(example)}"
            )
        return best

    def _meaning(self, way: Numbering, key: str) -> str | None:
        return name if (name := way.names.get(key)) in self._classes else None

    def _support(self, way: Numbering) -> int:
        return sum(counts[way.names.get(key, "")] for key, counts in self._votes.items())

    def _is_borne_out(self, way: Numbering) -> bool:
        """Whether most of the ids' rows lie on their classes, and few ids' lie on others."""
        verdicts = [
            2 * counts[name] > counts.total()
            for key, counts in self._votes.items()
            if (name := self._meaning(way, key)) and counts
        ]
        return bool(verdicts) and sum(verdicts) >= 0.9 * len(verdicts)

    def _names_all(self, way: Numbering) -> bool:
        return all(key in way.names for key in self._votes)

    def _beats(self, way: Numbering, other: Numbering) -> bool:
        disputed = [
            key for key in self._votes if self._meaning(way, key) != self._meaning(other, key)
        ]
        wins, losses = (
            sum(self._votes[key][one.names.get(key, "")] for key in disputed)
            for one in (way, other)
        )
        if max(wins, losses) >= _STRONG_EVIDENCE and max(wins, losses) > 3 * min(wins, losses):
            return wins > losses

        # Failing that: what is usual, then a little evidence, then having a class for every id.
        def merits(one: Numbering, own: int, others: int) -> tuple[bool, ...]:
            fits = self._names_all(one)
            return (
                one.standing == "usual" and fits,
                own > 2 * others and (fits or one.standing == "usual"),
            )

        if (mine := merits(way, wins, losses)) != (theirs := merits(other, losses, wins)):
            return mine > theirs
        is_rival = other.standing == "usual" or (
            self._names_all(other) and other.standing != "guess"
        )
        return not is_rival and (
            way.standing == "usual" or (self._names_all(way) and way.standing != "guess")
        )

    def _check_order(self, way: Numbering | None) -> None:
        """Refuses ids that keep lying on a class whose own id does not, as in another order."""
        names = way.names if way else {}
        found = {
            names.get(key)
            for key, counts in self._votes.items()
            if 5 * counts[names.get(key, "")] > counts.total()
        }
        seen, strays = {}, 0
        for key, counts in self._votes.items():
            for name, count in counts.most_common(1):
                if count >= 0.8 * counts.total():
                    seen[key] = name
                    is_astray = name not in found and (way is None or self._meaning(way, key))
                    strays += count if is_astray and count >= 3 else 0
        if strays >= max(
            _STRONG_EVIDENCE, min(30, 0.1 * sum(map(Counter.total, self._votes.values())))
        ):
            table = {
                key: seen.get(key) or names.get(key, "NAME")
                for key in sorted(self._votes, key=_by_number)
            }
            example = ",".join(
                f"{key}={name}" for key, name in table.items() if name in self._classes
            )
            raise InputError(
                f"{self._path}: its class ids do not follow the order of the dataset's classes; "
                f"going by the objects under its boxes, {_HOW_TO_MAP.format(example)}"
            )


def _by_number(key: str) -> str:
    return key.zfill(20)


def _check_known(names: list[str], rows: Rows, dataset: Dataset) -> None:
    used = list(dict.fromkeys(names))
    unknown = [name for name in used if name not in dataset.classes]
    if unknown and dataset.classes:
        message = (
            f"{rows.path}: the dataset has no class {listing(unknown)} (it has "
            f"{listing(dataset.classes)}); to match them, "
            + _HOW_TO_MAP.format(f"{unknown[0].removeprefix('id ')}=NAME")
        )
        if len(unknown) == len(used):
            raise InputError(message)
        warnings.warn(message, DataWarning, stacklevel=5)
