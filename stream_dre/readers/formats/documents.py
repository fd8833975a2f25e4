"""The rows in a JSON document, each as one level of keys."""

import re
from collections.abc import Sequence
from typing import Any

from stream_dre.readers.batch import BadRow
from stream_dre.readers.cells.numbers import is_number
from stream_dre.readers.cells.rows import NO_NUMBERS, TOO_WIDE
from stream_dre.readers.cells.series import stream_name
from stream_dre.readers.limits import (
    MAX_COLUMNS,
    MAX_DEPTH,
    MAX_DOCUMENT_BYTES,
    MAX_LINE_BYTES,
    MAX_NAME_LENGTH,
)

Record = dict[str, Any]

TOO_DEEP = "too_deep", f"nested more than {MAX_DEPTH} levels deep"
ENVELOPES = ("data", "rows", "records", "metrics", "readings", "items", "results", "values")
NESTED = frozenset([dict, list])
# So many characters at the start of some JSON show its shape.
START_LENGTH = 4096

# An envelope's text is copied into each of its rows.
_MOST_ENVELOPE_TEXTS = 16
_WRAPS_ROWS = re.compile(
    rf'\s*\{{(?:\s*"[^"]*"|.*?"(?:result|{"|".join(ENVELOPES)})")\s*:\s*\[', re.DOTALL
)


def size_limit(text: str, start: int = 0) -> int:
    """How long the line or value that starts here may be."""
    wraps_rows = _WRAPS_ROWS.match(text, start, start + START_LENGTH)
    return MAX_DOCUMENT_BYTES if wraps_rows else MAX_LINE_BYTES


def series_name(measurement: Any, tags: Record) -> str:
    """The stream of a measurement with these tags, spelt as InfluxDB spells a series."""
    pairs = (f"{key}={value}" for key, value in sorted(tags.items()))
    return stream_name(",".join([str(measurement), *pairs]))


def rows_in(document: Any) -> Sequence[Any]:
    """The rows of a list, of an envelope around one, or of an object of columns."""
    if type(document) is list:
        return document if not document or type(document[0]) in NESTED else [document]
    if type(document) is dict and list in map(type, document.values()):
        lists = {key: value for key, value in document.items() if type(value) is list and value}
        for key, rows in lists.items():
            if type(rows[0]) is dict and (key in ENVELOPES or len(document) == 1):
                about = {name: text for name, text in document.items() if type(text) is str}
                about = about if len(about) <= _MOST_ENVELOPE_TEXTS else {}
                return [about | row if type(row) is dict else row for row in rows]
        if len(lists) == len(document) > 1 and len(set(map(len, lists.values()))) == 1:
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return [document]


def flat_record(row: Any, stream_column: str | None) -> tuple[Record, str | None]:
    """A row as one level of keys, and the series that it names if it is one of Telegraf's."""
    series = None
    if type(row) is list:
        row = {f"column {number}": cell for number, cell in enumerate(row, start=1)}
    elif type(row) is str and not is_number(row):
        raise BadRow(*NO_NUMBERS)
    elif type(row) is not dict:
        row = {"value": row}
    elif type(row.get("fields")) is dict and type(row.get("tags")) is dict and "name" in row:
        series = series_name(row["name"], row["tags"])
        tags = {key: tag for key, tag in row["tags"].items() if key == stream_column}
        row = {"timestamp": row.get("timestamp"), **tags, **row["fields"]}
    if not NESTED.isdisjoint(map(type, row.values())):
        nested, row = row, {}
        _flatten(nested, "", 1, row)
    if not row:
        raise BadRow(*NO_NUMBERS)
    if len(row) > MAX_COLUMNS:
        raise BadRow(*TOO_WIDE)
    if max(map(len, row)) > MAX_NAME_LENGTH:
        raise BadRow("malformed", f"a key has more than {MAX_NAME_LENGTH} characters")
    return row, series


def _flatten(nested: Any, prefix: str, depth: int, flat: Record) -> None:
    if depth > MAX_DEPTH:
        raise BadRow(*TOO_DEEP)
    if len(nested) + len(flat) > MAX_COLUMNS:
        raise BadRow(*TOO_WIDE)
    for key, value in nested.items() if type(nested) is dict else enumerate(nested):
        if type(value) in NESTED:
            _flatten(value, f"{prefix}{key}."[: MAX_NAME_LENGTH + 1], depth + 1, flat)
        else:
            flat[f"{prefix}{key}"] = value
