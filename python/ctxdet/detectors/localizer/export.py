"""A fitted localizer as the bytes that the core's `Localizer` reads; see export_reader.h."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ctxdet._utils.outputs import FileKind
from ctxdet.detectors.localizer.joint import JointLayout
from ctxdet.detectors.localizer.refinement import CANDIDATES
from ctxdet.detectors.localizer.training import ClassModel
from ctxdet.features import SiftWords
from ctxdet.learn.kernels import KernelBasis

_HEADER = b"ctxdet localizer 1\n"
EXPORT = FileKind.signed("an export", rb"\Actxdet localizer ")

_INT, _FLOAT, _DOUBLE, _BYTE = "<i4", "<f4", "<f8", "u1"


def exported(
    extractor: object, layout: JointLayout, basis: KernelBasis, models: Mapping[str, ClassModel]
) -> bytes:
    arrays = (
        np.asarray(values, kind).tobytes()
        for kind, values in _arrays(extractor, layout, basis, models)
    )
    return _HEADER + b"".join(len(array).to_bytes(8, "little") + array for array in arrays)


def _arrays(
    extractor: object, layout: JointLayout, basis: KernelBasis, models: Mapping[str, ClassModel]
) -> Iterator[tuple[str, ArrayLike]]:
    words = extractor if isinstance(extractor, SiftWords) else SiftWords(max_side=0)
    yield _FLOAT, words.codebook.centres if words.codebook else ()
    yield from (
        (_INT, value) for value in (words.step, words.bin_sizes, words.colour, words.max_side)
    )
    yield from zip((_FLOAT, _FLOAT, _DOUBLE, _INT), layout.core, strict=True)
    yield from (
        (_FLOAT, basis.landmarks),
        (_DOUBLE, basis.width),
        (_INT, CANDIDATES),
        (_INT, len(models)),
    )
    for name, model in models.items():
        yield _BYTE, list(name.encode(errors="replace"))
        yield _FLOAT, model.box_weights
        yield from zip((_FLOAT, _DOUBLE), model.global_term, strict=True)
        yield _INT, model.refinement is not None
        if model.refinement is not None:
            yield _FLOAT, model.refinement.weights
            yield from zip((_FLOAT, _DOUBLE), model.refinement.global_term, strict=True)
            yield _DOUBLE, model.refinement.search_weight
