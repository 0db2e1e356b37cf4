"""Small annotation files, and the ways that people save them."""

import json
from pathlib import Path

from PIL import Image

FORMATS = ["voc", "coco", "yolo"]

# The ways that people and their tools save one text.
SAVINGS = {
    "clean": lambda text: text,
    "mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
    "no last line end": str.rstrip,
}
COLUMNS = {
    **SAVINGS,
    **{
        name: lambda text, s=s: text.replace(" ", s)
        for name, s in (("tabs", "\t"), ("commas", ","), ("semicolons", ";"))
    },
}


def put(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (200, 100)).save(path)
        else:
            path.write_text(
                content if isinstance(content, str) else json.dumps(content), "utf-8", newline=""
            )
    return root


def bndbox(*edges):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(
        *edges
    )


def xml(*objects, head=""):
    body = "".join(f"<object><name> cat\n</name>{fields}</object>\n" for fields in objects)
    return f'<?xml version="1.0"?>\n<annotation>{head}\n{body}</annotation>\n'


def boxes(dataset, key):
    return dataset[key].truth.xyxy.round(4).tolist()


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def coco(names, objects, classes=("cat",), **more):
    """File names by image id, and each object as (image id, category id, bbox)."""
    return {
        "images": [
            {"id": key, "file_name": name, "width": 200, "height": 100, **more}
            for key, name in names.items()
        ],
        "annotations": [
            {"id": number, "image_id": image, "category_id": label, "bbox": bbox}
            for number, (image, label, bbox) in enumerate(objects, 1)
        ],
        "categories": [
            {"id": key, "name": name}
            for key, name in (
                classes.items() if isinstance(classes, dict) else enumerate(classes, 1)
            )
        ],
    }


def result(image, label, bbox, score=0.9, **more):
    return {"image_id": image, "category_id": label, "bbox": bbox, "score": score, **more}
