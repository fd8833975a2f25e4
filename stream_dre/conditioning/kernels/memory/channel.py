"""One channel's memory, and the views of a reading against it.

A view is a signal with the limits that it usually keeps to. Its excess is how far the signal lies
beyond those and the view's own margin, in units of the channel's range.
"""

import math
from typing import Annotated

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats
from stream_dre.conditioning.kernels.memory import calendar, epochs, modes
from stream_dre.conditioning.kernels.memory.signals import (
    JUMP,
    MEAN,
    MOVEMENT,
    REPEATS,
    SIGNALS,
    VALUE,
    Signals,
)
from stream_dre.conditioning.kernels.rates import Counter

RECORD, RANGE, TIME, MODE, DRIFT, STEP, TIMED_STEP, UNREST = range(8)
VIEWS = 8
SIGNAL_OF = (VALUE, VALUE, VALUE, VALUE, MEAN, JUMP, JUMP, MOVEMENT)

RANGE_RANK = 2  # tune
UNIT_RANK = 4  # tune
RECORD_SHARE = 0.1  # tune
OLD_SHARE = 0.7  # tune
LEVEL_SHARE = 0.25
LEVEL_MOVES = 16.0
FOLLOWS_CLOCK = 0.25  # tune
NOISE_MARGIN = 0.7  # tune
PEAK_MARGIN = 1.8  # tune
PEAK_EPOCHS = 8.0  # tune
PEAK_CLIP = 0.1  # tune
LOCAL_SHARE = 0.3  # tune
MODE_SHARE = 0.5  # tune
STEADY_SHARE = 0.6  # tune
WANDER_POWER = 0.5  # tune
WANDER_MARGIN = 0.1  # tune
HABIT = 3.0
JUMPS_IN_NOISE = 4.0


class View:
    limits: Annotated[Floats, 2]  # of the signal and its twin; infinite while unknown
    unit: float
    habit: float  # how far beyond the limits an epoch usually goes
    peak: float  # how far this one has
    margin: float


class Ranges:
    """Read from the epochs whenever one ends."""

    record: Annotated[Floats, REPEATS]
    usual: Annotated[Floats, SIGNALS]
    old_mean: Annotated[Floats, 2]
    unit: float
    jump_unit: float
    movement_unit: float
    wandering: float  # how much further than its range a channel like this may go
    known: bool


class Accepted:
    """Extremes that a person, or time, has declared normal."""

    extremes: Annotated[Floats, SIGNALS]
    until: float  # the stream's age


class Channel:
    counter: Counter
    signals: Signals
    ranges: Ranges
    accepted: Accepted
    views: Annotated[View, VIEWS]
    epochs: epochs.Epochs
    calendar: calendar.Calendar
    modes: modes.Modes
    value: float  # the latest row's; NaN for none
    band: Annotated[Floats, 4]  # the latest reading, its expected value, its low and its high
    mode: int
    spread: float
    held: bool  # an incident keeps its epoch from ending
    is_stale: bool  # its ranges must be read again, as after an operator's verdict


@inner
def forget(channel: Channel, age: float) -> None:
    """Start the channel's memory afresh."""
    signals, history = channel.signals, channel.epochs
    signals.readings = signals.moves = signals.stays = history.count = 0
    history.length, history.first_began = epochs.FIRST_LENGTH, age
    epochs.drop_pending(history, age)
    for signal in range(SIGNALS):
        signals.latest[signal], channel.accepted.extremes[signal] = 0.0, -math.inf
    for view in range(VIEWS):
        channel.views[view].habit = channel.views[view].peak = 0.0
    channel.ranges.known, channel.spread, channel.band[0] = False, 1.0, math.nan
    channel.modes.partner, channel.calendar.unit = -1, 0.0
    calendar.erase(channel.calendar, 0, calendar.DAYS)
    calendar.write(channel.calendar, 0)
    channel.calendar.usual[0], channel.calendar.alike = math.nan, -1


@inner
def _width(history: epochs.Epochs, signal: int) -> float:
    count, width = history.count, 0.0
    for twin in (signal, signal + 1):
        width += epochs.largest(history, twin, int(UNIT_RANK), count)
        width += RECORD_SHARE * epochs.largest(history, twin, 1, count)
    return width


@inner
def read_ranges(channel: Channel) -> None:
    history, ranges, signals = channel.epochs, channel.ranges, channel.signals
    for signal in range(SIGNALS):
        ranges.usual[signal] = epochs.largest(history, signal, int(RANGE_RANK), history.count)
    for signal in range(REPEATS):
        ranges.record[signal] = epochs.largest(history, signal, 1, history.count)
    for side in range(2):
        old = int(OLD_SHARE * history.count)
        ranges.old_mean[side] = epochs.largest(history, MEAN + side, int(RANGE_RANK), old)
    ranges.known = history.count >= epochs.FEWEST and ranges.usual[VALUE] > -math.inf
    # A channel that has hardly moved has not shown its range, so its level stands in for that.
    least = abs(signals.level) * (LEVEL_SHARE / (1 + (signals.moves / LEVEL_MOVES) ** 2) + 1e-9)
    ranges.unit = _width(history, VALUE) + least
    ranges.jump_unit = _width(history, JUMP) + least
    ranges.movement_unit = ranges.usual[MOVEMENT] + 0.1 * ranges.jump_unit
    # Where each epoch covers little of the range, the history is few independent samples.
    covered = spans = 0.0
    for i in range(history.count):
        if history.extremes[i, VALUE] > -math.inf:
            covered += min(
                history.extremes[i, VALUE] + history.extremes[i, VALUE + 1] + least, ranges.unit
            )
            spans += 1
    share = covered / (spans * ranges.unit) if covered > 0 else 1.0
    ranges.wandering = min(max(share / STEADY_SHARE, 0.01), 1.0) ** -WANDER_POWER
    dial = channel.calendar
    if ranges.known and not 1e-2 * dial.unit <= ranges.unit <= 1e6 * dial.unit:
        dial.origin, dial.unit, dial.usual[0] = signals.level, ranges.unit, math.nan
        calendar.erase(dial, 0, calendar.DAYS)


@inner
def _aim(channel: Channel, number: int, high: float, twin_high: float, unit: float) -> None:
    view, signal, accepted = channel.views[number], SIGNAL_OF[number], channel.accepted.extremes
    view.limits[0] = max(high, accepted[signal])
    view.limits[1] = max(twin_high, accepted[signal + 1])
    view.unit = unit
    noise = channel.signals.noise * (1.0 if signal < MEAN else 0.3)
    view.margin = NOISE_MARGIN * noise + PEAK_MARGIN * view.habit
    if number <= DRIFT and number != MODE:
        view.margin += WANDER_MARGIN * (channel.ranges.wandering - 1) * unit
        view.unit *= channel.ranges.wandering


@inner
def set_views(channel: Channel) -> None:
    """Called when the ranges or the time of day have moved on."""
    ranges, dial = channel.ranges, channel.calendar
    record, usual, unit, now = ranges.record, ranges.usual, ranges.unit, dial.usual
    # What is usual for the time of day is within range, however rare it is in all.
    high, low, rise, fall = usual[VALUE], usual[VALUE + 1], usual[JUMP], usual[JUMP + 1]
    is_known = now[0] == now[0]
    if is_known:
        high, low = max(high, now[0]), max(low, now[1])
        rise, fall = max(rise, now[2]), max(fall, now[3])
    _aim(channel, RECORD, max(record[VALUE], high), max(record[VALUE + 1], low), unit)
    _aim(channel, RANGE, high, low, unit)
    _aim(channel, STEP, rise, fall, ranges.jump_unit)
    _aim(
        channel,
        UNREST,
        max(usual[MOVEMENT], rise * is_known * (rise > usual[JUMP])),
        math.inf,
        ranges.movement_unit,
    )
    old_high, old_low = ranges.old_mean[0], ranges.old_mean[1]
    _aim(channel, DRIFT, high if high > usual[VALUE] else old_high, old_low, unit)
    _aim(channel, MODE, math.inf, math.inf, unit)
    if is_known and dial.explained > FOLLOWS_CLOCK:
        local = unit + LOCAL_SHARE * (now[0] + now[1] - unit)
        _aim(channel, TIME, now[0], now[1], local)
        _aim(channel, TIMED_STEP, now[2], now[3], ranges.jump_unit)
    else:
        _aim(channel, TIME, high, low, unit)
        _aim(channel, TIMED_STEP, rise, fall, ranges.jump_unit)
    jump, noise = max(now[2], now[3]), JUMPS_IN_NOISE * channel.signals.noise
    is_habit = is_known and jump > HABIT * dial.quiet_jump and jump > noise
    channel.spread = min(jump / noise, 1e15) if is_habit and dial.explained > FOLLOWS_CLOCK else 1.0


@inline
def set_mode(channel: Channel, mode: int) -> None:
    view, table, accepted = channel.views[MODE], channel.modes, channel.accepted.extremes
    channel.mode = mode
    view.limits[0] = view.limits[1] = math.inf
    if mode >= 0 and table.epochs >= modes.FEWEST_EPOCHS:
        high, low = table.extremes[modes.USUAL, mode, 0], table.extremes[modes.USUAL, mode, 1]
        if high > -math.inf:
            view.limits[0], view.limits[1] = max(high, accepted[0]), max(low, accepted[1])
            view.unit = channel.ranges.unit + MODE_SHARE * (high + low - channel.ranges.unit)


@inline
def beyond(channel: Channel, number: int) -> float:
    """How far the view's signal lies outside its limits; negative inside them."""
    view, signal = channel.views[number], channel.signals.latest[SIGNAL_OF[number]]
    return max(signal - view.limits[0], -signal - view.limits[1])


@inner
def end_epoch(channel: Channel, age: float) -> None:
    history = channel.epochs
    for number in range(VIEWS if channel.ranges.known else 0):
        view = channel.views[number]
        peak = min(view.peak, 2 * view.habit + PEAK_CLIP * view.unit)
        view.habit += (peak - view.habit) / min(history.count - epochs.FEWEST + 1, PEAK_EPOCHS)
        view.peak = 0.0
    if age > channel.accepted.until:
        for signal in range(SIGNALS):
            channel.accepted.extremes[signal] = -math.inf
    epochs.close(history, age)
    modes.close(channel.modes, 1 / epochs.EPOCHS)
    read_ranges(channel)
    set_views(channel)
