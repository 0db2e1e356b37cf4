"""Reading text files, with errors that name the file and the line."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ctxdet.errors import InputError

MAX_FILE_BYTES = 2**31

_FIELD = re.compile(r'[^\s,;"]+')


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: this is not valid JSON: {error}") from None


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is neither empty nor a comment, stripped, with its number."""
    for number, line in enumerate(text.splitlines(), 1):
        if (line := line.strip(" \t\xa0\x1a,;")) and line[0] != "#":
            yield number, line


def split_fields(line: str) -> list[str]:
    """Splits at semicolons, else at white space, else at commas.

    A decimal comma thus stays in its field, and is reported instead of read as two numbers.
    """
    if ";" in line:
        return [field.strip(' \t"') for field in line.split(";")]
    fields = line.split()
    if "," not in line and '"' not in line:
        return fields
    return [field.strip(' ,"') for field in (fields if len(fields) > 4 else line.split(","))]


def numbers(fields: Sequence[Any], place: object) -> list[float]:
    """`fields` as finite numbers."""
    try:
        values = list(map(float, fields))
        if math.isfinite(sum(values)):
            return values
    except (TypeError, ValueError, OverflowError):
        pass
    if len(fields) > 1:
        for field in fields:
            numbers([field], place)
    hint = "; write decimals with a point" if "," in str(fields[0]) else ""
    raise InputError(f"{place}: {str(fields[0])[:40]!r} is not a finite number{hint}")


def with_new_scores(text: str, scores: Iterator[float], from_end: Iterator[int]) -> str:
    """`text` with one field of each content line, counted from the line's end, replaced.

    A score of NaN leaves its line alone.
    """
    lines = text.splitlines(keepends=True)
    for number, _ in content_lines(text):
        line, score, position = lines[number - 1], next(scores), next(from_end)
        if not math.isnan(score):
            start, end = list(_FIELD.finditer(line.replace("\x1a", " ")))[-position].span()
            lines[number - 1] = f"{line[:start]}{score!r}{line[end:]}"
    return "".join(lines)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")


def listing(names: Sequence[object], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
