"""Known incidents, from the CSV that a ticket system exports or a spreadsheet saves."""

import os
import re
from typing import NamedTuple

import numpy as np

from stream_dre._durations import DAY
from stream_dre._numerics.records import Floats
from stream_dre._times import known
from stream_dre.backtest.sheets import Sheet, find_sheet
from stream_dre.readers import InputError, ReadOptions
from stream_dre.readers.cells import dates
from stream_dre.readers.cells.local_times import in_utc
from stream_dre.readers.cells.memory import Memory
from stream_dre.readers.cells.names import bare_name
from stream_dre.readers.cells.numbers import is_blank
from stream_dre.readers.cells.times import TimeReader
from stream_dre.readers.formats.decoding import Decoder
from stream_dre.readers.limits import MAX_DOCUMENT_BYTES
from stream_dre.report.words import counted

# A row takes the first of these columns that it fills. When a fault began is better than when its
# ticket was filed, and a ticket is often closed days after it was resolved.
_STARTS = "impactstart start started begin began from opened created createtime syscreated"
_ENDS = "impactend end ended to until mitigated resolved closed"
_ENDINGS = "", "at", "on", "time", "datetime", "timestamp", "date", "atdate"
_START_NAMES, _END_NAMES = (
    [word + ending for word in words.split() for ending in _ENDINGS] for words in (_STARTS, _ENDS)
)
_START_NAMES += "timestamp", "datetime", "time", "when", "date"
_TITLE_NAMES = "title", "summary", "shortdescription", "message", "description", "name", "notes"
_STREAM_NAME = re.compile(
    r"(affected|impacted|business)?(stream|service|component|host|instance|machine|device|asset)"
    r"(s|name)?|cmdbci|configurationitem|entity"
)
# A spreadsheet writes a long count of milliseconds like this, and loses hours by it.
_ROUNDED = re.compile(r"\d[.,]\d{1,7}E\+\d\d")
_LONGEST_TITLE = 200


class Ticket(NamedTuple):
    """A known incident. Times are seconds since 1970, and `line` is its place in the file."""

    start: float
    end: float | None
    streams: tuple[str, ...]
    title: str
    line: int


class Tickets(NamedTuple):
    """A file's tickets, what the user should know of its reading, and whether it gave zones."""

    tickets: list[Ticket]
    notes: list[str]
    zoned: bool


def read_tickets(path: str | os.PathLike[str], options: ReadOptions) -> Tickets:
    """Of the options, `timezone`, `date_order` and `encoding` apply."""
    with open(path, "rb") as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    try:
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(f"tickets may take {MAX_DOCUMENT_BYTES >> 20} MiB at most")
        return parse_tickets(Decoder(options.encoding).decode(data, final=True), options)
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


def parse_tickets(text: str, options: ReadOptions) -> Tickets:
    """
    >>> parse_tickets("Summary,Created\\nSlow,02/Jan/24 1:00 AM", ReadOptions()).tickets
    [Ticket(start=1704157200.0, end=None, streams=(), title='Slow', line=2)]
    """
    sheet = find_sheet(text.removeprefix("\ufeff"), _START_NAMES)
    if sheet is None:
        raise InputError(
            "no column says when each incident began: the file must be CSV, "
            "with a header such as start, end, stream"
        )
    start_columns, end_columns = sheet.columns(_START_NAMES), sheet.columns(_END_NAMES)
    cells = {column: _dated_cells(sheet, column) for column in start_columns + end_columns}
    order = _date_order([cell for own in cells.values() for cell in own], options.date_order)
    options = ReadOptions(date_order=order, timezone=options.timezone)
    starts, ends = (_Times(sheet, own, cells, options) for own in (start_columns, end_columns))
    is_read = np.isfinite(starts.seconds)
    if not is_read.any():
        example = f", such as {sheet.rows[0][start_columns[0]]!r:.40}" if sheet.rows else ""
        raise InputError(f"no ticket has a date in {sheet.names[start_columns[0]]!r}{example}")

    # A date with no time of day stands for all of that day.
    last = np.where(starts.is_day, starts.seconds + DAY, np.nan)
    stated = ends.seconds + DAY * ends.is_day
    last = np.where(stated >= starts.seconds, stated, last)
    has_bad_end = is_read & ends.is_filled & ~(stated >= starts.seconds)
    titles = sheet.columns(_TITLE_NAMES)
    named = [i for i, name in enumerate(sheet.names) if _STREAM_NAME.fullmatch(bare_name(name))]
    tickets = [
        Ticket(start, known(end), _names(row, named), _title(row, titles), line)
        for start, end, row, line in zip(
            starts.seconds.tolist(), last.tolist(), sheet.rows, sheet.lines, strict=True
        )
        if not np.isnan(start)
    ]
    sources = [f"Starts were read from {' or '.join(starts.used)}"]
    sources += [f"ends from {' or '.join(ends.used)}"] * bool(ends.used)
    notes = [", and ".join(sources) + "."]
    for rows, what in (
        (~is_read, "had no start that could be read, and did not count"),
        (has_bad_end, "had an end that is unreadable or before the start, which was ignored"),
        (starts.is_day, "had no time of day, so the whole day counts, and delays from midnight"),
    ):
        if lines := np.compress(rows, sheet.lines).tolist():
            notes.append(f"{tickets_at(lines)} {what}.")
    return Tickets(sorted(tickets, key=lambda ticket: ticket.start), notes, starts.zoned)


def tickets_at(lines: list[int]) -> str:
    """
    >>> tickets_at([4]), tickets_at([9, 2, 3, 4, 5, 6])
    ('1 ticket (line 4)', '6 tickets (lines 2, 3, 4, 5, 6, ...)')
    """
    listed = ", ".join(map(str, sorted(lines)[:5])) + ", ..." * (len(lines) > 5)
    return f"{counted(len(lines), 'ticket')} (line{'s' * (len(lines) > 1)} {listed})"


def _dated_cells(sheet: Sheet, column: int) -> list[str]:
    """A column's cells. A time of day alone gets the date from the row's column of dates."""
    is_end = bare_name(sheet.names[column]) in _END_NAMES
    days = sheet.columns(["enddate"] * is_end + ["startdate", "date", "day"])
    cells = []
    for row in sheet.rows:
        day = next((row[at] for at in days if row[at]), "")
        cell = f"{day} {row[column]}" if dates.is_clock(row[column]) else row[column]
        cells.append("" if is_blank(cell) or _ROUNDED.fullmatch(cell) else cell)
    return cells


def _date_order(cells: list[str], given: str | None) -> str | None:
    """Tickets are far apart, so the gaps between their dates prove nothing, as readings' do."""
    parts = filter(None, map(dates.split_date, cells))
    texts = [part.date for part in parts if dates.is_ambiguous(part.date)]
    if not texts or given == "ymd":
        return given if texts else None
    dmy, mdy = ([dates.read_date(text, order) for text in texts] for order in ("dmy", "mdy"))
    if all(dmy) != all(mdy) or dmy == mdy:
        return "dmy" if all(dmy) else "mdy"
    if given is None:
        doubtful = next(
            text for text, *days in zip(texts, dmy, mdy, strict=True) if len({*days}) > 1
        )
        raise InputError(
            f"a date like {doubtful} could have its day or its month first: "
            "give --date-order dmy or mdy"
        )
    return given


class _Times:
    """Each row's time, from the first of some columns that gives it one."""

    def __init__(
        self, sheet: Sheet, columns: list[int], cells: dict[int, list[str]], options: ReadOptions
    ) -> None:
        self.seconds: Floats = np.full(len(sheet.rows), np.nan)
        self.is_day, self.is_filled = np.zeros((2, len(sheet.rows)), bool)
        self.used: list[str] = []
        self.zoned = False
        for column in columns if sheet.rows else ():
            name, own = sheet.names[column], cells[column]
            # Under a name that says "date", a number like 45425.5 is a spreadsheet's day.
            reader = TimeReader(f"{name} date", options)
            times = reader.read(own)
            seconds = times.seconds
            if options.timezone:
                seconds = in_utc(times, options.timezone, lambda _: Memory().of(None))
            taken = np.isnan(self.seconds) & np.isfinite(seconds)
            self.is_filled |= list(map(bool, own))
            if taken.any():
                self.seconds[taken] = seconds[taken]
                is_midnight = times.is_local & (times.seconds % DAY == 0)
                self.is_day |= taken & is_midnight & [":" not in cell for cell in own]
                self.used.append(repr(name))
                self.zoned |= reader.zoned


def _names(row: list[str], columns: list[int]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(row[at] for at in columns if not is_blank(row[at])))


def _title(row: list[str], columns: list[int]) -> str:
    return next((row[at] for at in columns if row[at]), "")[:_LONGEST_TITLE]
