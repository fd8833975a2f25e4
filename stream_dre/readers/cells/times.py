"""A column of times, in the forms that loggers and spreadsheets write, as epoch seconds."""

import contextlib
import math
import operator
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dre._durations import DAY, FIRST_EPOCH
from stream_dre._numerics.records import Floats
from stream_dre.readers.cells import dates
from stream_dre.readers.cells.numbers import is_blank, plain_numbers
from stream_dre.readers.options import TIME_UNITS_A_SECOND, ReadOptions

UTC_EPOCH = dates.EPOCH.replace(tzinfo=UTC)
LAST_EPOCH = 1e11
# Seconds, milli-, micro- and nanoseconds since 1970 do not overlap until the year 5138.
_SCALE_LIMITS = np.array([1e11, 1e14, 1e17, 1e20])
_SCALES = np.array([1.0, 1e3, 1e6, 1e9, math.nan])
_EARLIEST_TIME = -2e9  # in 1906
# A spreadsheet counts days from 1900. These are its 1970, and days in 2119 and 4637.
_SPREADSHEET_EPOCH, _LAST_LIKELY_DAY, _LAST_DAY = 25_569, 80_000, 1e6
_LONGEST_TIME = 64

_DECIMAL_COMMA = re.compile(r" *-?\d+,\d+(?:[eE][-+]?\d+)? *")
_ZONE_IN_NAME = re.compile(r"(?<![a-z])(?:gmt|utc) ?(?:[-+]\d\d?:?(?:\d\d)?)?(?![a-z])", re.I)


class Times(NamedTuple):
    """NaN is a cell that is blank or no time. A time that `is_local` is given as if in UTC."""

    seconds: Floats
    is_local: NDArray[np.bool_]


class TimeReader:
    """Reads one time column, piece by piece.

    Dates like 10/02/13 are read in `order`. Without one, they have no time until the dates
    themselves settle the order, and `doubtful` keeps an example. `zoned` says that some time has
    been known in UTC.

    >>> reader = TimeReader("time", ReadOptions())
    >>> reader.read(["1970-01-02T01:00+01:00", "2 Jan 1970", 1.7e12]).seconds.tolist()
    [86400.0, 86400.0, 1700000000.0]
    """

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.order = options.date_order
        self.doubtful: str | None = None
        self.zoned = False
        self._name, self._options = name, options
        self._counts_days: bool | None = None
        zone = _ZONE_IN_NAME.search(name)
        self._offset = dates.zone_offset(zone[0].rstrip(":")) if zone else None

    def read(self, cells: list[Any]) -> Times:
        seconds, is_local = self._read_cells(cells)
        if self._offset is not None:
            seconds[is_local] -= self._offset
            is_local[:] = False
        self.zoned = self.zoned or bool(np.isfinite(seconds[~is_local]).any())
        return Times(seconds, is_local)

    def is_fault(self, cell: Any) -> bool:
        """Whether a cell that gave no time should have given one."""
        waiting = self.order is None and self.doubtful is not None and dates.is_date(cell)
        return not (waiting or is_blank(cell))

    def _read_cells(self, cells: list[Any]) -> Times:
        if time_format := self._options.time_format:
            times = _from_datetimes([in_format(cell, time_format) for cell in cells])
            # A sender's own count of seconds, as line protocol has it, is in no format.
            if rows := [row for row in _unread(times) if isinstance(cells[row], int | float)]:
                counts = plain_numbers([cells[row] for row in rows])
                times.seconds[rows], times.is_local[rows] = self._read_numbers(counts)
            return times
        if type(cells[0]) is str and cells[0][4:5] == "-":
            with contextlib.suppress(ValueError, TypeError):
                return _read_iso(cells)
        has_commas = any(_DECIMAL_COMMA.fullmatch(str(cell)) for cell in (*cells[:2], cells[-1]))
        numbers = [str(cell).replace(",", ".") for cell in cells] if has_commas else cells
        times = self._read_numbers(plain_numbers(numbers))
        if rows := [row for row in _unread(times) if _may_be_date(cells[row])]:
            texts = [cells[row].strip() for row in rows]
            times.seconds[rows], times.is_local[rows] = self._read_dates(texts)
        return times

    def _read_numbers(self, numbers: Floats) -> Times:
        if unit := self._options.time_unit:
            with np.errstate(over="ignore"):
                seconds = numbers / TIME_UNITS_A_SECOND[unit]
            seconds[abs(seconds) >= LAST_EPOCH] = np.nan
            return Times(seconds, np.zeros(len(seconds), bool))
        if numbers.min() >= FIRST_EPOCH and numbers.max() < LAST_EPOCH and not self._counts_days:
            return Times(numbers, np.zeros(len(numbers), bool))
        if self._counts_days is None:
            self._counts_days = _are_spreadsheet_days(self._name, numbers)
        if self._counts_days:
            days = np.where(abs(numbers) < _LAST_DAY, numbers - _SPREADSHEET_EPOCH, np.nan)
            return Times(np.round(days * DAY, 3), np.ones(len(days), bool))
        seconds = numbers / _SCALES[_SCALE_LIMITS.searchsorted(abs(numbers), "right")]
        seconds[seconds < _EARLIEST_TIME] = np.nan
        # Elapsed seconds are in no zone.
        times = Times(seconds, seconds < FIRST_EPOCH)
        for row in _may_be_compact_dates(numbers).nonzero()[0].tolist():
            digits = f"{numbers[row]:.0f}"
            with contextlib.suppress(ValueError):
                moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
                seconds[row], times.is_local[row] = _seconds_of(moment), True
        return times

    def _read_dates(self, texts: list[str]) -> Times:
        cells = list(map(dates.split_date, texts))
        distinct = dict.fromkeys(cell.date for cell in cells if cell)
        if self.order is None:
            self._settle_order(list(filter(dates.is_ambiguous, distinct)))
        moments = {
            date: dates.read_date(date, self.order)
            for date in distinct
            if self.order or not dates.is_ambiguous(date)
        }
        times = _from_datetimes([moments.get(cell.date) if cell else None for cell in cells])
        times.seconds[:] += [
            dates.seconds_of_day(cell.clock) if cell and cell.clock else 0.0 for cell in cells
        ]
        for row, cell in enumerate(cells):
            if cell and cell.zone and (offset := dates.zone_offset(cell.zone)) is not None:
                times.seconds[row] -= offset
                times.is_local[row] = False
        return times

    def _settle_order(self, ambiguous: list[str]) -> None:
        if ambiguous:
            seen = [self.doubtful, *ambiguous] if self.doubtful else ambiguous
            self.order = dates.likelier_order(seen)
            if self.order is None and all(dates.read_date(date, "dmy") for date in seen):
                self.doubtful = seen[0]


def in_format(cell: Any, time_format: str) -> datetime | None:
    """None if the cell is not written in this format of strptime's."""
    try:
        return datetime.strptime(str(cell).strip(), time_format)
    except ValueError:
        return None


def _read_iso(cells: Sequence[str]) -> Times:
    """Raises an error unless all are in ISO 8601, and either all or none have a zone."""
    moments = list(map(datetime.fromisoformat, cells))
    is_local = moments[0].tzinfo is None
    spans = map(operator.sub, moments, repeat(dates.EPOCH if is_local else UTC_EPOCH))
    seconds = np.fromiter(map(timedelta.total_seconds, spans), float, len(moments))
    return Times(seconds, np.full(len(moments), is_local))


def _from_datetimes(moments: list[datetime | None]) -> Times:
    seconds = {moment: _seconds_of(moment) if moment else math.nan for moment in set(moments)}
    return Times(
        np.array([seconds[moment] for moment in moments]),
        np.array([not (moment and moment.tzinfo) for moment in moments]),
    )


def _seconds_of(moment: datetime) -> float:
    return (moment - (UTC_EPOCH if moment.tzinfo else dates.EPOCH)).total_seconds()


def _unread(times: Times) -> list[int]:
    return np.isnan(times.seconds).nonzero()[0].tolist()


def _may_be_date(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) <= _LONGEST_TIME


def _may_be_compact_dates(numbers: Floats) -> NDArray[np.bool_]:
    """True for numbers like 20240131 and 20240131235959."""
    return (abs(numbers - 2e7) < 1e6) | (abs(numbers - 2e13) < 1e12)


def _are_spreadsheet_days(name: str, numbers: Floats) -> bool | None:
    """Whether the name says so, or long fractions come to whole seconds. None with no number."""
    first = next((number for number in numbers.tolist() if not math.isnan(number)), None)
    if first is None:
        return None
    if not _SPREADSHEET_EPOCH < first < _LAST_LIKELY_DAY:
        return False
    if "date" in name.lower() or "stamp" in name.lower():
        return True
    days = numbers[abs(numbers) < _LAST_DAY]
    are_long = (days.round(3) != days).sum() >= 3
    return bool(are_long and (abs(days * DAY - (days * DAY).round()) < 0.02).all())
