"""How a detector did on training images that it had not seen."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ctxdet._utils.records import Record
from ctxdet._utils.text import table
from ctxdet.evaluation.operating_point import OperatingPoint
from ctxdet.evaluation.text import points
from ctxdet.evaluation.thresholds import HeldOutCounts

_ENOUGH_OBJECTS = 100


@dataclass(frozen=True)
class HeldOut:
    """`ap` is all-point AP at IoU 0.5, for each class that has objects in those `images`."""

    images: int
    ap: dict[str, float]
    operating_point: OperatingPoint
    counts: HeldOutCounts | None = field(compare=False, repr=False)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        point = OperatingPoint(**record["operating_point"])
        return cls(
            record["images"], record["ap"], point, HeldOutCounts.from_record(record["counts"])
        )

    def __str__(self) -> str:
        rows = {**self.ap, "(mean)": float(np.mean([*self.ap.values()] or [0]))}
        lines = [
            f"All-point AP at IoU 0.5, on {self.images:,} held-out images:",
            table(["class", "AP"], [[name, points(ap)] for name, ap in rows.items()]),
            str(self.operating_point),
        ]
        if self.counts and (objects := self.counts.objects.sum()) < _ENOUGH_OBJECTS:
            lines.append(
                f"These rest on only {objects} objects, so they can be off by tens of points."
            )
        return "\n".join(lines)
