"""Networks that are each blind to a fold. Alone they see training images, and together new ones."""

from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.parallel import map_tasks, single_threaded_openmp
from ctxdet._utils.records import Part
from ctxdet.data.boxes import suppress_by_class
from ctxdet.features import FeatureMap
from ctxdet.features.runtimes import require_deep_extra
from ctxdet.learn.dense.lessons import Lessons, Projection, require_vectors
from ctxdet.learn.folds import FOLDS, NO_FOLD

if TYPE_CHECKING:
    from ctxdet.learn.dense.members import Members

_LEAST_BOXES, _BOXES_FOR_AN_OBJECT, _MOST_BOXES = 400, 20, 15_000


class Opinion(NamedTuple):
    """Boxes in an image's pixels, best first. Each of an object's cells gives one."""

    xyxy: Floats
    log_odds: Floats
    labels: Ints

    def suppressed(self, max_iou: float) -> "Opinion":
        """By class, with each survivor moved to the mean of its near twins."""
        rows, xyxy = suppress_by_class(*self, max_iou, _core.OPINION_VOTING_IOU)
        return Opinion(xyxy, self.log_odds[rows], self.labels[rows])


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
        require_vectors(features, self.dimension)
        members = self._members[fold]
        import torch

        with _one_torch_thread(), torch.inference_mode():
            shares, log_odds, labels = members(torch.tensor(features.values).float())
        xyxy = shares.double().numpy() * np.tile(features.image_size, 2)
        return Opinion(xyxy, log_odds.double().numpy(), labels.int().numpy())

    @property
    def dimension(self) -> int:
        """Of the maps that it takes."""
        return len(self.projection["axes"])

    def onnx_graph(self) -> bytes:
        members = self._members[NO_FOLD]
        from ctxdet.features.onnx_export import head_graph

        return head_graph(members, self.dimension)

    @cached_property
    def _members(self) -> dict[int, "Members"]:
        """By the fold that they did not see."""
        require_deep_extra("The dense head")
        from ctxdet.learn.dense.members import Members
        from ctxdet.learn.dense.network import Network

        networks = [Network.with_weights(weights) for weights in self.members]
        by_fold = {fold: [network] for fold, network in enumerate(networks)} | {NO_FOLD: networks}
        settings = Projection(**self.projection), self.most_boxes, self.least_log_odds
        return {fold: Members(own, *settings) for fold, own in by_fold.items()}


def _one_torch_thread() -> AbstractContextManager[Any]:
    """Sums depend on how they are shared out, and the workers fill the cores already."""
    import torch

    torch.get_num_threads()  # its first call in a thread sets that thread's limit
    return single_threaded_openmp()


def _train(lessons: Lessons, seed: int, left_out: int) -> dict[str, Floats]:
    from ctxdet.learn.dense.training import trained_weights

    with _one_torch_thread():
        return trained_weights(lessons, left_out, seed)
