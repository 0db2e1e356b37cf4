"""Images with their true boxes."""

import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ctxdet._utils.arrays import Array, Bools, Ints
from ctxdet._utils.files import PathLike
from ctxdet._utils.parallel import map_tasks
from ctxdet.data.annotations import Annotations
from ctxdet.data.conventions import Conventions
from ctxdet.data.images import ImageSource, image_size
from ctxdet.errors import ImageError, InputError, warn_unreadable

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Sample:
    """One image of a dataset.

    Attributes:
        id: the key of this image's detections.
        image: a path, array or PIL image; None where only boxes are known.
        size: (width, height) of the upright image; (0, 0) if no file gives it.
        truth: its objects.
        group: images of one group, such as one video, stay together in cross-validation.
        file_name: the image's name in its annotation file, known even if the image is missing.
    """

    id: str
    image: ImageSource | None = field(repr=False)
    size: tuple[int, int]
    truth: Annotations = field(default_factory=Annotations, repr=False)
    group: Hashable | None = None
    file_name: str | None = field(default=None, repr=False)

    @property
    def path_name(self) -> str:
        """The image's path as text; else the name that its annotation states; else its id."""
        if isinstance(self.image, Path | str | os.PathLike):
            return os.fspath(self.image).replace(os.sep, "/")
        return self.file_name or self.id

    def require_image(self) -> ImageSource:
        if self.image is None:
            raise ImageError(f"the dataset has no image for {self.id!r}, and this step needs one")
        return self.image


@dataclass(frozen=True)
class Origin:
    """Where a dataset was read from, so that results can be read and written in its terms.

    Attributes:
        format: "voc", "coco", "yolo", "mot" or "images"; None for a dataset made in memory.
        root: the folder that its images lie below.
        source: the file or folder that describes it.
        split: the split that was asked for.
        splits: the image ids of each split that was read.
        folders: where its label files are looked for.
        photo_trees: the folders whose every image, at any depth, belongs to some split.
        unlabelled: the ids of the images that have no label file.
        class_names: its classes by the ids that it states, in their order, if it does.
        image_ids: the id that it states for each image, if it does.
        zero_annotation: the image and row of the COCO annotation whose id is 0.
        keypoint_fields: how many numbers follow each box in a pose dataset.
        conventions: those of a model's training results, to read more of the same by.
        track_ids, frame_rates: of each frame's objects, and of each sequence, in MOT files.
        states_videos: whether the samples' groups are the videos that its files state.
        notes: what was mended, skipped or assumed.
    """

    format: str | None = None
    root: PathLike = ""
    source: PathLike = ""
    split: str | None = None
    splits: Mapping[str, Sequence[str]] = field(default_factory=dict)
    folders: tuple[PathLike, ...] = ()
    photo_trees: tuple[PathLike, ...] = ()
    unlabelled: tuple[str, ...] = ()
    class_names: Mapping[str, str] = field(default_factory=dict)
    image_ids: Mapping[str, int | float | str | None] = field(default_factory=dict)
    zero_annotation: tuple[str, int] | None = None
    keypoint_fields: int | None = None
    conventions: Conventions | None = None
    track_ids: Mapping[str, Ints] = field(default_factory=dict)
    frame_rates: Mapping[str, str] = field(default_factory=dict)
    states_videos: bool = False
    notes: tuple[str, ...] = ()


class Dataset(Sequence[Sample]):
    """A sequence of samples, which can also be looked up by id.

    Attributes:
        classes: the class names; by default those in the samples, sorted.
        metric: the metric that `evaluate` uses unless told otherwise.
        origin: what its files said beyond the boxes.
    """

    def __init__(
        self,
        samples: Iterable[Sample],
        classes: Iterable[str] | None = None,
        metric: str = "voc",
        origin: Origin | None = None,
    ) -> None:
        self._samples = tuple(samples)
        self._by_id = {sample.id: sample for sample in self._samples}
        if len(self._by_id) < len(self._samples):
            [(repeated, _)] = Counter(sample.id for sample in self._samples).most_common(1)
            raise InputError(f"the image id {repeated!r} stands more than once in the dataset")
        if classes is None:
            classes = sorted({name for sample in self for name in sample.truth.labels.tolist()})
        self.classes = tuple(classes)
        self.metric = metric
        self.origin = origin or Origin()

    @classmethod
    def from_arrays(
        cls,
        images: Sequence[ImageSource] | None,
        boxes: Sequence[ArrayLike],
        labels: Sequence[ArrayLike],
        *,
        ids: Sequence[str] | None = None,
        sizes: Sequence[tuple[int, int]] | None = None,
        groups: Sequence[Hashable] | None = None,
    ) -> Self:
        """A dataset from one entry for each image. Ids default to "0", "1" and so on.

        Without `images`, give each image's (width, height) in `sizes`.
        """
        count = len(boxes)
        given = {"images": images, "labels": labels, "ids": ids, "sizes": sizes, "groups": groups}
        for name, values in given.items():
            if values is not None and len(values) != count:
                raise InputError(f"{name} has {len(values)} entries, but boxes has {count}")
        # A tensor's items are told apart by identity, and print as tensors.
        ids, groups = (_plain(values) for values in (ids, groups))
        if sizes is None:
            if images is None:
                raise InputError("a dataset without images needs sizes, each (width, height)")
            sizes = [image_size(image) for image in images]
        return cls(
            Sample(
                str(index if ids is None else ids[index]),
                None if images is None else images[index],
                (int(sizes[index][0]), int(sizes[index][1])),
                Annotations(boxes[index], labels[index]),
                None if groups is None else groups[index],
            )
            for index in range(count)
        )

    @property
    def ids(self) -> list[str]:
        """Of the samples, in order."""
        return list(self._by_id)

    def has_id(self, key: object) -> bool:
        return key in self._by_id

    def with_samples(self, samples: Iterable[Sample]) -> "Dataset":
        """A dataset of `samples`, with this one's classes and metric."""
        return Dataset(samples, self.classes, self.metric, self.origin)

    def with_groups(self, groups: Mapping[str, Hashable] | str) -> "Dataset":
        """This dataset with its images in groups.

        `groups` gives them by image id, or is a regular expression to search for in each image's
        `path_name`, and failing that in its id. Images with the same last match form a group.
        """
        if isinstance(groups, str):
            try:
                pattern = re.compile(groups)
            except re.error as error:
                raise InputError(f"{groups!r} is not a regular expression: {error}") from None
            groups = {
                sample.id: found[-1]
                for sample in self
                if (found := pattern.findall(sample.path_name) or pattern.findall(sample.id))
            }
        if not any(key in groups for key in self.ids):
            raise InputError(
                "no image was given a group; groups go by image id, or by a match in the path"
            )
        samples = (replace(sample, group=groups.get(sample.id, sample.group)) for sample in self)
        return Dataset(
            samples, self.classes, self.metric, replace(self.origin, states_videos=False)
        )

    def group_numbers(self) -> Ints:
        """Each image's group as a number from 0. An image without a group is one by itself."""
        numbers: dict[object, int] = {}
        keys = (sample if sample.group is None else sample.group for sample in self)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)

    def select_classes(self, names: Iterable[str] | str | None) -> tuple[str, ...]:
        """`names` without repeats, checked against the dataset's classes; all of them for None."""
        if names is None:
            return self.classes
        chosen = tuple(dict.fromkeys([names] if isinstance(names, str) else names))
        for name in chosen:
            if name not in self.classes:
                known = ", ".join(self.classes) or "none"
                raise InputError(f"the dataset has no class {name!r}; its classes are: {known}")
        return chosen

    def learnable_classes(self, names: Iterable[str] | str | None) -> tuple[str, ...]:
        """Like `select_classes`, for a detector: each must have an object to learn from."""
        truths = (sample.truth for sample in self)
        present = {name for truth in truths for name in truth.labels[~truth.ignored].tolist()}
        chosen = self.select_classes(names)
        if names is None:
            chosen = tuple(name for name in chosen if name in present)
        if not chosen or not present.issuperset(chosen):
            missing = " or ".join(repr(name) for name in chosen if name not in present)
            raise InputError(f"the dataset has no labelled {missing or 'objects'} to learn from")
        return chosen

    def __len__(self) -> int:
        return len(self._samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples)

    def __contains__(self, item: object) -> bool:
        return item in self._by_id if isinstance(item, str) else item in self._samples

    @overload
    def __getitem__(self, key: int | str) -> Sample: ...
    @overload
    def __getitem__(self, key: slice | list[int] | Ints | Bools) -> "Dataset": ...
    def __getitem__(self, key: int | str | slice | list[int] | Array) -> "Sample | Dataset":
        """A sample by position or id, or a dataset by slice, positions or boolean mask."""
        if isinstance(key, str):
            return self._by_id[key]
        if isinstance(key, int | np.integer):
            return self._samples[key]
        positions = np.arange(len(self))[key if isinstance(key, slice) else _plain(key)]
        return self.with_samples(self._samples[index] for index in positions)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} images, classes={list(self.classes)})"


def _plain(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


def require_images(samples: Sequence[Sample]) -> None:
    """A run goes on without some of its images, but not without all."""
    if samples and all(sample.image is None for sample in samples):
        raise InputError("this step needs the dataset's images, and none was found")


def require_sizes(samples: Iterable[Sample]) -> None:
    """Only evaluation can do without."""
    for sample in samples:
        if not min(sample.size) > 0:
            raise InputError(
                f"this step needs the size of the image {sample.id!r}, but its annotation states "
                "none, and the image was not found"
            )


def map_samples(
    function: Callable[[Sample], Result], samples: Sequence[Sample], description: str
) -> Iterator[tuple[Sample, Result]]:
    """Yields (sample, `function(sample)`) in order, using all workers.

    A sample whose image cannot be decoded is left out, with an `UnreadableImageWarning`.
    """
    require_images(samples)
    results = map_tasks(partial(_result_or_image_error, function), samples, description)
    for sample, result in zip(samples, results, strict=True):
        if isinstance(result, ImageError):
            warn_unreadable(result)
        else:
            yield sample, result


def _result_or_image_error(
    function: Callable[[Sample], Result], sample: Sample
) -> Result | ImageError:
    try:
        return function(sample)
    except ImageError as error:
        return error
