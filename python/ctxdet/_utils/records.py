"""Records, and the model file that holds one.

A record is nested dicts and lists of JSON values, where a dict's value may also be an array. The
file is safetensors: each array is named by its path, such as `second_stage.cues.0.scales`, and the
rest is JSON in the header. `docs/formats.md` has the schema, and the core reads it too.
"""

import json
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
import safetensors.numpy

from ctxdet._utils.arrays import Array
from ctxdet._utils.files import PathLike
from ctxdet._utils.outputs import FileKind, FileOutput
from ctxdet.errors import InputError

Record: TypeAlias = dict[str, Any]

FORMAT_VERSION = 3

# It may replace a model of any format, and an export of format 1 or 2.
MODEL = FileKind.signed(
    "a model", rb'\A(.{8}\{"__metadata__":\{"ctxdet"|PK.{28}ctxdet\.json|ctxdet localizer )'
)

_DESCRIPTION, _CHECKSUM = "ctxdet", "checksum"


class WithoutCaches:
    """It pickles without its cached properties, which may hold the core's objects."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in vars(self).items()
            if not isinstance(getattr(type(self), key, None), cached_property)
        }


class Part(WithoutCaches):
    """A cue or proposer. Its record is its `name` and its attributes."""

    name: ClassVar[str]

    def to_record(self) -> Record:
        return {"name": self.name, **self.__getstate__()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        part = cls()
        vars(part).update({key: value for key, value in record.items() if key != "name"})
        return part


_Part = TypeVar("_Part", bound=Part)


def part_from_record(record: Record, types: Mapping[str, type[_Part]], kind: str) -> _Part:
    if record["name"] not in types:
        raise InputError(
            f"it uses the {kind} {record['name']!r}, which this program lacks; upgrade ctxdet, "
            f"or add your own {kind} to {kind.upper()}S first"
        )
    return types[record["name"]].from_record(record)


def flattened(record: Record) -> tuple[str, dict[str, Array]]:
    """The record without its arrays, as JSON; and the arrays by their paths."""
    arrays: dict[str, Array] = {}

    def without_arrays(node: Any, *path: str) -> Any:
        if isinstance(node, list | tuple):
            return [without_arrays(item, *path, str(index)) for index, item in enumerate(node)]
        if isinstance(node, dict) and all(isinstance(key, str) for key in node):
            kept = {}
            for key, value in node.items():
                is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
                if is_numbers and "." not in "".join((*path, key)):
                    arrays[".".join((*path, key))] = np.asarray(value, order="C")
                else:
                    kept[key] = without_arrays(value, *path, key)
            return kept
        node = node.item() if isinstance(node, np.generic) else node
        if node is None or isinstance(node, str | int | float):
            return node
        raise InputError(
            f"cannot save {'.'.join(path)}: a model holds JSON values, whose keys are strings, and "
            "arrays of numbers under plain names"
        )

    return json.dumps(without_arrays(record)), arrays


def write_record(record: Record, path: PathLike) -> None:
    description, arrays = flattened({"version": FORMAT_VERSION, **record})
    arrays[_CHECKSUM] = np.array([checksum(description, arrays)], dtype=np.uint32)
    with FileOutput(path, MODEL).open() as file:
        file.write(safetensors.numpy.save(arrays, {_DESCRIPTION: description}))


def read_record(path: PathLike) -> Record:
    with safetensors.safe_open(path, "numpy") as file:
        description = file.metadata()[_DESCRIPTION]
        record = json.loads(description)
        if record["version"] > FORMAT_VERSION:
            raise InputError(
                f"it has format version {record['version']}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade ctxdet"
            )
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
    if arrays.pop(_CHECKSUM).item() != checksum(description, arrays):
        raise ValueError("its checksum is wrong")
    for name, array in arrays.items():
        *steps, key = name.split(".")
        node = record
        for step in steps:
            node = node[int(step) if isinstance(node, list) else step]
        node[key] = array
    return record


def checksum(description: str, arrays: Mapping[str, Array]) -> int:
    crc = zlib.crc32(description.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), crc)
        crc = zlib.crc32(array.data, crc)
    return crc
