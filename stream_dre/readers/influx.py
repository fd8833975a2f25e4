"""InfluxDB line protocol, which Telegraf writes. Each series is a stream."""

import re
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from stream_dre.readers.batch import BadRow, Parsed
from stream_dre.readers.interpreter import Interpreter
from stream_dre.readers.json_text import load_each
from stream_dre.readers.records import read_records, series_name

_LINE = re.compile(rb'(?:[^\s,=\\#"]|\\.)++(?:,(?:[^\s,=\\]|\\.)++=(?:[^\s,\\]|\\.)++)*+ \S+=')


def is_line_protocol(line: bytes) -> bool:
    if not _LINE.match(line[:1024]):
        return False
    try:
        _load(line)
    except BadRow:
        return False
    return True


def _load(line: bytes) -> Any:
    try:
        point = parse_line(line.decode().strip())
    except (LineFormatError, UnicodeDecodeError) as error:
        raise BadRow("malformed", f"not line protocol: {error}") from None
    if point is None:
        raise BadRow("malformed", "not line protocol: a comment must start its line")
    return point


class LineProtocolReader:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def read(self, block: bytes, first_line: int, out: Parsed, final: bool) -> None:
        points, lines = load_each(block.split(b"\n")[:-1], first_line, out, _load)
        records, streams, names = [], [], {}
        stream_tag = self._interpreter.options.stream_column
        for point in points:
            record = point["fields"]
            if stream_tag in point["tags"]:
                record[stream_tag] = point["tags"][stream_tag]
            record["time"] = point["time"]
            records.append(record)
            series = point["measurement"], *point["tags"].items()
            if series not in names:
                names[series] = series_name(point["measurement"], point["tags"])
            streams.append(names[series])
        if records:
            # The parser lists fields backwards, and the first record sets the order of columns.
            records[0] = dict(reversed(records[0].items()))
        read_records(records, lines, streams, self._interpreter, out)
