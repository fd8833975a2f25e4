"""Reading a row quickly, the way that an earlier row with the same keys was read.

A plan holds only what the interpreter decided. It gives up on any cell that calls for a decision.
"""

import bisect
import functools
import math
from array import array
from collections.abc import Callable, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from stream_dre.readers.batch import Batch, Extras
from stream_dre.readers.cells.interpreter import Interpreter
from stream_dre.readers.cells.local_times import one_from_local
from stream_dre.readers.cells.memory import Columns
from stream_dre.readers.cells.missing_codes import Codes, codes_for
from stream_dre.readers.cells.numbers import SWITCHES
from stream_dre.readers.cells.series import stream_name
from stream_dre.readers.cells.table import Table
from stream_dre.readers.cells.times import EPOCH, SCALE_LIMITS, SCALES, UTC_EPOCH, is_compact_date
from stream_dre.readers.cells.values import as_text
from stream_dre.readers.options import ReadOptions


class Row(NamedTuple):
    """One row of a `Batch`. Its time is NaN if it has none."""

    stream: str
    names: tuple[str, ...]
    values: Sequence[float]
    time: float
    extras: Extras | None = None
    units: dict[str, str] | None = None


class Plan(NamedTuple):
    options: ReadOptions
    keys: tuple[str, ...]
    names: tuple[str, ...]
    # The keys of the names, which differ only in how the target is spelt.
    channels: tuple[str, ...]
    readings: Callable[[dict[str, Any]], Sequence[Any]]
    texts: tuple[str, ...]
    time: str | None
    stream: str | None
    codes: Codes

    def read(self, record: dict[str, Any], stream: str | None, known: Columns) -> Row | None:
        options, _, names, channels, readings, texts, time_key, stream_key, codes = self
        cells = readings(record)
        try:
            values = array("d", cells)
        except TypeError:
            try:
                values = array("d", map(_number, cells))
            except (TypeError, KeyError, OverflowError):
                return None
        # With NaN first, min() gives NaN, which also leads to the closer look.
        is_low = values and not min(values) > codes.ceiling
        if is_low and any(map(codes.concern, values, map(known.__getitem__, channels))):
            return None
        if math.inf in values or (is_low and -math.inf in values):
            return None
        extras: Extras = {}
        for key in texts:
            if (cell := record[key]) is not None:
                if type(cell) is not str or (word := _word(cell)) is None:
                    return None
                extras[key] = word
        time = math.nan if time_key is None else _plain_time(record[time_key], options.timezone)
        if stream_key is not None:
            stream = stream_name(record[stream_key])
        if time is None or not stream:
            return None
        return Row(stream, names, values, time, extras or None)


def _plain_time(cell: Any, zone: str | None) -> float | None:
    """A time in ISO 8601 or as a number, read quickly. None if it needs a `TimeReader`."""
    if type(cell) is str:
        try:
            moment = datetime.fromisoformat(cell if cell[4:5] == "-" else "")
        except ValueError:
            return None
        if moment.tzinfo is not None:
            return (moment - UTC_EPOCH).total_seconds()
        time = (moment - EPOCH).total_seconds()
        return one_from_local(time, zone) if zone else time
    if type(cell) in (int, float) and 0 <= cell < SCALE_LIMITS[-1] and not is_compact_date(cell):
        return cell / SCALES[bisect.bisect(SCALE_LIMITS, cell)]
    return math.nan if cell is None else None


def _number(cell: Any) -> Any:
    return SWITCHES[cell.lower()] if type(cell) is str else math.nan if cell is None else cell


@functools.lru_cache(maxsize=1024)
def _word(cell: str) -> str | None:
    """The text of a cell that is surely text."""
    is_word = cell[:1].isalpha() and cell.strip().lower() not in (*SWITCHES, "inf", "infinity")
    return as_text(cell) if is_word else None


def plan_of(table: Table, batch: Batch, interpreter: Interpreter, known: Columns) -> Plan | None:
    """The plan for rows like this one, which was read with no fault. None if it is not simple."""
    roles = interpreter.roles[table.names]
    if batch.units or roles.calendar or roles.tag is not None or roles.unit is not None:
        return None
    if len(roles.time) > 1 or (roles.time and not interpreter.clocks.reader(table, roles).is_plain):
        return None
    wanted = [name for index, name in enumerate(table.names) if index not in roles.left_out]
    channels = tuple(name for name in wanted if known[name].unit is not None)
    if not wanted or not all(known[name].has_readings for name in channels):
        return None
    texts = tuple(name for name in wanted if known[name].unit is None)
    time, stream = (table.names[at[0]] if at else None for at in (roles.time, roles.stream))
    return _shared_plan(
        interpreter.options, table.names, batch.names, channels, texts, time, stream
    )


@functools.lru_cache(maxsize=1024)
def _shared_plan(
    options: ReadOptions,
    keys: tuple[str, ...],
    names: tuple[str, ...],
    channels: tuple[str, ...],
    texts: tuple[str, ...],
    time: str | None,
    stream: str | None,
) -> Plan:
    """Streams with rows of one shape share a plan."""

    def few_readings(record: dict[str, Any]) -> list[Any]:
        return [record[key] for key in channels]

    readings = itemgetter(*channels) if len(channels) > 1 else few_readings
    return Plan(
        options, keys, names, channels, readings, texts, time, stream, codes_for(options.missing)
    )
