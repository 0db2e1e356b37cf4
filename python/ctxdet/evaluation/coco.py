"""COCO's metrics, computed by hotcoco."""

import warnings

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet.data.boxes import to_xywh
from ctxdet.data.dataset import Dataset
from ctxdet.errors import DataWarning
from ctxdet.evaluation.matching import Matches

_CAPS = (1, 10, 100)  # on the detections that count for one class in one image
_ALL, _SIZES = 0, {"s": 1, "m": 2, "l": 3}  # COCO's area ranges
_VISIBLE = 5e-4  # a change in AP that can show in a printed figure


def coco_metrics(dataset: Dataset, matches: Matches) -> tuple[dict[str, float], dict[str, float]]:
    """AP over IoU 0.5 to 0.95 for each class that has objects, and the twelve summary figures.

    Every detection counts, except with a COCO file, whose figures are to agree with pycocotools'.
    """
    is_coco_file = dataset.origin.format == "coco"
    precision, recall = _accumulated(dataset, matches)
    cap = _CAPS.index(100) if is_coco_file else -1
    by_class = precision[:, :, :, _ALL, cap].mean(axis=(0, 1)).tolist()
    ap = {
        name: value
        for name, value in zip(matches.truths.classes, by_class, strict=True)
        if value >= 0
    }
    figures = {
        "AP": precision[..., _ALL, cap],
        "AP50": precision[0, ..., _ALL, cap],
        "AP75": precision[5, ..., _ALL, cap],
        **{f"AP{size}": precision[..., area, cap] for size, area in _SIZES.items()},
        **{f"AR{most}": recall[..., _ALL, index] for index, most in enumerate(_CAPS)},
        **{f"AR{size}": recall[..., area, cap] for size, area in _SIZES.items()},
    }
    summary = {name: _mean(values) for name, values in figures.items() if (values >= 0).any()}
    if abs((uncapped := _mean(precision[..., _ALL, -1])) - summary["AP"]) > _VISIBLE:
        _warn(
            "like pycocotools, this counts at most 100 detections of a class in an image; without "
            f"that cap, AP is {100 * uncapped:.2f} and not {100 * summary['AP']:.2f}"
        )
    if _finds_annotation_zero(dataset, matches):
        _warn(
            "pycocotools will give a lower AP, since it takes a match to the annotation with id 0 "
            "for a miss; number the annotations from 1"
        )
    return ap, summary


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=4)


def _finds_annotation_zero(dataset: Dataset, matches: Matches) -> bool:
    key, row = dataset.origin.zero_annotation or ("", 0)
    if not dataset.has_id(key):
        return False
    first = np.searchsorted(matches.truths.image, dataset.ids.index(key))
    return bool((matches.nearest[matches.on_object] == first + row).any())


def _mean(values: Floats) -> float:
    return float(values[values >= 0].mean())


def _accumulated(dataset: Dataset, matches: Matches) -> tuple[Floats, Floats]:
    """Precision by IoU, recall, class, size and cap; and recall by the same less recall.

    They are -1 where there is no object. The last cap cuts nothing.
    """
    from hotcoco import COCO, COCOeval

    # Tied scores rank by image id, so number the images in the order of their stated ids.
    stated = [dataset.origin.image_ids.get(key) for key in dataset.ids]
    is_stated = dataset.origin.image_ids and None not in stated
    ranks = np.argsort(np.argsort(np.array(stated))) if is_stated else np.arange(len(dataset))
    image_ids = 1 + ranks
    found, truths = matches.detections, matches.truths
    known, scored = truths.label >= 0, found.label >= 0
    ground = COCO.from_arrays(
        images=[
            {"id": number, "width": sample.size[0], "height": sample.size[1]}
            for number, sample in zip(image_ids.tolist(), dataset, strict=True)
        ],
        categories=[{"id": i, "name": name} for i, name in enumerate(found.classes, 1)],
        image_ids=image_ids[truths.image[known]],
        category_ids=truths.label[known] + 1,
        boxes=to_xywh(truths.xyxy[known]),
        area=truths.area[known],
        iscrowd=truths.ignored[known],
    )
    results = np.empty((len(scored), 7))
    results[:, 0], results[:, 5], results[:, 6] = (
        image_ids[found.image],
        found.scores,
        found.label + 1,
    )
    to_xywh(found.xyxy, results[:, 1:5])
    evaluator = COCOeval(
        ground, ground.load_res(results if scored.all() else results[scored]), "bbox"
    )
    most = int(np.bincount(found.image).max(initial=0))
    evaluator.params.max_dets = [*_CAPS, most] if most > _CAPS[-1] else list(_CAPS)
    evaluator.evaluate()
    evaluator.accumulate()
    accumulated = evaluator.eval
    assert accumulated is not None
    return accumulated["precision"], accumulated["recall"]
