import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxdet import (
    Dataset,
    InputError,
    Sample,
    read_dataset,
    read_detections,
)
from file_samples import bndbox, put, xml

FUZZED = {
    "voc/a.xml": xml(
        bndbox(1, 2, 30, 40), head="<size><width>200</width><height>100</height></size>"
    ),
    "text/Annotations/a.txt": 'Image size (X x Y x C) : 200 x 100 x 3\nBounding box "PAScat" : (1, 2) - (30, 40)\n',
    "coco/a.json": '{"images": [{"id": 1, "file_name": "a.png", "width": 200, "height": 100}], "categories": [{"id": 1, "name": "cat"}], '
    '"annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "area": 9, "iscrowd": 0}]}',
    "yolo/data.yaml": "path: .\ntrain: [images]\nnames: {0: cat}\n",
    "yolo/labels/a.txt": "0 0.5 0.5 0.1 0.1\n",
    "mot/seqinfo.ini": "[Sequence]\nimDir=img1\nseqLength=2\nimWidth=200\nimHeight=100\n",
    "mot/gt/gt.txt": "1,4,11,21,30,40,1,1,1\n2,4,11,21,30,40,0,7,1\n",
    "mot/det/det.txt": "1,-1,11,21,30,40,0.5,-1,-1,-1\n2,3,11,21,30,40,9,-1,-1,-1\n",
    "results/comp4_det_val_cat.txt": "b 0.5 1 1 9 9\n",
    "results/b.txt": "0 0.5 0.5 0.1 0.1 0.9 3\n",
    "results/a.json": '[{"image_id": "b", "category_id": 0, "bbox": [1, 2, 3, 4], "score": 0.5}]',
}
TOKENS = [
    "",
    "null",
    "[]",
    "{}",
    "[1]",
    '"x"',
    "-1",
    "1e999",
    "1e308",
    "9" * 30,
    "nan",
    "\0",
    "\n",
    " ",
    "é",
    "²",
    "<",
    "&",
    "../",
    "*a",
    ",",
]


@pytest.mark.filterwarnings("ignore::ctxdet.errors.DataWarning")
@pytest.mark.parametrize("name", FUZZED)
@given(data=st.data())
def test_mangled_files_are_read_or_refused_by_name(tmp_path_factory, name, data):
    pieces = re.split(r'([\w.]+|"\w+"|\[[^\[\]{}]*\])', FUZZED[name])
    for _ in range(data.draw(st.integers(1, 2))):
        pieces[data.draw(st.integers(0, len(pieces) - 1))] = data.draw(st.sampled_from(TOKENS))
    root = tmp_path_factory.mktemp("fuzz")
    beside = {key: FUZZED[key] for key in FUZZED if key[:4] == name[:4] in ("yolo", "mot/")}
    beside["yolo/images/a.png"] = None
    put(root, beside | {name: "".join(pieces)})
    cats = Dataset([Sample("b", None, (200, 100))], ["cat"])
    try:
        if name.startswith("results"):
            found = read_detections(
                root / (name if name.endswith("json") else "results"), cats, {0: "cat"}
            ).values()
        elif name.endswith("det.txt"):
            found = read_detections(root / name, read_dataset(root / "mot")).values()
        else:
            found = [sample.truth for sample in read_dataset(root / name.partition("/")[0])]
    except InputError as error:
        assert str(root) in str(error)  # noqa: PT017 (either outcome is allowed)
    else:
        assert all(np.isfinite(boxes.xyxy).all() for boxes in found)
