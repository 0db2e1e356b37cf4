"""Writing a split as MOTChallenge sequences. Each group of images is one, in its order."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxdet._utils.files import safe_name
from ctxdet._utils.outputs import Content, add_files
from ctxdet.data.dataset import Dataset, Sample, require_sizes
from ctxdet.errors import InputError
from ctxdet.io.mot.rows import PERSON, box_fields
from ctxdet.io.photos import photo_file, photo_suffix
from ctxdet.io.repairs import warn_of_losses

_FRAME_RATE = 30  # tools expect one


def write(dataset: Dataset, root: Path, split: str) -> None:
    require_sizes(dataset)
    if unfit := [name for name in dataset.classes if name.splitlines() != [name.strip(" \t#,;")]]:
        raise InputError(f"MOT cannot hold the class name {unfit[0]!r}; rename it")
    sequences = defaultdict(list)
    for sample in dataset:
        sequences["sequence" if sample.group is None else str(sample.group)].append(sample)
    files: dict[str, Content] = {}
    for name, frames in sequences.items():
        folder = f"{safe_name(split)}/{safe_name(name)}"
        files[f"{folder}/seqinfo.ini"] = _info(name, frames, dataset).encode
        files[f"{folder}/gt/gt.txt"] = "".join(_truth_lines(frames, dataset)).encode
        if dataset.classes != (PERSON,):
            files[f"{folder}/gt/labels.txt"] = "".join(f"{own}\n" for own in dataset.classes).encode
        for number, sample in enumerate(frames, 1):
            files |= photo_file(sample, f"{folder}/img1/{number:06d}{photo_suffix(frames[0])}")
    add_files(root, files)
    crowds = sum(int(sample.truth.crowd.sum()) for sample in dataset)
    warn_of_losses("MOT", {"crowds were written as objects that do not count": crowds})


def _info(name: str, frames: Sequence[Sample], dataset: Dataset) -> str:
    if other := next((own for own in frames if own.size != frames[0].size), None):
        raise InputError(
            f"a sequence's frames have one size, but {frames[0].id!r} and {other.id!r} differ; "
            "group the images by video first"
        )
    width, height = frames[0].size
    fields = {"name": safe_name(name), "imDir": "img1"}
    fields["frameRate"] = dataset.origin.frame_rates.get(name, str(_FRAME_RATE))
    fields |= {"seqLength": str(len(frames)), "imWidth": str(width), "imHeight": str(height)}
    fields["imExt"] = photo_suffix(frames[0])
    return "[Sequence]\n" + "".join(f"{key}={value}\n" for key, value in fields.items())


def _truth_lines(frames: Sequence[Sample], dataset: Dataset) -> Iterator[str]:
    """A box whose track is unknown is one by itself."""
    known = dataset.origin.track_ids
    last = max((int(known[own.id].max()) for own in frames if own.id in known), default=0)
    fresh = itertools.count(last + 1)
    for number, sample in enumerate(frames, 1):
        truth, tracks = sample.truth, known.get(sample.id, ())
        ids = tracks if len(tracks) == len(truth) else itertools.islice(fresh, len(truth))
        rows = zip(ids, truth.xyxy.tolist(), truth.labels.tolist(), truth.ignored, strict=True)
        for track, box, label, is_ignored in rows:
            edges, class_number = ",".join(box_fields(box)), dataset.classes.index(label) + 1
            yield f"{number},{track},{edges},{int(not is_ignored)},{class_number},1\n"
