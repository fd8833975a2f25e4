"""A stream's own time: how long it has been watched, and where it stands in its cycle."""

import math

import numpy as np

from stream_dre._durations import DAY, MINUTE
from stream_dre._numerics.jit import inner
from stream_dre._numerics.records import Floats

UNTIMED_STEP = MINUTE  # what a row without a time counts for
LATEST_TIME = 1e12  # seconds; beyond the year 30,000 a stamp is no time
STEP_NUDGE = 1.1  # the usual step follows the median pause by this factor a row
PAUSE_STEPS = 8  # a longer pause breaks the run of readings

# Rows of a time zone's table, which has a column for each change of the clocks.
SINCE, OFFSET, HABIT_SHIFT = range(3)


class Clock:
    rows: int
    now: float  # the latest stamp
    age: float  # seconds watched, pauses left out
    step: float
    steps: float  # rows, and rows that never came
    local: float  # `now` on the wall's clock
    switch: int  # the column of the zone's table that holds now
    timed: bool
    resumed: bool  # the latest row followed a pause


class Cycle:
    """The user's `period`, in one of its two units. Both 0 mean a day."""

    seconds: float
    rows: float


@inner
def advance(clock: Clock, zone: Floats, time: float) -> None:
    if abs(time) < LATEST_TIME:
        pause = time - clock.now if clock.timed else 0.0
        if not clock.timed:
            clock.step = 0.0
        if pause > 0 and pause != clock.step:
            nudge = STEP_NUDGE if clock.rows > PAUSE_STEPS else 4.0
            bounded = min(max(pause, clock.step / nudge), clock.step * nudge)
            clock.step = bounded if clock.step else pause
        clock.now, clock.timed = time, True
    elif clock.timed:
        pause = 0.0
    else:
        pause = clock.step = UNTIMED_STEP
        clock.now += pause
    clock.rows += 1
    clock.resumed = pause > PAUSE_STEPS * clock.step
    clock.age += clock.step if clock.resumed else max(pause, 0.0)
    clock.steps += max(np.floor(pause / clock.step + 0.5), 1.0) if pause > 0 else 1.0
    switch = min(clock.switch, zone.shape[1] - 1)
    while switch + 1 < zone.shape[1] and zone[SINCE, switch + 1] <= clock.now:
        switch += 1
    while switch > 0 and zone[SINCE, switch] > clock.now:
        switch -= 1
    clock.switch, clock.local = switch, clock.now + zone[OFFSET, switch]


@inner
def cycles_passed(clock: Clock, cycle: Cycle, found_rows: float) -> tuple[float, float]:
    """The time and the step between rows, both in cycles. NaN if the stream has no cycle."""
    if rows := cycle.rows or (0.0 if clock.timed else found_rows):
        return clock.steps / rows, 1 / rows
    if not clock.timed:
        return math.nan, math.nan
    length = cycle.seconds or DAY
    return clock.local / length, clock.step / length
