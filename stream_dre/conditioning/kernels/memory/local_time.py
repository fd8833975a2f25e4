"""Where a stream stands in its day, or in the cycle that takes the day's place."""

import math

from stream_dre._durations import DAY
from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats
from stream_dre.conditioning.kernels.clock import Clock, is_timed

# Rows of a time zone's table, which has a column for each change of the clocks.
SINCE, OFFSET, HABIT_SHIFT = range(3)


class LocalTime:
    seconds: float  # since 1970 on the wall's clock; NaN in a stream without times
    ticks: float  # rows, and rows that never came
    switch: int  # the column of the zone's table that holds now


class Cycle:
    """The user's `period`, in one of its two units. Both 0 mean a day."""

    seconds: float
    rows: float


@inline
def follow(local: LocalTime, clock: Clock, zone: Floats) -> None:
    switch = min(local.switch, zone.shape[1] - 1)
    while switch + 1 < zone.shape[1] and zone[SINCE, switch + 1] <= clock.time:
        switch += 1
    while switch > 0 and zone[SINCE, switch] > clock.time:
        switch -= 1
    local.switch, local.seconds = switch, clock.time + zone[OFFSET, switch]
    local.ticks += 1 + clock.missed


@inner
def cycles_passed(
    local: LocalTime, clock: Clock, cycle: Cycle, found_rows: float
) -> tuple[float, float]:
    """The time and the step between rows, both in cycles. NaN if the stream has no cycle."""
    if rows := cycle.rows or (0.0 if is_timed(clock) else found_rows):
        return local.ticks / rows, 1 / rows
    if not is_timed(clock):
        return math.nan, math.nan
    length = cycle.seconds or DAY
    return local.seconds / length, clock.step / length
