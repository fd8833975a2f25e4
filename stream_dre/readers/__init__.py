"""From files, request bodies and messages to batches of readings.

Every format is cut into tables of raw cells, and one `Interpreter` gives the cells their meaning.

>>> parsed = parse(b"time;flow;state\\n2024-05-01 08:00;12,5;ok\\n2024-05-01 08:01;-9999;ok\\n")
>>> (batch,) = parsed.batches
>>> batch.names, batch.values.tolist(), dict(parsed.blanked)
(('flow',), [[12.5], [nan]], {('missing_code', 'flow'): 1})
"""

from stream_dre.readers.batch import BLANK_REASONS, REJECT_REASONS, Batch, InputError, Parsed
from stream_dre.readers.cells.units import in_units
from stream_dre.readers.files import FileReader, read_file, read_table
from stream_dre.readers.limits import (
    MAX_CHANNELS,
    MAX_DEPTH,
    MAX_LINE_BYTES,
    MAX_NAME_LENGTH,
    MAX_STREAM_NAME_LENGTH,
)
from stream_dre.readers.line_reader import FORMATS, LineReader
from stream_dre.readers.messages import MessageReader, parse
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.stacking import Row, stack

__all__ = [
    "BLANK_REASONS",
    "FORMATS",
    "MAX_CHANNELS",
    "MAX_DEPTH",
    "MAX_LINE_BYTES",
    "MAX_NAME_LENGTH",
    "MAX_STREAM_NAME_LENGTH",
    "REJECT_REASONS",
    "Batch",
    "FileReader",
    "InputError",
    "LineReader",
    "MessageReader",
    "Parsed",
    "ReadOptions",
    "Row",
    "in_units",
    "parse",
    "read_file",
    "read_table",
    "stack",
]
