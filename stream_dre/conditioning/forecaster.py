"""The short-term forecast of a stream's channels, which turns readings into residuals."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stream_dre._numerics.jit import bind
from stream_dre._numerics.memory import CACHE_LINE, aligned_zeros
from stream_dre._numerics.records import Floats, Singles, dtype_of, restore
from stream_dre._numerics.simd import LANES
from stream_dre._stream import MAX_CHANNELS, State
from stream_dre.conditioning.kernels.forecast import run as kernels
from stream_dre.conditioning.kernels.forecast.cycles import SHORTEST_CYCLE
from stream_dre.conditioning.kernels.forecast.fit import WORK_ROWS, Settings
from stream_dre.conditioning.kernels.forecast.predictor import SETTLING
from stream_dre.conditioning.kernels.forecast.ring import LONGEST_GAP
from stream_dre.conditioning.kernels.forecast.selection import BLOCK_SIZE, GRAM_SHAPE
from stream_dre.conditioning.kernels.forecast.state import Forecast

FORECAST = dtype_of(Forecast, CACHE_LINE)
ADDED_FIELDS = frozenset({"smoothing"})  # since format 5, whose fits did without it
_CYCLES_IN_WINDOW = 6  # three to compare with, and three to fit to


@functools.lru_cache(maxsize=8)
def work_space(length: int) -> tuple[Singles, Floats]:
    """Shared by all streams, which is safe because kernels hold the interpreter lock."""
    shape = (WORK_ROWS, max(length, BLOCK_SIZE, MAX_CHANNELS) + LANES)
    return aligned_zeros(shape, np.float32), aligned_zeros(GRAM_SHAPE, np.float64)


def stored_readings(rings: Singles, frames: Any) -> Floats:
    """Rows by channels, oldest first, from rings and their origin, unit, position and stored."""
    ages = np.arange(frames["stored"].max(initial=0), 0, -1)[:, None]
    values = rings[np.arange(len(rings)), (frames["position"] - ages) % rings.shape[1]]
    return np.where(ages <= frames["stored"], frames["origin"] + frames["unit"] * values, np.nan)


class Forecaster:
    """Gives each reading's residual: its distance from the forecast, over the usual distance.

    The forecast takes out a channel's cycle, and what a linear predictor finds in its past. A
    residual is NaN where there is no reading, and until the channel's first fit. A caller that
    has no use for residuals saves time with `smooths=False`, which leaves a cycle's noise in them.

    Examples
    --------
    >>> walk = np.random.default_rng(0).normal(size=(1000, 1)).cumsum(axis=0)
    >>> walk[900] += 20
    >>> forecaster, residuals = Forecaster(), np.empty_like(walk)
    >>> forecaster.widen(1)
    >>> forecaster.run(walk, residuals)
    >>> np.flatnonzero(abs(residuals) > 6).tolist()
    [900]
    """

    def __init__(self, window: int = 2048, smooths: bool = True) -> None:
        self.window, self.cycle = window, 0
        self.channels = np.zeros(0, FORECAST)
        self.rings = np.zeros((0, 1 << (window - 1).bit_length()), np.float32)
        self.settings = np.zeros(1, dtype_of(Settings))
        self.settings[["window", "smooths"]] = window, smooths

    @property
    def nbytes(self) -> int:
        return self.channels.nbytes + self.rings.nbytes

    def widen(self, width: int) -> None:
        """Add channels, up to `width`."""
        channels, rings = self.channels, self.rings
        self.channels = aligned_zeros((width,), FORECAST)
        self.rings = np.full((width, rings.shape[1]), np.nan, np.float32)
        self.channels[: len(channels)], self.rings[: len(rings)] = channels, rings

    def set_period(self, rows: float) -> None:
        """Take this cycle out of every channel, from its next fit on. The window grows to suit."""
        self.cycle = round(rows * math.ceil(SHORTEST_CYCLE / rows))
        self.window = max(self.window, _CYCLES_IN_WINDOW * self.cycle)
        self.settings[["window", "cycle"]] = self.window, self.cycle
        old, length = self.rings, 1 << (self.window - 1).bit_length()
        self.rings = np.full((len(old), length), np.nan, np.float32)
        for number, position in enumerate(self.channels["ring"]["position"]):
            ticks = np.arange(position - old.shape[1], position)
            self.rings[number, ticks % length] = old[number, ticks % old.shape[1]]

    def run(self, rows: Floats, residuals: Floats) -> None:
        """Learn from the rows, and write their residuals."""
        self.bound(rows, residuals)()

    def bound(self, rows: Floats, residuals: Floats) -> Callable[[], None]:
        """`run` on these two arrays, with the least overhead. It lasts until `widen` or `load`."""
        return self._bind(np.zeros(0, FORECAST), rows, residuals)

    def peek(self, rows: Floats, residuals: Floats) -> None:
        """Write the residual that each row would have if it came next, and learn nothing."""
        self.bound_peek(rows, residuals)()

    def bound_peek(self, rows: Floats, residuals: Floats) -> Callable[[], None]:
        """`peek` on these two arrays, as `bound` is for `run`."""
        return self._bind(aligned_zeros((1,), FORECAST), rows, residuals)

    def skip(self, count: int) -> None:
        """Say that `count` rows never came, so that cycles keep their phase."""
        bind(kernels.skip, self.channels, self.rings, self.window, min(int(count), LONGEST_GAP))()

    def restart(self, channel: int) -> None:
        """Learn anew from the next row on. The old fit serves until then."""
        bind(kernels.restart_one, self.channels, int(channel))()

    def clear(self, channel: int | slice) -> None:
        """Forget a channel altogether."""
        self.channels[channel], self.rings[channel] = 0, np.nan

    def expect_break(self) -> None:
        """Let the predictors start from the next readings, wherever those are."""
        predictors = self.channels["predictor"]
        predictors["settling"] = SETTLING * (predictors["terms"] > 0)
        self.channels["spikes"][["run", "jumped"]] = 0
        cycles = self.channels["cycle"]
        cycles["joined_at"] = self.channels["ring"]["position"] * (cycles["depth"] > 0)

    def recent(self) -> Floats:
        """The stored readings, as rows by channels, oldest first and with NaN for none."""
        return stored_readings(self.rings, self.channels["ring"])

    def dump(self) -> State:
        return {"channels": self.channels, "rings": self.rings}

    def load(self, state: State) -> None:
        """Take on `dump`'s result. If its layout is another, learn again from its readings."""
        self.widen(len(state["rings"]))
        if not restore(self.dump(), state, ADDED_FIELDS):
            rows = stored_readings(state["rings"], state["channels"]["ring"])
            self.run(rows, np.empty_like(rows))

    def _bind(self, *arguments: Any) -> Callable[[], None]:
        work = work_space(self.rings.shape[1])
        return bind(kernels.run, self.settings, self.channels, self.rings, *work, *arguments)
