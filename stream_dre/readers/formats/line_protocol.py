"""InfluxDB line protocol, which Telegraf writes. Each series is a stream."""

import functools
import re
from itertools import takewhile
from operator import methodcaller
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from stream_dre.readers.batch import BadRow, Parsed
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.formats.documents import Record, series_name
from stream_dre.readers.formats.json_text import load_each
from stream_dre.readers.formats.records import read_records

_LINE = re.compile(
    r'(?:[^\s,\\#"{[]|\\.)(?:[^\s,\\]|\\.)*+(?:,(?:[^\s,=\\]|\\.)++=(?:[^\s,\\]|\\.)++)*+'
    r" (?:[^\s=\\]|\\.)++=",
    re.ASCII,
)
# The parser refuses numbers under 2.2e-308, but takes them as text.
_SUBNORMAL = re.compile(r"=(-?[\d.]+[eE]-3\d\d|-?0\.0{300}\d+)(?=[,\s]|$)")
# A pipe gives less than this at a time, and its rows must not wait.
_LARGE_BLOCK = 1 << 17


def point_in(line: str) -> Any:
    """None if the line is not line protocol."""
    try:
        return load_point(line) if _LINE.match(line) else None
    except BadRow:
        return None


def load_point(line: str) -> Any:
    try:
        point = parse_line(line.strip())
    except (LineFormatError, ValueError) as error:
        if (quoted := _SUBNORMAL.sub(r'="\1"', line)) != line:
            return load_point(quoted)
        raise BadRow("malformed", f"not line protocol: {error}") from None
    if point is None:
        raise BadRow("malformed", "not line protocol: a comment must start its line")
    return point


def record_of(point: Any, stream_tag: str | None, in_order: bool = True) -> tuple[Record, str]:
    """A point's fields and time, and its series."""
    # The parser lists them backwards, which matters in the record that sets the order of columns.
    record = dict(reversed(point["fields"].items())) if in_order else point["fields"]
    if stream_tag in point["tags"]:
        record[stream_tag] = point["tags"][stream_tag]
    record["time"] = point["time"]
    return record, _series(point["measurement"], *point["tags"].items())


@functools.lru_cache(maxsize=4096)
def _series(measurement: str, *tags: tuple[str, str]) -> str:
    return series_name(measurement, dict(tags))


class LineProtocolReader:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._held: list[str] = []

    def read(self, lines: list[str], first_line: int, out: Parsed, final: bool) -> None:
        lines, first_line = self._held + lines, first_line - len(self._held)
        self._held = []
        if self._interpreter.whole and not final and sum(map(len, lines)) > _LARGE_BLOCK:
            # The next block may have more fields for the rows of the last time.
            stamp = lines[-1].rpartition(" ")[2]
            count = sum(1 for _ in takewhile(methodcaller("endswith", stamp), reversed(lines)))
            if count < len(lines):
                lines, self._held = lines[:-count], lines[-count:]
        points, numbers = load_each(lines, first_line, out, load_point)
        stream_tag = self._interpreter.options.stream_column
        rows = [record_of(point, stream_tag, point is points[0]) for point in points]
        records, streams = [record for record, _ in rows], [series for _, series in rows]
        read_records(records, numbers, streams, self._interpreter, out)
