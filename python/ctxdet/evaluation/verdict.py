"""A comparison's result, in plain words."""

from typing import NamedTuple

from ctxdet.evaluation.comparison import Estimate
from ctxdet.evaluation.text import points

_CLEAR_GAIN, _SURE_GAIN = 0.01, 0.005  # in AP; the second is for the interval's lower end


class Verdict(NamedTuple):
    """Attributes:
    figures: what the gain means at a threshold.
    reasons: why it is small, if it is.
    remedies: what would raise it.
    """

    headline: str
    figures: list[str]
    reasons: list[str]
    remedies: list[str]

    def lists(self) -> dict[str, list[str]]:
        named = {"Why it is no more": self.reasons, "What would help": self.remedies}
        return {heading: items for heading, items in named.items() if items}

    def __str__(self) -> str:
        lines = [self.headline, *self.figures]
        for heading, items in self.lists().items():
            lines += [f"{heading}:", *(f"  - {item}" for item in items)]
        return "\n".join(lines)


def is_small(gain: Estimate) -> bool:
    return gain.value < _CLEAR_GAIN or gain.low < _SURE_GAIN


def in_words(gain: Estimate) -> str:
    value, low, high = (points(own, "+") for own in gain)
    return f"{value} points (95% interval {low} to {high})"


def headline(subject: str, before: float, after: float, gain: Estimate) -> str:
    answer = "does harm" if gain.high < 0 else "shows no clear gain"
    if gain.low > 0:
        answer = "helps a little" if is_small(gain) else "helps"
    return (
        f"{subject} {answer}: AP50 goes from {points(before)} to {points(after)}, {in_words(gain)}."
    )
