"""Rules beside the ratio: the operator's limits, and readings that stop, freeze or overstay."""

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats
from stream_dre.conditioning.kernels.memory.channel import Channel
from stream_dre.conditioning.kernels.memory.signals import ABSENCE, REPEATS, STAY, VALUE
from stream_dre.incidents.kernels.state import ABSENT, FROZEN, NO_RULE, OVERSTAYED

SHORTEST_RUN = 16.0  # rows of absence or of one value that can be a fault
RUN_FACTOR = 3.0  # times the usual longest such run
LIVELY = 12.0  # a channel whose usual longest is more has no rule for it
STAY_FACTOR = 2.0  # times the usual longest stay, in a channel that is either high or low
REGULAR = 6.0  # times the mean stay; with longer ones the channel keeps to no duty cycle

START, END, EVERY = range(3)  # columns of a table of maintenance windows, in local seconds


@inline
def longest(channel: Channel, signal: int) -> float:
    return max(channel.ranges.usual[signal], channel.accepted.extremes[signal])


@inline
def may_be_broken(channel: Channel) -> bool:
    latest = channel.signals.latest
    return channel.signals.has_two_states or max(latest[ABSENCE], latest[REPEATS]) > SHORTEST_RUN


@inner
def broken_rule(channel: Channel) -> int:
    signals, latest = channel.signals, channel.signals.latest
    # A machine that is usually off at this time reads one value, and is not frozen.
    lowest = channel.calendar.usual[VALUE + 1]
    is_off = lowest >= latest[VALUE + 1] > channel.ranges.common[VALUE + 1]
    for signal, rule in ((ABSENCE, ABSENT), (REPEATS, NO_RULE if is_off else FROZEN)):
        usual = longest(channel, signal)
        if usual < LIVELY and latest[signal] > max(SHORTEST_RUN, RUN_FACTOR * usual):
            return rule
    for side in range(2 if signals.has_two_states else 0):
        usual = longest(channel, STAY + side)
        if usual < REGULAR * signals.stays[side] and latest[STAY + side] > STAY_FACTOR * usual:
            return OVERSTAYED
    return NO_RULE


@inline
def is_scheduled(windows: Floats, local: float) -> bool:
    for window in range(len(windows)):
        since = local - windows[window, START]
        if windows[window, EVERY]:
            since %= windows[window, EVERY]
        if 0 <= since < windows[window, END] - windows[window, START]:
            return True
    return False
