"""What the accuracy scripts share."""

import resource
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from ctxdet import Dataset, Detections

Result = TypeVar("Result")


def print_row(*cells: object, header: bool = False) -> None:
    """Markdown, a row at a time, since the rows take a while."""
    print("\n" * header + f"| {' | '.join(map(str, cells))} |", flush=True)
    if header:
        print("|---|" + "--:|" * (len(cells) - 1))


def timed(work: Callable[[], Result]) -> tuple[Result, str]:
    start = time.perf_counter()
    return work(), f"{time.perf_counter() - start:.0f} s"


def peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"


def merged(dataset: Dataset, by_class: Iterable[Mapping[str, Detections]]) -> dict[str, Detections]:
    parts: Sequence[Mapping[str, Detections]] = list(by_class)
    return {
        key: Detections.concatenate(part[key] for part in parts if key in part)
        for key in dataset.ids
    }
