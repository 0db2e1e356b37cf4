"""The model file: a zip archive of one JSON description and NumPy arrays. It holds no pickle."""

import dataclasses
import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from ctxdet._utils.arrays import Array
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileKind, FileOutput
from ctxdet.errors import InputError

FORMAT_VERSION = 3  # earlier ones lack only fields that have defaults
MAX_MODEL_BYTES = 4 * 2**30

MODEL = FileKind.signed(
    "a model", rb"\APK.{28}ctxdet\.json"
)  # the name of the archive's first member

_DESCRIPTION = "ctxdet.json"
_Class = TypeVar("_Class", bound=type)
_classes: dict[str, Any] = {}
_names: dict[type, str] = {}


def stored(name: str) -> Callable[[_Class], _Class]:
    """Lets a dataclass, or a class with `to_state` and `from_state`, into model files as `name`.

    The name and the fields are part of the file format. Fields with `compare=False` are left out.
    """

    def register(cls: _Class) -> _Class:
        _classes[name], _names[cls] = cls, name
        return cls

    return register


def is_stored(value: object) -> bool:
    return type(value) in _names


def describe(value: Any, arrays: list[Array]) -> Any:
    """`value` as JSON data. Its arrays are appended to `arrays`, and stand as their positions."""
    match value:
        case np.ndarray():
            known = [position for position, array in enumerate(arrays) if _same(array, value)]
            if not known:
                arrays.append(value)
            return {"array": known[0] if known else len(arrays) - 1}
        case np.generic():
            return value.item()
        case PurePath():
            return str(value)
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [describe(item, arrays) for item in value]
        case tuple():
            return {"tuple": describe(list(value), arrays)}
        case dict():
            return {"dict": {key: describe(item, arrays) for key, item in value.items()}}
    if not is_stored(value):
        raise InputError(f"a model file cannot hold a {type(value).__name__}")
    if dataclasses.is_dataclass(value):
        state = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}
    else:
        state = value.to_state()
    return {"class": _names[type(value)], "state": describe(state, arrays)["dict"]}


def _same(first: Array, second: Array) -> bool:
    """Classes share arrays. Going by content also finds the copies that a cluster sends back."""
    alike = (first.shape, first.dtype) == (second.shape, second.dtype)
    return first is second or (
        alike and np.array_equal(first.flat[:8], second.flat[:8]) and np.array_equal(first, second)
    )


def write(model: object, path: PathLike) -> None:
    arrays: list[Array] = []
    description = {
        "version": FORMAT_VERSION,
        "export": type(model).__name__,
        "model": describe(model, arrays),
    }
    with FileOutput(path, MODEL).open() as file, zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo carries no time, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description))
        for position, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{position}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: PathLike) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise InputError(f"it unpacks to more than {MAX_MODEL_BYTES // 2**30} GiB")
            description = json.loads(archive.read(_DESCRIPTION))
            if description["version"] > FORMAT_VERSION:
                raise InputError(
                    f"it has format version {description['version']}, and this release reads "
                    f"up to {FORMAT_VERSION}; upgrade ctxdet"
                )
            # Importing the model's public class registers all the classes that it holds.
            getattr(import_module("ctxdet"), description["export"])
            return _Reader(archive).restore(description["model"])
    except InputError as error:
        raise InputError(f"{path}: cannot load the model: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot load the model: {error.strerror}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is not a ctxdet model, or is damaged: {error}") from error


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(LookupError, TypeError, ValueError, AttributeError, tokenize.TokenError),
)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._arrays: dict[int, Array] = {}

    def restore(self, node: Any) -> Any:
        match node:
            case list():
                return [self.restore(item) for item in node]
            case {"array": position}:
                if position not in self._arrays:
                    # Only reading a member to its end checks its sum, and a header may be damaged.
                    content = io.BytesIO(self._archive.read(f"{position}.npy"))
                    self._arrays[position] = np.lib.format.read_array(content)
                return self._arrays[position]
            case {"tuple": items}:
                return tuple(self.restore(items))
            case {"dict": items}:
                return {key: self.restore(item) for key, item in items.items()}
            case {"class": name, "state": state}:
                cls, state = _classes[name], self.restore({"dict": state})
                return cls.from_state(state) if hasattr(cls, "from_state") else cls(**state)
        return node
