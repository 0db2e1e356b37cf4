"""Running an extractor on images, through an optional cache on disk."""

import hashlib
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctxdet._utils.arrays import Array, Pixels
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileKind, FileOutput
from ctxdet.data.images import ImageSource, load_image
from ctxdet.errors import ImageError, InputError
from ctxdet.features.extractor import Extractor, ExtractorFunction, as_extractor
from ctxdet.features.feature_map import FeatureMap

_CACHE_VERSION = 2  # raise it when an extractor's output changes
_CACHE_ENTRY = FileKind("a cache entry", Path.is_file)  # its name, a digest, is signature enough


def extract(
    extractor: ExtractorFunction | None,
    image: ImageSource | FeatureMap,
    cache: PathLike | None = None,
) -> FeatureMap:
    """The image's feature map. One that is already computed is returned as it is.

    Args:
        cache: a folder for maps, keyed by the image's content and the extractor's settings. An
            extractor of your own needs a `cache_key` string that changes when its output does.
    """
    [result] = extract_batch(extractor, [image], cache)
    if isinstance(result, ImageError):
        raise result
    return result


def extract_batch(
    features: ExtractorFunction | None,
    images: Sequence[ImageSource | FeatureMap | ImageError],
    cache: PathLike | None,
) -> list[FeatureMap | ImageError]:
    """An image that cannot be decoded gets its error, so that the others go on."""
    results: dict[int, FeatureMap | ImageError] = {}
    entries: dict[int, Path] = {}
    pending: dict[int, Pixels] = {}
    for index, image in enumerate(images):
        if isinstance(image, FeatureMap | ImageError):
            results[index] = image
            continue
        if features is None:
            raise InputError(
                "this model was fitted on features of your own: pass a FeatureMap in place of the "
                "image, or give ctxdet.load the extractor as features="
            )
        extractor = as_extractor(features)
        try:
            if cache is not None:
                entries[index] = cache_entry(extractor, image, cache)
                if cached := _read_entry(entries[index]):
                    results[index] = cached
                    continue
            pending[index] = load_image(image)
        except ImageError as error:
            results[index] = error
    if pending:
        for index, computed in zip(pending, extractor.batch(list(pending.values())), strict=True):
            results[index] = computed
            if index in entries:
                _write_entry(entries[index], computed)
    return [results[index] for index in range(len(images))]


def cache_entry(extractor: Extractor, image: ImageSource, cache: PathLike) -> Path:
    """The file that holds, or will hold, this image's features."""
    if (key := extractor.cache_key) is None:
        raise InputError("to cache an extractor of your own, give it a cache_key string")
    if isinstance(image, str | os.PathLike) and Path(image).is_file():
        content: Array = np.fromfile(image, dtype=np.uint8)
    else:
        content = np.ascontiguousarray(load_image(image))
    digest = hashlib.sha256(json.dumps([_CACHE_VERSION, key, content.shape]).encode())
    digest.update(content.data)
    return Path(cache, f"{digest.hexdigest()[:32]}.npz")


def _read_entry(entry: Path) -> FeatureMap | None:
    try:
        with entry.open("rb") as file, np.load(file) as saved:
            width, height, vocabulary = saved["sizes"].tolist()
            return FeatureMap(saved["values"], (width, height), vocabulary or None)
    except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError, KeyError):
        return None


def _write_entry(entry: Path, features: FeatureMap) -> None:
    sizes = [*features.image_size, features.vocabulary or 0]
    with FileOutput(entry, _CACHE_ENTRY).open() as file:
        np.savez(file, values=features.values, sizes=sizes)
