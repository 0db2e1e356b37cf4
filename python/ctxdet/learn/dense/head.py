"""Networks that are each blind to a fold. Alone they see training images, and together new ones."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks, single_threaded_openmp
from ctxdet._utils.records import Part
from ctxdet.data.boxes import clip, suppress_by_class
from ctxdet.features import FeatureMap
from ctxdet.features.runtimes import require_deep_extra
from ctxdet.learn.dense.lessons import Lessons, Projection
from ctxdet.learn.folds import FOLDS, NO_FOLD

if TYPE_CHECKING:
    from ctxdet.learn.dense.network import Network

_SURE_TO_KEEP = 60  # boxes; from few images it learns to be too sure of the background
_LEAST_BOXES, _BOXES_FOR_AN_OBJECT, _MOST_BOXES = 400, 20, 15_000
_PAIRS_AT_ONCE = 2**21  # of a box and a cell; bounds the memory
_LEAST_SIDE = 0.1  # in cells
_VOTING_IOU = 0.7


class Opinion(NamedTuple):
    """Boxes in an image's pixels, best first. Each of an object's cells gives one."""

    xyxy: Floats
    log_odds: Floats
    labels: Ints

    def suppressed(self, max_iou: float) -> "Opinion":
        """By class, with each survivor moved to the mean of its near twins."""
        rows, xyxy = suppress_by_class(self.xyxy, self.log_odds, self.labels, max_iou, _VOTING_IOU)
        order = np.argsort(rows)
        return Opinion(xyxy[order], self.log_odds[rows[order]], self.labels[rows[order]])


class DenseHead(Part):
    """Attributes:
    members: by the fold that each did not see, its weights.
    most_boxes: in one image, before suppression.
    least_log_odds: of a box.
    """

    name = "dense"

    projection: dict[str, Floats]
    members: list[dict[str, Floats]]
    most_boxes: int

    def __init__(self, least_log_odds: float = -5.5) -> None:
        self.least_log_odds = least_log_odds

    def fit(self, lessons: Lessons, seed: int) -> Self:
        train = partial(_train, lessons, seed)
        self.members = list(map_tasks(train, range(FOLDS), "training the dense head"))
        self.projection = lessons.projection._asdict()
        crowd = max(len(image.labels) for image in lessons.images)
        self.most_boxes = min(max(_LEAST_BOXES, _BOXES_FOR_AN_OBJECT * crowd), _MOST_BOXES)
        return self

    def __call__(self, features: FeatureMap, fold: int = NO_FOLD) -> Opinion:
        """For an image of a training `fold`, by the member that did not see it."""
        projection = Projection(**self.projection)
        networks = self._networks if fold == NO_FOLD else [self._networks[fold]]
        with _one_torch_thread():
            xyxy, log_odds, labels = _predict(
                networks,
                projection(features) * projection.gains,
                self.most_boxes,
                self.least_log_odds,
            )
        xyxy[:, 2:] = np.maximum(xyxy[:, 2:], xyxy[:, :2] + _LEAST_SIDE)
        xyxy = clip(xyxy * features.cell_size, features.image_size)
        seen = (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)
        return Opinion(xyxy[seen], log_odds[seen], labels[seen])

    @cached_property
    def _networks(self) -> list["Network"]:
        require_deep_extra("The dense head")
        from ctxdet.learn.dense.network import Network

        return [Network.with_weights(weights) for weights in self.members]


def _one_torch_thread() -> AbstractContextManager[Any]:
    """Sums depend on how they are shared out, and the workers fill the cores already."""
    import torch

    torch.get_num_threads()  # its first call in a thread sets that thread's limit
    return single_threaded_openmp()


def _train(lessons: Lessons, seed: int, left_out: int) -> dict[str, Floats]:
    from ctxdet.learn.dense.training import trained_weights

    with _one_torch_thread():
        return trained_weights(lessons, left_out, seed)


def _predict(
    networks: Sequence["Network"], values: Floats, most: int, least_log_odds: float
) -> Opinion:
    """In cells. The members' logits and boxes are averaged cell by cell."""
    import torch

    with torch.inference_mode():
        predictions = [network(torch.from_numpy(values)[None]) for network in networks]
        logits = torch.cat([prediction.logits for prediction in predictions]).mean(0)
        best, places = logits.flatten().topk(min(most, logits.numel()))
        count = max(_SURE_TO_KEEP, int((best > least_log_odds).sum()))
        best, places = best[:count], places[:count]
        cells, cell_of_box = (places // logits.shape[1]).unique(return_inverse=True)
        xyxy = torch.zeros(len(cells), 4)
        for rows in torch.arange(len(cells)).split(max(1, _PAIRS_AT_ONCE // len(logits))):
            for network, prediction in zip(networks, predictions, strict=True):
                xyxy[rows] += network.refined(prediction, 0, cells[rows]) / len(networks)
    labels = (places % logits.shape[1]).int()
    return Opinion(xyxy[cell_of_box].double().numpy(), best.double().numpy(), labels.numpy())
