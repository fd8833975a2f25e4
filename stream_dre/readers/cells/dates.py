"""Dates and times of day that are written as text.

The patterns here only tell a date from other text, and part it from its time of day. A library
reads each different date once, since dateutil takes longer for a cell than all else for a row.
"""

import functools
import math
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from dateutil import parser

EPOCH = datetime(1970, 1, 1)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY_AND_MONTH = rf"(?:[a-z]{{3,9}},? )?(?:\d\d?[- /]?{_MONTH}[- /,]*|{_MONTH} +\d\d?,? )"
_NUMERIC_DATE = r"\d{1,4}(?P<mark>[-/.])\d\d?(?P=mark)(?:\d{4}|\d\d?)|\d\d? \d\d? (?:19|20)\d\d"
_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_HOUR_ALONE = r"(?:[01]\d|2[0-4]|\d\d? ?[ap]m)$"
_ZONE = r"(?: ?(?:z|[a-z]{2,5}|[-+]\d\d?(?::?\d\d)?)){0,2}"
# A web server's log has a colon after the year.
_BEFORE_CLOCK = r"(?:,? +|[T_]|(?<=\d{4}):)"

_DATE_THEN_CLOCK = re.compile(
    rf"(?P<date>{_NUMERIC_DATE}|{_DAY_AND_MONTH}\d\d(?:\d\d)?)"
    rf"(?:{_BEFORE_CLOCK}(?P<clock>{_CLOCK}|{_HOUR_ALONE})(?P<zone>{_ZONE}))?",
    re.IGNORECASE,
)
# As in "Wed Jan 31 15:04:05 2024", "2024-01" and "20240131T150405Z".
_OTHER_DATE = re.compile(
    rf"{_DAY_AND_MONTH}{_CLOCK}{_ZONE} \d{{4}}|\d{{4}}-\d\d|\d{{8}}T\d{{4,6}}(?:\.\d+)?{_ZONE}",
    re.IGNORECASE,
)
_CLOCK_ALONE = re.compile(rf"(?=\d\d?(?::|\.\d\d\.)){_CLOCK}", re.IGNORECASE)
_CLOCK_FIELDS = re.compile(r"(\d+)(?:[:.](\d\d))?(?:[:.](.*\d))? ?([ap]m)?", re.IGNORECASE)
_NUMERIC_DATE_ALONE = re.compile(_NUMERIC_DATE)
# With points between its numbers, a date has its day first wherever it is written.
_AMBIGUOUS_DATE = re.compile(r"\d\d?[-/ ]\d\d?[-/ ]\d+")


class DateParts(NamedTuple):
    """If a form cannot be parted, all of it is in `date`."""

    date: str
    clock: str | None = None
    zone: str | None = None


def split_date(text: str) -> DateParts | None:
    """None if the text is no date.

    >>> split_date("04/07/16 00")
    DateParts(date='04/07/16', clock='00', zone='')
    """
    if match := _DATE_THEN_CLOCK.fullmatch(text):
        return DateParts(*match.group("date", "clock", "zone"))
    return DateParts(text) if _OTHER_DATE.fullmatch(text) else None


def is_date(cell: Any) -> bool:
    """Whether the cell is a calendar date, with or without a time of day."""
    return isinstance(cell, str) and split_date(cell.strip()) is not None


def is_clock(cell: Any) -> bool:
    """Whether the cell is a time of day and no more."""
    return isinstance(cell, str) and _CLOCK_ALONE.fullmatch(cell.strip()) is not None


def is_ambiguous(date: str) -> bool:
    """Whether the date's form allows either its day or its month to come first."""
    return _AMBIGUOUS_DATE.fullmatch(date) is not None


def likelier_order(dates: Sequence[str]) -> str | None:
    """The order that reads more of the dates, or else leaves smaller gaps. None for a tie.

    >>> likelier_order(["04/07/16", "05/07/16"]), likelier_order(["04/07/16"])
    ('dmy', None)
    """

    def faults(order: str) -> tuple[int, int]:
        days = [moment.toordinal() for date in dates if (moment := read_date(date, order))]
        return len(dates) - len(days), max((abs(b - a) for a, b in pairwise(days)), default=0)

    return None if faults("dmy") == faults("mdy") else min("dmy", "mdy", key=faults)


@functools.lru_cache(maxsize=1024)
def read_date(date: str, order: str | None) -> datetime | None:
    """The `date` of some `DateParts`, or None if there is no such day."""
    try:
        if not _NUMERIC_DATE_ALONE.fullmatch(date):
            moment = parser.parse(date, default=EPOCH, tzinfos=_stated_offset)
            moment.utcoffset()  # This refuses an offset of a day or more.
            return moment
        # Unlike dateutil, strptime does not swap the day and the month to make a date fit.
        fields = re.split(r"\D", date)
        order = "ymd" if len(fields[0]) > 2 else order or "dmy"
        codes = {"d": "%d", "m": "%m", "y": "%Y" if len(fields[order.index("y")]) > 2 else "%y"}
        return datetime.strptime(" ".join(fields), " ".join(codes[field] for field in order))
    except (ValueError, OverflowError):
        return None


def seconds_of_day(clock: str) -> float:
    """NaN if no clock shows this. Loggers write a day's end as 24:00, which libraries refuse."""
    hour, minute, second, half = _CLOCK_FIELDS.findall(clock)[0]
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    minutes, seconds = int(minute or 0), float(second.replace(",", ".") or 0)
    if hours > 24 or minutes > 59 or seconds >= 61:
        return math.nan
    return 3600 * hours + 60 * minutes + seconds


@functools.lru_cache(maxsize=256)
def zone_offset(zone: str) -> float | None:
    """Seconds ahead of UTC. None for a name such as CST, which several zones share.

    >>> zone_offset("GMT+01:00"), zone_offset("UTC"), zone_offset("CST")
    (3600.0, 0.0, None)
    """
    # dateutil would take GMT+1 as POSIX does, for an hour behind.
    zone = re.sub(r"[A-Z]+ ?(?=[-+])", "", zone.upper())
    try:
        offset = parser.parse(f"00:00 {zone}", tzinfos=_stated_offset).utcoffset()
    except (ValueError, OverflowError):
        return math.nan
    return None if offset is None else offset.total_seconds()


def _stated_offset(name: str | None, offset: int | None) -> int | None:
    """Keeps dateutil from warning of unknown names, and from using this machine's zone."""
    return offset
