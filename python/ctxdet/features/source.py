"""The feature maps of a whole dataset."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

from ctxdet._utils.arrays import Array
from ctxdet._utils.files import PathLike
from ctxdet._utils.parallel import map_tasks, on_cluster
from ctxdet.data.annotations import Annotations
from ctxdet.data.dataset import Sample, require_images
from ctxdet.errors import ImageError, InputError, warn_unreadable
from ctxdet.features.backbone import Backbone
from ctxdet.features.extraction import extract_batch
from ctxdet.features.extractor import Extractor, ExtractorFunction, as_extractor
from ctxdet.features.feature_map import FeatureMap

FeatureMaps: TypeAlias = Mapping[str, FeatureMap | Array]  # by image id

Job = TypeVar("Job")
Result = TypeVar("Result")


class LabelledMap(NamedTuple):
    """A training image or its mirror, with its objects in pixels."""

    features: FeatureMap
    truth: Annotations
    fold: int
    mirrored: bool


@dataclass(frozen=True)
class FeatureSource:
    """Where a dataset's feature maps come from: `maps` if given, else the extractor.

    Attributes:
        extracted: by image id, maps that the extractor has made already.
    """

    extractor: Extractor | None
    cache: PathLike | None = None
    maps: FeatureMaps | None = None
    extracted: dict[str, FeatureMap] = field(default_factory=dict)

    @classmethod
    def fitted(
        cls,
        features: str | ExtractorFunction,
        sift: Extractor,
        samples: Sequence[Sample],
        maps: FeatureMaps | None,
        cache: PathLike | None,
        seed: int,
    ) -> Self:
        """For a model's `features` setting. `sift` is what that model means by "sift"."""
        named = {"sift": sift, "dinov2": Backbone()}
        extractor = as_extractor(
            named.get(features, features) if type(features) is str else features
        )
        if maps is None:
            return cls(extractor.fitted(samples, seed), cache)
        return cls(None if extractor is sift else extractor, cache, maps)

    @contextmanager
    def extracting_once(self) -> Iterator[Self]:
        """For a fit that reads its images several times. It lends a cache if there is none."""
        is_slow = isinstance(self.extractor, Backbone) and self.maps is None
        if self.cache is not None or not is_slow or on_cluster():  # whose disks are elsewhere
            yield self
            return
        with TemporaryDirectory(prefix="ctxdet-") as folder:
            yield replace(self, cache=folder)

    def read(self, samples: Sequence[Sample], description: str) -> Iterator[tuple[int, FeatureMap]]:
        """Yields each readable sample's position and map. All maps must be of one kind."""
        dimensions = set()
        for index, features in map_features(_map, self, samples, range(len(samples)), description):
            dimensions.add(features.dimension)
            if len(dimensions) > 1:
                raise InputError("the images' feature maps differ in dimension")
            yield index, features
        if not dimensions:
            raise InputError("no image to learn from could be read")

    def input_for(self, sample: Sample) -> Any:
        """What `extract_batch` takes for the sample."""
        if self.maps is None:
            try:
                return self.extracted.get(sample.id) or sample.require_image()
            except ImageError as error:
                return error
        try:
            given = self.maps[sample.id]
        except KeyError:
            raise InputError(f"there is no feature map for the image {sample.id!r}") from None
        if not isinstance(given, FeatureMap):
            return FeatureMap.of_vectors(given, sample.size)
        # It covers the image, at whatever size the network saw it.
        return given if given.image_size == sample.size else replace(given, image_size=sample.size)


def map_features(
    function: Callable[[Any, Job], Result],
    source: FeatureSource | None,
    samples: Sequence[Sample],
    jobs: Iterable[Job],
    description: str,
    *,
    go_on_without: bool = False,
    brief: bool = False,
) -> Iterator[tuple[Job, Result]]:
    """Yields (job, `function(the sample's feature map, job)`) in order, using all workers.

    `jobs` has one for each sample, and is read only a little ahead.
    The map is None without a `source`. An image that cannot be decoded gets an
    `UnreadableImageWarning`, and is left out; with `go_on_without`, its map is None instead.
    """
    ahead, behind = itertools.tee(jobs)
    if source is None:
        results = map_tasks(partial(function, None), ahead, description, len(samples), brief=brief)
        yield from zip(behind, results, strict=True)
        return
    if source.maps is None:
        require_images(samples)
    size = source.extractor.batch_size if source.extractor else 1
    starts = range(0, len(samples), size)
    inputs = zip(map(source.input_for, samples), ahead, strict=True)
    batches = (list(itertools.islice(inputs, size)) for _ in starts)
    task = partial(_apply_to_batch, function, source.extractor, source.cache)
    by_batch = map_tasks(task, batches, description, len(starts))
    for job, result in zip(behind, itertools.chain.from_iterable(by_batch), strict=True):
        if not isinstance(result, ImageError):
            yield job, result
            continue
        warn_unreadable(result)
        if go_on_without:
            yield job, function(None, job)


def _apply_to_batch(
    function: Callable[[Any, Job], Result],
    extractor: Extractor | None,
    cache: PathLike | None,
    batch: list[tuple[Any, Job]],
) -> list[Result | ImageError]:
    images, jobs = zip(*batch, strict=True)
    return [
        features if isinstance(features, ImageError) else function(features, job)
        for features, job in zip(extract_batch(extractor, images, cache), jobs, strict=True)
    ]


def _map(features: FeatureMap, _: int) -> FeatureMap:
    return features
