"""The new scores and boxes for a copy of a result file, put back in the file's order."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np

from ctxdet.data.dataset import Dataset, require_sizes
from ctxdet.data.detections import Detections
from ctxdet.errors import InputError
from ctxdet.io.by_image import ROW
from ctxdet.io.rows import Rows
from ctxdet.io.text import Revision

_BOX_BYTES = 4 * 8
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
        for key, found in results:
            if not len(found):
                continue
            if (places := found.data.get(ROW)) is None or places.max() >= len(self.scores):
                raise InputError(f"the detections for {key!r} were not read from {self._rows.path}")
            self.scores[places] = found.scores
            xyxy = found.xyxy / (np.tile(dataset[key].size, 2) if self._rows.normalised else 1)
            gaps = np.flatnonzero(np.diff(places) != 1) + 1  # neighbouring rows share a write
            for start, end in pairwise([0, *gaps.tolist(), len(found)]):
                self._boxes.seek(int(places[start]) * _BOX_BYTES)
                self._boxes.write(xyxy[start:end].tobytes())

    def __iter__(self) -> Iterator[Revision]:
        self._boxes.seek(0)
        for start, records in self._rows.batches():
            old = records["xyxy"][np.argsort(records["row"])]  # `ByImage` sorts within a batch
            new = np.frombuffer(self._boxes.read(old.nbytes)).reshape(-1, 4)
            scores = self.scores[start : start + len(records)]
            stays = ~np.isfinite(scores) | np.isclose(new, old, _ROUNDING, 0).all(axis=1)
            for row, score in enumerate(scores.tolist()):
                yield score, None if stays[row] else new[row].tolist()

    def close(self) -> None:
        self._boxes.close()
