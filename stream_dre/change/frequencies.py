"""Changes in how often things occur: categories, missing readings and sparse keys."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_dre._cells import Extras, as_key
from stream_dre._numerics.records import Floats
from stream_dre._stream import State
from stream_dre.change.kernels.frequencies import BLOCK
from stream_dre.change.occurrences import (
    Categories,
    Gaps,
    KeyRecurrence,
    Occurrences,
    SparseKeys,
    codes_of,
)

MOST_COLUMNS = 64  # of text; further ones are left out
# Stands for the 16 overlapping windows. With it, benchmarks/inputs.py finds these tests taking
# under a tenth of the false alarms, and the numeric channels keep the rest.
WINDOWS = 20
NUMBERS_IN_TEXT = 8  # in succession; after them, the column was a sensor that gave error texts
NAMED_ITEMS = 5
FOLLOWER_SCORE = 0.5  # an item this far on its way to an alarm is taken to have changed too


class Finding(NamedTuple):
    """A change that began `rows` ago."""

    rows: int
    score: float
    size: float
    channels: tuple[Hashable, ...]
    shares: tuple[float, ...]
    summary: str


class _Move(NamedTuple):
    channel: Hashable
    subject: str
    score: float
    blocks: float
    before: float
    after: float

    def __str__(self) -> str:
        way = "up" if self.after > self.before else "down"
        return f"{self.subject} in {self.after:.0%} of rows, {way} from {self.before:.0%}"


class Frequencies:
    """Takes each row's numbers and extras, and tests every 32 rows. Memory is bounded."""

    def __init__(self, reference_rows: int, fixed: bool) -> None:
        """Call `configure` before any row."""
        self._settings = reference_rows, fixed
        self.gaps = Gaps(*self._settings)
        self._rows = self.gaps.test["rows"].data
        self._columns: dict[Hashable, Categories] = {}
        self._sparse: tuple[SparseKeys, KeyRecurrence] | tuple[()] = ()
        self._left_out: dict[Hashable, str] = {}
        self._numbers_in_a_row: dict[Hashable, int] = {}
        self._counts_extras = False

    @property
    def left_out(self) -> dict[Hashable, str]:
        columns = list(self._columns.items())
        suspects = {name: "identifier" for name, column in columns if column.is_identifier}
        return suspects | self._left_out

    @property
    def nbytes(self) -> int:
        """With about as much again for the names."""
        return self.gaps.items.nbytes + 2 * sum(group.items.nbytes for group in self._groups())

    @property
    def is_watching(self) -> bool:
        """Whether any text or sparse key has a reference."""
        return any(group.items["age"].max() >= 2 for group in self._groups())

    def outside_text(self, numbers: Mapping[Any, float]) -> Mapping[Any, float]:
        """A row's numbers without those that stand in a column of text."""
        if not (self._columns or self._left_out):
            return numbers
        return {name: value for name, value in numbers.items() if not self._is_text(name)}

    def _is_text(self, name: Hashable) -> bool:
        """Whether a number here is one more category or identifier, and earns no channel."""
        column = self._columns.get(name)
        has_texts = len(column.values) > 1 if column else name in self._left_out
        return has_texts and self._numbers_in_a_row.get(name, 0) < NUMBERS_IN_TEXT

    def configure(self, interval: float) -> None:
        self._interval = interval
        self.gaps.test["level"] = self._level()

    def widen(self, row: Floats, names: Iterable[Hashable]) -> None:
        """Take the buffer of one row. The channels are now `names`."""
        known = len(self.gaps.items)
        self.gaps.widen(row)
        self.gaps.test["level"] = self._level()
        self.release(list(names)[known:])

    def release(self, names: Sequence[Hashable]) -> None:
        """These have become channels, so it is no change that they occur here no more."""
        for name in names:
            self._columns.pop(name, None)
            self._left_out.pop(name, None)
            self._numbers_in_a_row.pop(name, None)
        if self._sparse and names:
            keys, recurrence = self._sparse
            keys.restart([code % len(keys.items) for code in codes_of(names)])
            recurrence.restart()

    def update(
        self, extras: Extras | None, names: Iterable[Hashable], is_whole: bool = False
    ) -> Finding | None:
        """Take the row in the buffer. If it and the last had no gap, there is none to mark."""
        rows = self._rows[0] + 1
        if is_whole and rows % BLOCK and not (extras or self._counts_extras):
            self._rows[0] = rows
            return None
        if extras:
            self._count(extras, 1 << self._rows[0] % BLOCK)
        if (alarm := self.gaps.step()) or self._counts_extras:
            return self._conclude(alarm > 0, names)
        return None

    def update_many(
        self, rows: Floats, extras: Sequence[Extras | None] | None, names: Iterable[Hashable]
    ) -> dict[int, Finding]:
        """The findings by their row in the batch."""
        found, done = {}, 0
        while done < len(rows):
            stop = len(rows)
            if extras or self._counts_extras:
                filled = self._rows[0] % BLOCK
                stop = min(stop, done + BLOCK - filled)
                for place, cells in enumerate(extras[done:stop] if extras else (), filled):
                    if cells:
                        self._count(cells, 1 << place)
            taken = self.gaps.run(rows[done:stop])
            done = done + taken if taken else stop
            if finding := self._conclude(taken > 0, names):
                found[done - 1] = finding
        return found

    def restart(self) -> None:
        for group in (self.gaps, *self._groups()):
            group.restart()

    def dump(self) -> State:
        return {
            "rows": self._rows[0],
            "gaps": self.gaps.dump(),
            "columns": [[name, column.dump()] for name, column in self._columns.items()],
            "sparse": [group.dump() for group in self._sparse],
            "left_out": list(self._left_out.items()),
            "numbers_in_a_row": list(self._numbers_in_a_row.items()),
        }

    def load(self, state: State) -> None:
        """Call `widen` first."""
        self._rows[0] = state["rows"]
        self.gaps.load(state["gaps"])
        for name, saved in state["columns"]:
            self._columns[as_key(name)] = Categories(*self._settings)
            self._columns[as_key(name)].load(saved)
        if state["sparse"]:
            self._sparse = SparseKeys(*self._settings), KeyRecurrence(*self._settings)
            for group, saved in zip(self._sparse, state["sparse"], strict=True):
                group.load(saved)
        self._left_out = {as_key(name): why for name, why in state["left_out"]}
        self._numbers_in_a_row = {as_key(name): n for name, n in state["numbers_in_a_row"]}
        self._counts_extras = bool(self._groups() or self._left_out)

    def _groups(self) -> list[Occurrences]:
        return [*self._columns.values(), *self._sparse]

    def _level(self, items: int = 0) -> float:
        """The evidence that chance reaches once in an interval, among so many items."""
        return math.log(self._interval / BLOCK * WINDOWS * max(1, items or len(self.gaps.items)))

    def _count(self, extras: Extras, bit: int) -> None:
        self._counts_extras = True
        keys = []
        for name, cell in extras.items():
            if isinstance(cell, str):
                self._numbers_in_a_row.pop(name, None)
            elif self._is_text(name):
                self._numbers_in_a_row[name] = self._numbers_in_a_row.get(name, 0) + 1
                cell = f"{cell:g}"
            else:
                keys.append(name)
                continue
            if column := self._columns.get(name) or self._open_column(name):
                column.count(cell, bit)
        if keys:
            self._sparse = self._sparse or (
                SparseKeys(*self._settings),
                KeyRecurrence(*self._settings),
            )
            buckets, recurrence = self._sparse
            codes = codes_of(keys)
            for code, key in sorted(zip(codes, keys, strict=True), key=lambda pair: pair[0]):
                buckets.count(key, code, bit)
            recurrence.count(codes, bit)

    def _open_column(self, name: Hashable) -> Categories | None:
        if name in self._left_out:
            return None
        if len(self._columns) < MOST_COLUMNS:
            return self._columns.setdefault(name, Categories(*self._settings))
        if len(self._left_out) < MOST_COLUMNS:
            self._left_out[name] = "too_many_channels"
        return None

    def _conclude(self, gaps_alarm: bool, names: Iterable[Hashable]) -> Finding | None:
        moves = []
        if gaps_alarm:
            names = list(names)
            for place, figures in _settle(self.gaps, whole=False):
                moves.append(_Move(names[place], f"{names[place]} is missing", *figures))
        if self._counts_extras and self._rows[0] % BLOCK == 0:
            moves += self._close_columns() + self._close_sparse()
        return _finding(moves) if moves else None

    def _close_columns(self) -> list[_Move]:
        moves = []
        for name, column in list(self._columns.items()):
            if column.is_surely_identifier:
                del self._columns[name]
                if len(self._left_out) < 2 * MOST_COLUMNS:
                    self._left_out[name] = "identifier"
            elif column.close_block(self._level(len(column.items) * len(self._columns))):
                values, settled = list(column.values), _settle(column, whole=True)
                for place, figures in () if column.is_identifier else settled:
                    moves.append(_Move(name, f"{name} is {values[place]}", *figures))
        return moves

    def _close_sparse(self) -> list[_Move]:
        if not self._sparse:
            return []
        keys, recurrence = self._sparse
        alarms = [group.close_block(self._level(len(group.items))) for group in self._sparse]
        if not any(alarms):
            return []
        moves = []
        for place, figures in _settle(keys, whole=True):
            name = keys.names[place]
            moves.append(_Move(name, f"{name} occurs", *figures))
        for _, figures in _settle(recurrence, whole=True)[:1]:
            name = moves[0].channel if moves else "sparse keys"
            moves.append(_Move(name, "a recent key recurs", *figures))
        return moves


def _settle(group: Occurrences, whole: bool) -> list[tuple[int, Any]]:
    """The items that moved, with their figures. They, or the whole group, then learn anew."""
    items = group.items
    places = np.flatnonzero((items["score"] >= FOLLOWER_SCORE) & ~items["latched"])
    figures = items[["score", "span", "before", "after"]][places].tolist()
    if group.test["fixed"].item() and items["earlier_rows"].max() >= group.test["reference_rows"]:
        items["latched"][slice(None) if whole else places] = True
    else:
        group.restart(slice(None) if whole else places)
    return sorted(zip(places.tolist(), figures, strict=True), key=lambda move: -move[1][0])


def _finding(moves: list[_Move]) -> Finding:
    moves = sorted(moves, key=lambda move: -move.score)[:NAMED_ITEMS]
    evidence: dict[Hashable, float] = {}
    size = 0.0
    for move in moves:
        evidence[move.channel] = evidence.get(move.channel, 0.0) + move.score
        middle = (move.before + move.after) / 2
        size += (move.after - move.before) ** 2 / (2 * middle * (1 - middle))
    channels = sorted(evidence, key=lambda name: -evidence[name])
    shares = tuple(evidence[name] / sum(evidence.values()) for name in channels)
    summary = "; ".join(map(str, moves[:2]))
    return Finding(
        int(moves[0].blocks) * BLOCK, moves[0].score, size, tuple(channels), shares, summary
    )
