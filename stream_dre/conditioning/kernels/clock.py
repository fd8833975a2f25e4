"""A stream's own time. It follows the stamps, but no lone wrong one, and it counts missed rows."""

import math
from typing import Any

from stream_dre._durations import DAY, HOUR, MINUTE, WEEK
from stream_dre._numerics.jit import inline, inner, is_reading

UNTIMED_STEP = MINUTE  # what a row counts for in a stream without times
# A longer pause is a gap. Two steps can be one row's jitter, and rows that come at random often
# leave several.
GAP_STEPS, IRREGULAR_GAP_STEPS = 2.5, 8.0
LEAP_STEPS = 100  # the rows that a longer pause missed count only once the next row bears it out
DOUBTFUL_PAUSE = WEEK  # outages of a weekend are common, and wrong years more so than weeks
WITNESSES = 3  # rows in succession that bear out a step back, a doubtful pause or a new pace
SAME_PAUSE = 0.2  # the share by which the pauses of a new pace may differ
SETTLING_STEPS = 8
PACE_STEPS = 256
MOST_IRREGULARITY = 0.2  # the share of pauses that may be off the pace in a steady stream
MOST_MISSED = 1e12
GAP_AGE = HOUR  # the most that a gap adds to the age, since nothing was learnt in it
LONGEST_STEP = 365 * DAY  # keeps the age small enough to count seconds


class Clock:
    time: float  # the latest stamp that was believed; NaN before the first
    rows: int
    age: float  # seconds for which the stream has been watched
    step: float  # the median pause
    usual_step: float  # its mean over the last week
    steps: int
    pace: float  # the mean of the pauses near the median
    irregularity: float

    # About the latest row.
    pause: float  # since the row before; 0 if its stamp was not believed
    missed: int  # rows that should have come in that pause
    after_gap: bool
    is_ahead: bool  # its stamp is too far ahead to be believed yet
    retracts: bool  # it showed that the gap before was one wrong stamp

    before_gap: float  # the time
    furthest: float  # where it stood before it stepped back
    owed: int  # the rows that a leap has missed, if the next row bears it out
    doubted_time: float
    doubts: int
    off_pace: int  # pauses in succession that were like each other, and unlike the step
    off_pace_pause: float

    gaps: int
    resets: int
    out_of_order: int


def start(clock: Any) -> None:
    """Make a zeroed record ready for its first row."""
    clock["time"], clock["furthest"] = math.nan, -math.inf


@inline
def is_timed(clock: Clock) -> bool:
    return clock.time == clock.time


@inner
def advance(clock: Clock, time: float) -> None:
    """Take a row's stamp, or NaN for none."""
    clock.retracts = clock.after_gap and clock.before_gap <= time < clock.time
    clock.rows += 1
    clock.pause, clock.missed, clock.after_gap, clock.is_ahead = 0.0, 0, False, False
    if clock.retracts:
        clock.furthest, clock.time = max(clock.furthest, clock.time), clock.before_gap
        clock.owed, clock.doubts = 0, 1
        clock.gaps -= 1
        clock.out_of_order += 1
    if is_reading(time):
        _follow(clock, time)
    elif not is_timed(clock):
        clock.pause = clock.step = UNTIMED_STEP
    longest = max(clock.step, GAP_AGE) if clock.after_gap else LONGEST_STEP
    watched = min(clock.pause, longest, LONGEST_STEP)
    if watched > 0:
        clock.age += watched
        clock.usual_step += (clock.step - clock.usual_step) * min(watched / min(clock.age, WEEK), 1)


@inline
def _follow(clock: Clock, time: float) -> None:
    pause, doubted = time - clock.time, clock.doubts
    if not abs(pause) > 0:
        clock.time, clock.doubts = time, 0
        return
    if pause < 0 or pause > max(DOUBTFUL_PAUSE, LEAP_STEPS * clock.step):
        clock.owed = 0
        clock.out_of_order += pause < 0
        clock.doubts = clock.doubts + 1 if time >= clock.doubted_time else 1
        clock.doubted_time = time
        if clock.doubts < WITNESSES:
            clock.is_ahead = pause > 0
            return
    clock.doubts = 0
    if pause < 0:
        clock.furthest = max(clock.furthest, clock.time)
        clock.time, clock.pause = time, clock.step * WITNESSES
        clock.resets += 1
        if clock.steps < SETTLING_STEPS:
            clock.steps = 0
        return
    clock.before_gap, clock.pause = clock.time, pause
    if clock.time < clock.furthest < time:
        pause = time - clock.furthest  # the rows between have come already
    clock.time = time
    _follow_new_pace(clock, pause)
    # The doubted rows filled some of the missed ones' places.
    clock.missed = max(0, _step_forward(clock, pause) - doubted)


@inline
def _follow_new_pace(clock: Clock, pause: float) -> None:
    """The median would take a hundred rows to follow a sender that is set to another rate."""
    if clock.step / GAP_STEPS <= pause <= clock.step * GAP_STEPS:
        clock.off_pace = 0
        return
    is_same = abs(pause - clock.off_pace_pause) < SAME_PAUSE * pause
    clock.off_pace, clock.off_pace_pause = clock.off_pace + 1 if is_same else 1, pause
    if clock.off_pace > WITNESSES:
        clock.step, clock.owed, clock.off_pace = pause, 0, 0


@inline
def _step_forward(clock: Clock, pause: float) -> int:
    """Returns the rows that were missed."""
    settled, is_steady = clock.steps >= SETTLING_STEPS, clock.irregularity < MOST_IRREGULARITY
    missed = 0
    if settled and is_steady and pause >= 1.75 * clock.step:
        steps = pause / clock.pace - 0.5
        missed = int(min(steps, MOST_MISSED)) if steps > 0 else 0
    if missed >= LEAP_STEPS:
        missed, clock.owed = clock.owed, missed
    else:
        missed, clock.owed = missed + clock.owed, 0
    gap_steps = GAP_STEPS if is_steady else IRREGULAR_GAP_STEPS
    clock.after_gap = settled and pause > gap_steps * clock.step
    clock.gaps += clock.after_gap

    # A bounded nudge toward each pause tracks their median, so one gap hardly moves it.
    nudge = 1.05 if settled else 2.0
    clock.step = min(max(pause, clock.step / nudge), clock.step * nudge) if clock.steps else pause
    clock.steps += 1
    on_pace = abs(pause - clock.step) < 0.5 * clock.step
    weight = 1 / min(max(1, clock.steps - SETTLING_STEPS // 2), PACE_STEPS)
    clock.irregularity += weight * ((not on_pace) - clock.irregularity)
    if not abs(clock.pace - clock.step) < 0.5 * clock.step:
        clock.pace = clock.step
    elif on_pace:
        clock.pace += weight * (pause - clock.pace)
    return missed
