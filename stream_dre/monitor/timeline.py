"""Which rows of a stream reached the detectors, and when they were taken."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stream_dre._numerics.jit import bind
from stream_dre._stream import Floats, State
from stream_dre.monitor.kernels import timeline as core

Place = tuple[int, float]

_FIELDS = {name: index for index, name in enumerate(core.CLOCK.names or ())}


class Timeline:
    """The detectors count only the rows that pass: their count is a `position`, not a row."""

    def __init__(self) -> None:
        self._clock = np.zeros(1, core.CLOCK)
        self._clock["newest"] = self._clock["before_leap"] = math.nan
        self._marks = np.zeros(sum(core.RING_SIZES), core.MARK)
        self._marks["time"] = math.nan

    def __getitem__(self, name: str) -> Any:
        return self._clock.item()[_FIELDS[name]]

    def bind(self, roles: Any, row: Floats) -> None:
        """Set what each column is, and the buffer from which `admit_one` takes its row."""
        passed = np.empty((1, np.count_nonzero(roles >= 0)))
        time, verdict = np.empty(1), np.empty(1, np.uint8)
        self.cells, self.readings = row[0], passed[0]
        self._time: Any = time.data
        self._verdict = verdict.data
        admit: Any = bind(core.admit, self._clock, self._marks, roles, row, time, passed, verdict)
        self._admit = admit
        self._admit_any = functools.partial(admit.func, self._clock, self._marks, roles)

    def admit_one(self, time: float) -> int | None:
        """The row's verdict, or None if it follows a gap or has a reading in an unseen column."""
        self._time[0] = time
        return self._verdict[0] if self._admit()[0] else None

    def admit_many(self, rows: Floats, times: Floats) -> tuple[Any, Floats, "Locator"]:
        """Judge rows up to the first at which `admit_one` would stop.

        Returns their verdicts, the readings of those that pass, and their locator.
        """
        # A batch overwrites marks that its own first rows may need.
        earlier = self._marks.tobytes()
        readings = np.empty((len(rows), len(self.readings)))
        verdicts = np.empty(len(rows), np.uint8)
        judged, count = self._admit_any(rows, times, readings, verdicts)
        verdicts = verdicts[:judged]
        passed: Any = range(count) if count == judged else np.flatnonzero(verdicts <= core.EMPTY)

        def place(position: int, ring: int) -> Place:
            first_row, first_position = self["rows"] - judged, self["passed"] - count
            if position < first_position:
                return _recall(np.frombuffer(earlier, core.MARK), first_row, position, ring)
            index = int(passed[position - first_position])
            return first_row + index, times.item(index)

        return verdicts, readings[:count], Locator(place)

    def locator(self) -> "Locator":
        """The locator for the latest row."""
        return Locator(lambda position, ring: _recall(self._marks, self["rows"], position, ring))

    def dump(self) -> State:
        return {"clock": self._clock, "marks": self._marks}

    def load(self, state: State) -> None:
        self._clock[:] = state["clock"]
        self._marks[:] = state["marks"]


class Locator:
    """Turns a detector's positions into rows and times, the same however rows were batched."""

    def __init__(self, place: Callable[[int, int], Place]) -> None:
        self._place = place

    def find(self, position: int, seen_from: int) -> Place:
        """Exact for a recent position; an older one is interpolated between two marks."""
        for ring, stride in enumerate(core.RING_STRIDES):
            oldest = (seen_from // stride - core.RING_SIZES[ring] + 1) * stride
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


def _recall(marks: Any, rows: int, position: int, ring: int) -> Place:
    slot = core.RING_STARTS[ring] + position // core.RING_STRIDES[ring] % core.RING_SIZES[ring]
    time, row_modulo, _ = marks[slot].item()
    return rows - (rows - row_modulo) % 2**32, time
