"""From tables of cells to batches, the same way for every format."""

import math
from itertools import compress, repeat
from typing import Any

import numpy as np

from stream_dre.readers import patterns
from stream_dre.readers.batch import Batch, Floats, Parsed
from stream_dre.readers.limits import MAX_CHANNELS, MAX_STREAM_NAME_LENGTH
from stream_dre.readers.names import find, require, tidy_name
from stream_dre.readers.numbers import plain_numbers
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.roles import Roles, assign_roles
from stream_dre.readers.table import Table
from stream_dre.readers.times import TimeReader, calendar_times
from stream_dre.readers.values import ValueReader

# Records may bring new keys for ever, so what is remembered of them is dropped at this many.
_NAMES_REMEMBERED = 100_000


class Interpreter:
    """Reads the tables of one input, and keeps what it has learnt about their columns.

    With `whole`, the first table is the start of a whole file and not some message out of many,
    so that patterns in its rows can be trusted.
    """

    def __init__(self, options: ReadOptions, whole: bool = False) -> None:
        self.options = options
        self.whole = whole
        self.stream_column: str | None = None
        self._separator: str | None = None
        self._has_times = False
        self._stream_of_cell: dict[Any, str] = {}
        self._forget()

    def _forget(self) -> None:
        self._values = ValueReader(self.options)
        self._roles: dict[tuple[str, ...], Roles] = {}
        self._clocks: dict[str, TimeReader] = {}
        self._counters: dict[str, str] = {}
        self._names_held = 0

    def expect_columns(self, names: tuple[str, ...], separator: str | None = None) -> None:
        """Say that the input has these columns only, and with a separator, that it is all text."""
        options = self.options
        # One body out of many may hold only some channels, or only late labels.
        needed = options.time_column, options.stream_column
        require(options.named_columns if self.whole else needed, names)
        self._separator = separator

    @property
    def names(self) -> tuple[str, ...]:
        """Every column seen."""
        return tuple(dict.fromkeys(name for names in self._roles for name in names))

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that gave no channel, each with the reason."""
        reasons = {}
        for names, roles in self._roles.items():
            for index, name in enumerate(names):
                if index in roles.left_out:
                    reasons[name] = roles.left_out[index]
                elif name not in self._values.units:
                    reasons[name] = "text" if name in self._values.text_columns else "empty"
        return reasons

    @property
    def zoned(self) -> bool:
        """Whether the times are known to be UTC, and are not just a wall clock's."""
        return any(clock.zoned for clock in self._clocks.values())

    @property
    def doubtful_date(self) -> str | None:
        """A date that gave no time because either its day or its month could come first."""
        return next((clock.doubtful for clock in self._clocks.values() if clock.doubtful), None)

    def read(self, table: Table, out: Parsed) -> None:
        """Add the table's rows to `out`."""
        if not len(table):
            return
        roles = self._roles.get(table.names) or self._meet(table)
        wanted = [index not in roles.left_out for index in range(len(table.names))]
        names = tuple(compress(table.names, wanted))
        values, texts = self._values.read(table, wanted)
        times = self._times(table, roles)
        streams = self._streams(table, roles)
        numeric = self._values.numeric(names, values)

        faults: dict[int, tuple[str, str]] = {}
        if sum(numeric) > MAX_CHANNELS:
            fault = "too_many_channels", f"more than {MAX_CHANNELS} channels"
            faults = dict.fromkeys(range(len(table)), fault)
        if texts or not names:
            faults |= _rows_of_text(values, times, texts)
        if times is not None and roles.time:
            self._has_times = self._has_times or not np.isnan(times).all()
            if math.isnan(times.min()):
                self._judge_times(table, roles, times, faults, out)
        if streams is not None and "" in streams:
            fault = "no_stream", f"no stream name of up to {MAX_STREAM_NAME_LENGTH} characters"
            faults |= {row: fault for row, name in enumerate(streams) if not name}
        for column, rows in texts.items():
            if numeric[column] and (rows := [row for row in rows if row not in faults]):
                cell = table.column(table.names.index(names[column]))[rows[0]]
                out.blank("not_a_number", names[column], len(rows), table.lines[rows[0]], cell)

        if not all(numeric):
            names, values = tuple(compress(names, numeric)), values.compress(numeric, axis=1)
        target = self.options.target
        if target is not None and target not in names and (found := find(target, names)):
            names = (*names[: found[0]], target, *names[found[0] + 1 :])
        batch = Batch(names, values, times, streams)
        if faults:
            for row, (reason, explanation) in sorted(faults.items()):
                out.reject(reason, table.lines[row], explanation)
            batch = batch.take(np.setdiff1d(np.arange(len(table)), list(faults)))
        if len(batch):
            self._values.blank_codes(names, batch.values, out)
            out.batches.append(batch)

    def _meet(self, table: Table) -> Roles:
        """Settle the roles of a set of columns not seen before."""
        self._names_held += len(table.names)
        if self._names_held > _NAMES_REMEMBERED:
            counters = self._counters
            self._forget()
            self._counters = counters
        roles = assign_roles(table, self.options)
        if self._separator is not None:
            wanted = [index not in roles.left_out for index in range(len(table.names))]
            self._values.expect_text(table, wanted, self._separator)
        if (self.whole or self._separator) and not self._roles and len(table) >= patterns.MIN_ROWS:
            self._study(table, roles)
        for index, name in enumerate(table.names):
            if name == self.stream_column:
                roles.stream = index
                roles.left_out[index] = "names the stream"
            elif name in self._counters and index not in roles.chosen:
                roles.left_out[index] = self._counters[name]
        self._roles[table.names] = roles
        return roles

    def _study(self, table: Table, roles: Roles) -> None:
        """Look in the first rows for a column that names streams, and for counters and clocks."""
        wanted = [index not in roles.left_out for index in range(len(table.names))]
        names = list(compress(table.names, wanted))
        values, _ = self._values.read(table, wanted)
        times = self._times(table, roles)
        if self.whole and times is not None and roles.stream is None and table.streams is None:
            for index, name in enumerate(table.names):
                named = name in self._values.text_columns
                named |= roles.left_out.get(index) == "identifier"
                if named and patterns.tells_streams_apart(table.column(index), times):
                    self.stream_column, roles.stream = name, index
                    break
        batch = Batch(tuple(names), values, times, self._streams(table, roles))
        first = max((part for _, part in batch.by_stream()), key=len)
        if len(first) >= patterns.MIN_ROWS:
            seen = first.take(np.arange(min(len(first), patterns.ROWS_SEEN)))
            found = patterns.counting_columns(names, seen.values, seen.times)
            if len(found) < sum(self._values.numeric(names, values)):
                self._counters = {names[index]: why for index, why in found.items()}

    def _times(self, table: Table, roles: Roles) -> Floats | None:
        if roles.calendar:
            parts = roles.calendar.items()
            return calendar_times({part: plain_numbers(table.column(i)) for part, i in parts})
        if not roles.time:
            return None
        return self._clock(table, roles).read(self._time_cells(table, roles))

    def _clock(self, table: Table, roles: Roles) -> TimeReader:
        name = " ".join(table.names[index] for index in roles.time)
        if name not in self._clocks:
            self._clocks[name] = TimeReader(name, self.options.date_order, self.options.time_unit)
        return self._clocks[name]

    def _time_cells(self, table: Table, roles: Roles) -> list[Any]:
        columns = [table.column(index) for index in roles.time]
        if len(columns) == 1:
            return columns[0]
        return [f"{date or ''} {clock or ''}".strip() for date, clock in zip(*columns, strict=True)]

    def _judge_times(
        self, table: Table, roles: Roles, times: Floats, faults: dict[int, Any], out: Parsed
    ) -> None:
        """Count the times that could not be read. A word in their place marks a footer."""
        clock, cells = self._clock(table, roles), self._time_cells(table, roles)
        has_footers = self._separator is not None and self._has_times
        bad = []
        for row in np.flatnonzero(np.isnan(times)).tolist():
            if row not in faults and clock.is_fault(cells[row]):
                if has_footers and not any(map(str.isdigit, cells[row])):
                    faults[row] = "malformed", f"{cells[row]!r:.40} stands where the time should"
                else:
                    bad.append(row)
        if bad:
            name = table.names[roles.time[0]]
            out.blank("bad_time", name, len(bad), table.lines[bad[0]], cells[bad[0]])

    def _streams(self, table: Table, roles: Roles) -> list[str] | None:
        """Each row's stream, with an empty name where it has none."""
        if roles.stream is None:
            unnamed = table.streams is None and (self.options.stream_column or self.stream_column)
            return [""] * len(table) if unnamed else table.streams
        cells = table.column(roles.stream)
        try:
            known = self._stream_of_cell
            if len(known) > _NAMES_REMEMBERED:
                known.clear()
            new = {cell: stream_name(cell) for cell in set(cells).difference(known)}
            known.update((cell, name) for cell, name in new.items() if name)
            streams = list(map(known.get, cells, repeat("")))
        except TypeError:
            streams = list(map(stream_name, cells))
        if table.streams is not None:
            return [own or given for own, given in zip(streams, table.streams, strict=True)]
        return streams


def stream_name(cell: Any) -> str:
    """The stream that a cell names, or the empty string."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if not isinstance(cell, str | int | float):
        return ""
    name = str(cell)
    if not (name.isascii() and name.isprintable()) or " " in name:
        name = tidy_name(name)
    return name if len(name) <= MAX_STREAM_NAME_LENGTH else ""


def _rows_of_text(
    values: Floats, times: Floats | None, texts: dict[int, list[int]]
) -> dict[int, tuple[str, str]]:
    """The rows that have text, but neither a reading nor a time."""
    empty = np.isnan(values).all(axis=1)
    if times is not None:
        empty &= np.isnan(times)
    rows = set(np.flatnonzero(empty).tolist())
    if rows and texts:
        rows.intersection_update(set().union(*texts.values()))
    return dict.fromkeys(rows, ("no_numbers", "there is no number in it"))
