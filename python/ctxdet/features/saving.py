"""Extractors in model files. A user's own is code, which `load` must be handed again."""

import numpy as np

from ctxdet._utils.records import Record
from ctxdet.features.backbone import Backbone
from ctxdet.features.codebook import Codebook
from ctxdet.features.extractor import Extractor
from ctxdet.features.sift import SiftWords

_SIFT_KEYS = ("words", "step", "bin_sizes", "colour", "max_side", "branches")
_BACKBONE_KEYS = ("patches", "revision", "fingerprint", "middle_layer", "int8")


def extractor_record(extractor: object) -> Record | None:
    if type(extractor) is SiftWords:
        record = {"name": "sift"} | {key: getattr(extractor, key) for key in _SIFT_KEYS}
        if extractor.codebook is None:
            return record
        if extractor.codebook.branches is not None:
            record["branch_centres"] = extractor.codebook.branches.astype(np.float32)
        return record | {"codebook": extractor.codebook.centres.astype(np.float32)}
    if type(extractor) is Backbone:
        record = {"name": "backbone", "model": str(extractor.model)}
        return record | {key: getattr(extractor, key) for key in _BACKBONE_KEYS}
    return None


def extractor_from_record(record: Record | None) -> Extractor | None:
    if record is None:
        return None
    if record["name"] == "backbone":
        return Backbone(record["model"], **{key: record[key] for key in _BACKBONE_KEYS})
    settings = {key: record[key] for key in _SIFT_KEYS}
    settings["bin_sizes"] = tuple(record["bin_sizes"])
    codebook = (
        Codebook(record["codebook"], record.get("branch_centres")) if "codebook" in record else None
    )
    return SiftWords(**settings, codebook=codebook)
