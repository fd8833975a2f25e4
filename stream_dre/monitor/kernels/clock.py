"""A stream's own time: it follows the stamps, but no lone wrong one, and counts missed rows."""

from stream_dre._numerics.jit import inner

GAP_STEPS = 2.5  # a longer pause is a gap; two steps can be one row's jitter
LEAP_STEPS = 100  # a longer pause may be one wrong stamp, until the next row bears it out
DOUBTFUL_PAUSE = 7 * 86_400.0  # outages of a weekend are common, and wrong years more so than weeks
WITNESSES = 3  # rows in succession that bear out a step back, or a doubtful pause
SETTLING_STEPS = 8
PACE_STEPS = 256
MOST_IRREGULARITY = 0.2  # the share of pauses that may be off the pace in a steady stream
MOST_MISSED = 1e12


class Clock:
    time: float
    furthest: float  # where it stood before it stepped back
    step: float  # the median pause
    steps: int
    pace: float  # the mean of the pauses near the median
    irregularity: float
    owed: int  # the rows that a leap has missed, if the next row bears it out
    doubted_time: float
    doubts: int
    gaps: int
    resets: int
    out_of_order: int


@inner
def follow(clock: Clock, time: float) -> int:
    """Move to a row's stamp, if it can be believed. Returns how many rows were missed before it."""
    pause, doubted = time - clock.time, clock.doubts
    if not abs(pause) > 0:
        clock.time, clock.doubts = time, 0
        return 0
    if pause < 0 or pause > max(DOUBTFUL_PAUSE, LEAP_STEPS * clock.step):
        clock.gaps -= clock.owed > 0 and pause < 0
        clock.owed = 0
        clock.out_of_order += pause < 0
        clock.doubts = clock.doubts + 1 if time >= clock.doubted_time else 1
        clock.doubted_time = time
        if clock.doubts < WITNESSES:
            return 0
    clock.doubts = 0
    if pause < 0:
        clock.furthest = max(clock.furthest, clock.time)
        clock.time = time
        clock.resets += 1
        if clock.steps < SETTLING_STEPS:
            clock.steps = 0
        return 0
    if clock.time < clock.furthest < time:
        pause = time - clock.furthest  # the rows between have come already
    clock.time = time
    return max(0, _step_forward(clock, pause) - doubted)  # which filled some of their places


@inner
def _step_forward(clock: Clock, pause: float) -> int:
    settled = clock.steps >= SETTLING_STEPS
    missed = 0
    if settled and clock.irregularity < MOST_IRREGULARITY and pause >= 1.75 * clock.step:
        steps = pause / clock.pace - 0.5
        missed = int(min(steps, MOST_MISSED)) if steps > 0 else 0
    if missed >= LEAP_STEPS:
        missed, clock.owed = clock.owed, missed
    else:
        missed, clock.owed = missed + clock.owed, 0
    clock.gaps += settled and pause > GAP_STEPS * clock.step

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
