"""The public face of rescoring."""

import itertools
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit

import ctxdet._core as _core
from ctxdet._utils.arrays import Floats, Ints
from ctxdet._utils.files import PathLike
from ctxdet._utils.store import stored
from ctxdet.data.conventions import Conventions
from ctxdet.data.dataset import Dataset, require_sizes
from ctxdet.data.detections import CONFIDENCE, Detections
from ctxdet.data.images import ImageSource, image_size
from ctxdet.data.tables import check_ids
from ctxdet.errors import ConvergenceWarning, DataWarning, InputError
from ctxdet.evaluation.matching import match
from ctxdet.evaluation.missing_labels import warn_of_missing_labels
from ctxdet.evaluation.sanity import check_agreement
from ctxdet.features import Extractor, FeatureMap, SiftWords, extract
from ctxdet.features.extraction import FeatureMaps, FeatureSource, map_features
from ctxdet.learn.model import Model, fitting
from ctxdet.rescore.batch import Batch, require_detections
from ctxdet.rescore.candidates import gather
from ctxdet.rescore.class_ids import has_bare_ids, with_class_names
from ctxdet.rescore.cues import CUES, View
from ctxdet.rescore.describer import Describer, Vectors
from ctxdet.rescore.ensemble import Ensemble
from ctxdet.rescore.explanation import Explanation
from ctxdet.rescore.mmc import MMC
from ctxdet.rescore.ordering import in_canonical_order
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.probe import MAX_DIMENSION
from ctxdet.rescore.profile import Profile
from ctxdet.rescore.training import train

Picture = ImageSource | FeatureMap | tuple[int, int] | None

_SIFT = {
    "default": SiftWords(words=128, step=6, bin_sizes=(3, 6)),
    "paper": SiftWords(words=100, bin_sizes=(4,), colour=False, max_side=640),
}
_DIRECTIONS = {"default": 4, "paper": 16}
_MOST_CANDIDATES = {"default": 60_000, "paper": 20_000}  # of one class, to train on
_DS = (0.0, 0.1)
_FOLDS = 4
_CANDIDATES_FOR_A_THREAD = 150  # without pixels, an image with fewer is mostly Python's time
_FARTHEST_LOG_ODDS = 25
_NAMED_CLASSES = 10  # in one message

stored("conventions")(Conventions)


@stored("rescorer")
class Rescorer(Model):
    """Gives a detector's boxes better scores, as calibrated probabilities, from their context.

    Args:
        preset: "default", or "paper" for the exact recipe of Zheng, Gong and Xiang.
        features: "sift", "dinov2", or any extractor.
        cues: names from `ctxdet.rescore.cues.CUES`. By default all that the dataset and the
            features allow.
        classes: those to rescore; by default all that have candidates.
        directions, radii: the polar bins. The directions default to 4, or 16 for "paper".
        d: the size of the confidence function's ambiguous set, from 0 (off) to 1. By default
            the better of 0 and 0.1 out of fold.
        cache: a folder in which to keep feature maps. It is not saved with the model.

    Attributes:
        classes_: the classes that it rescores.
        report_: out-of-fold figures, cue weights and advice; see `FitReport`.
        profile_: what the training candidates were like, to check later ones by.
        threshold_: the recommended threshold on the new scores.
    """

    def __init__(
        self,
        preset: Literal["default", "paper"] = "default",
        *,
        features: str | Extractor = "sift",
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
    ) -> Self:
        """Learns from a detector's candidates, by image id, on images it was not trained on.

        Args:
            groups: such as videos, whose images share a fold; see `Dataset.with_groups`.
            feature_maps: by image id, to use in place of running an extractor.
        """
        cues = self._cues(feature_maps is not None or any(one.image is not None for one in dataset))
        if self.d is not None and not 0 <= self.d <= 1:
            raise InputError(f"d must be from 0 to 1, not {self.d}")
        dataset = dataset.with_groups(groups) if groups is not None else dataset
        require_sizes(dataset)
        rescored = any(
            CONFIDENCE in require_detections(found).data for found in detections.values()
        )
        conventions = next(filter(None, (found.conventions for found in detections.values())), None)
        detections = {key: in_canonical_order(found)[0] for key, found in detections.items()}
        matches = match(dataset, detections, dataset.classes)
        check_agreement(dataset, detections, matches)
        warn_of_missing_labels(dataset, matches)
        known = tuple(
            dataset.classes[label] for label in np.unique(matches.detections.label) if label >= 0
        )
        classes = [name for name in dataset.select_classes(self.classes) if name in known]
        if not classes:
            raise InputError("there are no candidates of the dataset's classes to learn from")

        paper = self.preset == "paper"
        source = None
        if any(CUES[cue].needs_pixels for cue in cues):
            source = FeatureSource.fitted(
                self.features, _SIFT[self.preset], dataset, feature_maps, self.cache, self.seed
            )
        prior = Prior.of(matches.detections.scores, "log" if paper else "logit")
        directions = _DIRECTIONS[self.preset] if self.directions is None else self.directions
        describer = Describer(prior, known, directions, tuple(self.radii), paper_polar=paper)
        training = gather(
            *(dataset, detections, describer, cues, source),
            classes=classes,
            most=_MOST_CANDIDATES[self.preset],
            fold_count=_FOLDS,
            seed=self.seed,
        )
        probed = [cue for cue in self.cues or () if CUES[cue].needs_probe]
        if probed and training.describer.probe is None:
            raise InputError(
                f"the cue {probed[0]!r} needs features that are vectors of at most "
                f"{MAX_DIMENSION:,} numbers, such as DINOv2's, and not words"
            )
        self.models_, self.report_ = train(
            training, paper, _DS if self.d is None else (self.d,), self.seed
        )
        self.describer_ = training.describer
        self.profile_ = Profile.of(Batch.of(dataset, detections, known), rescored)
        self.extractor_ = None if source is None else source.extractor
        self.cues_ = tuple(
            cue for cue in cues if any(cue in one.terms for one in self.models_.values())
        )
        self.threshold_ = self.report_.operating_point.threshold
        self.class_ids_ = {name: key for key, name in dataset.origin.class_names.items()}
        self.conventions_ = conventions
        self.classes_ = tuple(classes)
        for advice in self.report_.advice:
            warnings.warn(advice, DataWarning, stacklevel=3)
        if not all(one.converged for one in self.report_.classes.values()):
            warnings.warn(
                "some fits did not converge; see summary()", ConvergenceWarning, stacklevel=3
            )
        return self

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if unknown := set(state["cues_"]) - CUES.keys():
            raise InputError(f"it uses the cue {min(unknown)!r}, which this release lacks")
        if "profile_" not in state:  # format versions 1 and 2
            state = state | {"profile_": Profile.guessed(state["describer_"].prior)}
        return super().from_state(state | {"conventions_": state.get("conventions_")})

    def summary(self) -> str:
        self._require_fit()
        return str(self.report_)

    @property
    def needs_pixels(self) -> bool:
        """If not, an image's (width, height) can stand in for it."""
        self._require_fit()
        return any(CUES[cue].needs_pixels for cue in self.cues_)

    def rescore(self, image: Picture, detections: Detections, *, check: bool = True) -> Detections:
        """The same boxes in the same order, each with its probability of being true.

        Pass all of the image's candidates, since they are each other's context. Those of a class
        outside `classes_` keep their scores, with a warning. `data["context_confidence"]` says how
        far each one's context was trusted.

        Args:
            image: a path, array, PIL image or `FeatureMap`; or (width, height) if the model
                needs no pixels.
            check: whether to refuse scores and boxes that are plainly unlike training's.
        """
        self._require_fit()
        if not len(require_detections(detections)):
            return _with_nothing_to_rescore(detections)
        if has_bare_ids(detections) and self.conventions_:
            return _with_scores_of(
                self.rescore(image, self._named(detections), check=check), detections
            )
        size, features = self._size_and_features(image)
        self._check(self._batch_of_one(size, detections), check)
        return self._rescore(features, (size, detections))

    def rescore_all(
        self,
        dataset: Dataset,
        detections: Mapping[str, Detections],
        feature_maps: FeatureMaps | None = None,
        *,
        check: bool = True,
    ) -> Iterator[tuple[str, Detections]]:
        """Yields (image id, detections) in order, using all workers. Wrap it in `dict` to keep it.

        An image that cannot be decoded is rescored without the pixel cues, with an
        `UnreadableImageWarning`. Many images show more than one does, so `check` refuses more than
        in `rescore`. It does so before anything is yielded.
        """
        source = (
            FeatureSource(self.extractor_, self.cache, feature_maps) if self.needs_pixels else None
        )
        check_ids(dataset, detections)
        require_sizes(dataset)
        nothing = Detections.empty()
        given = map(require_detections, detections.values())
        if self.conventions_ and has_bare_ids(next(given, nothing)):
            named = {key: self._named(found) for key, found in detections.items()}
            for key, found in self.rescore_all(dataset, named, feature_maps, check=check):
                yield key, _with_scores_of(found, detections.get(key, nothing))
            return
        batch = Batch.of(dataset, detections, self.describer_.classes)
        self._check(batch, check)
        counts = batch.counts
        filled = list(itertools.compress(dataset, counts))
        jobs = ((one.size, detections[one.id]) for one in filled)
        brief = source is None and sum(counts) < _CANDIDATES_FOR_A_THREAD * len(filled)
        results = map_features(
            self._rescore, source, filled, jobs, "rescoring", go_on_without=True, brief=brief
        )
        for key, count in zip(dataset.ids, counts, strict=True):
            if count:
                yield key, next(results)[1]
            else:
                yield key, _with_nothing_to_rescore(detections.get(key, nothing))

    def named(self, images: Dataset) -> Dataset:
        """`images`, told how the training results numbered things, to read detections by.

        Unlabelled images also get the training set's classes.
        """
        self._require_fit()
        origin = replace(images.origin, conventions=self.conventions_)
        if images.classes:
            return Dataset(images, images.classes, images.metric, origin)
        names = {str(number): name for name, number in self.class_ids_.items()}
        classes = dict.fromkeys([*self.class_ids_, *self.describer_.classes])
        return Dataset(images, classes, images.metric, replace(origin, class_names=names))

    def explain(
        self, image: Picture, detections: Detections, index: int, *, check: bool = True
    ) -> Explanation:
        """Splits the change in one of the image's detections among the cues."""
        self._require_fit()
        one = detections[index]
        if (model := self.models_.get(label := str(one.labels[0]))) is None:
            raise InputError(f"the model does not rescore the class {label!r}")
        size, features = self._size_and_features(image)
        if check:
            self.profile_.check(self._batch_of_one(size, detections), self.describer_.prior)
        ordered, places = in_canonical_order(detections)
        view, index = self.describer_.view(size, ordered, features), int(places[index])
        vectors = {
            cue: rows[[index]] for cue, rows in self.describer_.describe(view, self.cues_).items()
        }
        owner = self._owners(one)
        confidence, parts = self._ensemble.context(vectors, owner)
        parts = {cue: part for cue, part in parts.items() if cue in model.terms}
        prior = self.describer_.prior(one.scores)
        return Explanation(
            label,
            one.xyxy[0],
            float(one.scores[0]),
            float(_probabilities(self._ensemble.margins(prior, {}, owner))[0]),
            float(_probabilities(self._ensemble.margins(prior, parts, owner))[0]),
            {cue: float(part[0]) for cue, part in parts.items()},
            float(confidence[0]) if parts else 1.0,
            self._regions(model, view, index, vectors) if "polar" in parts else None,
            view.directions,
            view.radii,
        )

    def _named(self, found: Detections) -> Detections:
        assert self.conventions_ is not None
        return with_class_names(found, self.conventions_, self.models_)

    def _cues(self, has_pixels: bool) -> list[str]:
        if self.preset not in _SIFT:
            raise InputError(f"the preset must be 'default' or 'paper', not {self.preset!r}")
        if self.preset == "paper":
            if self.cues is not None:
                raise InputError("the paper preset has the polar cue alone; leave cues out")
            return ["polar"]
        if self.cues is None:
            return [name for name, cue in CUES.items() if has_pixels or not cue.needs_pixels]
        if not self.cues or not set(self.cues) <= CUES.keys():
            raise InputError(f"cues must be some of {', '.join(CUES)}, not {self.cues!r}")
        return [name for name in CUES if name in self.cues]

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

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble(list(self.models_.values()))

    def _owners(self, detections: Detections) -> Ints:
        return _core.label_positions(detections.labels, list(self.models_))

    def _rescore(
        self, features: FeatureMap | None, job: tuple[tuple[int, int], Detections]
    ) -> Detections:
        size, given = job
        found, places = in_canonical_order(given)
        view = self.describer_.view(size, found, features)
        vectors = self.describer_.describe(view, self.cues_)
        owners, scores, confidence = self._owners(found), found.scores, np.zeros(len(found))
        rows = slice(None) if owners.min() >= 0 else np.flatnonzero(owners >= 0)
        confidence[rows], parts = self._ensemble.context(
            {cue: values[rows] for cue, values in vectors.items()}, owners[rows]
        )
        prior = self.describer_.prior
        priors = view.odds[rows] if prior.form == "logit" else prior(scores[rows])
        scores[rows] = _probabilities(self._ensemble.margins(priors, parts, owners[rows]))
        return given.with_scores(scores[places], **{CONFIDENCE: confidence[places]})

    def _regions(self, model: MMC, view: View, index: int, vectors: Vectors) -> Floats:
        raw = self.describer_.raw("polar", view)[index]
        bins = raw.reshape(-1, view.feature_map.dimension)
        projection = self.describer_.projections.get("polar")
        average = (
            projection.mean if projection else model.terms["polar"].basis.landmarks.mean(axis=0)
        )
        # Row 0 is the detection as it is, and row i + 1 has bin i replaced by the average.
        blanked = np.eye(len(bins) + 1, len(bins), -1, dtype=bool).repeat(bins.shape[1], axis=1)
        variants = {cue: rows.repeat(len(blanked), axis=0) for cue, rows in vectors.items()}
        variants["polar"] = self.describer_.shortened("polar", np.where(blanked, average, raw))
        _, parts = Ensemble([model]).context(variants, np.zeros(len(blanked), dtype=int))
        drops = parts["polar"][0] - parts["polar"][1:]
        return (
            drops if self.describer_.paper_polar else np.append(drops, parts.get("window", [0])[0])
        )

    def _batch_of_one(self, size: tuple[int, int], found: Detections) -> Batch:
        batch = Batch(self.describer_.classes)
        batch.add(size, found)
        return batch

    def _check(self, batch: Batch, refuse: bool) -> None:
        if refuse:
            self.profile_.check(batch, self.describer_.prior)
        if raw := sorted(batch.labels.keys() - self.models_.keys()):
            counts = [f"{name} ({batch.labels[name]:,})" for name in raw]
            warnings.warn(
                f"the model was not fitted on the class {_some(counts)}, so "
                f"{sum(batch.labels[name] for name in raw):,} of {batch.labels.total():,} rows "
                "keep the detector's raw scores, to which the model's threshold does not apply; "
                f"only those of {_some(self.classes_)} are calibrated",
                DataWarning,
                stacklevel=3,
            )


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_CLASSES
    return ", ".join(names[:_NAMED_CLASSES]) + (f" and {more} more" if more > 0 else "")


def _with_scores_of(rescored: Detections, given: Detections) -> Detections:
    return given.with_scores(rescored.scores, **rescored.data)


def _with_nothing_to_rescore(empty: Detections) -> Detections:
    return empty.with_scores([], **{CONFIDENCE: np.zeros(0)})


def _probabilities(log_odds: Floats) -> Floats:
    # Beyond the limit, odds are compressed and not cut, so that rounding makes no ties.
    limited = log_odds.clip(-_FARTHEST_LOG_ODDS, _FARTHEST_LOG_ODDS)
    return expit(limited + np.arcsinh(log_odds - limited))
