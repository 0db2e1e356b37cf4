"""COCO's metrics, computed by hotcoco."""

import numpy as np

from ctxdet.boxes import to_xywh
from ctxdet.dataset import Dataset
from ctxdet.evaluation.matching import Matches


def coco_metrics(dataset: Dataset, matches: Matches) -> tuple[dict[str, float], dict[str, float]]:
    """AP over IoU 0.5 to 0.95 for each class that has objects, and the twelve summary figures."""
    from hotcoco import COCO, COCOeval

    # Tied scores rank by image id, so number the images in the order of their stated ids.
    stated = list(map(dataset.origin.image_ids.get, dataset.ids))
    numbered = all(isinstance(number, int) for number in stated)
    image_ids = 1 + (np.argsort(np.argsort(stated)) if numbered else np.arange(len(dataset)))  # type: ignore[arg-type]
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
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summary_lines()  # computes the figures; `summarize` would print them too
    assert evaluator.eval is not None
    # Indexed by IoU, recall, class, area range and detection limit; -1 where there is no object.
    by_class = evaluator.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1)).tolist()
    ap = {name: value for name, value in zip(matches.classes, by_class, strict=True) if value >= 0}
    return ap, {name: value for name, value in evaluator.get_results().items() if value >= 0}
