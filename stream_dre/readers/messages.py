"""Request bodies and messages, of which most hold one row."""

import functools
import logging
import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import orjson

from stream_dre.readers.batch import BadRow, Batch, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.cells.memory import Memory
from stream_dre.readers.cells.names import kind_of_name
from stream_dre.readers.cells.numbers import is_number
from stream_dre.readers.cells.roles import HOUSEKEEPING
from stream_dre.readers.cells.table import Table
from stream_dre.readers.formats.documents import Record, flat_record, rows_in
from stream_dre.readers.formats.json_text import load
from stream_dre.readers.formats.line_protocol import is_line_protocol, load_point, record_of
from stream_dre.readers.formats.records import names_of, read_records
from stream_dre.readers.limits import MAX_LINE_BYTES, MAX_TEXT_LENGTH
from stream_dre.readers.line_reader import DEFAULTS, LineReader
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.plans import Row, plan_of
from stream_dre.readers.prometheus import answers

log = logging.getLogger(__name__)

# A stream with more shapes of row than this has sparse keys, and few of its shapes come again.
_MOST_PLANS = 256
_LONGEST_QUICK_BODY = 1 << 16


class MessageReader:
    """Reads bodies one by one, and remembers a little of each stream's columns between them.

    Examples
    --------
    >>> reader = MessageReader()
    >>> reader.read(b'{"flow": 1.5}', stream="pump").rows
    1
    >>> list(reader.read_row(b'{"flow": 2.5}', stream="pump").values)
    [2.5]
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
        if found := _document(body, format, options):
            return self._read_document(*found, options, stream)
        return LineReader(format, options, source=stream, memory=self._memory).close(body)

    def read_row(
        self, body: bytes, options: ReadOptions = DEFAULTS, stream: str | None = None
    ) -> Row | None:
        """A faultless row, shaped as one that `read` has seen. None for any other body."""
        if len(body) > _LONGEST_QUICK_BODY:
            return None
        try:
            document, series = orjson.loads(body), None
        except orjson.JSONDecodeError:
            if body[:1] in b"{[" or (found := _text_document(body, options)) is None:
                return None
            document, series = found
        return self._planned(document, series, options, stream)

    def read_value(
        self, body: bytes, channel: str, options: ReadOptions, stream: str
    ) -> Row | Parsed | None:
        """Read a bare value or an object as one channel's. None if the body is neither."""
        try:
            document = load(body)
        except BadRow:
            document = body.decode(errors="replace").strip()
            if "\n" in document or document.startswith(("{", "[")) or is_line_protocol(body):
                return None
        if len(rows := rows_in(document)) != 1:
            return None
        record: Record = {}
        for key, cell in (rows[0] if type(rows[0]) is dict else {"value": rows[0]}).items():
            is_time = kind_of_name(key) == "time" or key == options.time_column
            record[key if is_time else channel if key == "value" else f"{channel}.{key}"] = cell
        row = self._planned(record, None, options, stream)
        return row or self._read_document(record, None, options, stream)

    def _planned(
        self, document: Any, series: str | None, options: ReadOptions, stream: str | None
    ) -> Row | None:
        known = self._memory.streams.get(series or stream)
        plan = known.plans.get(tuple(document)) if known and type(document) is dict else None
        if plan is None:
            if (found := _one_record(document, series, options)) is None:
                return None
            document, series = found
            known = self._memory.streams.get(series or stream)
            plan = known and known.plans.get(tuple(document))
        if not (known and plan) or (plan.options is not options and plan.options != options):
            return None
        return plan.read(document, series or stream, known)

    def _read_document(
        self, document: Any, series: str | None, options: ReadOptions, stream: str | None
    ) -> Parsed:
        out, interpreter = Parsed(), Interpreter(options, source=stream, memory=self._memory)
        found = _one_record(document, series, options)
        if found is None:
            is_rows = type(document) is list and set(map(type, document)) == {dict}
            documents = document if is_rows else [document]
            read_records(documents, [1] * len(documents), None, interpreter, out)
            return out
        record, series = found
        keys, streams = tuple(record), None if series is None else [series]
        table = Table(names_of(keys), list(record.values()), [1], streams, is_records=True)
        interpreter.read(table, out)
        left_out = interpreter.roles[table.names].left_out
        _log_housekeeping(*(table.names[at] for at in left_out if left_out[at] == HOUSEKEEPING))
        if out.batches and not (out.problems or out.blanked) and table.names == keys:
            known = self._memory.of(series or stream)
            if len(known.plans) < _MOST_PLANS or keys in known.plans:
                known.keep_plan(plan_of(table, out.batches[0], interpreter, known))
        return out


@functools.lru_cache(maxsize=1024)
def _log_housekeeping(*keys: str) -> None:
    """Once for each kind of device, since a message has no summary to list them in."""
    if keys:
        log.info("left out as %s, unless columns names them: %.500r", HOUSEKEEPING, list(keys))


def _document(body: bytes, format: str | None, options: ReadOptions) -> tuple[Any, Any] | None:
    """The one document that a body holds, and its series. None if it needs a `LineReader`."""
    if format == "csv" or options.encoding or len(body) > MAX_LINE_BYTES:
        return None
    if format != "influx" and (format == "json" or body.count(b"\n") < 2):
        try:
            return load(body), None
        except BadRow:
            pass
    return _text_document(body, options)


def _text_document(body: bytes, options: ReadOptions) -> tuple[Any, str | None] | None:
    """A bare value such as ON or 21.5 °C, or one point of line protocol."""
    if b"\n" in (line := body.strip()) or b"\r" in line:
        return None
    if is_line_protocol(line):
        return record_of(load_point(line), options.stream_column)
    # A comma may part two cells, and a byte that is not UTF-8 spoils the number.
    text = line.decode(errors="replace") if len(line) <= MAX_TEXT_LENGTH else ""
    return (text, None) if "," not in text and is_number(text) else None


def _one_record(document: Any, series: Any, options: ReadOptions) -> tuple[Record, Any] | None:
    if len(rows := rows_in(document)) != 1 or answers.is_answer(document):
        return None
    try:
        record, named = flat_record(rows[0], options.stream_column)
    except BadRow:
        return None
    return record, named if series is None else series


def parse(body: bytes, format: str | None = None, options: ReadOptions = DEFAULTS) -> Parsed:
    """Read a whole body on its own.

    Examples
    --------
    >>> parse(b'[{"a": {"b": 1}}, {"a": {"b": 2}}]').batches[0].names
    ('a.b',)
    """
    return MessageReader().read(body, format, options)


def stack(items: Iterable[Row | Batch]) -> list[Batch]:
    """Rows, and batches with `streams`, as few batches in which each stream keeps its order."""
    groups: list[list[Row] | Batch] = []
    open_groups: dict[Any, tuple[int, list[Row]]] = {}
    latest: dict[str, int] = {}
    for item in items:
        if isinstance(item, Batch):
            latest.update(dict.fromkeys(item.streams or (), len(groups)))
            groups.append(item)
            continue
        stream, names, _, time, _, units = item
        layout = names, time == time, units and tuple(units.items())
        group = open_groups.get(layout)
        if group is None or group[0] < latest.get(stream, 0):
            group = open_groups[layout] = len(groups), []
            groups.append(group[1])
        latest[stream] = group[0]
        group[1].append(item)
    return [group if isinstance(group, Batch) else _batch(group) for group in groups]


def _batch(rows: list[Row]) -> Batch:
    streams, names, values, times, extras, units = zip(*rows, strict=True)
    width = len(names[0])
    cells = np.fromiter(chain.from_iterable(values), float, len(rows) * width)
    return Batch(
        names[0],
        cells.reshape(len(rows), width),
        None if math.isnan(times[0]) else np.array(times),
        list(streams),
        list(extras) if any(extras) else None,
        units[0],
    )
