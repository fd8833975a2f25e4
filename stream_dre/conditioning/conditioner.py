"""Rates and the long memory, for rows of numbered channels."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from stream_dre._durations import DAY, Duration, duration_seconds
from stream_dre._numerics.jit import bind
from stream_dre._numerics.records import Floats, dtype_of, restore_parts, widened
from stream_dre._stream import State
from stream_dre.conditioning.kernels import clock, planes, rates
from stream_dre.conditioning.kernels.memory import calendar, signals
from stream_dre.conditioning.kernels.memory import rows as kernels
from stream_dre.conditioning.kernels.memory.channel import COUNTER, UNDECLARED, Channel
from stream_dre.conditioning.kernels.memory.local_time import Cycle
from stream_dre.conditioning.zones import zone_table

# Shared by all streams, which is safe because kernels hold the interpreter lock.
WORK = np.zeros(kernels.WORK)
_BY_SIGNAL = (("signals", "latest"), ("epochs", "pending"), ("epochs", "extremes"))


def with_all_signals(stored: Any) -> Floats:
    """Earlier checkpoint formats lack some of the signals that come just before the runs."""
    lacking = signals.SIGNALS - np.shape(stored)[-1]
    return np.insert(stored, [signals.REPEATS - lacking] * lacking, -np.inf, axis=-1)


def cycle_of(period: Duration | None) -> tuple[float, float]:
    """A `period` as seconds and as rows. Days and weeks are known without it."""
    if period is None:
        return 0.0, 0.0
    if isinstance(period, Real):
        return 0.0, float(period)
    seconds = duration_seconds("period", period)
    return (0.0 if seconds in (DAY, calendar.WEEK * DAY) else seconds), 0.0


class Conditioner:
    """Gives each reading its rate, its expected value and its usual range, as `kernels.planes`."""

    def __init__(self, period: Duration | None = None, timezone: str | None = None) -> None:
        self.cycle = np.array([cycle_of(period)], dtype_of(Cycle))
        self.zone = zone_table(timezone)
        self.stream: Any = np.zeros(1, dtype_of(kernels.Stream))
        clock.start(self.stream["clock"])
        self.channels: Any = np.zeros(0, dtype_of(Channel))

    @property
    def nbytes(self) -> int:
        return self.stream.nbytes + self.channels.nbytes

    def resize(self, width: int) -> None:
        self.channels = widened(self.channels, width)

    def clear(self, channel: int) -> None:
        self.channels[channel] = np.zeros((), self.channels.dtype)

    def expect_counter(self, channel: int) -> None:
        """Take a new channel for a counter from the start. Falls still show that it is none."""
        counter = self.channels["counter"][channel]
        if not counter["has_total"]:
            counter["is_counter"], counter["credit"] = True, rates.FALL_COST - 1

    def declare_kind(self, channel: int, kind: int) -> None:
        """A channel that this turns into a counter, or out of one, starts afresh."""
        memory = self.channels[channel]
        memory["kind"], counter = kind, memory["counter"]
        if kind != UNDECLARED:
            has_changed = counter["is_counter"] != (kind == COUNTER)
            memory["is_void"] |= has_changed and memory["signals"]["readings"] > 0
            counter["has_total"] &= not has_changed
            counter["is_counter"] = kind == COUNTER
            counter["credit"] = rates.MOST_CREDIT if kind == COUNTER else rates.GAUGE_CREDIT

    def run(self, rows: Floats, times: Floats) -> Floats:
        """Learn the rows. Returns an array of planes by rows by channels."""
        out = np.empty((planes.PLANES, *rows.shape))
        self.bind(rows, times, out)()
        return out

    def bind(self, row: Floats, time: Floats, out: Floats) -> Callable[[], bool]:
        """A call that runs on whatever these arrays hold, until the next `resize`.

        It returns whether the `FLIPPED` plane marks any channel.
        """
        state = self.stream, self.channels, self.cycle, self.zone, WORK
        return bind(kernels.condition, *state, row, time, out)

    def peek(self, rows: Floats, out: Floats) -> None:
        """Each row's value, were it to come next, and the latest ranges. Nothing is learnt."""
        self.bind_peek(rows, out)()

    def bind_peek(self, row: Floats, out: Floats) -> Callable[[], None]:
        return bind(kernels.peek, self.stream, self.channels, row, out)

    def unlearn(self, channel: int, start: float, stop: float, slots: range) -> None:
        """Forget a channel's readings between two ages of the stream, and in these slots."""
        memory = self.channels[channel]
        history, dial = memory["epochs"], memory["calendar"]
        ends = history["ends"][: history["count"]]
        begins = np.r_[history["first_began"], ends][:-1]
        history["extremes"][: len(ends)][(ends >= start) & (begins <= stop)] = -np.inf
        if history["began"] <= stop:
            history["pending"] = -np.inf
            history["filled"] = 0
        position = self.stream["position"][0]
        if position["slot"] in slots:
            dial["pending"] = -np.inf
        for slot in slots[-calendar.CELLS :]:
            day = slot // calendar.SLOTS
            if position["days"][day % calendar.DAYS] == day:
                dial["cells"][slot % calendar.CELLS] = calendar.EMPTY_CELL
        memory["is_stale"] = True

    @property
    def history(self) -> float:
        """Seconds that the best-known channel's memory covers."""
        known = self.channels["ranges"]["known"]
        began = self.channels["epochs"]["first_began"][known]
        return float(self.stream["clock"]["age"][0] - began.min()) if len(began) else 0.0

    def dump(self) -> State:
        return {"stream": self.stream, "channels": self.channels}

    def load(self, state: State) -> None:
        """Each part is restored by name. What a new layout loses is read again from the rest."""
        self.resize(len(state["channels"]))
        restore_parts(self.stream, state["stream"])
        if not restore_parts(self.channels, state["channels"]):
            self.channels["is_stale"] = True
            for part, name in _BY_SIGNAL:
                self.channels[part][name] = with_all_signals(state["channels"][part][name])
