"""Writing a split as a COCO dataset."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctxdet._utils.files import safe_name
from ctxdet._utils.outputs import Content, add_files
from ctxdet.data.dataset import Dataset
from ctxdet.errors import InputError
from ctxdet.io.coco.files import files_by_split
from ctxdet.io.coco.json_files import read_lists
from ctxdet.io.coco.schema import Category, class_ids, id_table, image_ids, to_bboxes
from ctxdet.io.folders import Tree
from ctxdet.io.photos import file_stems, photo_file, photo_suffix
from ctxdet.io.repairs import warn_of_losses
from ctxdet.io.splits import matching_splits


def write(dataset: Dataset, root: Path, split: str) -> None:
    target, others = f"annotations/instances_{safe_name(split)}.json", files_by_split(Tree(root))
    for name in matching_splits(others, split, within=False):
        if others[name] != root / target:
            raise InputError(
                f"{others[name]} is the split {split!r} already; write to another folder"
            )
    image_id_of = image_ids(dataset)
    class_id_of = class_ids(_numbered_like(dataset, others.values()), ())
    files: dict[str, Content] = {}
    images, objects = [], list[dict[str, Any]]()
    for sample, stem in zip(dataset, file_stems(dataset), strict=True):
        name, (width, height), truth = stem + photo_suffix(sample), sample.size, sample.truth
        files |= photo_file(sample, f"{safe_name(split)}/{name}")
        entry = {"id": image_id_of[sample.id], "file_name": name, "width": width, "height": height}
        if isinstance(sample.group, int | str):
            entry["video_id"] = sample.group
        images.append(entry)
        for row, bbox in enumerate(to_bboxes(truth.xyxy)):
            objects.append(
                {
                    "id": len(objects) + 1,
                    "image_id": image_id_of[sample.id],
                    "category_id": class_id_of[truth.labels[row]],
                    "bbox": bbox,
                    "area": float(truth.area[row]),
                    "iscrowd": int(truth.crowd[row] or truth.difficult[row]),
                    **({"difficult": 1} if truth.difficult[row] else {}),
                }
            )
    categories = [{"id": number, "name": name} for name, number in class_id_of.items()]
    document = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    files[target] = json.dumps(document).encode
    add_files(root, files)
    difficult = sum(int(sample.truth.difficult.sum()) for sample in dataset)
    warn_of_losses("COCO", {"difficult objects will look like crowds to other tools": difficult})


def _numbered_like(dataset: Dataset, files: Iterable[Path]) -> Dataset:
    """A dataset without ids of its own takes those of the splits that it joins."""
    if dataset.origin.class_names:
        return dataset
    names: dict[str, str] = {}
    for file in files:
        categories = read_lists(file, categories=Category).get("categories", [])
        names = id_table(categories, "name", file) | names
    return Dataset((), dataset.classes, origin=replace(dataset.origin, class_names=names))
