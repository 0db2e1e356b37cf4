"""VOC's XML annotation of one image."""

import re
from xml.etree import ElementTree

import numpy as np

from ctxdet._utils.files import PathLike
from ctxdet.data.dataset import Sample
from ctxdet.errors import InputError
from ctxdet.io.text import numbers, read_bytes, start_of
from ctxdet.io.voc.pascal_text import Record

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROOT = re.compile(r"<(\w+:)?annotation[\s>/]", re.IGNORECASE)


def is_annotation(path: PathLike) -> bool:
    """An empty file counts too, so that reading names it."""
    text = start_of(path).replace("\0", "")
    return not text.strip() or _ROOT.search(text) is not None


def parse(path: str) -> Record:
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
        objects.append((numbers(list(map(box.findtext, _CORNERS)), place), label, difficult))
    size = [root.findtext(f"size/{side}", "").strip() or 0 for side in ("width", "height")]
    return Record(root.findtext("filename", "").strip(), numbers(size, path), objects)


def to_xml(sample: Sample, image_name: str) -> bytes:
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
    return ElementTree.tostring(root, encoding="utf-8") + b"\n"
