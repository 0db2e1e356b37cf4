"""Progress of long work, for logs, where a bar would not show."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

LOGGER = logging.getLogger("ctxdet")

_SECONDS_BETWEEN_LINES = 30


def logged(items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    """Work that is over within half a minute logs nothing."""
    start = last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - last >= _SECONDS_BETWEEN_LINES:
            last, count = now, f"{done:,} of {total:,}" if total else f"{done:,}"
            LOGGER.info("%s: %s after %.0f s", description, count, now - start)
