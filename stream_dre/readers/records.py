"""From records, as JSON and line protocol give them, to tables."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any

from stream_dre.readers.batch import BadRow, Parsed
from stream_dre.readers.interpreter import Interpreter, stream_name
from stream_dre.readers.limits import MAX_CHANNELS, MAX_COLUMNS, MAX_DEPTH, MAX_NAME_LENGTH
from stream_dre.readers.names import column_names, find
from stream_dre.readers.table import Table

Record = dict[str, Any]

TOO_DEEP = "too_deep", f"nested more than {MAX_DEPTH} levels deep"
ENVELOPES = ("data", "rows", "records", "metrics", "readings", "items", "results", "values")

_TOO_WIDE = "too_many_channels", f"more than {MAX_CHANNELS} channels"
_NESTED = frozenset([dict, list])
_MOST_CELLS_PER_VALUE = 16


@dataclass(slots=True)
class _Rows:
    records: list[Record] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    streams: list[str | None] = field(default_factory=list)


def read_records(
    documents: list[Any],
    lines: Sequence[int],
    streams: list[str] | None,
    interpreter: Interpreter,
    out: Parsed,
) -> None:
    """Add parsed documents to `out`. Each is a row or a list of rows, and may have a stream."""
    if not documents:
        return
    named = bool(interpreter.options.stream_column or interpreter.stream_column)
    table = _uniform_table(documents, lines, streams, named)
    for each in [table] if table else _mixed_tables(documents, lines, streams, interpreter, out):
        interpreter.read(each, out)


def series_name(measurement: Any, tags: Record) -> str:
    """The stream of a measurement with these tags, spelt as InfluxDB spells a series."""
    pairs = (f"{key}={value}" for key, value in sorted(tags.items()))
    return stream_name(",".join([str(measurement), *pairs]))


@functools.lru_cache(maxsize=256)
def _names(keys: tuple[str, ...]) -> tuple[str, ...]:
    return column_names(keys)


def _uniform_table(
    documents: list[Any], lines: Sequence[int], streams: list[str] | None, named: bool
) -> Table | None:
    """The usual case at full speed: bare numbers, or flat objects with much the same keys."""
    first = documents[0]
    if type(first) is not dict:
        bare = set(map(type, documents)) <= {int, float}
        return Table(("value",), documents, lines, streams) if bare else None
    if set(map(type, documents)) != {dict}:
        return None
    keys = tuple(first)
    cells = _cells_if_all_have(keys, documents)
    if cells is None:
        keys = tuple(dict.fromkeys(chain.from_iterable(documents)))
        # Different streams must not be given each other's keys.
        if streams is not None or named or len(keys) > 2 * min(map(len, documents)):
            return None
        cells = _padded_cells(keys, documents)
    if not 0 < len(keys) <= MAX_CHANNELS or max(map(len, keys)) > MAX_NAME_LENGTH:
        return None
    if not _NESTED.isdisjoint(map(type, cells)):
        return None
    return Table(_names(keys), cells, lines, streams)


def _cells_if_all_have(keys: tuple[str, ...], records: list[Record]) -> list[Any] | None:
    if keys and sum(map(len, records)) == len(keys) * len(records):
        with contextlib.suppress(KeyError):
            rows = map(itemgetter(*keys), records)
            return list(chain.from_iterable(rows) if len(keys) > 1 else rows)
    return None


def _padded_cells(keys: tuple[str, ...], records: list[Record]) -> list[Any]:
    return list(chain.from_iterable([map(record.get, keys) for record in records]))


def _mixed_tables(
    documents: list[Any],
    lines: Sequence[int],
    streams: list[str] | None,
    interpreter: Interpreter,
    out: Parsed,
) -> Iterator[Table]:
    """Tables for rows of any shape. Streams with the same keys share one."""
    column = interpreter.options.stream_column or interpreter.stream_column
    by_stream: dict[Any, _Rows] = defaultdict(_Rows)
    for position, (document, line) in enumerate(zip(documents, lines, strict=True)):
        for row in _rows_in(document):
            try:
                record, stream = _flat_record(row, column)
            except BadRow as fault:
                out.reject(fault.args[0], line, fault.args[1])
                continue
            stream = stream if streams is None else streams[position]
            named = column and _cell_named(column, record)
            rows = by_stream[named or stream]
            rows.records.append(record)
            rows.lines.append(line)
            rows.streams.append(stream)
    shared: dict[tuple[Any, ...], _Rows] = defaultdict(_Rows)
    for rows in by_stream.values():
        runs = list(_dense_runs(rows))
        for keys, run in runs:
            if len(runs) > 1:
                yield _table(keys, run)
            else:
                together = shared[keys, run.streams[0] is None]
                together.records += run.records
                together.lines += run.lines
                together.streams += run.streams
    for (keys, _), rows in shared.items():
        yield _table(keys, rows)


def _cell_named(column: str, record: Record) -> str:
    if column not in record:
        keys = list(record)
        column = next((keys[index] for index in find(column, keys)), column)
    return stream_name(record.get(column))


def _dense_runs(rows: _Rows) -> Iterator[tuple[tuple[str, ...], _Rows]]:
    """Cut the rows wherever one table for all their keys would be too wide, or mostly empty."""
    keys: Record = {}
    start = filled = 0
    for at, record in enumerate(rows.records):
        width = len(keys) + (0 if record.keys() <= keys.keys() else len(record.keys() - keys))
        filled += len(record)
        sparse = width * (at + 1 - start) > _MOST_CELLS_PER_VALUE * filled
        if at > start and (sparse or width > MAX_CHANNELS):
            part = slice(start, at)
            yield tuple(keys), _Rows(rows.records[part], rows.lines[part], rows.streams[part])
            keys, start, filled = {}, at, len(record)
        keys.update(record)
    yield tuple(keys), _Rows(rows.records[start:], rows.lines[start:], rows.streams[start:])


def _table(keys: tuple[str, ...], rows: _Rows) -> Table:
    cells = _padded_cells(keys, rows.records)
    streams = None if rows.streams[0] is None else [name or "" for name in rows.streams]
    return Table(_names(keys), cells, rows.lines, streams)


def _rows_in(document: Any) -> Sequence[Any]:
    """The rows of a list, of an envelope around one, or of an object of columns."""
    if type(document) is list:
        return document if not document or type(document[0]) in _NESTED else [document]
    if type(document) is dict and list in map(type, document.values()):
        lists = {key: value for key, value in document.items() if type(value) is list and value}
        for key, rows in lists.items():
            if type(rows[0]) is dict and (key in ENVELOPES or len(document) == 1):
                about = {name: text for name, text in document.items() if type(text) is str}
                about = about if len(about) <= _MOST_CELLS_PER_VALUE else {}
                return [about | row if type(row) is dict else row for row in rows]
        if len(lists) == len(document) > 1 and len(set(map(len, lists.values()))) == 1:
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return [document]


def _flat_record(row: Any, stream_column: str | None) -> tuple[Record, str | None]:
    """A row as one level of keys, and the stream that it names if it is one of Telegraf's."""
    stream = None
    if type(row) is list:
        row = {f"column {number}": cell for number, cell in enumerate(row, start=1)}
    elif type(row) is not dict:
        row = {"value": row}
    elif type(row.get("fields")) is dict and type(row.get("tags")) is dict and "name" in row:
        stream = series_name(row["name"], row["tags"])
        tags = {key: tag for key, tag in row["tags"].items() if key == stream_column}
        row = {"timestamp": row.get("timestamp"), **tags, **row["fields"]}
    if not _NESTED.isdisjoint(map(type, row.values())):
        nested, row = row, {}
        _flatten(nested, "", 1, row)
    if not row:
        raise BadRow("no_numbers", "there is no number in it")
    if len(row) > MAX_COLUMNS:
        raise BadRow(*_TOO_WIDE)
    if max(map(len, row)) > MAX_NAME_LENGTH:
        raise BadRow("malformed", f"a key has more than {MAX_NAME_LENGTH} characters")
    return row, stream


def _flatten(nested: Any, prefix: str, depth: int, flat: Record) -> None:
    if depth > MAX_DEPTH:
        raise BadRow(*TOO_DEEP)
    if len(nested) + len(flat) > MAX_COLUMNS:
        raise BadRow(*_TOO_WIDE)
    for key, value in nested.items() if type(nested) is dict else enumerate(nested):
        if type(value) in _NESTED:
            _flatten(value, f"{prefix}{key}."[: MAX_NAME_LENGTH + 1], depth + 1, flat)
        else:
            flat[f"{prefix}{key}"] = value
