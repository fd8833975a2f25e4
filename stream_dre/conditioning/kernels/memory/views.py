"""The views of a reading. Each is a signal, with the limits that it usually keeps to."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre.conditioning.kernels.memory import calendar, epochs, modes
from stream_dre.conditioning.kernels.memory.channel import (
    DRIFT,
    MODE,
    RANGE,
    RECORD,
    STEP,
    TIME,
    VIEWS,
    Channel,
    read_ranges,
)
from stream_dre.conditioning.kernels.memory.signals import JUMP, MEAN, VALUE

SIGNAL_OF = (VALUE, VALUE, VALUE, VALUE, MEAN, JUMP)

# The time of day is trusted in step with the share of variance that it explains, from here
LEAST_EXPLAINED = 0.22
EXPLAINED_SPAN = 0.25  # and over this much more
# A view's margin is made of these.
NOISE_MARGIN = 1.2  # mean moves
MEAN_NOISE = 0.3  # the share of that which a running mean keeps
RANGE_TAIL = 1.5  # of the spread of the epochs' extremes, which is wide where tails are heavy
CONTEXT_TAIL = 0.22  # the same, where the time of day or the mode accounts for some of it
STEP_TAIL = 0.28
QUANTUM_CAP = 0.3  # of the range or level; up to this, one step of a count is within the margin
FEWEST_MOVES = 8  # from which the smallest is taken for that step
HABIT_MARGIN = 1.5  # of the usual peak beyond the limits
WIDENING_MARGIN = 0.4  # of the width by which the true range may be wider
STEP_WIDENING = 0.14  # the share of an autocorrelated value's widening that holds for its jumps
HABIT_EPOCHS = 12.0
HABIT_GROWTH = 0.06  # units by which one epoch's peak may pass twice the habit, and still count
MODE_SHARE = 0.8  # of a mode's own width in its unit; the rest is the whole range's
MEAN_IN_JUMPS = 0.5  # of the usual largest fall, by which a running mean stays above the lows
NOISY_LOW = 0.5  # of their height above the floor; a smaller rise is not worth the risk
LEAST_FALL = 0.4  # of the range, as the unit of a fall at some time of day
HABITUAL_JUMP = 3.0  # times the jumps of a quiet hour
JUMP_IN_MOVES = 4.0  # the largest jump of plain noise, in mean moves
LEAST_SPREAD = 1.5  # at a time of habitual jumps


@inner
def _set_view(
    channel: Channel, number: int, high: float, twin_high: float, unit: float, widening: float
) -> None:
    view = channel.views[number]
    view.limits[0], view.limits[1] = high, twin_high
    view.units[0] = view.units[1] = unit * widening
    noise = channel.signals.noise * (MEAN_NOISE if number == DRIFT else 1.0)
    margin = (
        NOISE_MARGIN * noise + HABIT_MARGIN * view.habit + WIDENING_MARGIN * (widening - 1) * unit
    )
    if number != DRIFT and channel.signals.moves >= FEWEST_MOVES:
        size = max(channel.ranges.unit, abs(channel.signals.level))
        margin += min(channel.signals.quantum, QUANTUM_CAP * size)
    by_time = RANGE_TAIL + channel.clock_trust * (CONTEXT_TAIL - RANGE_TAIL)
    share = (0.0, RANGE_TAIL, by_time, CONTEXT_TAIL, 0.0, STEP_TAIL)[number]
    for side in range(2):
        view.margins[side] = margin + share * channel.ranges.tail[SIGNAL_OF[number] + side]


@inner
def set_views(channel: Channel) -> None:
    """Called when the ranges or the time of day have moved on."""
    ranges, dial = channel.ranges, channel.calendar
    unit, now = ranges.unit, dial.usual
    widening = ranges.few_samples_factor * ranges.autocorrelation_factor
    for signal in range(2):
        # The calendar rounds outwards, which would put a floor of 0 below 0.
        for exact in (ranges.usual[signal], ranges.record[signal]):
            if abs(now[signal] - exact) < calendar.rounding(dial, signal, exact):
                now[signal] = exact
                break
    # What is usual for the time of day is within range, however rare it is in all.
    high = max(ranges.usual[VALUE], now[VALUE])
    low = max(ranges.usual[VALUE + 1], now[VALUE + 1])
    rise = max(ranges.record[JUMP], now[JUMP])
    fall = max(ranges.record[JUMP + 1], now[JUMP + 1])
    top, bottom = max(ranges.record[VALUE], high), max(ranges.record[VALUE + 1], low)
    _set_view(channel, RECORD, top, bottom, unit, widening)
    _set_view(channel, RANGE, high, low, unit, widening)
    _set_view(channel, MODE, math.inf, math.inf, unit, ranges.few_samples_factor)
    top = high if now[VALUE] > ranges.usual[VALUE] else ranges.old_mean[0]
    is_stopped = now[VALUE + 1] > ranges.usual[VALUE + 1]
    bottom = low if is_stopped else ranges.old_mean[1]
    _set_view(channel, DRIFT, top, bottom, ranges.drift_unit, widening)

    trust = min(max((dial.explained - LEAST_EXPLAINED) / EXPLAINED_SPAN, 0.0), 1.0)
    channel.clock_trust = trust = (
        max(trust, 1.0 * dial.is_weekly) if now[VALUE] > -math.inf else 0.0
    )
    if trust:
        high, low = high + trust * (now[0] - high), low + trust * (now[1] - low)
        rise, fall = rise + trust * (now[2] - rise), fall + trust * (now[3] - fall)
    _set_view(channel, TIME, high, low, unit, widening)
    if trust:
        # An outage can fall no further than the floor, however high the busiest hour is.
        to_floor = max(ranges.usual[VALUE + 1] - low, LEAST_FALL * unit)
        channel.views[TIME].units[1] = widening * (unit + trust * min(to_floor - unit, 0.0))
        # Noise takes single readings lower than it takes their mean.
        above_floor, below_typical = ranges.usual[VALUE + 1] - low, low + dial.typical
        rise_of_mean = min(MEAN_IN_JUMPS * now[JUMP + 1], above_floor, 0.5 * below_typical)
        if rise_of_mean > max(NOISY_LOW * above_floor, 0.0) and trust == 1:
            channel.views[DRIFT].limits[1] = min(bottom, low - rise_of_mean)
            channel.views[DRIFT].units[1] = channel.views[TIME].units[1]
    shortness = ranges.short_history_factor
    step_widening = shortness + STEP_WIDENING * (ranges.few_samples_factor - shortness)
    _set_view(channel, STEP, rise, fall, ranges.jump_unit, step_widening)

    jump, channel.spread = max(now[JUMP], now[JUMP + 1]), 1.0
    if trust and jump > HABITUAL_JUMP * dial.quiet_jump:
        ordinary = JUMP_IN_MOVES * channel.signals.noise
        channel.spread = max(jump / ordinary, LEAST_SPREAD) if jump < 1e15 * ordinary else 1e15


@inline
def set_mode(channel: Channel, mode: int) -> None:
    view, table = channel.views[MODE], channel.modes
    channel.mode = mode
    view.limits[0] = view.limits[1] = math.inf
    if mode >= 0 and table.epochs >= modes.FEWEST_EPOCHS:
        high, low = table.extremes[modes.USUAL, mode, 0], table.extremes[modes.USUAL, mode, 1]
        # Two epochs that disagree about a mode leave its high below its low.
        if high + low >= 0:
            unit = channel.ranges.unit
            view.limits[0], view.limits[1] = high, low
            view.units[0] = view.units[1] = (
                unit + MODE_SHARE * (high + low - unit)
            ) * channel.ranges.few_samples_factor


@inline
def beyond(channel: Channel, number: int) -> tuple[float, float]:
    """How far the view's signal lies above and below its limits; negative inside them."""
    view, signal = channel.views[number], channel.signals.latest[SIGNAL_OF[number]]
    return signal - view.limits[0], -signal - view.limits[1]


@inner
def end_epoch(channel: Channel, age: float) -> None:
    history = channel.epochs
    for number in range(VIEWS if channel.ranges.known else 0):
        view = channel.views[number]
        peak = min(view.peak, 2 * view.habit + HABIT_GROWTH * view.units[0])
        view.habit += (peak - view.habit) / min(history.count - epochs.FEWEST + 1, HABIT_EPOCHS)
        view.peak = 0.0
    epochs.close(history, age)
    modes.close(channel.modes, 1 / epochs.EPOCHS)
    read_ranges(channel, age)
    set_views(channel)
