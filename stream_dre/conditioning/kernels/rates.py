"""Counters become rates. A counter has only risen since its first reading, but to start again."""

import math

from stream_dre._numerics.jit import inline

# Net rises that make a counter: fewer than any detector's warm-up, so that none sees a raw total.
LEAST_RISES = 24
RESET_COST = 4  # rises; an on/off signal has one rise for each fall to a low value
FALL_COST = 50  # rises; a counter may have the odd glitch
MOST_CREDIT = LEAST_RISES + 2 * FALL_COST  # so three falls in a row unmask a slow wave
GAUGE_CREDIT = -3 * RESET_COST  # from here down it is a gauge, even if a fault makes it climb


class Counter:
    """All zero for a new channel."""

    total: float  # the latest reading
    before_fall: float  # the one before it, if the latest fell
    clock: float  # when the latest came
    credit: int
    has_total: bool
    is_counter: bool
    flipped: bool  # the latest reading changed `is_counter`, so the channel's history is void


@inline
def to_rate(counter: Counter, reading: float, clock: float, may_turn_counter: bool = True) -> float:
    """A gauge's reading, or a counter's rise for each unit of `clock`: NaN where it has none."""
    counter.flipped = False
    if counter.credit <= GAUGE_CREDIT:
        return reading
    elapsed, previous = clock - counter.clock, counter.total
    if counter.has_total and not elapsed > 0:
        if elapsed < 0:  # the clock was set back
            counter.total, counter.clock, counter.before_fall = reading, clock, 0.0
        return math.nan if counter.is_counter else reading  # a late row says nothing of a rise
    if 0 <= 2 * previous < counter.before_fall <= reading:
        previous, elapsed = counter.before_fall, math.nan  # the fall was one bad reading
    is_first = not counter.has_total
    rise = 0.0 if is_first else reading - previous
    if rise < 0 or reading < 0:
        counter.credit -= RESET_COST if 0 <= reading < 0.5 * previous else FALL_COST
    elif rise > 0:
        counter.credit = min(counter.credit + 1, MOST_CREDIT)
    counter.before_fall = previous if rise < 0 else 0.0
    counter.total, counter.clock, counter.has_total = reading, clock, True
    has_only_risen = counter.credit >= LEAST_RISES and may_turn_counter
    if counter.credit < 0 if counter.is_counter else has_only_risen:
        counter.is_counter, counter.flipped = not counter.is_counter, True
    if not counter.is_counter:
        return reading
    return rise / elapsed if rise >= 0 and not is_first else math.nan
