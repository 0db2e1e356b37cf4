"""Noticing labels that were not read, so that their images never pass for empty ones."""

import re
from collections import Counter
from collections.abc import Collection

from ctxdet.data.dataset import Dataset
from ctxdet.io.folders import Tree, folded, folder_of, stem_of, suffix_of, without_image_suffix
from ctxdet.io.splits import split_folder, split_named_in
from ctxdet.io.text import first_row, start_of
from ctxdet.io.yolo.rows import is_prediction

_TEXT = (
    *(".txt", ".xml", ".json", ".jsonl", ".ndjson"),
    *(".csv", ".tsv", ".yaml", ".manifest", ".odgt"),
)
_BINARY = (".tfrecord", ".tfrecords", ".record", ".mat", ".parquet", ".pkl", ".xlsx")
_NAMED_AS_LABELS = re.compile(r"label|annot|truth|bbox|record$|(?<![a-z])(gt|anns?)(?![a-z])")
_NAMED_AS_RESULTS = re.compile(r"(^|/)(runs/|predict)|_det_[^/]*_|submission")
_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SHAPES = re.compile(
    r"bbox|bndbox|boxes|box_?2d|<box|<loc\d|bounding|rectangle|polygon|x_?min"
    r'|"(shapes|points|regions|coordinates|objects|annotations?|file_name)"'
    rf"|(?<![^\s,;\[(]){_NUMBER}(?:[ \t,;]+{_NUMBER}){{3}}",
    re.IGNORECASE,
)
_COCO_RESULT = re.compile(r'\s*\[\s*\{(?=.{0,400}?"image_id")(?=.*?"score")', re.DOTALL)
_WORD = re.compile(r'[^\s,;"<>/\\]+')
_FIELD = re.compile(r'[^\n\r\t,;"<>/\\]+')
_FIRST_FIELD = re.compile(r'^"?([^\s,;"]+)', re.MULTILINE)
_MOST_IN_A_FOLDER = 50  # to look into
_START_BYTES = 2**16  # enough to get past a header to the first shapes


def unread_labels(dataset: Dataset, tree: Tree) -> list[str]:
    """The files in `tree` that seem to hold boxes for images of the dataset that have none."""
    is_empty = not any(len(sample.truth) for sample in dataset)
    keys = dataset.ids if is_empty else dataset.origin.unlabelled
    if not (keys or is_empty):
        return []
    paths = [dataset[key].path_name for key in keys]
    stems = Counter(map(_stem, paths))
    # A file that is named after a photo elsewhere may well be that one's.
    others = Counter(map(_stem, tree.photos)) - stems
    # A second copy of the labels lists the background photos too, but those are few in a folder.
    sizes = Counter(folder_of(sample.path_name) for sample in dataset)
    unlabelled = Counter(map(folder_of, paths))
    mostly_unlabelled = {name for name, count in unlabelled.items() if count >= sizes[name] / 2}
    suspects = {_stem(path) for path in paths if folder_of(path) in mostly_unlabelled}
    split = split_named_in(dataset.origin.split or "")
    found, looked_into = [], Counter[str]()
    for name in tree.with_suffix(*_TEXT, *_BINARY):
        is_sidecar, file = _stem(name) in stems, tree.root / name
        if (
            _stem(name) in others
            or not (is_sidecar or suspects or is_empty)
            or (split and split_named_in(split_folder(name) or "") not in (None, split))
            or (dataset.origin.format == "coco" and suffix_of(name) == ".json")
            or not (file.is_file() and file.stat().st_size)
        ):
            continue
        looked_into[folder_of(name)] += 1
        if looked_into[folder_of(name)] > _MOST_IN_A_FOLDER:
            continue
        is_named_so = is_empty and _NAMED_AS_LABELS.search(folded(name)) is not None
        if suffix_of(name) in _BINARY:
            holds_labels = is_named_so
        else:
            text = _text_of_shapes(tree, name, is_sidecar)
            holds_labels = bool(text) and (is_sidecar or is_named_so or _names_any(text, suspects))
        if holds_labels:
            found.append(name)
    return found


def _stem(path: str) -> str:
    return folded(without_image_suffix(stem_of(path)))


def _text_of_shapes(tree: Tree, name: str, is_sidecar: bool) -> str:
    """The start of the file if it holds shapes that are no detector's results; else nothing."""
    text = start_of(tree.root / name, _START_BYTES).replace("\0", "")
    is_results = (
        _NAMED_AS_RESULTS.search(folded(f"{folder_of(name)}/" if is_sidecar else name))
        or _COCO_RESULT.match(text)
        or is_prediction(first_row(tree.root / name))
    )
    return text if not is_results and _SHAPES.search(text) else ""


def _names_any(text: str, stems: Collection[str]) -> bool:
    """A bare number is a photo's name only at the start of a line, in a file that has a header."""
    words = {*_WORD.findall(text), *_FIELD.findall(text)}
    words = {word for word in words if not word.strip().isdecimal()}
    if text[:1].isalpha() or text[:1] == '"':
        words.update(_FIRST_FIELD.findall(text))
    return any(folded(without_image_suffix(word.strip())) in stems for word in words)
