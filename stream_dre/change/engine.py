"""The arrays of one change detector, and the kernel that runs on them."""

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np

from stream_dre._numerics.jit import bind
from stream_dre._numerics.memory import aligned_zeros
from stream_dre._numerics.simd import LANES
from stream_dre._stream import MAX_CHANNELS, Floats
from stream_dre.change.kernels import run as kernels
from stream_dre.change.kernels.basis import FUNCTIONS, UNGRADED
from stream_dre.change.kernels.cycles import SHORTEST_CYCLE
from stream_dre.change.kernels.limits import limits
from stream_dre.change.kernels.reference import WORK_ROWS
from stream_dre.change.kernels.state import (
    CHANNEL,
    FIRST_FIT,
    LONGEST_WINDOW,
    NEIGHBOURS,
    SETTINGS,
    SOLVERS,
    STREAM,
)
from stream_dre.change.kernels.windows import NEIGHBOUR_ROWS

_STORED = ("stream", "channels", "rings", "grades")
_FRESH_PAIR = {
    "pair_sums": 0,
    "pair_rows": 0,
    "pair_slopes": 0,
    "pair_slow_products": 0,
    "pair_variances": 1,
}
_FRESH_REGIME = _FRESH_PAIR | {
    "sums": 0,
    "watching": False,
    "frozen": False,
    "readings": 0,
    "reference_ticks": 0,
    "latched_ticks": 0,
    "next_fit": FIRST_FIT,
    "cycle_sum": 0,
    "cycle_readings": 0,
    "cycle_drift": 0,
    "first_cycle_level": math.nan,
}
_NEW_CHANNEL = np.zeros(1, CHANNEL)
for _field, _value in (_FRESH_REGIME | {"spacing": 1}).items():
    _NEW_CHANNEL[_field] = _value


@functools.lru_cache(maxsize=4)
def _scratch(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Shared by all detectors, which is safe because kernels hold the interpreter lock."""
    shape = (WORK_ROWS + NEIGHBOUR_ROWS, max(length, MAX_CHANNELS) + 5 * LANES)
    return aligned_zeros(shape, np.float32), np.zeros(1, SOLVERS)


@functools.cache
def _compile_occasional_kernels() -> None:
    """Called at start-up, so that the first alarm or gap does not wait for the compiler."""
    schedule = limits(100, 1).schedule
    kernels.latest_scores(_NEW_CHANNEL, schedule, *_score_tables(1))
    kernels.skip(_NEW_CHANNEL, np.zeros((1, 1), np.float32), 0, 0)


def _score_tables(width: int) -> tuple[np.ndarray, ...]:
    shapes = (FUNCTIONS, LANES), (NEIGHBOURS, LANES), (LANES,)
    return tuple(np.zeros((width, *shape), np.float32) for shape in shapes)


class Engine:
    """`step()` takes the values in `row`, and `run(rows, scores)` a batch, up to an alarm."""

    def __init__(
        self,
        row: Floats,
        interval: float,
        window: int,
        period: float | None,
        kliep: bool,
        fixed: bool,
    ) -> None:
        width = row.shape[1]
        cycle = round(period * math.ceil(SHORTEST_CYCLE / period)) if period else 0
        self._window = window = max(window, 6 * cycle)
        # KLIEP's joint ratio adds alarms. So does a long reference, being charged less error.
        margin = (1.25 if kliep else 1.0) * min(max(window / 2048, 1), 8) ** 0.1
        alarm = limits(interval * margin, width)
        self._schedule = alarm.schedule
        self._settings = np.zeros(1, SETTINGS)
        self._set(window=window, cycle=cycle, fixed=fixed, kliep=kliep, evidence=alarm.evidence)
        self._set(
            group_evidence=alarm.group_evidence,
            joint_evidence=alarm.joint_evidence,
            jump_decades=math.log10(interval * width / 40),
        )
        self.stream = np.zeros(1, STREAM)
        self.channels = aligned_zeros((width,), CHANNEL)
        self.channels[:] = _NEW_CHANNEL
        self.rings = np.full((width, 1 << (window - 1).bit_length()), np.nan, np.float32)
        self.grades = np.full((width, LONGEST_WINDOW), UNGRADED, np.uint8)

        state = (self.stream, self._settings, self.channels, self.rings, self.grades)
        shared = (self._schedule, *_scratch(self.rings.shape[1]))
        self.step = bind(kernels.run, *state, *shared, row, np.zeros(1))
        self.run: Callable[[Floats, Floats], int]
        self.run = functools.partial(self.step.func, *state, *shared)
        _compile_occasional_kernels()

    def _set(self, **settings: object) -> None:
        for name, value in settings.items():
            self._settings[name] = value

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _STORED}

    def fill(self, arrays: dict[str, np.ndarray]) -> None:
        """Copy another engine's `arrays`. It may have had fewer channels."""
        for name, array in self.arrays().items():
            array[: len(arrays[name])] = arrays[name]

    def latest_scores(self) -> tuple[np.ndarray, ...]:
        """The scores of each channel's functions, its pairs and its group term, by window."""
        tables = _score_tables(len(self.channels))
        kernels.latest_scores(self.channels, self._schedule, *tables)
        return tables

    def skip(self, count: int) -> None:
        kernels.skip(self.channels, self.rings, self._window, min(int(count), 1 << 50))

    def learn_reference(self, rows: Floats) -> None:
        """Forget everything, and make these rows the reference without counting them."""
        counted = self.stream["rows"][0]
        fixed = self._settings["fixed"][0]
        self.channels[:] = _NEW_CHANNEL
        self.rings[:] = np.nan
        self._set(learning=True, fixed=False)
        self.run(rows, np.empty(len(rows)))
        self.channels["next_fit"] = self.channels["sums"] = 0
        self.channels["fits_to_spare"] = 0
        self._set(complete=True, fixed=fixed)
        width = len(self.channels)
        blank = np.full((min(width, 16), width), np.nan)  # each lets one channel in sixteen refit
        self.run(blank, np.empty(len(blank)))
        self._set(learning=False, complete=False)
        self.channels["position"] -= np.minimum(self.channels["gap"], len(blank))
        self.channels["sums"] = self.channels["pair_sums"] = self.channels["gap"] = 0
        self.stream[["rows", "score", "unreported_score"]] = (counted, 0, 0)

    def respond(self, numbers: Iterable[int], ticks: int) -> None:
        """After a change of `ticks` ago: hold a fixed reference, or start on a new one."""
        for number in sorted(numbers, reverse=True):
            channel = self.channels[number]
            if channel["frozen"]:
                channel["latched_ticks"] = max(4 * ticks, 64)
                self._reset_later_pairs(number, {"pair_sums": 0}, unless_latched=True)
            else:
                self.restart(number, ticks)

    def restart(self, number: int, ticks: int) -> None:
        """Let a channel learn a new reference, from the next row on."""
        channel = self.channels[number]
        for field, value in _FRESH_REGIME.items():
            channel[field] = value
        channel["changed_ticks"] = ticks
        if abs(channel["last_reading"] - channel["origin"]) * channel["inverse_scale"] > 1e3:
            channel["stored"] = channel["cycle"] = 0  # too far for float32: take a new origin
        self.grades[number] = UNGRADED
        self._reset_later_pairs(number, _FRESH_PAIR)

    def _reset_later_pairs(
        self, number: int, values: dict[str, int], unless_latched: bool = False
    ) -> None:
        later = np.arange(number + 1, min(number + 1 + NEIGHBOURS, len(self.channels)))
        if unless_latched:
            later = later[self.channels["latched_ticks"][later] == 0]
        for field, value in values.items():
            self.channels[field][later, NEIGHBOURS - (later - number)] = value
