"""Running any extractor on any image, through an optional cache on disk."""

import hashlib
import itertools
import json
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ctxdet._utils import store
from ctxdet._utils.arrays import Array, Pixels
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileKind, FileOutput
from ctxdet._utils.parallel import map_tasks
from ctxdet.data.dataset import Sample, require_images
from ctxdet.data.images import ImageSource, load_image, to_rgb
from ctxdet.errors import ImageError, InputError, warn_unreadable
from ctxdet.features.dinov2 import Dinov2
from ctxdet.features.feature_map import FeatureMap
from ctxdet.features.sift import SiftWords

# Takes (height, width, 3) RGB bytes. A plain array counts as (rows, columns, dimension) vectors.
Extractor: TypeAlias = Callable[[Pixels], FeatureMap | ArrayLike]
FeatureMaps: TypeAlias = Mapping[str, FeatureMap | Array]  # by image id

Job = TypeVar("Job")
Result = TypeVar("Result")

_CACHE_VERSION = 2  # raise it when an extractor's output changes
_CACHE_ENTRY = FileKind("a cache entry", Path.is_file)  # its name, a digest, is signature enough


@dataclass(frozen=True)
class FeatureSource:
    """Where a dataset's feature maps come from: `maps` if given, else the extractor."""

    extractor: Extractor | None
    cache: PathLike | None = None
    maps: FeatureMaps | None = None

    @classmethod
    def fitted(
        cls,
        features: str | Extractor,
        sift: SiftWords,
        samples: Sequence[Sample],
        maps: FeatureMaps | None,
        cache: PathLike | None,
        seed: int,
    ) -> Self:
        """For a model's `features` setting. `sift` is what that model means by "sift"."""
        named: dict[object, Extractor] = {"sift": sift, "dinov2": Dinov2()}
        extractor = named.get(features) if isinstance(features, str) else features
        if not callable(extractor):
            raise InputError(f"features must be 'sift', 'dinov2' or an extractor, not {features!r}")
        if isinstance(extractor, SiftWords) and extractor.codebook is None:
            return cls(extractor.fitted(samples, seed) if maps is None else None, cache, maps)
        return cls(extractor.pinned() if type(extractor) is Dinov2 else extractor, cache, maps)

    def input_for(self, sample: Sample) -> Sample | FeatureMap:
        if self.maps is None:
            return sample
        try:
            given = self.maps[sample.id]
        except KeyError:
            raise InputError(f"there is no feature map for the image {sample.id!r}") from None
        if isinstance(
            given, FeatureMap
        ):  # it covers the image, at whatever size the network saw it
            return (
                given if given.image_size == sample.size else replace(given, image_size=sample.size)
            )
        return FeatureMap.of_vectors(given, sample.size)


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
    extractor, cache = (source.extractor, source.cache) if source else (None, None)
    if source and source.maps is None:
        require_images(samples)
    ahead, behind = itertools.tee(jobs)
    inputs = zip((source and source.input_for(one) for one in samples), ahead, strict=True)
    task = partial(_with_features, function, extractor, cache)
    for job, result in zip(
        behind, map_tasks(task, inputs, description, len(samples), brief=brief), strict=True
    ):
        if not isinstance(result, ImageError):
            yield job, result
            continue
        warn_unreadable(result)
        if go_on_without:
            yield job, function(None, job)


def _with_features(
    function: Callable[[Any, Job], Result],
    extractor: Extractor | None,
    cache: PathLike | None,
    item: tuple[Any, Job],
) -> Result | ImageError:
    given, job = item
    try:
        image = given.require_image() if isinstance(given, Sample) else given
        return function(None if image is None else extract(extractor, image, cache), job)
    except ImageError as error:
        return error


def extract(
    extractor: Extractor | None, image: ImageSource | FeatureMap, cache: PathLike | None = None
) -> FeatureMap:
    """The image's feature map. One that is already computed is returned as it is.

    Args:
        cache: a folder for maps, keyed by the image's content and the extractor's settings. An
            extractor of your own needs a `cache_key` string that changes when its output does.
    """
    if isinstance(image, FeatureMap):
        return image
    if extractor is None:
        raise InputError(
            "this model was fitted on features of your own: pass a FeatureMap in place of the "
            "image, or give ctxdet.load the extractor as features="
        )
    if cache is None:
        return _compute(extractor, image)
    entry = cache_entry(extractor, image, cache)
    try:
        with entry.open("rb") as file, np.load(file) as saved:
            width, height, vocabulary = saved["sizes"].tolist()
            return FeatureMap(saved["values"], (width, height), vocabulary or None)
    except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError, KeyError):
        computed = _compute(extractor, image)
    with FileOutput(entry, _CACHE_ENTRY).open() as out:
        np.savez(
            out, values=computed.values, sizes=[*computed.image_size, computed.vocabulary or 0]
        )
    return computed


def cache_entry(extractor: Extractor, image: ImageSource, cache: PathLike) -> Path:
    """The file that holds, or will hold, this image's features."""
    own_key = getattr(extractor, "cache_key", None)
    if own_key is None and not store.is_stored(extractor):
        raise InputError("to cache an extractor of your own, give it a cache_key string")
    arrays: list[Array] = []
    settings = store.describe(extractor, arrays) if own_key is None else None
    if isinstance(image, str | os.PathLike) and Path(image).is_file():
        arrays.append(np.fromfile(image, dtype=np.uint8))
    else:
        arrays.append(load_image(image))
    header = [_CACHE_VERSION, own_key, settings, [array.shape for array in arrays]]
    digest = hashlib.sha256(json.dumps(header).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return Path(cache, f"{digest.hexdigest()[:32]}.npz")


def _compute(extractor: Extractor, image: ImageSource) -> FeatureMap:
    pixels = load_image(image)
    result = extractor(pixels if isinstance(extractor, SiftWords) else to_rgb(pixels))
    if isinstance(result, FeatureMap):
        return result
    return FeatureMap.of_vectors(result, (pixels.shape[1], pixels.shape[0]))
