"""What the readers give back."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.records import Floats
from stream_dre.readers.cells.units import in_units

Extras = dict[str, str | float]
_Key = TypeVar("_Key")

REJECT_REASONS = (
    "malformed", "line_too_long", "too_deep", "too_many_channels", "no_numbers", "no_stream"
)  # fmt: skip
BLANK_REASONS = ("missing_code", "not_a_number", "bad_time")

_PROBLEMS_KEPT = 5


class InputError(ValueError):
    """The input as a whole cannot be read."""


class BadRow(Exception):
    """One line or record cannot be read. Its arguments are the reason and an explanation."""


@dataclass(slots=True)
class Batch:
    """Rows with the same columns. NaN marks a missing value or time; times are epoch seconds.

    `extras` has each row's cells that are in no column: its text, and the numbers of sparse keys.
    `units` has the unit that a channel's cells were written with.

    Examples
    --------
    >>> batch = Batch(("flow",), np.array([[1.0], [2.0], [3.0]]), streams=["a", "b", "a"])
    >>> {name: part.values.tolist() for name, part in batch.by_stream()}
    {'a': [[1.0], [3.0]], 'b': [[2.0]]}
    """

    names: tuple[str, ...]
    values: Floats
    times: Floats | None = None
    streams: list[str] | None = None
    extras: list[Extras | None] | None = None
    units: dict[str, str] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[np.intp]) -> "Batch":
        """A copy of the rows at these positions."""
        times = None if self.times is None else self.times[rows]
        streams = self.streams and list(map(self.streams.__getitem__, rows.tolist()))
        extras = self.extras and list(map(self.extras.__getitem__, rows.tolist()))
        return Batch(self.names, self.values[rows], times, streams, extras, self.units)

    def by_stream(self) -> Iterator[tuple[str | None, "Batch"]]:
        """Each stream's name and rows, in their order."""
        if self.streams is None:
            yield None, self
            return
        positions = positions_of(self.streams)
        ordered = self
        if 1 < len(positions) < len(self):
            order = np.fromiter(chain.from_iterable(positions.values()), np.intp, len(self))
            ordered = replace(self, streams=None).take(order)
        stop = 0
        for name, rows in positions.items():
            part = slice(stop, stop := stop + len(rows))
            times = None if ordered.times is None else ordered.times[part]
            extras = ordered.extras and ordered.extras[part]
            yield name, Batch(self.names, ordered.values[part], times, None, extras, self.units)

    def texts(self) -> dict[str, list[str | None]]:
        """The text columns, with None for a row that has no text there."""
        columns: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(self))
        for row, name, cell in self._extra_cells():
            if isinstance(cell, str):
                columns[name][row] = cell
        return dict(columns)

    def dense(self) -> "Batch":
        """The same rows, with a column for each sparse key."""
        numbers = [entry for entry in self._extra_cells() if not isinstance(entry[2], str)]
        if not numbers:
            return self
        names = tuple(dict.fromkeys([*self.names, *(name for _, name, _ in numbers)]))
        position = {name: index for index, name in enumerate(names)}
        values = np.full((len(self), len(names)), np.nan)
        values[:, : len(self.names)] = self.values
        for row, name, number in numbers:
            values[row, position[name]] = number
        extras: list[Extras | None] = [
            {name: cell for name, cell in (cells or {}).items() if isinstance(cell, str)} or None
            for cells in self.extras or ()
        ]
        return replace(self, names=names, values=values, extras=extras)

    def _extra_cells(self) -> Iterator[tuple[int, str, str | float]]:
        for row, cells in enumerate(self.extras or ()):
            for name, cell in (cells or {}).items():
                yield row, name, cell


def positions_of(keys: Sequence[_Key]) -> dict[_Key, list[int]]:
    """Where each key comes, such as the rows of each stream."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return positions


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch with every row and column of these, each channel in its first unit."""
    if len(batches) == 1:
        return batches[0]
    names = tuple(dict.fromkeys(chain.from_iterable(batch.names for batch in batches)))
    position = {name: index for index, name in enumerate(names)}
    values = np.full((sum(map(len, batches)), len(names)), np.nan)
    times = np.full(len(values), np.nan)
    units: dict[str, str] = {}
    stop = 0
    for batch in batches:
        start, stop = stop, stop + len(batch)
        columns = slice(None) if batch.names == names else [position[n] for n in batch.names]
        values[start:stop, columns] = in_units(batch.values, batch.names, batch.units or {}, units)
        if batch.times is not None:
            times[start:stop] = batch.times
    streams = list(chain.from_iterable(batch.streams or () for batch in batches))
    timed = any(batch.times is not None for batch in batches)
    extras = None
    if any(batch.extras for batch in batches):
        extras = list(chain.from_iterable(batch.extras or [None] * len(batch) for batch in batches))
    return Batch(names, values, times if timed else None, streams or None, extras, units or None)


@dataclass(slots=True)
class Parsed:
    """A piece of input: its rows, and an account of what in it was not used.

    `rejected` counts skipped lines by reason. `blanked` counts, by reason and column, the cells
    that were read as missing in rows that were kept. `problems` describes the first few.
    `unread` has each column's lines with text that could not be read, and an example of it. Whole
    lines are under the empty name.

    Examples
    --------
    >>> parsed = Parsed()
    >>> parsed.reject(7, "malformed", "not JSON")
    >>> parsed.rows, parsed.rejected["malformed"], parsed.problems
    (0, 1, ['line 7: not JSON'])
    """

    batches: list[Batch] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    blanked: Counter[tuple[str, str]] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    unread: dict[str, tuple[list[int], str]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return sum(map(len, self.batches))

    @property
    def rejected_lines(self) -> set[int]:
        return set(self.unread[""][0] if "" in self.unread else ())

    def reject(self, line: int, reason: str, explanation: str) -> None:
        self.rejected[reason] += 1
        self.unread.setdefault("", ([], explanation))[0].append(line)
        self._describe(line, explanation)

    def blank(self, reason: str, column: str, lines: list[int], cell: object) -> None:
        """Count unreadable cells, of which `cell` is the first."""
        self.blanked[reason, column] += len(lines)
        self.unread.setdefault(column, ([], f"{cell!r:.40}"))[0].extend(lines)
        kind = "time that is understood: see --time-format" if reason == "bad_time" else "number"
        self._describe(lines[0], f"{cell!r:.40} in {column!r} is not a {kind}")

    def add_account(self, other: "Parsed") -> None:
        """Add another piece's counts and problems, but not its rows."""
        self.rejected.update(other.rejected)
        self.blanked.update(other.blanked)
        self.problems += other.problems[: _PROBLEMS_KEPT - len(self.problems)]

    def _describe(self, line: int, explanation: str) -> None:
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(f"line {line}: {explanation}")
