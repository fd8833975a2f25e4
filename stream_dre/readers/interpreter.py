"""From tables of cells to batches, the same way for every format."""

from itertools import repeat
from typing import Any

import numpy as np

from stream_dre.readers import patterns
from stream_dre.readers.batch import Batch, Floats, Parsed, positions_of
from stream_dre.readers.clocks import Clocks
from stream_dre.readers.columns import Memory
from stream_dre.readers.decimals import Decimals
from stream_dre.readers.limits import MAX_NAME_LENGTH, MAX_STREAM_NAME_LENGTH
from stream_dre.readers.names import is_chosen, require
from stream_dre.readers.numbers import is_blank
from stream_dre.readers.options import ReadOptions
from stream_dre.readers.roles import HOUSEKEEPING, Roles, assign_roles
from stream_dre.readers.rows import add_rows
from stream_dre.readers.series import find_series_by_name, long_columns, names_series, stream_name
from stream_dre.readers.table import Table
from stream_dre.readers.values import Readings, read_values

# Records may bring new keys for ever, so what is remembered of them is dropped at this many.
_NAMES_REMEMBERED = 100_000
_CELLS_STUDIED = 40_000
_NO_STREAM = "no_stream", f"no stream name of up to {MAX_STREAM_NAME_LENGTH} characters"


class Interpreter:
    """Reads the tables of one input, and keeps what it has learnt about their columns.

    With `whole`, the first table is the start of a whole file and not some message out of many,
    so that patterns in its rows can be trusted. A message has a `source`: the stream of the rows
    that name none. `memory` is what earlier messages have shown.
    """

    def __init__(
        self,
        options: ReadOptions,
        whole: bool = False,
        source: str | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.options, self.whole, self.source = options, whole, source
        self.clocks = Clocks(options)
        self.roles: dict[tuple[str, ...], Roles] = {}
        self.stream_column: str | None = None
        self.has_sparse_keys = False
        self._memory = memory or Memory()
        self._decimals = Decimals(options.decimal)
        self._stream_of_cell: dict[Any, str] = {}
        self._counters: dict[str, str] = {}
        self._tags: dict[str, None] = {}
        self._names_held = 0
        self._reads_streams_apart = False

    def expect_columns(self, names: tuple[str, ...], separator: str | None = None) -> None:
        """Say that the input has these columns only, and with a separator, that it is all text."""
        options = self.options
        # One body out of many may hold only some channels, and a long table has them as tags.
        needed = options.time_column, None if self.source else options.stream_column
        require(options.named_columns if self.whole and not long_columns(names) else needed, names)
        self._decimals.separator = separator

    @property
    def names(self) -> tuple[str, ...]:
        """Every column seen, and every tag of a long table."""
        return tuple(dict.fromkeys(name for names in [*self.roles, self._tags] for name in names))

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that gave neither a channel nor text, each with the reason."""
        filled = {
            name
            for columns in self._memory.streams.values()
            for name, column in columns.items()
            if column.unit is not None or column.words
        }
        reasons = {}
        for names, roles in self.roles.items():
            for index, name in enumerate(names):
                if index in roles.left_out:
                    reasons[name] = roles.left_out[index]
                elif index == roles.value and roles.tag is not None:
                    reasons[name] = f"a channel for each {names[roles.tag]}"
                elif name not in filled:
                    reasons[name] = "empty"
        return reasons

    @property
    def notes(self) -> list[str]:
        """The guesses that a user should know of."""
        notes = list(self._decimals.notes.values())[:5]
        if self.stream_column:
            notes.append(
                f"Each value of {self.stream_column!r} was watched as a stream of its own; "
                "--exclude it to watch the rows as one."
            )
        return notes

    @property
    def stream_count(self) -> int:
        return max(1, len(self._stream_of_cell))

    @property
    def zoned(self) -> bool:
        """Whether the times are known to be UTC, and are not just a wall clock's."""
        return any(clock.zoned for clock in self.clocks.readers.values())

    @property
    def doubtful_date(self) -> str | None:
        """A date that gave no time because either its day or its month could come first."""
        return next(filter(None, (clock.doubtful for clock in self.clocks.readers.values())), None)

    def read(self, table: Table, out: Parsed) -> None:
        """Add the table's rows to `out`."""
        if not len(table):
            return
        roles = self.roles.get(table.names) or self._meet(table)
        wanted = roles.wanted(table)
        self.has_sparse_keys |= table.sparse is not None
        is_routine = table.streams or HOUSEKEEPING in roles.left_out.values()
        if is_routine and not (any(wanted) or table.sparse):
            return  # A point with only an uptime or a link's quality is no fault.
        times, streams = self.clocks.read(table, roles), self._streams(table, roles)
        dropped = set()
        if times is not None and roles.time:
            is_delimited = self._decimals.separator is not None
            dropped.update(self.clocks.count_faults(table, roles, times, is_delimited, out))
        if streams is not None and "" in streams:
            for row in sorted({row for row, name in enumerate(streams) if not name} - dropped):
                out.reject(_NO_STREAM[0], table.lines[row], _NO_STREAM[1])
                dropped.add(row)
        is_long = roles.tag is not None or roles.unit is not None
        if streams is None or not (is_long or self._reads_streams_apart):
            alone = len(table) == 1 and not self.whole
            owner = table.streams[0] if table.streams and alone else self.source
            found = self._values(table, wanted, owner)
            # Each stream may have its own unit, and in a long table some may be text.
            mixed = found.has_units or (roles.value is not None and (found.unread or found.texts))
            if streams is None or alone or not mixed:
                add_rows(table, found, times, streams, dropped, self.options, out)
                return
            self._reads_streams_apart = True
        self._read_apart(table, roles, times, streams, dropped, out)

    def _values(self, table: Table, wanted: list[bool], stream: str | None) -> Readings:
        return read_values(table, wanted, self._memory.of(stream), self._decimals)

    def _read_apart(
        self,
        table: Table,
        roles: Roles,
        times: Floats | None,
        streams: list[str],
        dropped: set[int],
        out: Parsed,
    ) -> None:
        """Read each stream's rows as a table of their own."""
        groups = positions_of(
            [name if row not in dropped else "" for row, name in enumerate(streams)]
        )
        groups.pop("", None)
        wanted = roles.wanted(table)
        value = (
            None if roles.value is None or not wanted[roles.value] else sum(wanted[: roles.value])
        )
        tags, units = (None if at is None else table.column(at) for at in (roles.tag, roles.unit))
        parts = table.split(wanted, groups.values())
        for (stream, rows), part in zip(groups.items(), parts, strict=True):
            if value is not None and units:
                part.cells[value :: len(part.names)] = map(
                    _with_unit, part.column(value), map(units.__getitem__, rows)
                )
            if value is not None and tags and not self._name_after_tag(part, value, tags[rows[0]]):
                continue
            found = self._values(part, [True] * len(part.names), stream)
            own_times = None if times is None else times[rows]
            add_rows(part, found, own_times, [stream] * len(rows), (), self.options, out)

    def _name_after_tag(self, part: Table, value: int, cell: Any) -> bool:
        """Call the column of values by its series' tag. False if that is not to be watched."""
        tag, column = stream_name(cell)[-MAX_NAME_LENGTH:], part.names[value]
        if len(self._tags) < _NAMES_REMEMBERED:
            self._tags[tag] = None
        if not tag.isdigit() and tag not in part.names:
            part.names = (*part.names[:value], tag, *part.names[value + 1 :])
        columns = () if is_chosen(column, self.options.columns) else self.options.columns
        return is_chosen(tag, columns, self.options.exclude)

    def _meet(self, table: Table) -> Roles:
        """Settle the roles of a set of columns not seen before."""
        is_first = not self._names_held
        self._names_held += len(table.names) + 1
        if self._names_held > _NAMES_REMEMBERED:
            self.roles, self._names_held = {}, 1
            self.clocks.readers.clear()
        roles = assign_roles(table, self.options)
        find_series_by_name(table, roles, self.options)
        self._decimals.learn(table, roles.wanted(table))
        if (
            (self.whole or self._decimals.separator)
            and is_first
            and len(table) >= patterns.MIN_ROWS
        ):
            rows = max(patterns.MIN_ROWS, _CELLS_STUDIED // max(8, len(table.names)))
            self._study(table.head(rows), roles)
        for index, name in enumerate(table.names):
            if name == self.stream_column:
                roles.add_to_stream(index)
            elif name in self._counters and index not in roles.chosen and index != roles.value:
                roles.left_out[index] = self._counters[name]
        self.roles[table.names] = roles
        return roles

    def _study(self, table: Table, roles: Roles) -> None:
        """Look in the first rows for a column that names streams, and for counters and clocks."""
        found = read_values(table, roles.wanted(table), Memory().of(None), self._decimals)
        times, streams = self.clocks.read(table, roles), self._streams(table, roles)
        if self.whole and times is not None and not (self.options.stream_column or table.streams):
            for index, name in enumerate(table.names):
                is_name = name in found.texts and index not in (*roles.chosen, roles.value)
                if (is_name or roles.left_out.get(index) in ("identifier", "units")) and (
                    names_series(name, table.column(index), streams, times, found.values)
                ):
                    self.stream_column = name
                    roles.add_to_stream(index)
                    roles.unit = None if roles.unit == index else roles.unit
                    streams = self._streams(table, roles)
                    break
        batch = Batch(found.names, found.values, times, streams)
        first = max((part for _, part in batch.by_stream()), key=len)
        if len(first) >= patterns.MIN_ROWS:
            seen = first.take(np.arange(min(len(first), patterns.ROWS_SEEN)))
            counters = patterns.counting_columns(list(found.names), seen.values, seen.times)
            if len(counters) < len(found.names) + len(found.texts):
                self._counters = {found.names[index]: why for index, why in counters.items()}

    def _streams(self, table: Table, roles: Roles) -> list[str] | None:
        """Each row's stream, with an empty name where it has none."""
        given = table.streams or (self.source and [self.source] * len(table))
        if not roles.stream:
            unnamed = not given and (self.options.stream_column or self.stream_column)
            return [""] * len(table) if unnamed else table.streams
        columns = [table.column(index) for index in roles.stream]
        cells = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        known = self._stream_of_cell
        if len(known) > _NAMES_REMEMBERED:
            known.clear()
        try:
            known.update((cell, self._stream(cell, roles)) for cell in set(cells).difference(known))
            streams = list(map(known.__getitem__, cells))
        except TypeError:  # Parquet has cells that are lists.
            streams = list(map(self._stream, cells, repeat(roles)))
        return (
            [own or other for own, other in zip(streams, given, strict=True)] if given else streams
        )

    def _stream(self, cell: Any, roles: Roles) -> str:
        """Two senders may have the same tags, so a tag's stream is named under its source."""
        name = stream_name(cell)
        if roles.tag is None or not self.source or self.options.stream_column:
            return name
        is_own = f"/{self.source}".endswith(f"/{name}")
        return self.source if is_own else stream_name((self.source, name))


def _with_unit(cell: Any, unit: Any) -> Any:
    is_number = str(cell)[-1:].isdigit()
    return f"{cell} {unit}" if is_number and isinstance(unit, str) and not is_blank(unit) else cell
