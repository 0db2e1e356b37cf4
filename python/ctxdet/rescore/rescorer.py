"""The public face of rescoring."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from ctxdet._utils.files import PathLike
from ctxdet._utils.records import Record
from ctxdet.adapters.any_result import adapt
from ctxdet.adapters.columns import Names
from ctxdet.cues import Cue
from ctxdet.cues.opinion import SecondOpinion
from ctxdet.data.conventions import Conventions
from ctxdet.data.dataset import Dataset, Sample, require_sizes
from ctxdet.data.detections import CONFIDENCE, Detections
from ctxdet.data.images import ImageSource, image_size
from ctxdet.data.tables import check_ids
from ctxdet.errors import InputError
from ctxdet.evaluation.thresholds import HeldOutCounts, passing
from ctxdet.features import Backbone, FeatureMap, extract
from ctxdet.features.extractor import ExtractorFunction
from ctxdet.features.saving import extractor_from_record, extractor_record
from ctxdet.features.source import FeatureMaps, FeatureSource, map_features
from ctxdet.learn.dense import affordable
from ctxdet.learn.model import Model, fitting
from ctxdet.rescore.checks.profile import Profile
from ctxdet.rescore.checks.summary import BatchSummary, KnownClasses, require_detections
from ctxdet.rescore.default.recipe import DefaultRecipe
from ctxdet.rescore.describing import TrainingData
from ctxdet.rescore.explanation import Explanation, explain
from ctxdet.rescore.exporting import export
from ctxdet.rescore.paper.recipe import PaperRecipe
from ctxdet.rescore.recipe import Recipe
from ctxdet.rescore.report import FitReport
from ctxdet.rescore.running import Options, Rescoring, SizedDetections
from ctxdet.rescore.second_opinion import SecondDetector
from ctxdet.rescore.stage import SecondStage
from ctxdet.rescore.training import fit_stage, training_set

Picture = ImageSource | FeatureMap | tuple[int, int] | None

RECIPES = {recipe.name: recipe for recipe in (DefaultRecipe(), PaperRecipe())}


class Rescorer(Model):
    """Gives a detector's boxes better scores, as calibrated probabilities, from their context.

    Args:
        preset: "default", or "paper" for the exact recipe of Zheng, Gong and Xiang.
        features: "sift", "dinov2", or any extractor.
        cues: names from `ctxdet.cues.CUES`. By default all that the dataset and the
            features allow, and "opinion" with a `Backbone`.
        classes: those to rescore; by default all that have candidates.
        directions: of the polar bins; by default 4, or 16 for "paper".
        radii: of their rings, in the box's shorter side.
        d: the size of the confidence function's ambiguous set, from 0 (off) to 1. By default 0;
            for "paper", the better of 0 and 0.1 out of fold.
        cache: a folder in which to keep feature maps. It is not saved with the model.

    Attributes:
        classes_: the classes that it rescores.
        report_: out-of-fold figures, cue weights and advice; see `FitReport`.
        held_out_: the out-of-fold boxes, for `report.write_fit_report`. They are not saved.
        profile_: what the training candidates were like, to check later ones by.
        threshold_: the recommended threshold on the new scores.
        second_stage_: the fitted cues and heads.
        second_detector_: the dense head that gives the second opinion, if there is one.
    """

    kind = "rescorer"

    def __init__(
        self,
        preset: Literal["default", "paper"] = "default",
        *,
        features: str | ExtractorFunction = "sift",
        cues: Sequence[str] | None = None,
        classes: Sequence[str] | None = None,
        directions: int | None = None,
        radii: Sequence[float] = (0.5, 1.0, 2.0),
        d: float | None = None,
        cache: PathLike | None = None,
        seed: int = 0,
    ) -> None:
        self.preset = preset
        self.features = features
        self.cues = cues
        self.classes = classes
        self.directions = directions
        self.radii = radii
        self.d = d
        self.cache = cache
        self.seed = seed

    @fitting
    def fit(
        self,
        dataset: Dataset,
        detections: Mapping[str, Detections],
        *,
        groups: Mapping[str, Hashable] | str | None = None,
        feature_maps: FeatureMaps | None = None,
        learn_from: Dataset | None = None,
    ) -> Self:
        """Learns from a detector's candidates, by image id, on images it was not trained on.

        Args:
            groups: such as videos, whose images share a fold; see `Dataset.with_groups`.
            feature_maps: by image id, to use in place of running an extractor.
            learn_from: more labelled images for the second opinion. They need no candidates, so
                the detector's own training split will do.
        """
        if self.preset not in RECIPES:
            raise InputError(f"the preset must be 'default' or 'paper', not {self.preset!r}")
        if self.d is not None and not 0 <= self.d <= 1:
            raise InputError(f"d must be from 0 to 1, not {self.d}")
        recipe = RECIPES[self.preset]
        has_pixels = feature_maps is not None or any(sample.image is not None for sample in dataset)
        cues = self._cues(recipe, has_pixels, learn_from is not None)
        dataset = dataset.with_groups(groups) if groups is not None else dataset
        if has_opinion := any(isinstance(cue, SecondOpinion) for cue in cues):
            dataset = affordable(dataset, dataset.classes, self.seed)
        elif learn_from is not None:
            raise InputError("learn_from is for the cue 'opinion', which needs photos and DINOv2")
        given = [require_detections(found) for found in detections.values()]
        data = TrainingData.of(dataset, detections, recipe.prior_form, self.seed)
        classes = [name for name in dataset.select_classes(self.classes) if name in data.classes]
        if not classes:
            raise InputError("there are no candidates of these classes to learn from")

        summary = BatchSummary(KnownClasses(data.classes, classes), data.images())

        source, second_detector = None, None
        with ExitStack() as stack:
            if not all(cue.accepts(None) for cue in cues):
                source = FeatureSource.fitted(
                    self.features, recipe.sift, dataset, feature_maps, self.cache, self.seed
                )
            if source and has_opinion:
                source = stack.enter_context(source.extracting_once())
                second_detector, data = SecondDetector.fitted(data, source, learn_from)
            training = training_set(data, recipe, cues, source, classes, self.cues is not None)
        stage, report, self.held_out_ = fit_stage(data, training, recipe, self.d)
        lacks_dinov2 = has_pixels and self.features == "sift" and feature_maps is None
        self.report_ = replace(report, could_use_dinov2=lacks_dinov2)

        self.profile_ = Profile.of(summary, any(CONFIDENCE in found.data for found in given))
        conventions = next(filter(None, (found.conventions for found in given)), None)
        self.class_ids_ = {name: key for key, name in dataset.origin.class_names.items()}
        self.extractor_, self.recipe_ = source.extractor if source else None, recipe
        self._rescoring = Rescoring(stage, second_detector, tuple(classes), conventions)
        self.threshold_, self.classes_ = self.report_.operating_point.threshold, tuple(classes)
        self.report_.warn()
        return self

    def summary(self) -> str:
        """The verdict and the out-of-fold figures, as text."""
        self._require_fit()
        return str(self.report_)

    @property
    def needs_pixels(self) -> bool:
        """If not, an image's (width, height) can stand in for it."""
        self._require_fit()
        return self._rescoring.second_detector is not None or self._rescoring.stage.reads_features

    @property
    def second_stage_(self) -> SecondStage:
        return self._rescoring.stage

    @property
    def second_detector_(self) -> SecondDetector | None:
        return self._rescoring.second_detector

    @property
    def conventions_(self) -> Conventions | None:
        return self._rescoring.conventions

    @property
    def cues_(self) -> tuple[str, ...]:
        """Those that the model uses."""
        self._require_fit()
        return tuple(cue.name for cue in self.second_stage_.score_cues)

    def rescore(
        self,
        image: Picture,
        detections: Detections,
        *,
        move_boxes: bool = False,
        add_boxes: bool = False,
        check: bool = True,
    ) -> Detections:
        """The same boxes in the same order, each with its probability of being true.

        Pass all of the image's candidates, since they are each other's context. Those of a class
        outside `classes_` keep their scores, with a warning. `data["context_confidence"]` says how
        far each one's context was trusted.

        Args:
            image: a path, array, PIL image or `FeatureMap`; or (width, height) if the model
                needs no pixels.
            move_boxes: whether to move their edges too. The scores are the same either way.
            add_boxes: whether to append the objects that only the second opinion finds.
                `data["proposer"]` tells them apart, and their other columns hold -1, 0 or None.
            check: whether to refuse scores and boxes that are plainly unlike training's.
        """
        self._require_fit()
        options = self._options(move_boxes, add_boxes)
        if not (len(require_detections(detections)) or add_boxes):
            return _with_nothing_to_rescore(detections)
        size, features = self._size_and_features(image)
        self._check([(size, detections)], check)
        return self._rescoring(options, features, (size, detections))

    def rescore_result(
        self,
        result: Any,
        image: Picture = None,
        *,
        names: Names | None = None,
        threshold: float | Mapping[str, float] = -math.inf,
        move_boxes: bool = False,
        add_boxes: bool = False,
        check: bool = True,
    ) -> Any:
        """`rescore` for one image's Ultralytics, supervision, torchvision or transformers result.

        It returns the same type, with masks, keypoints and track ids in step.

        Args:
            image: RGB. An Ultralytics result brings its own.
            names: the class of each id, where the result has no names or others than training's.
            threshold: the lowest new score to keep; or one by class, as from `thresholds`.
        """
        self._require_fit()
        adapted = adapt(result, names, self.second_stage_.classes)
        if adapted.image is not None and not isinstance(image, FeatureMap):
            height, width = adapted.image.shape[:2]
            image = adapted.image if self.needs_pixels else (width, height)
        better = self.rescore(
            image, adapted.detections, move_boxes=move_boxes, add_boxes=add_boxes, check=check
        )
        return adapted.back(better[passing(better, threshold)])

    def rescore_all(
        self,
        dataset: Dataset,
        detections: Mapping[str, Detections],
        feature_maps: FeatureMaps | None = None,
        *,
        move_boxes: bool = False,
        add_boxes: bool = False,
        check: bool = True,
    ) -> Iterator[tuple[str, Detections]]:
        """Yields (image id, detections) in order, using all workers. Wrap it in `dict` to keep it.

        An image that cannot be decoded is rescored without the pixel cues, with an
        `UnreadableImageWarning`. Many images show more than one does, so `check` refuses more than
        in `rescore`. It does so before anything is yielded.
        """
        self._require_fit()
        options = self._options(move_boxes, add_boxes)
        check_ids(dataset, detections)
        require_sizes(dataset)
        nothing = Detections.empty()

        def sized(samples: Iterable[Sample]) -> Iterator[SizedDetections]:
            return ((sample.size, detections.get(sample.id, nothing)) for sample in samples)

        counts = self._check(sized(dataset), check).counts
        has_work = [add_boxes or count > 0 for count in counts]
        filled = list(itertools.compress(dataset, has_work))
        if self.needs_pixels:
            source = FeatureSource(self.extractor_, self.cache, feature_maps)
            task = partial(self._rescoring, options)
            pairs = map_features(
                task, source, filled, sized(filled), "rescoring", go_on_without=True
            )
            results: Iterator[Detections] = (result for _, result in pairs)
        else:
            results = self._rescoring.without_pixels(options, sized(filled), sum(counts))
        for key, is_filled in zip(dataset.ids, has_work, strict=True):
            if is_filled:
                yield key, next(results)
            else:
                yield key, _with_nothing_to_rescore(detections.get(key, nothing))

    def thresholds(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        add_boxes: bool = False,
    ) -> dict[str, float]:
        """For each class, the threshold at which new images reach one of these goals.

        Keep the detections that score at least that. Where no threshold assures the goal, a
        `DataWarning` says so, and the class gets infinity for a precision, or 0 for a recall.
        Pass `add_boxes` if `rescore` will be given it.
        """
        return self.threshold_table(precision, recall, add_boxes).scores

    def export(self, path: PathLike) -> list[Path]:
        """Writes the model file, which the C++ library's `ctxdet::Rescorer` reads.

        Its networks go beside it, as `NAME.backbone.onnx` and `NAME.head.onnx`.

        Returns:
            The files that it wrote.
        """
        self._require_fit()
        if own := self.second_stage_.users_cues:
            raise InputError(f"the cue {own[0].name!r} runs only in Python; use save instead")
        backbone = self.extractor_ if self.needs_pixels else None
        head = self.second_detector_.head if self.second_detector_ else None
        return export(self.to_record(), Path(path), backbone, head)

    def named(self, images: Dataset) -> Dataset:
        """`images`, told how the training results numbered things, to read detections by.

        Unlabelled images also get the training set's classes.
        """
        self._require_fit()
        origin = replace(images.origin, conventions=self.conventions_)
        if images.classes:
            return Dataset(images, images.classes, images.metric, origin)
        names = {str(number): name for name, number in self.class_ids_.items()}
        classes = dict.fromkeys([*self.class_ids_, *self.second_stage_.classes])
        return Dataset(images, classes, images.metric, replace(origin, class_names=names))

    def explain(
        self, image: Picture, detections: Detections, index: int, *, check: bool = True
    ) -> Explanation:
        """Splits the change in one of the image's detections among the cues."""
        self._require_fit()
        detections = self._rescoring.named(detections)
        if (label := str(detections.labels[index])) not in self.classes_:
            raise InputError(f"the model does not rescore the class {label!r}")
        size, features = self._size_and_features(image)
        self._check([(size, detections)], check)
        extended, opinion = detections, None
        if self.second_detector_ and features:
            extended, opinion = self.second_detector_(detections, features, size)
        return explain(
            self.second_stage_, extended, index % len(detections), size, features, opinion
        )

    def to_record(self) -> Record:
        return super().to_record() | {
            "recipe": self.recipe_.name,
            "extractor": extractor_record(self.extractor_),
            "second_stage": self.second_stage_.to_record(),
            "second_detector": self.second_detector_ and self.second_detector_.to_record(),
            "class_ids": self.class_ids_,
            "conventions": asdict(self.conventions_) if self.conventions_ else None,
            "profile": asdict(self.profile_),
            "report": asdict(self.report_),
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model = super().from_record(record)
        model.radii, model.recipe_ = tuple(model.radii), RECIPES[record["recipe"]]
        model.extractor_ = extractor_from_record(record["extractor"])
        second, conventions = record["second_detector"], record["conventions"]
        model._rescoring = Rescoring(
            SecondStage.from_record(record["second_stage"], model.recipe_.cue_types),
            SecondDetector.from_record(second) if second else None,
            model.classes_,
            Conventions(**conventions) if conventions else None,
        )
        model.class_ids_ = record["class_ids"]
        model.profile_ = Profile(
            **record["profile"] | {"extent": tuple(record["profile"]["extent"])}
        )
        model.report_ = FitReport.from_record(record["report"])
        return model

    def _held_out_counts(self, add_boxes: bool) -> HeldOutCounts | None:
        self._options(False, add_boxes)
        return self.report_.counts_with_added_boxes if add_boxes else self.report_.counts

    def _cues(self, recipe: Recipe, has_pixels: bool, has_other_images: bool) -> list[Cue]:
        cues = recipe.cues(self.cues, self.directions, self.radii)
        if self.cues is not None:
            return cues
        if not has_pixels:
            return [cue for cue in cues if cue.accepts(None)] or cues
        is_deep = self.features == "dinov2" or isinstance(self.features, Backbone)
        return [
            cue for cue in cues if is_deep or has_other_images or not isinstance(cue, SecondOpinion)
        ]

    def _size_and_features(self, image: Picture) -> tuple[tuple[int, int], FeatureMap | None]:
        if image is None or (isinstance(image, tuple) and self.needs_pixels):
            wanted = "the image" if self.needs_pixels else "the image, or its (width, height)"
            raise InputError(f"this model needs {wanted}")
        if isinstance(image, tuple):
            if len(image) != 2 or not min(image) >= 1:
                raise InputError(f"an image's size is (width, height), not {image}")
            return image, None
        if isinstance(image, FeatureMap) or self.needs_pixels:
            features = extract(self.extractor_, image, self.cache)
            return features.image_size, features
        return image_size(image), None

    def _options(self, move_boxes: bool, add_boxes: bool) -> Options:
        if move_boxes and self.report_.gain is None:
            raise InputError("this model is from a release that could not move boxes; fit it again")
        if add_boxes and self.second_detector_ is None:
            raise InputError("only a second opinion adds boxes; fit the model on DINOv2 features")
        return Options(move_boxes, add_boxes)

    def _check(self, images: Iterable[SizedDetections], refuse: bool) -> BatchSummary:
        summary = self._rescoring.summary(images)
        if refuse:
            self.profile_.check(summary, self.second_stage_.prior)
        summary.warn_of_other_classes()
        return summary


def _with_nothing_to_rescore(empty: Detections) -> Detections:
    return empty.with_scores([], **{CONFIDENCE: np.zeros(0)})
