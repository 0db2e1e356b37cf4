"""Reading a JSON file a piece at a time, so that a list of any length takes little memory.

msgspec parses a run of entries at a time. It refuses the NaN that the standard library writes, and
names no line, so whatever it refuses is parsed by that library, one value at a time.
"""

import io
import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import msgspec

from ctxdet.errors import InputError
from ctxdet.io.text import NOT_UTF8, PIECE_BYTES, opened

_parse_value = json.JSONDecoder().raw_decode
_UP_TO_LAST_OBJECT = re.compile(r".*}(?=\s*,\s*{)", re.DOTALL)
_LONGEST_RUN = 2**17  # characters
_LEAST_BATCH = 256  # entries
_NUMBER_TAIL = len("e+")  # the most that is left over where a piece ends within a number


class Entries:
    """Those of a list in a file. They can be read once, before the file's next member."""

    def __init__(self, reader: "_Reader", name: str) -> None:
        self._reader, self._name, self._steps = reader, name, reader.items("[", "]")
        self._count = 0

    def batches(self, kind: Any = Any) -> Iterator[list[Any]]:
        """As `kind`, a type for msgspec. Numbers may be written as strings."""
        decoder, batch = msgspec.json.Decoder(list[kind], strict=False), list[Any]()
        run_length = _LONGEST_RUN
        for _ in self._steps:
            if entries := self._reader.run_of_objects(decoder, run_length):
                run_length = min(2 * run_length, _LONGEST_RUN)
            else:  # shorter runs close in on what was refused, such as the end of the list
                entries = [self._converted(self._reader.value(), kind)]
                run_length = max(run_length // 2, min(4 * self._reader.value_length, _LONGEST_RUN))
            self._count += len(entries)
            batch += entries
            if len(batch) >= _LEAST_BATCH:
                yield batch
                batch = []
        if batch:
            yield batch

    def _converted(self, value: Any, kind: Any) -> Any:
        try:
            entry = msgspec.convert(value, kind, strict=False)
            if kind is not Any:  # only ignored fields may be in another encoding
                msgspec.json.encode(entry)
        except (msgspec.ValidationError, UnicodeError) as error:
            problem = NOT_UTF8 if isinstance(error, UnicodeError) else error
            place = f"{self._reader.path}, {self._name} entry {self._count + 1}"
            raise InputError(f"{place}: {problem}") from None
        return entry


def members(path: Path, name: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """The keys and values of the file's object. A file that is a list has the one key None.

    A list comes as `Entries`. Errors call it `name`, or by its key.
    """
    with opened(path) as file:
        encoding = json.detect_encoding(file.peek())
        with io.TextIOWrapper(file, encoding, "surrogateescape", newline="") as text:
            reader = _Reader(text, path)
            for key in [None] if reader.peek() == "[" else reader.keys():
                if reader.peek() == "[":
                    yield key, (entries := Entries(reader, name or key or "list"))
                    deque(entries.batches(), maxlen=0)  # those that the caller left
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
            if not isinstance(value, Entries):
                raise InputError(f"{path}: expected a list of {key}")
            lists[key] = [entry for batch in value.batches(kinds[key]) for entry in batch]
    return lists


def encoded(value: Any) -> bytes:
    """In ASCII, which any reader takes. msgspec is quicker, but escapes less and drops NaN."""
    with suppress(UnicodeError):
        if (text := msgspec.json.encode(value)).isascii() and b"null" not in text:
            return text
    return json.dumps(value, separators=(",", ":")).encode()


class _Reader:
    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self.path = file, path
        self._text, self._position = "", 0
        self.value_length = 0  # of the last one, in characters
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
                self._position, self.value_length = end, end - self._position
                return value

    def keys(self) -> Iterator[str]:
        """Of an object. The caller reads each one's value."""
        for _ in self.items("{", "}"):
            if self.peek() != '"':
                raise self.error("Expecting a name in double quotes")
            key = self.value()
            self._take(":")
            yield key

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """It stops before each, for the caller to read."""
        self._take(opening)
        mark = self._take(closing) if self.peek() == closing else ","
        while mark == ",":
            yield
            mark = self._take(",", closing)

    def run_of_objects(self, decoder: msgspec.json.Decoder[list[Any]], length: int) -> list[Any]:
        """The entries within this many characters; none if the decoder refuses them.

        Text up to some "},{" is a list only if that comma parts entries.
        """
        if run := _UP_TO_LAST_OBJECT.match(self._text, self._position, self._position + length):
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                entries = decoder.decode(f"[{run[0]}]")
                self._position = run.end()
                return entries
        return []

    def error(self, problem: str) -> InputError:
        line, column = self._place()
        return InputError(
            f"{self.path}: this is not valid JSON: {problem}: line {line} column {column}"
        )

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
            raise InputError(f"{self.path}: this is not valid JSON: {error}") from None
        if more:
            self._line, self._column = self._place()
            self._text, self._position = rest + more, 0
        return bool(more)
