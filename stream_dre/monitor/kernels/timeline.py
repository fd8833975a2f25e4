"""Decide from a row's time and readings whether it is new, a copy or late."""

from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline, inner, is_reading, kernel

# Verdicts. The detectors are given the rows up to EMPTY.
FRESH, EMPTY, BEFORE_FIRST, DUPLICATE, LATE, LABEL_ONLY = range(6)

# What a column is, when it is not a channel with a position of its own.
UNSEEN, TARGET = -1, -2

CLOCK = np.dtype(
    [
        ("rows", "i8"),
        ("passed", "i8"),
        ("newest", "f8"),
        ("newest_digest", "i8"),
        ("step", "f8"),
        ("steps", "i8"),
        ("pace", "f8"),
        ("irregularity", "f8"),
        ("missed", "i8"),
        ("owed", "i8"),
        ("gaps", "i8"),
        ("resets", "i8"),
        ("before_leap", "f8"),
        ("coarse_until", "i8"),
        ("late_run", "i8"),
        ("late_time", "f8"),
    ]
)

# Three rings in one array remember every row, every 32nd and every 1024th.
MARK = np.dtype([("time", "f8"), ("row", "u4"), ("digest", "u4")])
RING_STRIDES = (1, 32, 1024)
RING_SIZES = (512, 128, 128)
RING_STARTS = (0, 512, 640)

GAP_STEPS = 2.5
LEAP_STEPS = 100
SETTLING_STEPS = 8
PACE_STEPS = 256
MOST_IRREGULARITY = 0.2
PATIENCE = 100
COARSE_ROWS = 256


@inline
def _scramble(value: float, position: int) -> Any:
    bits = np.float64(value).view(np.uint64) + np.uint64(position + 1)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@inner
def _missing_before(clock: Any, time: float) -> int:
    """How many rows a stream with a steady pace has left out."""
    steady = clock.steps >= SETTLING_STEPS and clock.irregularity < MOST_IRREGULARITY
    pause = time - clock.newest
    if not steady or clock.passed < clock.coarse_until or pause < 1.75 * clock.step:
        return 0
    return max(0, int(min(pause / clock.pace - 0.5, 1e12)))


@inner
def _step_forward(clock: Any, time: float) -> None:
    pause = time - clock.newest
    missing = _missing_before(clock, time)
    clock.owed = missing if missing >= LEAP_STEPS else 0
    clock.before_leap = np.nan
    settled = clock.steps >= SETTLING_STEPS
    if settled and pause > GAP_STEPS * clock.step:
        clock.gaps += 1
        if pause > LEAP_STEPS * clock.step:
            clock.before_leap = clock.newest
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


@inner
def _judge_old(clock: Any, marks: Any, time: float, digest: int) -> int:
    """The verdict on a row that is older than the newest."""
    if clock.before_leap < time < 0.5 * (clock.before_leap + clock.newest):
        # The stream goes on where it was: the last row's time was wrong.
        clock.before_leap = np.nan
        clock.gaps -= 1
        clock.owed = 0
        return FRESH
    oldest_near = oldest_far = np.inf
    for slot in range(len(marks)):
        seen = marks[slot].time
        if seen == time and marks[slot].digest == digest:
            clock.late_run = 0
            return DUPLICATE
        if slot < RING_STARTS[2] and seen < oldest_near:
            oldest_near = seen
        if seen < oldest_far:
            oldest_far = seen
    # A new clock moves forward but for the odd row. Shuffled rows never add up to a run.
    clock.late_run = clock.late_run + 1 if time >= clock.late_time else max(1, clock.late_run - 2)
    clock.late_time = time
    # Rows that are sent again must get the chance to meet a remembered one.
    only_far = oldest_far <= time < oldest_near
    if clock.late_run <= PATIENCE + only_far * RING_STRIDES[2]:
        return LATE
    clock.resets += 1
    clock.owed = 0
    clock.before_leap = np.nan
    return FRESH


@inner
def _judge(clock: Any, marks: Any, time: float, digest: int) -> int:
    if time > clock.newest:
        _step_forward(clock, time)
    elif time == clock.newest:
        # Under a clock that is coarser than the sampling, equal rows are no copies.
        if digest != clock.newest_digest:
            clock.coarse_until = clock.passed + COARSE_ROWS
        elif clock.passed >= clock.coarse_until:
            return DUPLICATE
    elif time < clock.newest:
        verdict = _judge_old(clock, marks, time, digest)
        if verdict != FRESH:
            return verdict
    clock.newest = time
    clock.newest_digest = digest
    clock.late_run = 0
    return FRESH


@inner
def _remember(clock: Any, marks: Any, time: float, digest: int) -> None:
    for ring in range(3):
        if clock.passed % RING_STRIDES[ring]:
            break
        mark = marks[RING_STARTS[ring] + clock.passed // RING_STRIDES[ring] % RING_SIZES[ring]]
        mark.time = time
        mark.row = clock.rows
        mark.digest = digest
    clock.passed += 1


@kernel
def admit(
    clocks: Any, marks: Any, roles: Any, rows: Any, times: Any, passed: Any, verdicts: Any
) -> tuple[int, int]:
    """Judge each row, and copy the channels of those that pass to the top of `passed`.

    Stops at a reading in an unseen column, and once before a row that follows missed rows, with
    their number in the clock. Returns how many rows were judged, and how many passed.
    """
    clock = clocks[0]
    count = 0
    for i in range(len(rows)):
        mixed = np.uint64(0)
        has_reading = has_label = False
        for column in range(len(roles)):
            value, role = rows[i, column], roles[column]
            if role >= 0:
                passed[count, role] = value
            if is_reading(value):
                if role == UNSEEN:
                    return i, count
                if role == TARGET:
                    has_label = True
                else:
                    has_reading = True
                    mixed += _scramble(value, role)
        digest = np.int64(mixed >> np.uint64(32))
        time = times[i] if is_reading(times[i]) else np.nan

        if has_label and not has_reading:
            verdict = LABEL_ONLY
        elif passed.shape[1] == 0:
            verdict = BEFORE_FIRST
        else:
            if clock.missed:
                clock.missed = 0
            elif time > clock.newest:
                # A leap may be one wrong time: its rows are missed once the next bears it out.
                missing = _missing_before(clock, time)
                clock.missed = clock.owed + (missing if missing < LEAP_STEPS else 0)
                if clock.missed:
                    return i, count
            verdict = _judge(clock, marks, time, digest) if time == time else FRESH
        if verdict == FRESH:
            _remember(clock, marks, time, digest)
            count += 1
            if not has_reading:
                verdict = EMPTY
        verdicts[i] = verdict
        clock.rows += 1
    return len(rows), count


@kernel
def highest(scores: Any) -> float:
    peak = 0.0
    for score in scores:
        if score > peak:
            peak = score
    return peak
