"""One channel's memory, and the ranges that are read from it.

Tuned numbers in this package come from the search that `incidents.kernels.evidence` describes.
"""

import math
from typing import Annotated

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Records
from stream_dre.conditioning.kernels.memory import calendar, epochs, modes
from stream_dre.conditioning.kernels.memory.signals import (
    JUMP,
    MEAN,
    REPEATS,
    ROUNDING,
    SIGNALS,
    VALUE,
    Signals,
)
from stream_dre.conditioning.kernels.rates import Counter

# The views of a reading: its value against the record, the usual range, this time of day and this
# mode; its running mean against the older epochs; and its jump.
RECORD, RANGE, TIME, MODE, DRIFT, STEP = range(6)
VIEWS = 6

USUAL_RANK = 2  # what two epochs reached is usual
UNIT_RANK = 4  # a range's width is read further in, where a few incidents cannot stretch it
RECORD_SHARE = 0.11  # of the record's width, which is all the width that rare spikes have
RECORD_CAP = 10.0  # widths; a wilder record is a glitch
VALUE_IN_JUMP = 0.3  # so that a smooth channel's slightest step is not a large one
DRIFT_WIDTHS = 3.0  # of the running mean's range stand for the values', if spikes stretch that
OLD_SHARE = 0.8  # of the epochs, that a running mean is compared with
# A channel that has hardly moved has not shown its range, and this share of its level stands in.
LEVEL_SHARE, LEVEL_MOVES = 0.25, 16.0
STEADY_COVER = 0.7  # share of its range that an epoch of independent readings covers
WANDER_POWER = 0.22
YOUTH = 40.0  # readings at which a steady channel's ranges count double
INFANCY = 100.0  # readings below which only gross faults count
YOUTH_POWER = 2.4


class View:
    limits: Annotated[Floats, 2]  # of the signal and its twin; infinite while unknown
    units: Annotated[Floats, 2]
    habit: float  # how far beyond the limits an epoch usually goes
    peak: float  # how far this one has
    margins: Annotated[Floats, 2]


class Ranges:
    """Read from the epochs whenever one ends."""

    record: Annotated[Floats, REPEATS]
    common: Annotated[Floats, REPEATS]
    tail: Annotated[Floats, REPEATS]  # how much the higher epochs differ
    usual: Annotated[Floats, SIGNALS]
    old_mean: Annotated[Floats, 2]
    unit: float
    jump_unit: float
    drift_unit: float
    youth: float  # factors by which the true range may be wider, for a short history,
    doubt: float  # for a short history of a channel that wanders,
    wandering: float  # and for wandering alone
    known: bool


class Accepted:
    """Extremes that a person, or time, has declared normal."""

    extremes: Annotated[Floats, SIGNALS]
    until: float  # the stream's age
    at_any_time_until: float  # after which the calendar has them at their own times of day


class Channel:
    value: float  # the latest row's; NaN for none
    band: Annotated[Floats, 4]  # the latest reading, its expected value, its low and its high
    mode: int
    spread: float
    clock_trust: float  # from 0 to 1: how far the time of day sets the range
    held: bool  # an incident keeps its epoch from ending
    is_stale: bool  # its ranges must be read again, as after an operator's verdict
    counter: Counter
    signals: Signals
    ranges: Ranges
    views: Annotated[Records[View], VIEWS]
    accepted: Accepted
    epochs: epochs.Epochs
    calendar: calendar.Calendar
    modes: modes.Modes


@inner
def forget(channel: Channel, age: float) -> None:
    """Start the channel's memory afresh."""
    signals, history = channel.signals, channel.epochs
    signals.readings = signals.moves = signals.crossings = history.count = 0
    signals.has_two_states = signals.is_unbroken = channel.ranges.known = False
    signals.level = signals.noise = signals.quantum = channel.calendar.unit = 0.0
    history.length, history.first_began = epochs.FIRST_LENGTH, age
    epochs.drop_pending(history, age)
    for signal in range(SIGNALS):
        signals.latest[signal], channel.accepted.extremes[signal] = 0.0, -math.inf
    for view in range(VIEWS):
        channel.views[view].habit = channel.views[view].peak = 0.0
    channel.spread, channel.band[0], channel.modes.partner = 1.0, math.nan, -1
    calendar.restart(channel.calendar, 0.0, 0.0)


@inner
def _width(ranges: Ranges, signal: int) -> float:
    inner_width = ranges.common[signal] + ranges.common[signal + 1]
    record_width = ranges.record[signal] + ranges.record[signal + 1]
    if inner_width > 0:
        record_width = min(record_width, RECORD_CAP * inner_width)
    return max(inner_width, 0.0) + RECORD_SHARE * record_width


@inline
def _wandering(history: epochs.Epochs, unit: float, least: float) -> float:
    """From 1 up. Where each epoch covers little of the range, it holds few independent samples."""
    covered = count = 0.0
    for i in range(history.count):
        span = history.extremes[i, VALUE] + history.extremes[i, VALUE + 1]
        if span >= 0:
            covered, count = covered + min(span + least, unit), count + 1
    share = covered / (count * unit) if covered > 0 else 1.0
    return 1 / max(share / STEADY_COVER, 0.01) if share < STEADY_COVER else 1.0


@inner
def read_ranges(channel: Channel) -> None:
    history, ranges, signals = channel.epochs, channel.ranges, channel.signals
    ranked = history.ranked
    for signal in range(REPEATS):
        epochs.rank(history, signal)
        ranges.record[signal], ranges.common[signal] = ranked[0], ranked[UNIT_RANK - 1]
        ranges.usual[signal] = ranked[USUAL_RANK - 1]
        ranges.tail[signal] = ranges.usual[signal] - ranked[epochs.RANKS - 1]
    for signal in range(REPEATS, SIGNALS):
        ranges.usual[signal] = epochs.usual(history, signal, history.count)
    for side in range(2):
        reached = epochs.usual(history, MEAN + side, int(OLD_SHARE * history.count))
        ranges.old_mean[side] = reached if reached > -math.inf else ranges.usual[MEAN + side]
    ranges.known = history.count >= epochs.FEWEST and ranges.usual[VALUE] > -math.inf
    if not ranges.known:
        return
    least = abs(signals.level) * (LEVEL_SHARE / (1 + (signals.moves / LEVEL_MOVES) ** 2) + ROUNDING)
    ranges.unit, ranges.jump_unit = _width(ranges, VALUE) + least, _width(ranges, JUMP) + least
    ranges.jump_unit += VALUE_IN_JUMP * ranges.unit
    steady_width = DRIFT_WIDTHS * (_width(ranges, MEAN) + signals.noise) + least
    ranges.drift_unit = min(ranges.unit, steady_width)
    wandering, youth = _wandering(history, ranges.unit, least), YOUTH / max(signals.readings, 1)
    ranges.youth = 1 + youth + (INFANCY / max(signals.readings, 1)) ** 2
    ranges.doubt = ranges.youth + youth * (wandering**YOUTH_POWER - 1)
    ranges.wandering = wandering**WANDER_POWER
    if not calendar.resolves(channel.calendar, signals.level, ranges.unit):
        calendar.restart(channel.calendar, signals.level, ranges.unit)
