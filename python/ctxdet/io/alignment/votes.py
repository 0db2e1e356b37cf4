"""Choosing among numberings by the classes of the objects that each id's boxes lie on."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from ctxdet._utils.text import listing
from ctxdet.errors import InputError
from ctxdet.io.alignment.numberings import Numbering
from ctxdet.io.text import id_order

_STRONG, _STRONG_RATIO = 4, 3  # votes, and times those against, to overrule what is usual
_LEADING_RATIO = 2  # likewise, to break a tie
_NEARLY_ALL = 0.8  # of an id's votes, to say which class it means
_FEW = 0.2  # of an id's votes for its own class; a detector that merely confuses two has more
_LEAST_STRAYS = 3  # of one id
_MANY_STRAYS, _SHARE_OF_STRAYS = 30, 0.1  # fewer than both may be a rare class's confusion


def how_to_map(names: Mapping[str, str]) -> str:
    pairs = ",".join(f"{key}={name}" for key, name in names.items())
    return f"give a class map such as --class-map '{pairs}', or class_map= in Python"


class Votes:
    """For each of a file's ids, how many objects of each of the dataset's classes it finds."""

    def __init__(self, counts: Mapping[str, Counter[str]], classes: Collection[str]) -> None:
        self._counts = dict(sorted(counts.items(), key=lambda item: id_order(item[0])))
        self._classes = set(classes)

    def winner(self, numberings: Sequence[Numbering], source: object) -> Numbering | None:
        """The one that beats each other that reads the ids differently; None if none is in play."""
        distinct: dict[tuple[str | None, ...], Numbering] = {}
        for way in filter(self._is_in_play, numberings):
            distinct.setdefault(tuple(self._meaning(way, key) for key in self._counts), way)
        rivals = list(distinct.values())
        winners = [
            way
            for way in rivals
            if all(way is other or self._beats(way, other) for other in rivals)
        ]
        likeliest = max(winners or rivals, key=self._support, default=None)
        if order := self._other_order(likeliest):
            raise InputError(
                f"{source}: its class ids do not follow the order of the dataset's classes; going "
                f"by the objects under its boxes, {how_to_map(order)}"
            )
        if likeliest and not winners:
            example = dict(list(likeliest.names.items())[:2])
            raise InputError(
                f"{source}: its class ids ({listing(list(self._counts), 8)}) may count "
                f"{' or '.join(way.description for way in rivals)}, and too few labelled objects "
                f"lie under its boxes to tell; {how_to_map(example)}"
            )
        return likeliest

    def _meaning(self, way: Numbering, key: str) -> str | None:
        return name if (name := way.names.get(key)) in self._classes else None

    def _support(self, way: Numbering, keys: Collection[str] | None = None) -> int:
        keys = self._counts if keys is None else keys
        return sum(self._counts[key][way.names.get(key, "")] for key in keys)

    def _is_in_play(self, way: Numbering) -> bool:
        meant = [key for key in self._counts if self._meaning(way, key)]
        if way.standing != "guess":
            return way.standing == "usual" or bool(meant)
        voted = [key for key in meant if self._counts[key]]
        agreeing = [
            key for key in voted if 2 * self._support(way, [key]) > self._counts[key].total()
        ]
        return bool(voted) and len(agreeing) >= _NEARLY_ALL * len(voted)

    def _beats(self, way: Numbering, other: Numbering) -> bool:
        disputed = [
            key for key in self._counts if self._meaning(way, key) != self._meaning(other, key)
        ]
        wins, losses = self._support(way, disputed), self._support(other, disputed)
        if max(wins, losses) >= _STRONG and max(wins, losses) > _STRONG_RATIO * min(wins, losses):
            return wins > losses
        return self._merits(way, wins, losses) > self._merits(other, losses, wins)

    def _merits(self, way: Numbering, wins: int, losses: int) -> tuple[bool, bool, bool]:
        """What decides without strong evidence, the weightiest first."""
        is_usual, names_every_id = way.standing == "usual", self._counts.keys() <= way.names.keys()
        is_plausible = is_usual or names_every_id
        return (
            is_usual and names_every_id,
            is_plausible and wins > _LEADING_RATIO * losses,
            is_plausible,
        )

    def _other_order(self, way: Numbering | None) -> dict[str, str]:
        """The class of each id, if some keep lying on a class whose own id does not."""
        names = way.names if way else {}
        shown = {
            key: name
            for key, counts in self._counts.items()
            for name, count in counts.most_common(1)
            if count >= _NEARLY_ALL * counts.total()
        }
        served = {
            names[key]
            for key, counts in self._counts.items()
            if key in names and counts[names[key]] > _FEW * counts.total()
        }
        strays = {
            key: self._counts[key][name]
            for key, name in shown.items()
            if name not in served and self._counts[key][name] >= _LEAST_STRAYS
        }
        # A detector may take a rare class for another, but not each of two for the other.
        is_swap = any(names.get(key) == shown[other] for key in strays for other in strays)
        everything = sum(counts.total() for counts in self._counts.values())
        many = max(_STRONG, min(_MANY_STRAYS, _SHARE_OF_STRAYS * everything))
        if not is_swap and sum(strays.values()) < many:
            return {}
        unshown = {
            key: names.get(key, "") for key in self._counts if names.get(key) not in shown.values()
        }
        order = {key: shown.get(key) or unshown.get(key, "") for key in self._counts}
        return {key: name for key, name in order.items() if name in self._classes}
