"""Reading text as it arrives: chunks of a stream, or whole request bodies."""

import dataclasses
import re

from stream_dre.readers.batch import InputError, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.cells.memory import Memory
from stream_dre.readers.cells.rows import NO_NUMBERS
from stream_dre.readers.formats.decoding import Decoder
from stream_dre.readers.formats.delimited import DelimitedReader
from stream_dre.readers.formats.documents import ENVELOPES, START_LENGTH
from stream_dre.readers.formats.json_text import COMMENTS, JsonDocumentReader, JsonLinesReader
from stream_dre.readers.formats.layout import Layout, find_layout
from stream_dre.readers.formats.line_protocol import LineProtocolReader, point_in
from stream_dre.readers.formats.lines import Lines
from stream_dre.readers.limits import MAX_LINE_BYTES, MAX_PREAMBLE_LINES
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.prometheus.answers import TEXT_FORMAT_REFUSAL, is_text_format

FORMATS = ("csv", "json", "jsonl", "influx")
DEFAULTS = ReadOptions()

# Small enough for a table's cells to stay in the processor's cache.
CHUNK_BYTES = 1 << 18

_LINES_HELD = 50
_MOST_TEXT_HELD = 8 * MAX_LINE_BYTES
_JSON_DOCUMENT = re.compile(
    r"(?:\s|(?:```|//).*\n)*+"  # after any fences and comments,
    r"(?:\[\s*[\[{]"  # an array of rows,
    r"|[\[{] *\r?\n"  # anything that is indented,
    rf'|\{{[^\n]*"(?:{"|".join(ENVELOPES)})"\s*:\s*\[ *\r?\n)'  # or rows below their envelope
)
_JSON_LINE = re.compile(r'\s*(?:\{\s*["}]|\[[-\d\s.,e+nul]*\]\s*$)')


class LineReader:
    """Reads a stream of CSV, JSON or line protocol from chunks that may be cut anywhere.

    With `whole`, it waits for some dozens of lines before it judges the columns. `header` is the
    line that names a table's columns if the input has none, as a log that was truncated has not.
    `source` and `memory` are as for `Interpreter`.

    Examples
    --------
    >>> reader = LineReader()
    >>> reader.feed(b'{"flow": 1.5}\\n{"flow"').rows, reader.feed(b": 2.5}\\n").rows
    (1, 1)
    """

    def __init__(
        self,
        format: str | None = None,
        options: ReadOptions = DEFAULTS,
        *,
        whole: bool = False,
        header: str | None = None,
        source: str | None = None,
        memory: Memory | None = None,
    ) -> None:
        if format is not None and format not in FORMATS:
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
        self.interpreter = Interpreter(options, whole, source, memory)
        self.header = header
        self._format = format
        self._decoder = Decoder(options.encoding)
        self._lines = Lines()
        # The text until it shows whether it is a JSON document, and the lines until they show more.
        self._start: str | None = ""
        self._head: list[str] = []
        self._head_length = 0
        self._document: JsonDocumentReader | None = None
        self._reader: DelimitedReader | JsonLinesReader | LineProtocolReader | None = None

    @property
    def settled(self) -> bool:
        """Whether the format is known, so that no complete line is being held back."""
        return self._reader is not None or self._document is not None

    def feed(self, chunk: bytes) -> Parsed:
        """The rows that this chunk completes."""
        return self._read(chunk, final=False)

    def close(self, chunk: bytes = b"") -> Parsed:
        """The rows still held, and those of a last chunk."""
        return self._read(chunk, final=True)

    def prime(self, start: bytes) -> None:
        """Learn the header from the start of a file, to go on from a later line of it."""
        self.feed(start[: start.rfind(b"\n") + 1])

    def _read(self, data: bytes, final: bool) -> Parsed:
        out, text = Parsed(), self._decoder.decode(data, final)
        if guess := self._decoder.guess:
            self.interpreter.note(
                f"Text that is not UTF-8 was read as {guess}; --encoding names another."
            )
        if self._start is not None:
            # Python's codecs keep a byte-order mark under some names, such as utf-8.
            text = (self._start + text).removeprefix("\ufeff")
            if not (final or len(text) >= START_LENGTH or "\n" in text.lstrip()):
                self._start = text
                return out
            self._start = None
            may_be_json = self._format in (None, "json", "jsonl")
            if may_be_json and _JSON_DOCUMENT.match(text[:START_LENGTH]):
                self._document = JsonDocumentReader(self.interpreter)
        read = self._read_lines if self._document is None else self._document.feed
        for at in range(0, max(len(text), 1), CHUNK_BYTES):
            read(text[at : at + CHUNK_BYTES], out, final and at + CHUNK_BYTES >= len(text))
        return out

    def _read_lines(self, chunk: str, out: Parsed, final: bool) -> None:
        first_line = self._lines.count + 1
        lines = self._lines.feed(chunk, out, final)
        if not (lines or final):
            return
        if self._reader is None:
            self._head += lines
            self._head_length += sum(map(len, lines))
            has_enough = len(self._head) >= _LINES_HELD or self._head_length > _MOST_TEXT_HELD
            if has_enough or final or not self.interpreter.whole:
                self._choose_reader(self._head[: MAX_PREAMBLE_LINES + _LINES_HELD], out, final)
            if self._reader is None:
                return
            lines, first_line, self._head = self._head, 1, []
        self._reader.read(lines, first_line, out, final)

    def _choose_reader(self, lines: list[str], out: Parsed, final: bool) -> None:
        format = self._format or _format_of(lines[:_LINES_HELD], final)
        if format == "influx":
            self._reader = LineProtocolReader(self.interpreter)
        elif format != "csv":
            self._reader = JsonLinesReader(self.interpreter)
        elif layout := self._layout(lines, final):
            self.header = layout.header_line
            self._reader = DelimitedReader(layout, self.interpreter)
        elif len(lines) > MAX_PREAMBLE_LINES or self._head_length > _MOST_TEXT_HELD:
            raise InputError(
                f"the first {len(lines):,} lines hold no table of numbers{_utf16_hint(lines)}"
            )
        elif final:
            for number, line in enumerate(lines, start=1):
                if line.strip():
                    reason, explanation = NO_NUMBERS
                    out.reject(number, reason, explanation + _utf16_hint([line]))

    def _layout(self, lines: list[str], final: bool) -> Layout | None:
        time_format = self.interpreter.options.time_format
        own = find_layout(lines, final or len(lines) > MAX_PREAMBLE_LINES, time_format)
        if self.header and not (own and own.header):
            layout = find_layout([self.header, *lines], final, time_format)
            if (
                layout
                and layout.header_line == self.header
                and not (own and own.width != layout.width)
            ):
                return dataclasses.replace(layout, first_row=layout.first_row - 1)
        return own


def _format_of(lines: list[str], final: bool) -> str:
    """JSON or line protocol if half the lines are, and else CSV."""
    rows = [line for line in lines if line.strip() and not line.startswith(COMMENTS)]
    for format, matches in (("jsonl", _JSON_LINE.match), ("influx", point_in)):
        if rows and 2 * sum(1 for row in rows if matches(row)) >= len(rows):
            return format
    if is_text_format(lines, final):
        raise InputError(TEXT_FORMAT_REFUSAL)
    return "csv"


def _utf16_hint(lines: list[str]) -> str:
    has_zeros = any("\0" in line for line in lines[:_LINES_HELD])
    return "; if it is UTF-16 with no byte-order mark, give --encoding utf-16-le" * has_zeros
