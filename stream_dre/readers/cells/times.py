"""Times, in the forms that loggers and spreadsheets write, as epoch seconds."""

import contextlib
import functools
import math
import operator
import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import repeat
from typing import Any

import numpy as np

from stream_dre._durations import FIRST_EPOCH
from stream_dre.readers.aligned_times import read_aligned
from stream_dre.readers.batch import Floats
from stream_dre.readers.cells.numbers import is_blank, plain_numbers
from stream_dre.readers.options import TIME_UNITS_A_SECOND

EPOCH = datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=UTC)
LAST_EPOCH = 1e11
# Seconds, milli-, micro- and nanoseconds since 1970 do not overlap until the year 5138.
SCALE_LIMITS, SCALES = (1e11, 1e14, 1e17, 1e20), (1.0, 1e3, 1e6, 1e9, math.nan)
_DAY = 86400.0
_SPREADSHEET_EPOCH = 25569
_LONGEST_TIME = 64

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_NUMERIC_DATE = r"(\d{1,4})([-/.])(\d{1,2})\2(\d{4}|\d\d?)"
_CLOCK = r"(\d\d?)[:.](\d\d)(?:[:.](\d\d)([.,]\d+)?)? ?([ap]m)?"
_ZONE = r"(?: ?(?:z|[a-z]{2,5}|[-+]\d\d?(?::?\d\d)?)){0,2}"
_NAMED_DATE = rf"(?:[a-z]{{3,9}},? )?(?:\d\d?[- /]?{_MONTH}[- /,]*|{_MONTH} +\d\d?,? )"
_DATE = re.compile(
    rf"(?:{_NUMERIC_DATE}|{_NAMED_DATE}\d\d(?:\d\d)?)(?:(?:,? +|[T_:]){_CLOCK}{_ZONE})?"
    rf"|{_NAMED_DATE}{_CLOCK}{_ZONE} \d{{4}}|\d{{4}}-\d\d|\d{{8}}T\d{{4,6}}(?:\.\d+)?{_ZONE}",
    re.IGNORECASE,
)
_CLOCK_ALONE = re.compile(rf"(?=\d\d?(?::|\.\d\d\.)){_CLOCK}", re.IGNORECASE)
_DATE_AND_CLOCK = re.compile(rf"(.*?\d)(?:,? +|[T_]){_CLOCK}", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r" *-?\d+,\d+(?:[eE][-+]?\d+)? *")
_DATE_PARTS = re.compile(_NUMERIC_DATE)
_ZONE_IN_NAME = re.compile(r"(?<![a-z])(?:gmt|utc) ?(?:([-+])(\d\d?):?(\d\d)?)?(?![a-z])", re.I)


def is_date(cell: Any) -> bool:
    """Whether the cell is a calendar date, with or without a time of day."""
    return isinstance(cell, str) and _DATE.fullmatch(cell.strip()) is not None


def is_clock(cell: Any) -> bool:
    """Whether the cell is a time of day and no more."""
    return isinstance(cell, str) and _CLOCK_ALONE.fullmatch(cell.strip()) is not None


class TimeReader:
    """Reads one time column, piece by piece. A time with no zone is read as UTC.

    Dates like 10/02/13 are read in `order`. Without one, they have no time until the dates
    themselves settle the order, and `doubtful` keeps an example.

    >>> TimeReader("time", None).read(["1970-01-02T01:00+01:00", "2 Jan 1970", 1.7e12]).tolist()
    [86400.0, 86400.0, 1700000000.0]
    """

    def __init__(self, name: str, order: str | None, unit: str | None = None) -> None:
        self.order = order
        self._unit = unit
        self.doubtful: str | None = None
        self._name = name
        self._counts_days: bool | None = None
        self._offset = 0.0
        zone = _ZONE_IN_NAME.search(name)
        self.zoned = zone is not None
        if zone and zone[1]:
            self._offset = int(zone[1] + "1") * (3600.0 * int(zone[2]) + 60 * int(zone[3] or 0))

    @property
    def is_plain(self) -> bool:
        """Whether neither the column's name nor an option changes what its cells mean."""
        return not (_ZONE_IN_NAME.search(self._name) or self._counts_days or self._unit)

    def read(self, cells: Any) -> Floats:
        """Epoch seconds, with NaN for a cell that is blank or not a time.

        The cells are a list, or an array of numbers or of equally long bytes.
        """
        if isinstance(cells, np.ndarray):
            if cells.dtype.kind == "f":
                return self._read_numbers(cells)
            with contextlib.suppress(ValueError, TypeError):
                return read_aligned(cells, self._read_iso)
            cells = [cell.decode(errors="replace") for cell in cells.tolist()]
        if type(cells[0]) is str and cells[0][4:5] == "-":
            with contextlib.suppress(ValueError, TypeError):
                return self._read_iso(cells)
        has_commas = any(_DECIMAL_COMMA.fullmatch(str(cell)) for cell in (*cells[:2], cells[-1]))
        numbers = [str(cell).replace(",", ".") for cell in cells] if has_commas else cells
        times = self._read_numbers(plain_numbers(numbers))
        if math.isnan(times.min()):
            rows = [
                row
                for row in np.flatnonzero(np.isnan(times)).tolist()
                if isinstance(cells[row], str) and len(cells[row]) <= _LONGEST_TIME
            ]
            times[rows] = self._read_texts([cells[row].strip() for row in rows])
        return times

    def _read_iso(self, cells: Sequence[str]) -> Floats:
        moments = list(map(datetime.fromisoformat, cells))
        zoned = moments[0].tzinfo is not None
        epoch = UTC_EPOCH if zoned else EPOCH + timedelta(seconds=self._offset)
        spans = map(timedelta.total_seconds, map(operator.sub, moments, repeat(epoch)))
        times = np.fromiter(spans, float, len(moments))
        self.zoned |= zoned
        return times

    def _read_numbers(self, numbers: Floats) -> Floats:
        if self._unit is not None:
            self.zoned = True
            with np.errstate(over="ignore"):
                times = numbers / TIME_UNITS_A_SECOND[self._unit]
            return np.where(np.abs(times) < LAST_EPOCH, times, np.nan)
        if self._counts_days is None:
            first = next((number for number in numbers.tolist() if number == number), None)
            if first is None:
                return numbers
            named_as_date = "date" in self._name.lower() or "stamp" in self._name.lower()
            is_recent = _SPREADSHEET_EPOCH < first < 80_000
            self._counts_days = is_recent and (named_as_date or _are_parts_of_days(numbers))
            self.zoned |= first >= FIRST_EPOCH and not is_compact_date(first)
        if self._counts_days:
            numbers = np.where(np.abs(numbers) < 1e6, numbers, np.nan)
            return np.round((numbers - _SPREADSHEET_EPOCH) * _DAY, 3) - self._offset
        if numbers.min() > 2.1e7 and numbers.max() < LAST_EPOCH:
            return numbers
        times = numbers / np.array(SCALES)[np.searchsorted(SCALE_LIMITS, abs(numbers), "right")]
        times[times < -2e9] = np.nan
        if not self.zoned:
            for row in np.flatnonzero(is_compact_date(numbers)):
                digits = f"{numbers[row]:.0f}"
                with contextlib.suppress(ValueError):
                    times[row] = self._read_iso([f"{digits[:8]}T{digits[8:] or '00'}"])[0]
        return times

    def _read_texts(self, texts: list[str]) -> list[float]:
        pieces = [_DATE_AND_CLOCK.fullmatch(text) for text in texts]
        dates = [piece[1] if piece else text for piece, text in zip(pieces, texts, strict=True)]
        distinct = dict.fromkeys(dates)
        if self.order is None:
            self._settle_order([date for date in distinct if _needs_order(date)])
        days = {date: self._read_date(date) for date in distinct}
        return [
            days[date] + _seconds(*piece.groups()[1:]) if piece else days[date]
            for date, piece in zip(dates, pieces, strict=True)
        ]

    def _read_date(self, text: str) -> float:
        if self.order is None and _needs_order(text):
            return math.nan
        moment = _moment(text, self.order)
        if moment is None:
            return math.nan
        if moment.tzinfo is None:
            return (moment - EPOCH).total_seconds() - self._offset
        self.zoned = True
        return moment.timestamp()

    def _settle_order(self, dates: list[str]) -> None:
        """Choose the order that reads more of the dates, or else leaves smaller gaps."""
        if not dates:
            return
        if self.doubtful is not None:
            dates = [self.doubtful, *dates]
        faults = {}
        for order in ("dmy", "mdy"):
            days = [moment.toordinal() for date in dates if (moment := _moment(date, order))]
            faults[order] = len(dates) - len(days), np.abs(np.diff(days)).max(initial=0)
        if faults["dmy"] == faults["mdy"]:
            if not faults["dmy"][0]:
                self.doubtful = dates[0]
        else:
            self.order = min(faults, key=faults.__getitem__)

    def is_fault(self, cell: Any) -> bool:
        """Whether a cell that gave no time should have given one."""
        waiting = self.order is None and self.doubtful is not None and is_date(cell)
        return not (waiting or is_blank(cell))


def _are_parts_of_days(numbers: Floats) -> bool:
    """True for 45322.0416667 and its like: long fractions that come to whole seconds of a day."""
    numbers = numbers[np.abs(numbers) < 1e6]
    seconds = numbers * _DAY
    is_long = (numbers.round(3) != numbers).sum() >= 3
    return bool(is_long and (np.abs(seconds - seconds.round()) < 0.02).all())


def is_compact_date(number: Any) -> Any:
    """True for numbers like 20240131 and 20240131235959."""
    return ((number > 1.9e7) & (number < 2.1e7)) | ((number > 1.9e13) & (number < 2.1e13))


def _needs_order(text: str) -> bool:
    parts = _DATE_PARTS.match(text)
    return parts is not None and len(parts[1]) < 3 and parts[2] != "."


def _seconds(hour: str, minute: str, second: str, fraction: str, half: str) -> float:
    hours = int(hour) % 12 + 12 * (half[0] in "pP") if half else int(hour)
    if hours > 24 or minute > "59" or (second or "") > "60":
        return math.nan
    seconds = hours * 3600 + int(minute) * 60 + int(second or 0)
    return seconds + float("." + fraction[1:]) if fraction else seconds


@functools.lru_cache(maxsize=1024)
def _moment(text: str, order: str | None) -> datetime | None:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    if not is_date(text):
        return None
    from dateutil import parser

    if parts := _DATE_PARTS.match(text):
        order = "ymd" if len(parts[1]) > 2 else order or "dmy"
        year, month, day = (int(parts[(1, 3, 4)[order.index(field)]]) for field in "ymd")
        year += 0 if year > 99 else 2000 if year < 70 else 1900
        if month > 12:
            return None
        text = f"{year:04}-{month:02}-{day:02}{text[parts.end() :]}"
    # A zone such as CET is no offset that dateutil knows: those times count as having no zone.
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError, OverflowError):
        moment = parser.parse(text, default=EPOCH, tzinfos=_known_offset)
        moment.utcoffset()
        return moment
    return None


def _known_offset(_: str | None, offset: int | None) -> int | None:
    return offset
