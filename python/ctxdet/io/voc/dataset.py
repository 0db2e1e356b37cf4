"""Datasets in the VOC layout: one annotation file for each image, and lists of ids for splits."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from ctxdet.data.dataset import Dataset, Origin, Sample
from ctxdet.errors import ImageError, InputError, warn_unreadable
from ctxdet.io.folders import Tree, child, folded, folder_of, keyed, suffix_of
from ctxdet.io.objects import Objects
from ctxdet.io.pairing import PHOTO_FOLDERS, backgrounds, pair
from ctxdet.io.paths import PathIndex
from ctxdet.io.repairs import Repairs
from ctxdet.io.splits import choose_split, in_split, split_tree, splits_by_folder, usual_name
from ctxdet.io.text import content_lines
from ctxdet.io.voc import pascal_text, xml_files
from ctxdet.io.voc.pascal_text import Record

_SNIFFED_FILES = 20  # enough to meet an annotation among other XML files
_SPLIT_LISTS = re.compile(r"(.*)/ImageSets(/Main)?")


def find(tree: Tree) -> Path | None:
    """The dataset's own folder, which an archive may have wrapped in others."""
    if not child(tree.root, "ImageSets", "Annotations"):
        matches = map(_SPLIT_LISTS.fullmatch, set(map(folder_of, tree.names)))
        homes = {match[1] for match in matches if match}
        if len(homes) == 1:
            tree = tree.below(tree.root / homes.pop())
    return tree.root if _annotation_files(tree)[1] else None


def read(source: Path, tree: Tree, split: str | None) -> Dataset:
    lists = _split_lists(source)
    split_list = _chosen_list(lists, split, source)
    tree = tree.below(source) if split_list else split_tree(tree.below(source), split)
    labels, files = _annotation_files(tree)
    for photos in (tree.below(child(tree.root, *PHOTO_FOLDERS) or tree.root), tree):
        photo_of = dict(zip(files, pair(list(files.values()), photos.photos), strict=True))
        if any(photo_of.values()) or labels != tree.root:
            break
    claimed = set(photo_of.values())
    spare = keyed(photo for photo in photos.photos if photo not in claimed)

    if split_list:
        keys = list(dict.fromkeys(_listed_ids(split_list, files, spare)))
    else:
        keys = list(files | spare)
        if split is not None and tree.root == source:
            keys = in_split({key: files.get(key) or spare[key] for key in keys}, split, source)

    repairs, records = Repairs(), dict[str, Record]()
    for key in filter(files.__contains__, keys):
        file = f"{labels}/{files[key]}"
        if suffix_of(file) == ".txt":
            records[key] = pascal_text.parse(file)
        elif photo_of[key] or xml_files.is_annotation(file):
            records[key] = xml_files.parse(file)
        else:
            repairs.note("XML files are no VOC annotations, and were skipped", file)
    _follow_stated_names(records, photo_of, list(spare.values()))
    paired = [photo for photo in photo_of.values() if photo]
    unlabelled = {spare[key]: key for key in keys if key not in files}
    for photo in backgrounds(list(unlabelled), paired, repairs):
        photo_of[unlabelled[photo]] = photo
        records[unlabelled[photo]] = Record("", [0, 0], [])

    objects, found = Objects(repairs), list[tuple[str, Path | None, tuple[int, int]]]()
    for key in filter(records.__contains__, keys):
        record, name = records[key], photo_of[key]
        image = photos.root / name if name else None
        place = f"{labels}/{files[key]}" if key in files else image
        try:
            size = repairs.size(image, record.size, place)
        except ImageError as error:
            if key in files:
                raise
            warn_unreadable(error)
            continue
        boxes = [repairs.from_voc(box, place) for box, *_ in record.objects]
        upright = repairs.upright(boxes, image, record.size, size, place)
        for box, (_, label, difficult) in zip(upright, record.objects, strict=True):
            objects.add(len(found), size, box, label, difficult, place)
        found.append((key, image, size))
    if not found:
        raise InputError(f"{split_list or tree.root} holds no annotated images")
    objects.unify_spellings(lambda number: labels / files[found[number][0]])

    samples = [
        Sample(key, image, size, truth, file_name=None if image else _stated(key, records[key]))
        for (key, image, size), truth in zip(found, objects.by_image(len(found)), strict=True)
    ]
    origin = Origin(
        "voc",
        tree.root,
        source,
        split,
        {} if split else _splits(lists, {key: files.get(key) or spare[key] for key in records}),
        folders=tuple(labels / folder for folder in set(map(folder_of, files.values()))),
        unlabelled=tuple(sample.id for sample in samples if sample.id not in files),
        notes=repairs.report(tree.root),
    )
    return Dataset(samples, sorted(set(objects.labels)), origin=origin)


def _stated(key: str, record: Record) -> str:
    """The name of a photo that is missing. The annotation's own name is surer than <filename>."""
    return key + (suffix_of(record.image_name) or ".jpg")


def _annotation_files(tree: Tree) -> tuple[Path, dict[str, str]]:
    """Their folder, and by id their paths in it."""
    folder = child(tree.root, "Annotations")
    labels = tree.below(folder) if folder and folder.is_dir() else tree
    for suffix, is_annotation in (
        (".xml", xml_files.is_annotation),
        (".txt", pascal_text.is_annotation),
    ):
        names = labels.with_suffix(suffix) if suffix == ".xml" or folder else []
        spread = names[:: 1 + len(names) // _SNIFFED_FILES]
        if any(is_annotation(labels.root / name) for name in spread):
            return labels.root, keyed(names)
    return labels.root, {}


def _follow_stated_names(
    records: Mapping[str, Record], photo_of: dict[str, str | None], spare: list[str]
) -> None:
    """<filename> is often stale, so it counts only for photos that have no annotation by name."""
    strays = [key for key, record in records.items() if not photo_of[key] and record.image_name]
    names = [records[key].image_name for key in strays]
    positions = PathIndex(spare).match(names)
    counts = Counter(positions)
    for key, position in zip(strays, positions, strict=True):
        if position >= 0 and counts[position] == 1:
            photo_of[key] = spare[position]


def _split_lists(root: Path) -> dict[str, Path]:
    sets = child(root, "ImageSets")
    if sets is None or not sets.is_dir():
        return {}
    lists = sorted((child(sets, "Main") or sets).iterdir())
    return {path.stem: path for path in lists if path.suffix.lower() == ".txt"}


def _chosen_list(lists: Mapping[str, Path], split: str | None, source: Path) -> Path | None:
    if split is None or not lists:
        return None
    # "car_val" lists the images of val for one class, and is no other name for it.
    names = [name for name in lists if "_" not in name or folded(name) == folded(split)]
    if child(source, split) and usual_name(split) not in map(usual_name, names):
        return None
    return lists[choose_split(names or lists, split, source)]


def _listed_ids(path: Path, files: Mapping[str, str], spare: Mapping[str, str]) -> Iterator[str]:
    """A listed image has an annotation file, or else is a photo without objects."""
    keys = list({**files, **spare})
    index = PathIndex([f"{key}.jpg" for key in keys])
    for number, line in content_lines(path):
        if line in files or line in spare:
            yield line
            continue
        # An id may hold spaces, and may be followed by a class list's flag or by its XML file.
        first_column = line.replace(";", " ").replace(",", " ").rsplit(None, 1)[0]
        found = index.closest(line.strip('"')) or index.closest(first_column.strip('"'))
        if len(found) != 1:
            problem = "several annotation files fit" if found else "there is no annotation file for"
            raise InputError(f"{path}, line {number}: {problem} {line!r}")
        yield keys[found[0]]


def _splits(lists: Mapping[str, Path], paths: Mapping[str, str]) -> dict[str, list[str]]:
    listed = {
        name: [line for _, line in content_lines(path) if line in paths]
        for name, path in lists.items()
        if usual_name(name) in ("train", "val", "test")
    }
    return listed or splits_by_folder(paths)
