"""A result file's rows as detections for each of a dataset's images."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from ctxdet.data.dataset import Dataset
from ctxdet.data.detections import CONFIDENCE, Detections
from ctxdet.io.alignment import ClassMap, align
from ctxdet.io.rows import Rows

ROW = "source_row"  # the column that lets new scores be written back where the old ones stood

_ROWS_PER_BLOCK = 2**15  # a few megabytes


class ByImage(Mapping[str, Detections]):
    """Holds one block of neighbouring images at a time, so go through it in order, on one thread.

    It sorts the `Rows` that it is given; their `row` field keeps the file's order.

    Attributes:
        classes: all that the detector looks for, if the format says.
        counts: the number of rows of each of the dataset's images.
        class_counts: the number of those rows of each class.
    """

    def __init__(self, rows: Rows, dataset: Dataset, class_map: ClassMap) -> None:
        self.rows, self._dataset = rows, dataset
        self.alignment = align(rows, dataset, class_map)
        self._positions = self.alignment.positions
        names = self.alignment.class_names
        self.classes = tuple(dict.fromkeys(names[label] for label in rows.classes))
        self._labels = np.array([names[label] for label in rows.labels], dtype=str)

        self.counts, self.class_counts = np.zeros(len(dataset), dtype=int), Counter[str]()
        by_label = np.zeros(len(self._labels), dtype=int)
        for _, records in rows.batches():
            positions = self._positions[records["image"]]
            np.add.at(self.counts, positions[positions >= 0], 1)
            np.add.at(by_label, records["label"][positions >= 0], 1)
        for label in np.flatnonzero(by_label):
            self.class_counts[str(self._labels[label])] += int(by_label[label])
        _, firsts, blocks = np.unique(
            np.cumsum(self.counts) // _ROWS_PER_BLOCK, return_index=True, return_inverse=True
        )
        self._block_of = dict(zip(dataset.ids, blocks.tolist(), strict=True))
        self._firsts = [*firsts.tolist(), len(dataset)]
        # Once each batch is sorted by image, a block is one stretch of each.
        self._cuts = []
        for start, records in rows.batches():
            positions = self._positions[records["image"]]
            order = np.argsort(positions, kind="stable")
            rows.write(start, records.take(order))
            self._cuts.append(start + np.searchsorted(positions[order], self._firsts))
        self._held: dict[str, Detections] = {}

    @property
    def description(self) -> str:
        format_name = "devkit" if self.rows.format == "voc" else self.rows.format.upper()
        return (
            f"{self.counts.sum():,} detections on {np.count_nonzero(self.counts):,} images "
            f"({format_name}; {self.alignment.description})"
        )

    def __getitem__(self, key: str) -> Detections:
        if key not in self._held:
            self._held = self._block(self._block_of[key])
        return self._held[key]

    def __contains__(self, key: object) -> bool:
        return key in self._block_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._block_of)

    def __len__(self) -> int:
        return len(self._block_of)

    def _block(self, number: int) -> dict[str, Detections]:
        first, last = self._firsts[number : number + 2]
        samples = [self._dataset[position] for position in range(first, last)]
        stretches = [(0, 0), *(cuts[number : number + 2].tolist() for cuts in self._cuts)]
        records = np.concatenate([self.rows.read(start, end) for start, end in stretches])
        positions = self._positions[records["image"]] - first
        order = np.argsort(positions, kind="stable")
        records, positions = records.take(order), positions[order]
        xyxy, scores, rows = (records[name].copy() for name in ("xyxy", "score", "row"))
        if self.rows.normalised:
            xyxy *= np.tile([sample.size for sample in samples], 2)[positions]
        labels = self._labels[records["label"]]
        data = {ROW: rows}
        if self.rows.rescored:
            data[CONFIDENCE] = np.full(len(rows), np.nan)
        starts, block = np.searchsorted(positions, range(len(samples) + 1)).tolist(), {}
        for index, sample in enumerate(samples):
            span = slice(starts[index], starts[index + 1])
            columns = {name: values[span] for name, values in data.items()}
            block[sample.id] = Detections.unchecked(xyxy[span], scores[span], labels[span], columns)
        return block
