"""COCO's metrics, computed by hotcoco."""

import warnings

import numpy as np

from ctxdet.boxes import to_xywh
from ctxdet.dataset import Dataset
from ctxdet.errors import DataWarning
from ctxdet.evaluation.matching import Matches

_CAP = 100  # of the detections that pycocotools counts for one class in one image
_VISIBLE = 5e-5  # a change in AP that can show in a printed figure


def coco_metrics(dataset: Dataset, matches: Matches) -> tuple[dict[str, float], dict[str, float]]:
    """AP over IoU 0.5 to 0.95 for each class that has objects, and the twelve summary figures.

    Every detection counts, except with a COCO file, whose figures are to agree with pycocotools'.
    """
    scored = matches.label >= 0
    pairs = matches.image[scored] * len(matches.classes) + matches.label[scored]
    most = _CAP
    if np.bincount(matches.image).max(initial=0) > _CAP:
        most = int(np.unique(pairs, return_counts=True)[1].max(initial=_CAP))
    ap, summary = _evaluated(dataset, matches, most)
    if dataset.origin.format != "coco":
        return ap, summary
    if most > _CAP:
        uncapped, (ap, summary) = summary["AP"], _evaluated(dataset, matches, _CAP)
        if abs(uncapped - summary["AP"]) > _VISIBLE:
            _warn(
                f"like pycocotools, this counts at most {_CAP} detections of a class in an image; "
                f"without that cap, AP is {100 * uncapped:.2f} and not {100 * summary['AP']:.2f}"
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
    return bool((matches.claim == first + row).any())


def _evaluated(
    dataset: Dataset, matches: Matches, most: int
) -> tuple[dict[str, float], dict[str, float]]:
    from hotcoco import COCO, COCOeval

    # Tied scores rank by image id, so number the images in the order of their stated ids.
    stated = [dataset.origin.image_ids.get(key) for key in dataset.ids]
    is_stated = dataset.origin.image_ids and None not in stated
    ranks = np.argsort(np.argsort(np.array(stated))) if is_stated else np.arange(len(dataset))
    image_ids = 1 + ranks
    truths = matches.truths
    known, scored = truths.label >= 0, matches.label >= 0
    ground = COCO.from_arrays(
        images=[
            {"id": number, "width": sample.size[0], "height": sample.size[1]}
            for number, sample in zip(image_ids.tolist(), dataset, strict=True)
        ],
        categories=[{"id": i, "name": name} for i, name in enumerate(matches.classes, 1)],
        image_ids=image_ids[truths.image[known]],
        category_ids=truths.label[known] + 1,
        boxes=to_xywh(truths.xyxy[known]),
        area=truths.area[known],
        iscrowd=(truths.crowd | truths.difficult)[known],
    )
    results = np.empty((len(scored), 7))
    results[:, 0], results[:, 5], results[:, 6] = (
        image_ids[matches.image],
        matches.scores,
        matches.label + 1,
    )
    to_xywh(matches.xyxy, results[:, 1:5])
    evaluator = COCOeval(
        ground, ground.load_res(results if scored.all() else results[scored]), "bbox"
    )
    evaluator.params.max_dets = [1, 10, most]
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summary_lines()  # computes the figures; `summarize` would print them too
    assert evaluator.eval is not None
    # Indexed by IoU, recall, class, area range and detection limit; -1 where there is no object.
    by_class = evaluator.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1)).tolist()
    ap = {name: value for name, value in zip(matches.classes, by_class, strict=True) if value >= 0}
    return ap, {name: value for name, value in evaluator.get_results().items() if value >= 0}
