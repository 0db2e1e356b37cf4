"""Datasets in the VOC layout: one annotation file for each image, and lists of ids for splits."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ctxdet.dataset import Dataset, Origin, Sample
from ctxdet.errors import InputError
from ctxdet.files import safe_name, safe_path
from ctxdet.formats import pascal_text
from ctxdet.formats.folders import (
    IMAGE_SUFFIXES,
    Files,
    bare_name,
    child,
    files_under,
    folded,
    image_suffix,
    split_names,
    unique_aliases,
    without_image_suffix,
    write_image,
)
from ctxdet.formats.mending import Mender, warn_of_losses
from ctxdet.formats.objects import Objects
from ctxdet.formats.pascal_text import Record
from ctxdet.formats.text import content_lines, listing, numbers, read_bytes, read_text, write_text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def annotation_files(root: Path) -> Files:
    folder = child(root, "Annotations")
    if folder is None:
        return files_under(root, {".xml"})
    return files_under(folder, {".xml"}) or files_under(folder, {".txt"})


def read(root: Path, split: str | None) -> Dataset:
    lists = _split_lists(root)
    split_list = None
    if split is not None:
        split_list = next((lists[n] for n in map(folded, split_names(split)) if n in lists), None)
        folder = root if split_list else child(root, *split_names(split))
        if folder is None:
            known = f"its splits are {listing(list(lists), 8)}" if lists else "it lists no splits"
            raise InputError(f"{root} has no split {split!r}: {known}; leave it out to take all")
        root = folder
    files = annotation_files(root)
    keys = list(dict.fromkeys(_listed_ids(split_list, files)) if split_list else files)
    if not keys:
        raise InputError(f"{split_list or root} holds no annotated images")

    find_image, mender = _ImageFinder(root, files), Mender()
    objects, images, sizes = Objects(mender), [], []
    for number, key in enumerate(keys):
        file = files.names[key]
        record = _parse_xml(file) if file.lower().endswith(".xml") else pascal_text.parse(file)
        images.append(image := find_image(key, record.image_name))
        sizes.append(size := mender.size(image, record.size, file))
        boxes = [mender.from_voc(box, file) for box, *_ in record.objects]
        upright = mender.upright(boxes, image, record.size, size, file)
        for box, (_, label, difficult) in zip(upright, record.objects, strict=True):
            objects.add(number, size, box, label, difficult, file)
    objects.unify_spellings(lambda number: files[keys[number]])
    mender.report(root)
    return Dataset(
        map(Sample, keys, images, sizes, objects.by_image(len(keys))),
        sorted(set(objects.labels)),
        origin=Origin(split, (*map(files.names.__getitem__, keys), *lists.values())),
    )


def write(dataset: Dataset, root: Path, split: str) -> None:
    for sample in dataset:
        name = safe_path(sample.id)
        image_name = f"{name}{image_suffix(sample)}"
        write_image(sample, root / "JPEGImages" / image_name)
        write_text(root / "Annotations" / f"{name}.xml", _to_xml(sample, Path(image_name).name))
    ids = "".join(f"{safe_path(sample.id).as_posix()}\n" for sample in dataset)
    write_text(root / "ImageSets" / "Main" / f"{safe_name(split)}.txt", ids)
    crowds = sum(int(sample.truth.crowd.sum()) for sample in dataset)
    warn_of_losses("VOC", {"crowds were written as difficult objects": crowds})


class _ImageFinder:
    """<filename> is often stale, so an annotation's own name comes first, and no other takes it."""

    def __init__(self, root: Path, annotated: Files) -> None:
        self._images = files_under(
            child(root, "JPEGImages", "PNGImages", "images") or root, IMAGE_SUFFIXES
        )
        strays = [key for key in annotated if key not in self._images]
        by_name = {folded(key): key for key in self._images} if strays else {}
        self._own = {key: by_name.get(folded(key)) for key in strays}
        claimed = set(self._own.values())
        self._spare = unique_aliases(
            (bare_name(key), key)
            for key in self._images
            if key not in annotated and key not in claimed
        )

    def __call__(self, key: str, stated_name: str) -> Path | None:
        found = (
            self._own.get(key, key)
            or self._spare.get(bare_name(key))
            or self._spare.get(bare_name(stated_name))
        )
        return self._images[found] if found else None


def _split_lists(root: Path) -> dict[str, Path]:
    sets = child(root, "ImageSets")
    if sets is None:
        return {}
    lists = (child(sets, "Main") or sets).iterdir()
    return {folded(path.stem): path for path in sorted(lists) if path.suffix.lower() == ".txt"}


def _aliases(files: Files) -> dict[str, str]:
    last_parts = unique_aliases((folded(key).rpartition("/")[2], key) for key in files)
    return last_parts | {folded(key): key for key in files}


def _listed_ids(path: Path, files: Files) -> list[str]:
    aliases, ids = _aliases(files), []
    for number, line in content_lines(read_text(path)):
        # An id may hold spaces, and may be followed by a class list's flag.
        first_column = line.replace(";", " ").replace(",", " ").rsplit(None, 1)[0]
        names = [without_image_suffix(folded(name.strip('"'))) for name in (line, first_column)]
        names += [name.rpartition("/")[2] for name in names]
        key = line if line in files else next((aliases[n] for n in names if n in aliases), None)
        if key is None:
            raise InputError(f"{path}, line {number}: there is no annotation file for {line!r}")
        ids.append(key)
    return ids


def _parse_xml(path: str) -> Record:
    content = read_bytes(path)
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: this is not valid XML: {error}") from None
    for element in root.iter():
        if not (tag := element.tag).islower() or "}" in tag:
            element.tag = tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{path}: this is not a VOC annotation; it starts with <{root.tag}>")
    objects = []
    for number, element in enumerate(root.findall("object"), 1):
        place = f"{path}, object {number}"
        label = element.findtext("name", "").strip()
        box = element.find("bndbox")  # its own: those of its parts lie a level down
        if not label or box is None or any(box.find(corner) is None for corner in _CORNERS):
            raise InputError(f"{place}: expected a <name>, and a <bndbox> with all four edges")
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "1.0", "true", "yes")
        objects.append((numbers([box.findtext(c) for c in _CORNERS], place), label, difficult))
    size = [root.findtext(f"size/{side}", "").strip() or 0 for side in ("width", "height")]
    return Record(root.findtext("filename", "").strip(), numbers(size, path), objects)


def _to_xml(sample: Sample, image_name: str) -> str:
    def add(parent: ElementTree.Element, tag: str, **texts: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, text in texts.items():
            ElementTree.SubElement(element, name).text = str(text)
        return element

    root = ElementTree.Element("annotation")
    ElementTree.SubElement(root, "filename").text = image_name
    add(root, "size", width=sample.size[0], height=sample.size[1], depth=3)
    truth = sample.truth
    for box, label, ignored in zip(truth.xyxy, truth.labels, truth.ignored, strict=True):
        edges = (f"{edge:.10g}" for edge in np.add(box, (1, 1, 0, 0)))
        element = add(root, "object", name=label, difficult=int(ignored))
        add(element, "bndbox", **dict(zip(_CORNERS, edges, strict=True)))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
