"""Loading a model file of any version."""

from pathlib import Path
from typing import Any

from ctxdet._utils.files import PathLike
from ctxdet._utils.records import read_record
from ctxdet.detectors import HogDetector, Localizer
from ctxdet.errors import InputError
from ctxdet.features.extractor import ExtractorFunction, as_extractor
from ctxdet.io.migration import migrated
from ctxdet.rescore import Rescorer

MAX_MODEL_BYTES = 4 * 2**30

_KINDS = {model.kind: model for model in (HogDetector, Localizer, Rescorer)}
_ZIP_START = b"PK\x03\x04"


def load(path: PathLike, *, features: ExtractorFunction | None = None) -> Any:
    """The model that `save` wrote to `path`.

    Args:
        features: the extractor, for a model fitted with one of your own; or the same network
            from another folder or on another device.
    """
    try:
        with Path(path).open("rb") as file:
            is_archive = file.read(len(_ZIP_START)) == _ZIP_START
        if Path(path).stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"it is larger than {MAX_MODEL_BYTES // 2**30} GiB")
        record = migrated(path, MAX_MODEL_BYTES) if is_archive else read_record(path)
        model: Any = _KINDS[record["model"]].from_record(record)
    except InputError as error:
        raise InputError(f"{path}: cannot load the model: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot load the model: {error.strerror}") from None
    except Exception as error:  # zip, NumPy and safetensors each have their own kinds
        raise InputError(f"{path} is not a ctxdet model, or is damaged: {error}") from error
    if features is not None:
        if isinstance(model, HogDetector):
            raise InputError(f"{path} holds a HogDetector, which takes no features")
        given = as_extractor(features)
        model.features = features
        model.extractor_ = model.extractor_.replaced_by(given) if model.extractor_ else given
    return model
