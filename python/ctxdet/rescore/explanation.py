"""Why one detection's score changed."""

from dataclasses import dataclass

from ctxdet._utils.arrays import Floats
from ctxdet._utils.text import table


@dataclass(frozen=True)
class Explanation:
    """In log-odds, `after` is `without_context` plus the sum of `contributions`.

    Attributes:
        before: the detector's score.
        without_context: the probability from that score alone, given average context.
        contributions: by cue, in log-odds.
        confidence: how far this context was trusted; 1 without a confidence function.
        regions: for each polar bin, and last the box, how much lower the log-odds would be if
            it were blanked; None where the model has no polar cue.
    """

    label: str
    xyxy: Floats
    before: float
    without_context: float
    after: float
    contributions: dict[str, float]
    confidence: float
    regions: Floats | None
    directions: int
    radii: tuple[float, ...]

    def __str__(self) -> str:
        ranked = sorted(self.contributions.items(), key=lambda item: -abs(item[1]))
        return (
            f"{self.label}: {self.before:.3f} from the detector, "
            f"{self.without_context:.3f} calibrated, {self.after:.3f} in context\n"
        ) + table(["cue", "log-odds"], [[cue, f"{value:+.2f}"] for cue, value in ranked])
