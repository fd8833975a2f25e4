"""Rules beside the ratio: the operator's limits, and readings that stop, freeze or overstay."""

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats
from stream_dre.conditioning.kernels.memory.channel import Channel
from stream_dre.conditioning.kernels.memory.signals import ABSENCE, REPEATS, STAY
from stream_dre.incidents.kernels.state import ABSENT, FROZEN, NO_RULE, OVERSTAYED

SHORTEST_RUN = 16.0  # tune
RUN_FACTOR = 3.0  # tune
LIVELY = 12.0  # tune
STAY_FACTOR = 2.0  # times the usual longest stay, in a channel that is either high or low
FEWEST_STAYS = 16
MOST_BETWEEN = 0.05  # share of such a channel's readings that are neither

START, END, EVERY = range(3)  # columns of a table of maintenance windows, in local seconds


@inline
def longest(channel: Channel, signal: int) -> float:
    return max(channel.ranges.usual[signal], channel.accepted.extremes[signal])


@inline
def may_be_broken(channel: Channel) -> bool:
    latest = channel.signals.latest
    is_two_state = channel.signals.between < MOST_BETWEEN and channel.signals.stays >= FEWEST_STAYS
    return is_two_state or max(latest[ABSENCE], latest[REPEATS]) > SHORTEST_RUN


@inner
def broken_rule(channel: Channel) -> int:
    signals, latest = channel.signals, channel.signals.latest
    for signal, rule in ((ABSENCE, ABSENT), (REPEATS, FROZEN)):
        usual = longest(channel, signal)
        if usual < LIVELY and latest[signal] > max(SHORTEST_RUN, RUN_FACTOR * usual):
            return rule
    high, low = longest(channel, STAY), longest(channel, STAY + 1)
    is_two_state = signals.between < MOST_BETWEEN and signals.stays >= FEWEST_STAYS
    has_overstayed = latest[STAY] > STAY_FACTOR * high or latest[STAY + 1] > STAY_FACTOR * low
    if is_two_state and has_overstayed and min(high, low) > SHORTEST_RUN:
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
