"""What a dataset holds, and how detections line up with it, as text for a person."""

import itertools
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ctxdet._utils.text import table
from ctxdet.data.dataset import Dataset
from ctxdet.errors import DataWarning
from ctxdet.evaluation.matching import TRUE, match
from ctxdet.evaluation.missing_labels import warn_of_missing_labels
from ctxdet.evaluation.sanity import check_agreement
from ctxdet.io.alignment import ClassMap
from ctxdet.io.by_image import ByImage
from ctxdet.io.datasets import open_dataset
from ctxdet.io.results import streamed_detections
from ctxdet.io.summary import what_was_read


def inspection(
    path: Path, split: str | None, detections_path: Path | None, class_map: ClassMap
) -> Iterator[str]:
    """Yields the dataset's part first, so that it shows even if the detections are refused."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "mended while", DataWarning)  # they are listed below
        dataset = open_dataset(path, split, results=[detections_path] if detections_path else [])
    yield what_was_read(dataset)
    yield f"from {dataset.origin.source}\n"
    yield _splits_table(dataset) + "\n"
    if dataset.classes:
        yield _classes_table(dataset) + "\n"
    yield _notes(dataset.origin.notes)
    if detections_path:
        with streamed_detections(detections_path, dataset, class_map) as detections:
            yield from _about_detections(dataset, detections)


def _about_detections(dataset: Dataset, detections: ByImage) -> Iterator[str]:
    yield f"\nRead {detections.description}\nfrom {detections.rows.path}\n"
    detected = set(itertools.compress(dataset.ids, detections.counts))
    splits = _splits(dataset)
    covered = [name for name, split in splits.items() if not detected.isdisjoint(split.ids)]
    if len(splits) > 1 and len(covered) == 1:
        yield f"They are all for one split: give the other commands --split {covered[0]}."
        dataset = splits[covered[0]]
    yield (
        f"Images without detections: {len(set(dataset.ids) - detected):,}. Images that are not in "
        f"the dataset: {(detections.alignment.positions < 0).sum():,}.\n"
    )
    yield _detections_table(dataset, detections) + "\n"
    yield _notes(detections.rows.notes)
    if any(len(sample.truth) for sample in dataset):
        matches = match(dataset, detections, dataset.classes)
        check_agreement(dataset, detections, matches)
        warn_of_missing_labels(dataset, matches)


def _splits(dataset: Dataset) -> dict[str, Dataset]:
    return {
        name: dataset.with_samples(
            dataset[key] for key in dict.fromkeys(ids) if dataset.has_id(key)
        )
        for name, ids in dataset.origin.splits.items()
    }


def _splits_table(dataset: Dataset) -> str:
    parts = _splits(dataset)
    if [len(part) for part in parts.values()] != [len(dataset)]:
        parts[dataset.origin.split or "all"] = dataset
    rows = []
    for name, part in parts.items():
        boxes = [len(sample.truth) for sample in part]
        photos = sum(sample.image is not None for sample in part)
        rows.append([name, *(f"{n:,}" for n in (len(part), photos, boxes.count(0), sum(boxes)))])
    return table(["split", "images", "photos found", "without objects", "boxes"], rows)


def _classes_table(dataset: Dataset) -> str:
    boxes, images, ignored = Counter[str](), Counter[str](), Counter[str]()
    for truth in (sample.truth for sample in dataset):
        boxes.update(truth.labels.tolist())
        images.update(set(truth.labels.tolist()))
        ignored.update(truth.labels[truth.ignored].tolist())
    ids = {name: key for key, name in dataset.origin.class_names.items()}
    rows = [
        [name, ids.get(name, ""), *(f"{counts[name]:,}" for counts in (boxes, images, ignored))]
        for name in dataset.classes
    ]
    return table(["class", "id", "boxes", "images", "difficult or crowd"], rows)


def _detections_table(dataset: Dataset, detections: ByImage) -> str:
    names = list(dict.fromkeys([*dataset.classes, *detections.class_counts]))
    matches = match(dataset, detections, names)
    found = np.bincount(matches.detections.label[matches.outcomes() == TRUE], minlength=len(names))
    labels = defaultdict(list)
    for label, name in detections.alignment.class_names.items():
        labels[name].append(label)
    rows = []
    for number, name in enumerate(names):
        scores = matches.detections.scores[matches.detections.label == number]
        objects = matches.truths.objects_by_image(number).sum()
        rows.append(
            [
                name,
                ", ".join(labels[name]),
                f"{len(scores):,}",
                f"{scores.min():.3g} to {scores.max():.3g}" if len(scores) else "",
                f"{found[number] / objects:.0%}" if objects else "",
                "" if name in dataset.classes or not dataset.classes else "not in the dataset",
            ]
        )
    return table(["class", "in the file", "detections", "scores", "objects found", ""], rows)


def _notes(notes: tuple[str, ...]) -> str:
    if not notes:
        return "Nothing was mended or skipped."
    return "\n  ".join(["Mended, skipped or assumed:", *notes])
