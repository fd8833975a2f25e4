"""Request bodies and messages, of which most hold one row."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from stream_dre.readers.batch import BadRow, InputError, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.cells.memory import Memory
from stream_dre.readers.cells.names import kind_of_name
from stream_dre.readers.cells.numbers import is_number
from stream_dre.readers.formats.decoding import Decoder, is_undecodable
from stream_dre.readers.formats.documents import Record, rows_in
from stream_dre.readers.formats.json_text import load
from stream_dre.readers.formats.line_protocol import point_in, record_of
from stream_dre.readers.formats.records import read_records
from stream_dre.readers.limits import MAX_LINE_BYTES, MAX_TEXT_LENGTH
from stream_dre.readers.line_reader import DEFAULTS, LineReader
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.prometheus.answers import is_answer


class _Document(NamedTuple):
    """A body that is one JSON document, one bare value, or one point of a `series`."""

    content: Any
    series: str | None = None


class MessageReader:
    """Reads bodies one by one, and remembers a little of each stream's columns between them.

    Examples
    --------
    >>> reader = MessageReader()
    >>> reader.read(b'{"flow": 1.5}', stream="pump").rows
    1
    >>> [piece.rows for piece in reader.read_many([b"2.5", b"2.6", b"2.4"], stream="tank")]
    [3]
    """

    def __init__(self) -> None:
        self._memory = Memory()

    def read(
        self,
        body: bytes,
        format: str | None = None,
        options: ReadOptions = DEFAULTS,
        stream: str | None = None,
    ) -> Parsed:
        """Read a body of any format. Batches with no `streams` belong to `stream`."""
        if document := _document_in(body, format, options):
            return self._read_documents([document], options, stream)
        return LineReader(format, options, source=stream, memory=self._memory).close(body)

    def read_many(
        self, bodies: Iterable[bytes], options: ReadOptions = DEFAULTS, stream: str | None = None
    ) -> Iterator[Parsed]:
        """Read one stream's bodies, of which those in a row with the same keys make one table.

        A body that `read` would refuse is counted as malformed.
        """
        pairs = ((body, _document_in(body, None, options)) for body in bodies)
        for keys, run in groupby(pairs, key=lambda pair: _keys_of(pair[1])):
            if keys is None:
                yield from (self._read_or_reject(body, options, stream) for body, _ in run)
            else:
                yield self._read_documents([each for _, each in run if each], options, stream)

    def read_values(self, records: list[Record], options: ReadOptions, stream: str) -> Parsed:
        """Read records from `value_in` that have the same keys. The first is line 1, and so on."""
        out, interpreter = Parsed(), Interpreter(options, source=stream, memory=self._memory)
        read_records(records, range(1, len(records) + 1), None, interpreter, out)
        return out

    def _read_or_reject(self, body: bytes, options: ReadOptions, stream: str | None) -> Parsed:
        try:
            return self.read(body, None, options, stream)
        except InputError as error:
            out = Parsed()
            out.reject(1, "malformed", str(error))
            return out

    def _read_documents(
        self, documents: list[_Document], options: ReadOptions, stream: str | None
    ) -> Parsed:
        out, interpreter = Parsed(), Interpreter(options, source=stream, memory=self._memory)
        contents = [document.content for document in documents]
        series = [document.series for document in documents if document.series is not None]
        read_records(contents, [1] * len(contents), series or None, interpreter, out)
        return out


def value_in(body: bytes, channel: str, options: ReadOptions) -> Record | None:
    """A bare value or an object, under one channel's name. None if the body is neither."""
    try:
        text = Decoder(options.encoding).decode(body, final=True)
    except InputError:
        return None
    if is_undecodable(text):
        return None
    try:
        content = load(text)
    except BadRow:
        content = text.strip()
        if "\n" in content or content.startswith(("{", "[")) or point_in(content):
            return None
    if len(rows := rows_in(content)) != 1:
        return None
    record: Record = {}
    for key, cell in (rows[0] if type(rows[0]) is dict else {"value": rows[0]}).items():
        is_time = kind_of_name(key) == "time" or key == options.time_column
        record[key if is_time else channel if key == "value" else f"{channel}.{key}"] = cell
    return record if len(rows_in(record)) == 1 else None


def _document_in(body: bytes, format: str | None, options: ReadOptions) -> _Document | None:
    """None for a body that needs a `LineReader`."""
    if format == "csv" or options.encoding or len(body) > MAX_LINE_BYTES:
        return None
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return None
    if format != "influx" and (format == "json" or text.count("\n") < 2):
        with contextlib.suppress(BadRow):
            return _Document(load(text))
    if "\n" in (line := text.strip()) or "\r" in line:
        return None
    if point := point_in(line):
        return _Document(*record_of(point, options.stream_column))
    # What is left may be a bare value, such as ON or 21.5 °C. But a comma may part two cells.
    is_value = len(line) <= MAX_TEXT_LENGTH and "," not in line and is_number(line)
    return _Document(line) if is_value else None


def _keys_of(document: _Document | None) -> tuple[str | None, ...] | None:
    """What messages must share to be rows of one table. None for one that is read alone."""
    if document is None or type(document.content) is list or is_answer(document.content):
        return None
    return document.series, *(document.content if type(document.content) is dict else ())


def parse(body: bytes, format: str | None = None, options: ReadOptions = DEFAULTS) -> Parsed:
    """Read a whole body on its own.

    Examples
    --------
    >>> parse(b'[{"a": {"b": 1}}, {"a": {"b": 2}}]').batches[0].names
    ('a.b',)
    """
    return MessageReader().read(body, format, options)
