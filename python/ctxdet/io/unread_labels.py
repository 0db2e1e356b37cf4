"""Noticing labels that were not read, so that their images never pass for empty ones."""

import re
from collections import Counter

from ctxdet.dataset import Dataset
from ctxdet.io.folders import Tree, folded, folder_of, stem_of, suffix_of, without_image_suffix
from ctxdet.io.splits import split_named_in
from ctxdet.io.text import first_row, start_of
from ctxdet.io.yolo.rows import is_prediction

_TEXT = (".txt", ".xml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".manifest", ".odgt")
_BINARY = (".tfrecord", ".tfrecords", ".record", ".mat", ".parquet", ".pkl", ".xlsx")
_NAMED_AS_LABELS = re.compile(r"label|annot|truth|bbox|record$|(?<![a-z])(gt|anns?)(?![a-z])")
_NAMED_AS_RESULTS = re.compile(r"(^|/)(runs|predict\w*)/|_det_[^/]*_")
_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_SHAPES = re.compile(
    r"bbox|bndbox|boxes|box_?2d|<box|bounding|rectangle|polygon|x_?min"
    r'|"(shapes|points|regions|coordinates|objects|annotations?|file_name)"'
    rf"|(?<![^\s,;\[(]){_NUMBER}(?:[ \t,;]+{_NUMBER}){{3}}",
    re.IGNORECASE,
)
_COCO_RESULT = re.compile(r'\s*\[\s*\{(?=.{0,400}?"image_id")(?=.*?"score")', re.DOTALL)
_WORD = re.compile(r'[^\s,;"<>/\\]+')
_FIELD = re.compile(r'[^\n\r\t,;"<>/\\]+')
_MOST_IN_A_FOLDER = 50  # to look into
_START_BYTES = 2**16


def unread_labels(dataset: Dataset, tree: Tree) -> list[str]:
    """The files in `tree` that seem to hold boxes for images of the dataset that have none."""
    is_empty = not any(len(sample.truth) for sample in dataset)
    bare = dataset if is_empty else [dataset[key] for key in dataset.origin.unlabelled]
    if not bare:
        return []
    # A file that is named after a photo elsewhere may well be that one's.
    stems = Counter(folded(stem_of(sample.path_name)) for sample in bare)
    others = Counter(folded(stem_of(photo)) for photo in tree.photos) - stems
    split = split_named_in(dataset.origin.split or "")
    found, looked_into = [], Counter[str]()
    for name in tree.with_suffix(*_TEXT, *_BINARY):
        stem = folded(without_image_suffix(stem_of(name)))
        if stem in others or not (is_empty or stem in stems):
            continue
        if split and split_named_in(name) not in (None, split):
            continue
        if dataset.origin.format == "coco" and suffix_of(name) == ".json":
            continue
        if (tree.root / name).is_file() and (tree.root / name).stat().st_size:
            looked_into[folder_of(name)] += 1
            if looked_into[folder_of(name)] <= _MOST_IN_A_FOLDER and _holds_boxes(
                tree, name, stems
            ):
                found.append(name)
    return found


def _holds_boxes(tree: Tree, name: str, stems: Counter[str]) -> bool:
    is_sidecar = folded(without_image_suffix(stem_of(name))) in stems
    is_named_so = _NAMED_AS_LABELS.search(folded(name)) is not None
    if suffix_of(name) in _BINARY:
        return is_named_so
    text = start_of(tree.root / name, _START_BYTES).replace("\0", "")
    if (
        _NAMED_AS_RESULTS.search(folded(name if not is_sidecar else f"{folder_of(name)}/"))
        or _COCO_RESULT.match(text)
        or is_prediction(first_row(tree.root / name))
        or not _SHAPES.search(text)
    ):
        return False
    words = {*_WORD.findall(text), *map(str.strip, _FIELD.findall(text))}
    named = (folded(without_image_suffix(word)) for word in words if not word.isdecimal())
    return is_sidecar or is_named_so or any(stem in stems for stem in named)
