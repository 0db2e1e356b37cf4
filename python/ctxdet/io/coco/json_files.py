"""Reading a JSON file a piece at a time, so that a list of any length takes little memory.

Values are parsed by the standard library, since streaming parsers refuse the NaN that it writes.
"""

import io
import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import msgspec

from ctxdet.errors import InputError
from ctxdet.io.text import NOT_UTF8, PIECE_BYTES, batched, opened

_parse_value = json.JSONDecoder().raw_decode
_RUN = 2**15  # characters
_NUMBER_TAIL = len("e+")  # the most that is left over where a piece ends within a number


def members(path: Path) -> Iterator[tuple[str | None, Any]]:
    """The keys and values of the file's object. A file that is a list has the one key None.

    A list comes as an iterator over its entries, which lasts until the next member.
    """
    with opened(path) as file:
        encoding = json.detect_encoding(file.peek())
        with io.TextIOWrapper(file, encoding, "surrogateescape", newline="") as text:
            reader = _Reader(text, path)
            for key in [None] if reader.peek() == "[" else reader.keys():
                if reader.peek() == "[":
                    yield key, (entries := reader.entries())
                    for _ in entries:  # those that the caller left
                        pass
                else:
                    yield key, reader.value()
            if reader.peek():
                raise reader.error("Extra data")


def read_lists(path: Path, **kinds: type) -> dict[str, list[Any]]:
    """Those of these lists that the file's object has, each with entries of its kind."""
    lists = {}
    for key, value in members(path):
        if key is None:
            break
        if key in kinds:
            lists[key] = list(typed(value, kinds[key], path, key))
    return lists


def typed(entries: Any, kind: type, path: Path, name: str) -> Iterator[Any]:
    """A member's entries as `kind`, a type for msgspec. Numbers may be written as strings."""
    if not isinstance(entries, Iterator):
        raise InputError(f"{path}: expected a list of {name}")
    done = 0
    for batch in batched(entries):
        converted = _converted(batch, list[kind])  # type: ignore[valid-type]
        for number, entry in enumerate(batch if isinstance(converted, str) else (), done + 1):
            if isinstance(problem := _converted(entry, kind), str):
                raise InputError(f"{path}, {name} entry {number}: {problem}")
        yield from converted
        done += len(batch)


def _converted(value: Any, kind: Any) -> Any:
    """Or what is wrong with it, as text."""
    try:
        converted = msgspec.convert(value, kind, strict=False)
        msgspec.json.encode(converted)  # only ignored fields may be in another encoding
    except (msgspec.ValidationError, UnicodeError) as error:
        return NOT_UTF8 if isinstance(error, UnicodeError) else str(error)
    return converted


class _Reader:
    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path
        self._text, self._position = "", 0
        self._runs_parse = True  # in this piece
        self._line, self._column = 1, 1  # where `_text` starts in the file

    def peek(self) -> str:
        """Moves to the next character that is not white space. It is "" at the file's end."""
        while (mark := self._text[self._position : self._position + 1]) in " \t\r\n":
            if mark:
                self._position += 1
            elif not self._read_more():
                break
        return mark

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _parse_value(self._text, self._position)
            except json.JSONDecodeError as error:
                if self._read_more():  # it may go on in the next piece; only the end can tell
                    continue
                self._position = error.pos
                raise self.error(error.msg) from None
            except RecursionError:
                raise self.error("Lists or objects are nested too deeply") from None
            except ValueError:
                raise self.error("A number has too many digits") from None
            if end + _NUMBER_TAIL < len(self._text) or not self._read_more():
                self._position = end
                return value

    def keys(self) -> Iterator[str]:
        """Of an object. The caller reads each one's value."""
        return self._items("{", "}", self._key)

    def entries(self) -> Iterator[Any]:
        """Of a list."""
        return itertools.chain.from_iterable(self._items("[", "]", self._run_of_entries))

    def error(self, problem: str) -> InputError:
        line, column = self._place()
        return InputError(
            f"{self._path}: this is not valid JSON: {problem}: line {line} column {column}"
        )

    def _run_of_entries(self) -> list[Any]:
        """The parser is quicker on many objects at once.

        Text up to some "}," is a list only if that comma parts entries, and else one is read.
        """
        if self._runs_parse:
            end = self._text.rfind("},", self._position, self._position + _RUN) + 1
            with suppress(ValueError, RecursionError):
                if end and (entries := json.loads(f"[{self._text[self._position : end]}]")):
                    self._position = end
                    return entries
            self._runs_parse = False
        return [self.value()]

    def _key(self) -> str:
        if self.peek() != '"':
            raise self.error("Expecting a name in double quotes")
        key = self.value()
        self._take(":")
        return key

    def _items(self, opening: str, closing: str, read: Callable[[], Any]) -> Iterator[Any]:
        self._take(opening)
        mark = self._take(closing) if self.peek() == closing else ","
        while mark == ",":
            yield read()
            mark = self._take(",", closing)

    def _take(self, *marks: str) -> str:
        if (mark := self.peek()) not in marks:
            raise self.error(f"Expecting {' or '.join(map(repr, marks))}")
        self._position += 1
        return mark

    def _place(self) -> tuple[int, int]:
        breaks = self._text.count("\n", 0, self._position)
        line_start = self._text.rfind("\n", 0, self._position) if breaks else -self._column
        return self._line + breaks, self._position - line_start

    def _read_more(self) -> bool:
        rest = self._text[self._position :]
        try:  # doubling keeps the retries of a long value few
            more = self._file.read(max(PIECE_BYTES, len(rest)))
        except UnicodeError as error:
            raise InputError(f"{self._path}: this is not valid JSON: {error}") from None
        if more:
            self._line, self._column = self._place()
            self._text, self._position, self._runs_parse = rest + more, 0, True
        return bool(more)
