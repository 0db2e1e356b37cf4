"""What a fit gave its own candidates, each from models that did not see its fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ctxdet._utils.arrays import Bools, Floats
from ctxdet.data.tables import DetectionTable, TruthTable
from ctxdet.evaluation.matching import Matches
from ctxdet.evaluation.precision import Curve
from ctxdet.rescore.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class HeldOutBoxes:
    """The two tables have the same rows, but for their scores. Added boxes are left out.

    Attributes:
        moved: each row's box, as `move_boxes` would give it.
        images: by position in the dataset, whether it took part. Of a large one, only some do.
        ids: of all the dataset's images.
    """

    before: DetectionTable
    after: DetectionTable
    moved: Floats
    truths: TruthTable
    images: Bools
    ids: Sequence[str]

    @classmethod
    def of(
        cls,
        training: TrainingSet,
        scores: Sequence[Floats],
        moved: Sequence[Floats],
        ids: Sequence[str],
    ) -> Self:
        """`scores` and `moved` have an entry for each class."""
        classes, images = training.classes, training.complete_images
        tables = [examples.matches.detections for examples in classes]
        image, label, xyxy, given = (
            np.concatenate([getattr(table, name) for table in tables])
            for name in ("image", "label", "xyxy", "scores")
        )
        added = np.concatenate([examples.added for examples in classes])
        rows = np.flatnonzero(images[image] & ~added)
        rows = rows[np.argsort(image[rows], kind="stable")]
        before = replace(tables[0], image=image, label=label, xyxy=xyxy, scores=given).take(rows)
        after = replace(before, scores=np.concatenate(scores)[rows])

        truths = classes[0].matches.truths
        labels = [truths.classes.index(examples.name) for examples in classes]
        truths = replace(truths, label=np.where(np.isin(truths.label, labels), truths.label, -1))
        truths = truths.take(np.flatnonzero(images[truths.image]))
        return cls(before, after, np.vstack(moved)[rows], truths, images, ids)

    def matches(self) -> tuple[Matches, Matches]:
        """Before and after."""
        before = Matches.of(self.before, self.truths)
        return before, replace(before, detections=self.after)

    def pooled_curves(self) -> list[Curve]:
        return [Curve.pooled(Curve.by_class(matches)) for matches in self.matches()]
