"""Writing a split as a COCO dataset."""

import json
from pathlib import Path
from typing import Any

from ctxdet.dataset import Dataset
from ctxdet.files import safe_name
from ctxdet.io.coco.schema import class_ids, image_ids, to_bboxes
from ctxdet.io.photos import file_stems, photo_file, photo_suffix
from ctxdet.io.repairs import warn_of_losses
from ctxdet.outputs import Content, add_files


def write(dataset: Dataset, root: Path, split: str) -> None:
    of_image, of_class = image_ids(dataset), class_ids(dataset, ())
    files: dict[str, Content] = {}
    images, objects = [], list[dict[str, Any]]()
    for sample, stem in zip(dataset, file_stems(dataset), strict=True):
        name, (width, height), truth = stem + photo_suffix(sample), sample.size, sample.truth
        files |= photo_file(sample, f"{safe_name(split)}/{name}")
        entry = {"id": of_image[sample.id], "file_name": name, "width": width, "height": height}
        images.append(
            entry | ({"video_id": sample.group} if isinstance(sample.group, int | str) else {})
        )
        for row, bbox in enumerate(to_bboxes(truth.xyxy)):
            objects.append(
                {
                    "id": len(objects) + 1,
                    "image_id": of_image[sample.id],
                    "category_id": of_class[truth.labels[row]],
                    "bbox": bbox,
                    "area": float(truth.area[row]),
                    "iscrowd": int(truth.crowd[row] or truth.difficult[row]),
                    **({"difficult": 1} if truth.difficult[row] else {}),
                }
            )
    categories = [{"id": number, "name": name} for name, number in of_class.items()]
    document = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    files[f"annotations/instances_{safe_name(split)}.json"] = json.dumps(document).encode
    add_files(root, files)
    difficult = sum(int(sample.truth.difficult.sum()) for sample in dataset)
    warn_of_losses("COCO", {"difficult objects will look like crowds to other tools": difficult})
