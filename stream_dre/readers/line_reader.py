"""Reading text as it arrives: chunks of a stream, or whole request bodies."""

import codecs
import dataclasses
import re

from stream_dre.readers.batch import InputError, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.cells.memory import Memory
from stream_dre.readers.formats.delimited import OR_LATIN_1, DelimitedReader
from stream_dre.readers.formats.documents import ENVELOPES
from stream_dre.readers.formats.json_text import COMMENTS, JsonDocumentReader, JsonLinesReader
from stream_dre.readers.formats.layout import Layout, find_layout
from stream_dre.readers.formats.line_protocol import LineProtocolReader, is_line_protocol
from stream_dre.readers.formats.lines import Lines
from stream_dre.readers.limits import MAX_LINE_BYTES, MAX_PREAMBLE_LINES
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.prometheus.answers import TEXT_FORMAT_REFUSAL, is_text_format

FORMATS = ("csv", "json", "jsonl", "influx")
DEFAULTS = ReadOptions()

# Small enough for a table's cells to stay in the processor's cache.
CHUNK_BYTES = 1 << 18

_LINES_HELD = 50
_START_BYTES = 4096
_JSON_DOCUMENT = re.compile(
    rb'(?:\s|(?:```|//).*\n)*+(?:\[\s*[\[{]|[\[{] *\r?\n|\{[^\n]*"(?:%b)"\s*:\s*\[ *\r?\n)'
    % "|".join(ENVELOPES).encode()
)
_JSON_LINE = re.compile(rb'^\s*(?:\{\s*["}]|\[[-\d\s.,e+nul]*\]\s*$)', re.MULTILINE)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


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
        self._start: bytes | None = b""
        self._decoder: codecs.IncrementalDecoder | None = None
        self._lines = Lines()
        self._head = b""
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
        out = Parsed()
        if self._start is not None:
            data = self._start + data
            if not (final or len(data) >= _START_BYTES or b"\n" in data.lstrip()):
                self._start = data
                return out
            self._start = None
            data = self._begin(data, final)
        else:
            data = self._as_utf8(data, final)
        for at in range(0, max(len(data), 1), CHUNK_BYTES):
            chunk, last = data[at : at + CHUNK_BYTES], final and at + CHUNK_BYTES >= len(data)
            if self._document is not None:
                self._document.feed(chunk, out, last)
            else:
                self._read_lines(chunk, out, last)
        return out

    def _begin(self, data: bytes, final: bool) -> bytes:
        """Settle what the first bytes show: a byte-order mark, or a JSON document."""
        encoding = self.interpreter.options.encoding
        if encoding or data.startswith(_BYTE_ORDER_MARKS):
            self._decoder = codecs.getincrementaldecoder(encoding or "utf-16")("replace")
        data = self._as_utf8(data, final).removeprefix(codecs.BOM_UTF8)
        if self._format in (None, "json", "jsonl") and _JSON_DOCUMENT.match(data[:_START_BYTES]):
            self._document = JsonDocumentReader(self.interpreter)
        return data

    def _as_utf8(self, data: bytes, final: bool) -> bytes:
        return self._decoder.decode(data, final).encode(errors="replace") if self._decoder else data

    def _read_lines(self, chunk: bytes, out: Parsed, final: bool) -> None:
        first_line = self._lines.count + 1
        block = self._lines.feed(chunk, out, final)
        if self._reader is None:
            self._head += block
            enough = final or not self.interpreter.whole or self._lines.count >= _LINES_HELD
            if (block or final) and (enough or len(self._head) > 8 * MAX_LINE_BYTES):
                self._choose_reader(out, final)
            if self._reader is None:
                return
            block, first_line, self._head = self._head, 1, b""
        if block or final:
            self._reader.read(block, first_line, out, final)

    def _choose_reader(self, out: Parsed, final: bool) -> None:
        lines = self._head.split(b"\n", MAX_PREAMBLE_LINES + _LINES_HELD)[:-1]
        format = self._format or _sniff(lines)
        if format == "csv" and not self._format and is_text_format(lines[:_LINES_HELD], final):
            raise InputError(TEXT_FORMAT_REFUSAL)
        if format == "influx":
            self._reader = LineProtocolReader(self.interpreter)
        elif format != "csv":
            self._reader = JsonLinesReader(self.interpreter)
        else:
            self._choose_layout(lines, out, final)

    def _choose_layout(self, lines: list[bytes], out: Parsed, final: bool) -> None:
        texts = b"\n".join(lines).decode("utf-8", OR_LATIN_1).split("\n")
        if layout := self._layout(texts, final):
            self.header = layout.header_line
            self._reader = DelimitedReader(layout, self.interpreter)
        elif len(lines) > MAX_PREAMBLE_LINES or len(self._head) > 8 * MAX_LINE_BYTES:
            raise InputError(f"the first {len(lines):,} lines hold no table of numbers")
        elif final:
            for number, text in enumerate(texts, start=1):
                if text.strip():
                    out.reject("no_numbers", number, "there is no number in it")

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


def _sniff(lines: list[bytes]) -> str:
    """JSON or line protocol if half the lines are, and else CSV."""
    lines = [line for line in lines[:_LINES_HELD] if line.strip() and not line.startswith(COMMENTS)]
    for format, matches in (("jsonl", _JSON_LINE.match), ("influx", is_line_protocol)):
        if lines and 2 * sum(1 for line in lines if matches(line)) >= len(lines):
            return format
    return "csv"
