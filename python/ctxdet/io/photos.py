"""A dataset's photos as files: the names that outputs about them take, and their copies."""

import io
import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

from PIL import Image

from ctxdet._utils.files import safe_path
from ctxdet._utils.outputs import Content, Inputs
from ctxdet.data.dataset import Dataset, Sample
from ctxdet.data.images import ImageSource, image_suffixes, load_image
from ctxdet.io.folders import folder_of, keyed, stem_of, suffix_of
from ctxdet.io.paths import path_parts


def is_file(sample: Sample) -> bool:
    return isinstance(sample.image, str | os.PathLike)


def dataset_inputs(dataset: Dataset) -> Inputs:
    photo_folders = {folder_of(sample.path_name) for sample in dataset if is_file(sample)}
    return Inputs(dataset.origin.photo_trees, [*photo_folders, *dataset.origin.folders])


def relative_names(dataset: Dataset) -> list[str]:
    """Each image's `path_name`, without the folders that lead to the dataset."""
    root = f"{Path(dataset.origin.root).as_posix()}/"
    return [sample.path_name.removeprefix(root) for sample in dataset]


def file_stems(dataset: Dataset) -> list[str]:
    """The relative path, without a suffix, that files about each image take.

    That is its own stem, as other tools expect; with as many folders as tell repeated stems apart.
    """
    paths = [_own_path(sample) for sample in dataset]
    stems = [_unhidden(stem_of(path)) for path in paths]
    if len(set(stems)) < len(paths):
        parts = [list(map(_unhidden, path_parts(path))) for path in paths]
        shared = len(os.path.commonprefix([path[:-1] for path in parts]))  # noqa: RUF071 (of lists)
        stems = list(keyed("/".join(path[shared:]) for path in parts))
    return stems if len(stems) == len(paths) else [safe_path(key) for key in dataset.ids]


def _own_path(sample: Sample) -> str:
    if is_file(sample):
        return sample.path_name
    if sample.file_name:
        return sample.file_name.replace("\\", "/").replace("\0", "")
    return f"{safe_path(sample.id)}.png"


def _unhidden(name: str) -> str:
    """A name that begins with a dot would be hidden, or would climb out of the folder."""
    return f"%2E{name[1:]}" if name[:1] == "." else name or "%"


def photo_suffix(sample: Sample, accepted: Collection[str] = ()) -> str:
    """That of the photo's copy: its own if that is `accepted` (by default, any image's)."""
    suffix = suffix_of(sample.path_name) if is_file(sample) or sample.file_name else ""
    keeps = suffix in (accepted or image_suffixes()) and (is_file(sample) or sample.image is None)
    return sample.path_name[-len(suffix) :] if keeps else ".png"


def photo_file(sample: Sample, name: str) -> dict[str, Content]:
    """The sample's photo, if it has one, as a file of this name: a copy, or saved without loss."""
    if sample.image is None:
        return {}
    if is_file(sample) and suffix_of(name) == suffix_of(sample.path_name):
        return {name: Path(sample.path_name).read_bytes}
    return {name: partial(_as_png, sample.image)}


def _as_png(image: ImageSource) -> bytes:
    Image.fromarray(load_image(image)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
