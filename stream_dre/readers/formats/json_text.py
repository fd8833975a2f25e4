"""JSON: a document a line, or arrays and indented documents of any length."""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

import orjson

from stream_dre.readers.batch import BadRow, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.formats.decoding import UNDECODABLE, is_undecodable
from stream_dre.readers.formats.documents import TOO_DEEP, size_limit
from stream_dre.readers.formats.records import read_records
from stream_dre.readers.limits import MAX_DEPTH, MAX_LINE_BYTES

COMMENTS = "#", "//", "```"

_BETWEEN_VALUES = re.compile(r"(?:[\s,]|(?:```|//).*\n)*")
_DECODER = json.JSONDecoder(parse_int=float)


def load(text: str) -> Any:
    """One document. NaN and Infinity pass, since Python's own encoder writes them."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        return _DECODER.decode(text.lstrip("\ufeff").strip().removesuffix(","))
    except RecursionError:
        raise BadRow(*TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise _fault(error) from None


def _fault(error: json.JSONDecodeError) -> BadRow:
    if error.doc.startswith("[" * (MAX_DEPTH + 2)):
        return BadRow(*TOO_DEEP)
    return BadRow("malformed", f"not valid JSON at column {error.colno}: {error.msg}")


def load_each(
    lines: list[str], first_line: int, out: Parsed, loader: Callable[[str], Any]
) -> tuple[list[Any], list[int]]:
    """The documents that can be read, with their line numbers. The others are counted."""
    documents, numbers = [], []
    for number, line in enumerate(lines, first_line):
        if line.strip() and not line.startswith(COMMENTS):
            try:
                documents.append(loader(line))
                numbers.append(number)
            except BadRow as fault:
                out.reject(number, *fault.args)
    return documents, numbers


class JsonLinesReader:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def read(self, lines: list[str], first_line: int, out: Parsed, final: bool) -> None:
        documents, numbers = load_each(lines, first_line, out, load)
        read_records(documents, numbers, None, self._interpreter, out)


class JsonDocumentReader:
    """Takes values one by one out of arrays, or out of text in which they span lines."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._text = ""
        self._line = 1
        self._in_array = False
        self._after_fault = False
        self._unfinished_length = 0
        self._row_start = re.compile(r"\{")

    def feed(self, chunk: str, out: Parsed, final: bool) -> None:
        text = self._text + chunk + "\n" * final
        # A large value is tried again only when it has doubled, or else its cost would be squared.
        is_large = self._unfinished_length > MAX_LINE_BYTES
        if is_large and not final and len(text) < 2 * self._unfinished_length:
            self._text = text
            return
        documents: list[Any] = []
        lines: list[int] = []
        at = counted = 0
        is_first = True
        while (at := self._next_value(text, at)) < len(text) and not self._after_fault:
            self._line += text.count("\n", counted, at)
            counted = at
            run = _objects_in_line(text, at) if is_first and self._in_array else None
            is_first = False
            if run:
                documents, at = run
                lines = [self._line] * len(documents)
                continue
            try:
                value, end = self._value(text, at, final)
            except BadRow as fault:
                out.reject(self._line, *fault.args)
                self._after_fault = True
                at += 1
                self._learn_row_start(documents)
                continue
            if end is None:
                break
            documents.append(value)
            lines.append(self._line)
            at = end
        self._line += text.count("\n", counted, at)
        self._text, self._unfinished_length = text[at:], len(text) - at
        if final and self._in_array and not (self._after_fault or out.rejected):
            out.reject(self._line, "malformed", "the array is never closed, so it may be cut short")
        self._learn_row_start(documents)
        read_records(documents, lines, None, self._interpreter, out)

    def _next_value(self, text: str, at: int) -> int:
        if self._after_fault:
            start = self._row_start.search(text, at)
            if start is None:
                return max(at, len(text) - 512)
            self._after_fault, at = False, start.start()
        while True:
            at = _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]
            if not text.startswith("]" if self._in_array else "[", at):
                return at
            self._in_array = not self._in_array
            at += 1

    def _value(self, text: str, at: int, final: bool) -> tuple[Any, int | None]:
        """The value that starts here and its end, which is None until all of it has come."""
        try:
            value, end = _DECODER.raw_decode(text, at)
        except RecursionError:
            raise BadRow(*TOO_DEEP) from None
        except json.JSONDecodeError as error:
            # No token spans lines, so a fault with a line end after it is not for lack of text.
            if final or text.find("\n", error.pos) >= 0:
                raise _fault(error) from None
            if len(text) - at > (limit := size_limit(text, at)):
                raise BadRow("line_too_long", f"longer than {limit:,} bytes") from None
            return None, None
        if is_undecodable(text[at:end]):
            raise BadRow(*UNDECODABLE)
        cut_number = type(value) is float and not final and not text[end : end + 3].strip(".eE+-")
        return value, None if cut_number else end

    def _learn_row_start(self, documents: list[Any]) -> None:
        """After a fault, go on from an object that starts as rows do, not one nested in a row."""
        if documents and type(documents[-1]) is dict and documents[-1]:
            key = json.dumps(next(iter(documents[-1])), ensure_ascii=False)[:64]
            self._row_start = re.compile(r"\{\s*" + re.escape(key))


def _objects_in_line(text: str, at: int) -> tuple[list[Any], int] | None:
    """In one call, the array's objects up to the last that is whole, if all are on this line."""
    end = text.rfind("},", at) + 1
    if end and text.find("\n", at, end) < 0:
        with contextlib.suppress(orjson.JSONDecodeError):
            return orjson.loads(f"[{text[at:end]}]"), end
    return None
