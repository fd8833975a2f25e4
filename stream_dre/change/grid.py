"""Rows on an even grid of time, so that a period given as a duration is a whole number of ticks."""

import math
import statistics
from dataclasses import dataclass, field

import numpy as np

from stream_dre._numerics.records import Floats, Integers
from stream_dre.conditioning.kernels.forecast.ring import LONGEST_GAP

SHORTEST_PERIOD, LONGEST_PERIOD = 2, 1_000_000  # rows

_INTERVALS = 32  # that tell the spacing; fewer than the readings before a first fit
_SLACK = 0.75  # ticks: beyond a half, so that jitter does not move a row back and forth
_ROWS_BEHIND = 8  # in a row, after which the clock is taken to have been set back
_ROUND_ENOUGH = 0.02


@dataclass
class TimeGrid:
    period: float  # seconds
    period_rows: int = 0  # once the spacing is known
    intervals: list[float] = field(default_factory=list)
    latest: float | None = None  # the time of the latest row's tick
    behind: int = 0

    def place(self, times: Floats) -> Integers:
        """The ticks that each row skips, or -1 where it shares the tick of the row before."""
        return np.array([self._ticks_skipped(time) for time in times.tolist()], np.int64)

    def _ticks_skipped(self, time: float) -> int:
        if not self.period_rows:
            self._learn_spacing(time)
            return 0
        assert self.latest is not None
        spacing = self.period / self.period_rows
        offset = (time - self.latest) / spacing - 1
        skipped = round(offset) if _SLACK < abs(offset) < LONGEST_GAP else 0
        self.behind = (self.behind + 1) * (skipped < -1)
        if self.behind < _ROWS_BEHIND:
            skipped = max(skipped, -1)
        self.latest += (skipped + 1) * spacing
        return skipped % self.period_rows if skipped < -1 else skipped

    def _learn_spacing(self, time: float) -> None:
        if not math.isfinite(time):
            return
        if self.latest is not None and time > self.latest:
            self.intervals = [*self.intervals[1 - _INTERVALS :], time - self.latest]
        self.latest = time
        if len(self.intervals) == _INTERVALS:
            spacing = statistics.median(self.intervals)
            if abs((rounded := float(f"{spacing:.2g}")) / spacing - 1) < _ROUND_ENOUGH:
                spacing = rounded
            if not SHORTEST_PERIOD <= self.period / spacing <= LONGEST_PERIOD:
                raise ValueError(
                    f"period must span {SHORTEST_PERIOD} to {LONGEST_PERIOD:,} rows, but it is "
                    f"{self.period:g} seconds and rows come every {spacing:g}"
                )
            self.period_rows, self.intervals = round(self.period / spacing), []
