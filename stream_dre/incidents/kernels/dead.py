"""Rules for what has stopped: a sensor, a duty cycle or a daily job."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre.conditioning.kernels.clock import Clock
from stream_dre.conditioning.kernels.memory.channel import ANGLE, RECORD, TIME, Channel
from stream_dre.conditioning.kernels.memory.signals import ABSENCE, REPEATS, STAY, VALUE
from stream_dre.incidents.kernels.features import unexplained
from stream_dre.incidents.kernels.state import ABSENT, FROZEN, MISSED_JOB, OVERSTAYED

SHORTEST_RUN = 16.0  # rows of absence or of one value that can be a fault
RUN_FACTOR = 3.0  # times the usual longest such run
LIVELY = 12.0  # rows; a channel that often has longer runs has no rule for them
FEWEST_LIVELY_MOVES = 32
LONGEST_DWELL = 256.0  # rows for which a cycle of a waveform may rest, or be clipped
STAY_FACTOR = 2.0  # times the usual longest stay, in a channel that is either high or low
REGULAR = 6.0  # times the mean stay; with longer ones the channel keeps to no duty cycle
# A range keeps clear of zero if its nearer end is this share of its width away, and this many of
# the channel's smallest steps.
CLEAR_SHARE, CLEAR_QUANTA = 0.1, 5.0
PUNCTUAL = 0.8  # share of its variance that the time of day explains
NEARLY_ZERO = 0.05  # of the amount by which that distance exceeds the width


@inline
def is_zero_where_it_never_is(channel: Channel, by_hour: bool) -> bool:
    """A channel that is zero at some hours is judged at the others, if it keeps to the clock."""
    keeps_time = channel.calendar.is_weekly or channel.calendar.explained > PUNCTUAL
    view = TIME if by_hour and keeps_time else RECORD
    high, twin_high = channel.limits[view]
    nearer, width = -min(high, twin_high), high + twin_high
    is_zero = abs(channel.value) <= NEARLY_ZERO * max(nearer - width, 0.0)
    width = max(width, channel.ranges.unit)
    is_clear = nearer > max(CLEAR_SHARE * width, CLEAR_QUANTA * channel.signals.quantum)
    return is_zero and is_clear and channel.kind != ANGLE


@inline
def may_have_long_run(channel: Channel) -> bool:
    latest = channel.signals.latest
    is_long = max(latest[ABSENCE], latest[REPEATS]) > SHORTEST_RUN
    return is_long | channel.signals.has_two_states | channel.job.is_overdue


@inline
def is_part_of_a_cycle(channel: Channel, reason: int) -> bool:
    """For a waveform, whose states and peaks are a matter of its shape."""
    is_frozen = reason == FROZEN and channel.signals.latest[REPEATS] > LONGEST_DWELL
    return not (is_frozen or reason == ABSENT)


@inline
def _is_too_long(channel: Channel, signal: int, seconds: float, now: Clock) -> bool:
    """In rows, and in time too, since a sensor need not keep up when rows come faster."""
    longest = max(SHORTEST_RUN, RUN_FACTOR * channel.ranges.usual[signal])
    is_long = channel.signals.latest[signal] > longest and seconds > longest * now.usual_step
    return is_long and channel.ranges.everyday[signal] < LIVELY


@inner
def long_run(channel: Channel, now: Clock) -> tuple[int, float]:
    """The reason that the channel has stopped for too long, or 0, and for how many seconds."""
    signals, latest = channel.signals, channel.signals.latest
    if _is_too_long(channel, ABSENCE, now.age - signals.read_at, now):
        return ABSENT, now.age - signals.read_at
    # A machine that is usually off at this time reads one value, and is not frozen.
    lowest = channel.calendar.usual[VALUE + 1]
    is_off = lowest >= latest[VALUE + 1] > channel.ranges.common[VALUE + 1]
    # Nor is one that its inputs have driven to an end of its range.
    usual = channel.ranges.usual
    is_at_end = latest[VALUE] >= usual[VALUE] or latest[VALUE + 1] >= usual[VALUE + 1]
    is_off |= (is_at_end and not unexplained(channel)) or signals.moves < FEWEST_LIVELY_MOVES
    if not is_off and _is_too_long(channel, REPEATS, now.age - signals.moved_at, now):
        return FROZEN, now.age - signals.moved_at
    for side in range(2 if signals.has_two_states else 0):
        usual = max(channel.ranges.usual[STAY + side], signals.stays[side])
        if usual < REGULAR * signals.stays[side] and latest[STAY + side] > STAY_FACTOR * usual:
            return OVERSTAYED, latest[STAY + side]
    if channel.job.is_overdue:
        return MISSED_JOB, now.age - channel.job.awaited_at
    return 0, math.nan
