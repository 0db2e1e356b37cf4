"""Reading COCO datasets. Fields mean what they mean to pycocotools, so that figures agree."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ctxdet._utils.arrays import Ints
from ctxdet._utils.text import listing
from ctxdet.data.boxes import areas
from ctxdet.data.dataset import Dataset, Origin, Sample
from ctxdet.data.tables import TruthTable
from ctxdet.errors import InputError
from ctxdet.io.coco.files import annotation_files, files_by_split
from ctxdet.io.coco.json_files import read_lists
from ctxdet.io.coco.schema import Category, Id, ImageEntry, from_bboxes, id_table
from ctxdet.io.folders import Tree, child, folded
from ctxdet.io.paths import find_photos
from ctxdet.io.repairs import Repairs
from ctxdet.io.splits import matching_splits, split_named_in, subfolder_names
from ctxdet.io.text import check_finite, id_order, id_text, numbers

_PHOTO_FOLDERS = ("images", "JPEGImages", "data", ".")


class _Object(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    id: Any = None
    area: Any = None
    iscrowd: Any = 0
    difficult: Any = 0
    ignore: Any = 0
    segmentation: Any = None

    def __post_init__(self) -> None:
        """Keeps only the box around a polygon, as polygons are most of a file."""
        shape, self.segmentation = self.segmentation, None
        if self.bbox and len(self.bbox) != 4:
            raise ValueError(f"a bbox has 4 numbers, not {len(self.bbox)}")
        if self.bbox or not shape:
            return
        if not isinstance(shape, list) or not all(isinstance(part, list) for part in shape):
            raise ValueError("it has no bbox, and its segmentation is no polygon")
        points = numbers([value for part in shape for value in part], "segmentation")
        if len(points) > 1:
            xs, ys = points[::2], points[1::2]
            self.bbox = (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def read(source: Path, tree: Tree, split: str | None) -> Dataset:
    if source.is_file() and folded(source.parent.name) == "annotations":
        tree = tree.below(source.parent.parent)
    repairs = Repairs()
    files = annotation_files(source, tree, split)
    parts = {name: _read_file(file, name, tree, repairs) for name, file in files.items()}
    ids = [key for part in parts.values() for key in part.ids]
    clash = len(set(ids)) < len(ids)  # some tools number each split's images from 0
    samples, splits, image_ids = [], dict[str, list[str]](), dict[str, Id]()
    class_names, photos = dict[str, str](), set[object]()
    for name, part in parts.items():
        kept = [sample for sample in part if sample.image is None or sample.image not in photos]
        if len(kept) < len(part):
            repairs.note("files list photos that another lists too; the first counts", files[name])
        photos.update(sample.image for sample in kept)
        samples += [replace(sample, id=f"{name}/{sample.id}") for sample in kept] if clash else kept
        splits[name] = [sample.id for sample in samples[len(samples) - len(kept) :]]
        image_ids |= {key: key for key in splits[name]} if clash else part.origin.image_ids
        class_names = dict(part.origin.class_names) | class_names
    is_one_file = len(files) == 1
    origin = Origin(
        "coco",
        tree.root,
        next(iter(files.values())) if is_one_file else source,
        split,
        splits,
        class_names=class_names,
        image_ids=image_ids,
        zero_annotation=parts[next(iter(files))].origin.zero_annotation if is_one_file else None,
        states_videos=any(sample.group is not None for sample in samples),
        notes=repairs.report(source),
    )
    classes = dict.fromkeys(name for part in parts.values() for name in part.classes)
    return Dataset(samples, classes, "coco", origin)


def _read_file(path: Path, split: str, tree: Tree, repairs: Repairs) -> Dataset:
    lists = read_lists(path, images=ImageEntry, annotations=_Object, categories=Category)
    if "images" not in lists:
        raise InputError(f"{path}: this is not a COCO dataset, as it has no list of images")
    annotations = lists.get("annotations", [])
    if any(entry.not_exhaustive_category_ids is not None for entry in lists["images"]):
        raise InputError(
            f"{path} is an LVIS file, in which each image is labelled for only some classes; "
            "ctxdet would count true detections of the others as false, so use LVIS's own tools"
        )
    positions: dict[str, int] = {}
    for position, entry in enumerate(lists["images"]):
        if positions.setdefault(id_text(entry.id), position) != position:
            raise InputError(
                f"{path}, images entry {position + 1}: the id {entry.id!r} is used twice"
            )
    entries = _with_boxes(annotations, path, repairs)
    objects = [annotations[entry] for entry in entries]
    owners = [id_text(entry.image_id) for entry in objects]
    if unlisted := [key for key in dict.fromkeys(owners) if key not in positions]:
        raise InputError(
            f"{path}: annotations name images that are not listed: {listing(unlisted)}"
        )
    images = np.array([positions[key] for key in owners], dtype=np.intp)
    names = _class_names(lists.get("categories", []), objects, path)
    if len(set(names.values())) < len(names):
        repairs.note(
            "files repeat a class's name; those are one class, unlike in pycocotools", path
        )

    def annotation_place(row: int) -> str:
        return f"{path}, annotations entry {entries[row] + 1}"

    truths = _truths(objects, images, len(positions), names, repairs, annotation_place).by_image()

    file_names = [str(entry.file_name or "") for entry in lists["images"]]
    photos, samples = _photos(file_names, path, split, tree), list[Sample]()
    for key, entry, name, photo, truth in zip(
        positions, lists["images"], file_names, photos, truths, strict=True
    ):
        place = f"{path}, images entry {len(samples) + 1}"
        stated_size = numbers([entry.width or 0, entry.height or 0], place)
        size = repairs.size(photo, stated_size, place)
        truth.xyxy = repairs.upright(truth.xyxy, photo, stated_size, size, place)
        video = entry.seq_id if entry.video_id is None else entry.video_id
        samples.append(Sample(key, photo, size, truth, video, name or None))

    image_ids = {key: entry.id for key, entry in zip(positions, lists["images"], strict=True)}
    ids, zero = [entry.id for entry in objects], None
    if 0 in ids:
        row = ids.index(0)
        zero = (owners[row], owners[:row].count(owners[row]))
    origin = Origin(class_names=names, image_ids=image_ids, zero_annotation=zero)
    return Dataset(samples, dict.fromkeys(names.values()), origin=origin)


def _with_boxes(objects: list[_Object], path: Path, repairs: Repairs) -> list[int]:
    """The positions of the objects that have a box."""
    kept = []
    for position, entry in enumerate(objects):
        if entry.bbox:
            kept.append(position)
        else:
            place = f"{path}, annotations entry {position + 1}"
            repairs.note("annotations have no box, and were skipped", place)
    if objects and not kept:
        raise InputError(f"{path}: none of its annotations has a bbox")
    return kept


def _class_names(categories: list[Category], objects: list[_Object], path: Path) -> dict[str, str]:
    """By id, in order. Roboflow's unused category 0, the parent of the others, is no class."""
    names = id_table(categories, "name", path)
    parents = [entry.supercategory for entry in categories if entry.id != 0]
    others = [name for key, name in names.items() if key != "0"]
    is_used = any(entry.category_id in (0, "0") for entry in objects)
    if "0" in names and names["0"] in (*parents, *others) and not is_used:
        del names["0"]
    return dict(sorted(names.items(), key=lambda item: id_order(item[0])))


def _truths(
    objects: list[_Object],
    images: Ints,
    image_count: int,
    names: dict[str, str],
    repairs: Repairs,
    place: Callable[[int], str],
) -> TruthTable:
    labels = [names.get(id_text(entry.category_id), "") for entry in objects]
    if not all(labels):
        row = labels.index("")
        raise InputError(
            f"{place(row)}: category_id {objects[row].category_id!r} is not among the categories"
        )
    xyxy = from_bboxes([entry.bbox or () for entry in objects], repairs, place)
    difficult, ignore, crowd = (
        np.array([getattr(entry, flag) in (1, "1") for entry in objects], dtype=bool)
        for flag in ("difficult", "ignore", "iscrowd")
    )
    for row in np.flatnonzero((difficult | ignore) & ~crowd).tolist():
        repairs.note(
            "objects marked ignore or difficult count, as they do in pycocotools", place(row)
        )
    stated = np.array([entry.area not in (None, "") for entry in objects], dtype=bool)
    area = [
        entry.area if type(entry.area) is float else numbers([entry.area or 0], place(row))[0]
        for row, entry in enumerate(objects)
    ]
    with np.errstate(over="ignore"):
        known_area = check_finite(np.where(stated, area, areas(xyxy)), place)
    classes = tuple(dict.fromkeys(labels))
    positions = {name: position for position, name in enumerate(classes)}
    label = np.array([positions[name] for name in labels], dtype=np.intp)
    # ctxdet writes a difficult object as a crowd that is also marked difficult.
    difficult, crowd = crowd & difficult, crowd & ~difficult
    return TruthTable(classes, image_count, images, label, xyxy, difficult, crowd, known_area)


def _photos(names: list[str], path: Path, split: str, tree: Tree) -> list[Path | None]:
    """COCO does not say where images are. The split's own folder comes first, if it has one."""
    here = path.parent.parent if folded(path.parent.name) == "annotations" else path.parent
    homes = dict.fromkeys([path.parent, here, tree.root])
    parents = [folder for home in homes for name in _PHOTO_FOLDERS if (folder := child(home, name))]
    of_split = [
        parent / name
        for parent in filter(Path.is_dir, parents)
        for name in matching_splits(subfolder_names(parent), split)
    ]
    found = find_photos(names, [*of_split, *parents], tree.below(of_split[0] if of_split else here))
    if of_split or not split_named_in(split):
        return found
    # A split may be cut from another's folder. But if both list one name, it is a namesake.
    folders = {photo.parent.name for photo in set(found) if photo and photo.parent not in parents}
    for name, file in files_by_split(tree).items() if any(map(split_named_in, folders)) else ():
        if file != path and (theirs := set(matching_splits(folders, name))):
            entries = read_lists(file, images=ImageEntry).get("images", [])
            listed = {str(entry.file_name) for entry in entries}
            found = [
                None
                if photo and photo.parent.name in theirs and stated in listed and "/" not in stated
                else photo
                for photo, stated in zip(found, names, strict=True)
            ]
    return found
