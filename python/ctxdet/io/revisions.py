"""The new scores and boxes for a copy of a result file, put back in the file's order."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet.data.dataset import Dataset, require_sizes
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.io.by_image import ROW
from ctxdet.io.rows import Rows
from ctxdet.io.text import Revision

_BOX_BYTES = 4 * 8
_LEAST_BATCH = 1000  # rows
_ROUNDING = 2.0**-23  # a box that went through a single-precision tensor has not moved


class Revisions:
    """The boxes wait on disk, each at its row's place, since they come in the images' order.

    Attributes:
        scores: one for each row of the file; NaN where there is none.
    """

    def __init__(self, rows: Rows) -> None:
        self.scores, self._rows = np.full(len(rows), np.nan), rows
        self._boxes = TemporaryFile()  # noqa: SIM115 (see `close`)
        self._boxes.truncate(len(rows) * _BOX_BYTES)

    def add(self, results: Iterable[tuple[str, Detections]], dataset: Dataset) -> None:
        if self._rows.normalised:
            require_sizes(dataset)
        places, boxes, count = [], [], 0
        for key, found in results:
            if not len(found):
                continue
            if (own := found.data.get(ROW)) is None or own.max() >= len(self.scores):
                raise InputError(f"the detections for {key!r} were not read from {self._rows.path}")
            self.scores[own] = found.scores
            places.append(own)
            boxes.append(
                found.xyxy / (dataset[key].size * 2) if self._rows.normalised else found.xyxy
            )
            if (count := count + len(own)) >= _LEAST_BATCH:
                self._keep(np.concatenate(places), np.concatenate(boxes))
                places, boxes, count = [], [], 0
        if count:
            self._keep(np.concatenate(places), np.concatenate(boxes))

    def _keep(self, places: Ints, xyxy: Floats) -> None:
        """Neighbouring rows share a write."""
        order = np.argsort(places, kind="stable")
        places, xyxy = places[order], xyxy[order]
        gaps = np.flatnonzero(np.diff(places) != 1) + 1
        for start, end in pairwise([0, *gaps.tolist(), len(places)]):
            self._boxes.seek(int(places[start]) * _BOX_BYTES)
            self._boxes.write(xyxy[start:end].tobytes())

    def __iter__(self) -> Iterator[Revision]:
        self._boxes.seek(0)
        for start, records in self._rows.batches():
            old = records["xyxy"][np.argsort(records["row"])]  # `ByImage` sorts within a batch
            new = np.frombuffer(self._boxes.read(old.nbytes)).reshape(-1, 4)
            scores = self.scores[start : start + len(records)]
            stays = ~np.isfinite(scores) | np.isclose(new, old, _ROUNDING, 0).all(axis=1)
            moved = dict(zip(np.flatnonzero(~stays).tolist(), new[~stays].tolist(), strict=True))
            yield from zip(scores.tolist(), map(moved.get, range(len(scores))), strict=True)

    def close(self) -> None:
        self._boxes.close()
