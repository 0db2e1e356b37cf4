"""What a dataset holds, and how detections line up with it, as text for a person."""

import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ctxdet.dataset import Dataset
from ctxdet.errors import DataWarning
from ctxdet.evaluation.matching import TRUE, match
from ctxdet.evaluation.missing_labels import warn_of_missing_labels
from ctxdet.evaluation.sanity import check_fit
from ctxdet.io.alignment import ClassMap
from ctxdet.io.by_image import ByImage
from ctxdet.io.datasets import open_dataset
from ctxdet.io.results import streamed_detections
from ctxdet.io.summary import what_was_read
from ctxdet.tables import table


def inspection(
    path: Path, split: str | None, detections_path: Path | None, class_map: ClassMap
) -> Iterator[str]:
    """Yields the dataset's part first, so that it shows even if the detections are refused."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "mended while", DataWarning)  # they are listed below
        dataset = open_dataset(path, split, results=[detections_path] if detections_path else [])
    yield what_was_read(dataset)
    yield from _about_dataset(dataset)
    if detections_path:
        with streamed_detections(detections_path, dataset, class_map) as detections:
            yield from _about_detections(dataset, detections)


def _about_dataset(dataset: Dataset) -> Iterator[str]:
    origin = dataset.origin
    yield f"from {origin.source}\n"
    parts = {
        name: [dataset[key] for key in keys if dataset.has_id(key)]
        for name, keys in origin.splits.items()
    }
    if len(parts) != 1 or sum(map(len, parts.values())) != len(dataset):
        parts[origin.split or "all"] = list(dataset)
    rows = [
        [
            name,
            f"{len(samples):,}",
            f"{sum(sample.image is not None for sample in samples):,}",
            f"{sum(not len(sample.truth) for sample in samples):,}",
            f"{sum(len(sample.truth) for sample in samples):,}",
        ]
        for name, samples in parts.items()
    ]
    yield table(["split", "images", "photos found", "without objects", "boxes"], rows)

    if dataset.classes:
        ids = {name: key for key, name in origin.class_names.items()}
        boxes = Counter(label for sample in dataset for label in sample.truth.labels.tolist())
        images = Counter(label for sample in dataset for label in set(sample.truth.labels.tolist()))
        ignored = Counter(
            label
            for sample in dataset
            for label in sample.truth.labels[sample.truth.ignored].tolist()
        )
        rows = [
            [name, ids.get(name, ""), *(f"{counts[name]:,}" for counts in (boxes, images, ignored))]
            for name in dataset.classes
        ]
        yield "\n" + table(["class", "id", "boxes", "images", "difficult or crowd"], rows)
    yield "\n" + _notes(origin.notes)


def _about_detections(dataset: Dataset, detections: ByImage) -> Iterator[str]:
    yield f"\nRead {detections.description}\nfrom {detections.rows.path}\n"
    has_rows = dict(zip(dataset.ids, (detections.counts > 0).tolist(), strict=True))
    counts = {
        name: sum(has_rows.get(key, 0) for key in keys)
        for name, keys in dataset.origin.splits.items()
    }
    covered = [name for name, count in counts.items() if count]
    if len(counts) > 1 and len(covered) == 1:
        yield f"They are all for one split: give the other commands --split {covered[0]}."
        keys = dataset.origin.splits[covered[0]]
        dataset = dataset.with_samples(dataset[key] for key in keys if dataset.has_id(key))
    strangers = int((detections.alignment.positions < 0).sum())
    yield (
        f"{sum(not has_rows[key] for key in dataset.ids):,} images have no detections, and "
        f"{strangers:,} images of the detections are not in the dataset.\n"
    )

    names = list(dict.fromkeys([*dataset.classes, *detections.class_counts]))
    matches = match(dataset, detections, names)
    found = np.bincount(matches.label[matches.outcomes() == TRUE], minlength=len(names))
    labels: dict[str, list[str]] = {}
    for label, name in detections.alignment.class_names.items():
        labels.setdefault(name, []).append(label)
    rows = []
    for number, name in enumerate(names):
        scores, objects = (
            matches.scores[matches.label == number],
            matches.objects_by_image(number).sum(),
        )
        rows.append(
            [
                name,
                ", ".join(labels.get(name, [])),
                f"{len(scores):,}",
                f"{scores.min():.3g} to {scores.max():.3g}" if len(scores) else "",
                f"{found[number] / objects:.0%}" if objects else "",
                "" if name in dataset.classes or not dataset.classes else "not in the dataset",
            ]
        )
    yield table(["class", "in the file", "detections", "scores", "objects found", ""], rows)
    yield "\n" + _notes(detections.rows.notes)
    if len(matches.truths.label):
        matches = match(dataset, detections, dataset.classes)
        check_fit(dataset, detections, matches)
        warn_of_missing_labels(dataset, matches)


def _notes(notes: tuple[str, ...]) -> str:
    return (
        "\n  ".join(["Mended, skipped or assumed:", *notes])
        if notes
        else "Nothing was mended or skipped."
    )
