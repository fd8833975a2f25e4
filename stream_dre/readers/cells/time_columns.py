"""The times of a table's rows, from whichever columns hold them."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.readers.batch import Parsed
from stream_dre.readers.cells.numbers import plain_numbers
from stream_dre.readers.cells.roles import Roles
from stream_dre.readers.cells.table import Table
from stream_dre.readers.cells.times import LAST_EPOCH, TimeReader, Times
from stream_dre.readers.options import ReadOptions


class TimeColumns:
    """Keeps a `TimeReader` for each time column of one input."""

    def __init__(self, options: ReadOptions) -> None:
        self.readers: dict[str, TimeReader] = {}
        self._options = options
        self._has_times = False

    def read(self, table: Table, roles: Roles) -> Times | None:
        if roles.calendar:
            parts = {part: plain_numbers(table.column(at)) for part, at in roles.calendar.items()}
            return Times(_calendar_times(parts), np.ones(len(table), bool))
        return self._reader(table, roles).read(_cells(table, roles)) if roles.time else None

    def _reader(self, table: Table, roles: Roles) -> TimeReader:
        name = " ".join(table.names[index] for index in roles.time)
        if name not in self.readers:
            self.readers[name] = TimeReader(name, self._options)
        return self.readers[name]

    def count_faults(
        self, table: Table, roles: Roles, times: Floats, has_footers: bool, out: Parsed
    ) -> list[int]:
        """Count the times that could not be read. Return the rows with a word there: footers."""
        unread = np.isnan(times).nonzero()[0].tolist()
        self._has_times |= len(unread) < len(times)
        if not unread:
            return []
        reader, cells = self._reader(table, roles), _cells(table, roles)
        footers, bad = [], []
        for row in unread:
            if not reader.is_fault(cells[row]):
                continue
            if has_footers and self._has_times and not any(map(str.isdigit, cells[row])):
                explanation = f"{cells[row]!r:.40} stands where the time should"
                out.reject(table.lines[row], "malformed", explanation)
                footers.append(row)
            else:
                bad.append(row)
        if bad:
            lines = [table.lines[row] for row in bad]
            out.blank("bad_time", table.names[roles.time[0]], lines, cells[bad[0]])
        return footers


def _cells(table: Table, roles: Roles) -> list[Any]:
    columns = [table.column(index) for index in roles.time]
    if len(columns) == 1:
        return columns[0]
    return [f"{date or ''} {clock or ''}".strip() for date, clock in zip(*columns, strict=True)]


def _calendar_times(parts: dict[str, Floats]) -> Floats:
    """Epoch seconds from columns of years, months and days (or days of the year), and so on."""
    months = (parts["year"] - 1970) * 12 + parts.get("month", 1) - 1
    known = np.abs(months) < 12_000
    starts = np.where(known, months, 0).astype(np.int64).astype("datetime64[M]")
    days = parts["day" if "month" in parts else "doy"] - 1 + starts.astype("M8[D]").astype(int)
    clock = 3600 * parts.get("hour", 0) + 60 * parts.get("minute", 0) + parts.get("second", 0)
    times = days * 86_400.0 + clock
    return np.where(known & (np.abs(times) < LAST_EPOCH), times, np.nan)
