"""Reading text files, with errors that name the file and the line."""

import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.files import PathLike
from ctxdet.errors import InputError

Item = TypeVar("Item")
# A row's new score, NaN to leave the row alone, or `DROPPED`; and its box, as `Rows` holds it, if
# that moved.
Revision = tuple[float, Sequence[float] | None]

DROPPED = -math.inf
MAX_FILE_BYTES = 2**31
PIECE_BYTES = 2**20
FEWEST_FIELDS = 5  # of any row: a class and a box
NOT_UTF8 = "this is not UTF-8 text; save it as UTF-8"

_BATCH_SIZE = 256  # enough to spread NumPy's overhead; more keep the garbage collector busy
_FIRST_LINES_BYTES = 2**12
_FIELD = re.compile(r'([^\s,;"\x1a]+)')  # the last separator is DOS's mark of a file's end
_PADDING = " \t\xa0\x1a,;" + "\r\n\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # and all that ends a line


@contextmanager
def opened(path: PathLike) -> Iterator[BufferedReader]:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (Path() is slow)
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise InputError(
                    f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB"
                )
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_bytes(path: PathLike) -> bytes:
    with opened(path) as file:
        return file.read()


def read_text(path: PathLike) -> str:
    return "".join(_pieces(path))


def start_of(path: PathLike, size: int = _FIRST_LINES_BYTES) -> str:
    """The first few lines, to tell what kind of file this is."""
    with opened(path) as file:
        return file.read(size).decode("utf-8-sig", "replace")


def first_row(path: PathLike) -> list[str]:
    """The fields of the first line with content; none if there is no such line."""
    with opened(path) as file:
        while piece := file.readline(PIECE_BYTES):
            for line in piece.decode("utf-8-sig", "replace").splitlines():
                if content := _content(line):
                    return split_fields(content)
    return []


class Lines(NamedTuple):
    """Some of a file's lines that are neither empty nor comments, stripped, and their numbers."""

    path: PathLike
    numbers: Sequence[int]
    texts: list[str]

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.numbers[row]}"


def line_batches(path: PathLike) -> Iterator[Lines]:
    first = 1
    for piece in _pieces(path):
        texts = [line.strip(_PADDING) for line in piece.splitlines()]
        numbers: Sequence[int] = range(first, first := first + len(texts))
        if "#" in piece or not all(texts):
            kept = list(map(_content, texts))
            numbers, texts = list(itertools.compress(numbers, kept)), list(filter(None, kept))
        if texts:
            yield Lines(path, numbers, texts)


def content_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """Each of `Lines`, with its number."""
    for lines in line_batches(path):
        yield from zip(lines.numbers, lines.texts, strict=True)


def plain_table(texts: Sequence[str], delimiter: str | None = None) -> Floats | None:
    """The lines as finite numbers, if they are just that and have one length.

    Most files are. For the others, `split_fields` and `numbers` take one line at a time.
    """
    with suppress(ValueError):
        table = np.loadtxt(texts, delimiter=delimiter, comments=None, ndmin=2)
        if len(table) == len(texts) and np.isfinite(table).all():
            return table
    return None


def _pieces(path: PathLike) -> Iterator[str]:
    """Of whole lines."""
    count = 0
    with opened(path) as file:
        while piece := file.read(PIECE_BYTES) + file.readline():
            try:
                yield piece.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                number = count + error.object.count(b"\n", 0, error.start) + 1
                raise InputError(f"{path}, line {number}: {NOT_UTF8}") from None
            count += piece.count(b"\n")


def _content(line: str) -> str:
    content = line.strip(_PADDING)
    return "" if content.startswith("#") else content


def split_fields(line: str) -> list[str]:
    """Splits at semicolons, else at white space, else at commas.

    A decimal comma thus stays in its field, and is reported instead of read as two numbers.
    """
    if ";" in line:
        return [field.strip(' \t"') for field in line.split(";")]
    fields = line.split()
    if "," not in line and '"' not in line:
        return fields
    return [
        field.strip(' ,"')
        for field in (fields if len(fields) >= FEWEST_FIELDS else line.split(","))
    ]


def batched(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, _BATCH_SIZE)):
        yield batch


def id_text(value: object) -> str:
    """An id as text, so that 7, 7.0 and "7" agree."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def id_order(key: str) -> str:
    """A sort key by which 9 comes before 10."""
    return key.zfill(20)  # the digits of a 64-bit number


def check_finite(values: Floats, place: Callable[[int], str]) -> Floats:
    """`place` names a row."""
    if not (finite := np.isfinite(values)).all():
        at = tuple(np.argwhere(~finite)[0].tolist())
        raise _not_a_number(values[at], place(at[0]))
    return values


def numbers(fields: Sequence[Any], place: object) -> list[float]:
    """`fields` as finite numbers."""
    values = []
    for field in fields:
        try:
            value = float(field)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            raise _not_a_number(field, place)
        values.append(value)
    return values


def _not_a_number(field: object, place: object) -> InputError:
    hint = "; write decimals with a point" if "," in str(field) else ""
    return InputError(f"{place}: {str(field)[:40]!r} is not a finite number{hint}")


def copy_revised(
    source: str,
    target: Path,
    revisions: Iterator[Revision],
    revise: Callable[[list[str], Revision], list[str]],
) -> None:
    """`revise` gives a row's new fields. All that lies between them is kept."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("w", encoding="utf-8", newline="") as file:
        for line in (own for piece in _pieces(source) for own in piece.splitlines(keepends=True)):
            if _content(line) and not math.isnan((revision := next(revisions))[0]):
                if revision[0] == DROPPED:
                    continue
                parts = _FIELD.split(line)
                parts[1::2] = revise(parts[1::2], revision)
                line = "".join(parts)
            file.write(line)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
