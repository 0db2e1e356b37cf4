"""Extractors in model files. A user's own is code, which `load` must be handed again."""

import numpy as np

from ctxdet._utils.records import Record
from ctxdet.features.codebook import Codebook
from ctxdet.features.dinov2 import Dinov2
from ctxdet.features.extractor import Extractor
from ctxdet.features.sift import SiftWords

_SIFT_KEYS = ("words", "step", "bin_sizes", "colour", "max_side")
_DINOV2_KEYS = ("patches", "revision", "fingerprint")


def extractor_record(extractor: object) -> Record | None:
    if type(extractor) is SiftWords:
        record = {"name": "sift"} | {key: getattr(extractor, key) for key in _SIFT_KEYS}
        if extractor.codebook is None:
            return record
        return record | {"codebook": extractor.codebook.centres.astype(np.float32)}
    if type(extractor) is Dinov2:
        record = {"name": "dinov2", "model": str(extractor.model)}
        return record | {key: getattr(extractor, key) for key in _DINOV2_KEYS}
    return None


def extractor_from_record(record: Record | None) -> Extractor | None:
    if record is None:
        return None
    if record["name"] == "dinov2":
        pin: Record = {key: record.get(key) for key in ("revision", "fingerprint")}
        return Dinov2(record["model"], record["patches"], **pin)
    settings = {key: record[key] for key in _SIFT_KEYS}
    settings["bin_sizes"] = tuple(record["bin_sizes"])
    codebook = Codebook(record["codebook"]) if "codebook" in record else None
    return SiftWords(**settings, codebook=codebook)
