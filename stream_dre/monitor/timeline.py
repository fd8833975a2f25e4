"""Which rows of a stream reached the detectors, and when they were taken."""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.jit import bind, typed
from stream_dre._numerics.records import Bytes, Floats, Integers, dtype_of, restore_parts, widened
from stream_dre._stream import State
from stream_dre.conditioning.kernels import clock
from stream_dre.monitor.kernels import timeline as core
from stream_dre.monitor.kernels.copies import (
    EXACT_ROWS,
    MARKS,
    RING_SIZES,
    RING_STRIDES,
    Mark,
    slot_of,
)

Place = tuple[int, float]

_NO_ROWS, _NO_TIMES = np.empty(0, np.int64), np.empty(0)
_NEW = np.zeros(1, dtype_of(core.Progress))
_NEW["run"]["time"], _NEW["run"]["highest_time"] = math.nan, -math.inf
clock.start(_NEW["clock"])
_ROWS, _PASSED = (_NEW.dtype.fields[name][1] // 8 for name in ("rows", "passed"))


class Passed(NamedTuple):
    """The rows that go on to the detectors."""

    readings: Floats
    stamps: Floats
    clocks: Floats  # the stream's time at each, which follows no wrong stamp
    numbers: Integers
    missed: Integers  # the rows that should have come before each


class Timeline:
    """The detectors count only the rows that pass: their count is a `position`, not a row."""

    def __init__(self) -> None:
        self._progress = widened(_NEW, 1)
        self._marks = np.zeros(MARKS, dtype_of(Mark))
        self._keys = np.zeros(EXACT_ROWS + MARKS, np.uint32)
        self._counts = memoryview(self._progress.view(np.int64))
        self.slots: Any = np.zeros(0, dtype_of(core.Slot))

    @property
    def rows(self) -> int:
        return self._counts[_ROWS]

    @property
    def passed(self) -> int:
        return self._counts[_PASSED]

    @property
    def clock(self) -> Any:
        """A record with the fields of `conditioning.kernels.clock.Clock`."""
        return self._progress["clock"][0]

    @property
    def highest_time(self) -> float:
        return self._progress["run"]["highest_time"].item()

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays().values())

    def bind(self, width: int, roles: Any, row: Floats) -> None:
        """Set the number of channels, the buffer of `admit_one`'s row, and what each column is."""
        self.slots = widened(self.slots, width)
        clocks, counts = np.empty((2, 1)), np.zeros((2, 1), np.int64)
        self.latest = Passed(np.empty((1, width)), *clocks, *counts)
        self._given = np.empty(1), np.zeros(1, np.int64), np.empty(1, np.uint8)
        given = roles, row, *self._given, self.latest.readings, clocks, counts
        self._admit_one = bind(core.admit, *self._arrays().values(), *given)
        self._admit = typed(core.admit, *self._arrays().values(), *given)

    def admit_one(self, time: float, extras: int) -> int:
        """The row's verdict. If it passes, it is in `latest`."""
        times, digests, verdicts = self._given
        times[0], digests[0] = time, extras
        self._admit_one()
        return verdicts.item()

    def admit_many(
        self, roles: Any, rows: Floats, times: Floats, extras: Integers
    ) -> tuple[Bytes, Passed, "Locator"]:
        """Judge rows up to the first that has a new channel, or may be an old row's label."""
        # A batch overwrites marks that its own first rows may need.
        earlier, first = np.frombuffer(self._marks.tobytes(), self._marks.dtype), self.passed
        size = len(rows)
        readings, clocks = np.empty((size, len(self.slots))), np.empty((2, size))
        verdicts, counts = np.empty(size, np.uint8), np.empty((2, size), np.int64)
        given = roles, rows, times, extras, verdicts, readings, clocks, counts
        first_row = self.rows
        judged, count = self._admit(*self._arrays().values(), *given)
        passed = Passed(readings[:count], *clocks[:, :count], *counts[:, :count])
        return verdicts[:judged], passed, Locator(earlier, first, passed.numbers, times, first_row)

    def settle_label(self, joined: bool) -> None:
        """Say whether the row that may be an old row's label was one. If not, admit it again."""
        if joined:
            self._counts[_ROWS] += 1
        else:
            self._progress["label_checked"] = True

    def locator(self) -> "Locator":
        """The locator for the latest row."""
        return Locator(self._marks, self.passed, _NO_ROWS, _NO_TIMES, self.rows)

    def present(self) -> tuple[int, "Locator"]:
        """The latest position, and its locator."""
        return self.passed - 1, self.locator()

    def dump(self) -> State:
        return {"rows": self.rows, "passed": self.passed, "arrays": self._arrays()}

    def load(self, state: State, width: int) -> None:
        """Each array stands alone, so one whose layout has changed costs only what it held."""
        self.slots = widened(self.slots, width)
        for name, array in self._arrays().items():
            saved = state["arrays"].get(name)
            if saved is not None and saved.shape == array.shape:
                restore_parts(array, saved)
        self._counts[_ROWS], self._counts[_PASSED] = state["rows"], state["passed"]

    def _arrays(self) -> dict[str, Any]:
        return {
            "progress": self._progress,
            "marks": self._marks,
            "keys": self._keys,
            "slots": self.slots,
        }


class Locator(NamedTuple):
    """Turns a detector's positions into rows and times, the same however rows were batched.

    Positions from `first` on are those of a batch, and the others are in the marks from before it.
    """

    marks: Any
    first: int
    numbers: Integers
    times: Floats
    first_row: int

    def find(self, position: int, seen_from: int) -> Place:
        """Exact for a recent position; an older one is interpolated between two marks."""
        for ring, stride in enumerate(RING_STRIDES):
            oldest = (seen_from // stride - RING_SIZES[ring] + 1) * stride
            if position >= oldest:
                break
        low = max(position - position % stride, oldest)
        low_row, low_time = self._place(low, ring)
        if low == position:
            return low_row, low_time
        high_row, high_time = self._place(low + stride, ring)
        share = (position - low) / stride
        row = max(position, low_row + round(share * (high_row - low_row)))
        return row, low_time + share * (high_time - low_time)

    def find_marked(self, positions: range, ring: int) -> Floats:
        """The row and time of each of these positions, for which this ring has marks."""
        if len(positions) == 1:  # as at each row of an incident, where arrays would be slow
            return np.array([self._place(positions[0], ring)])
        wanted = np.arange(positions.start, positions.stop, positions.step)
        earlier = int(wanted.searchsorted(self.first))
        marks = self.marks[slot_of(wanted[:earlier], ring)]
        rows = self.numbers[wanted[earlier:] - self.first]
        places = np.empty((len(wanted), 2))
        places[:earlier, 0], places[:earlier, 1] = marks["row"], marks["time"]
        places[earlier:, 0], places[earlier:, 1] = rows, self.times[rows - self.first_row]
        return places

    def _place(self, position: int, ring: int) -> Place:
        if position < self.first:
            time, row = self.marks.item(slot_of(position, ring))
            return row, time
        row = self.numbers.item(position - self.first)
        return row, self.times.item(row - self.first_row)
