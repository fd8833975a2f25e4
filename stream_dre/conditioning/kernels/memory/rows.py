"""A row's way through the long memory: `read` it, judge it if you wish, then `learn` it."""

import math

from stream_dre._durations import DAY
from stream_dre._numerics.jit import inline, inner, is_reading, kernel
from stream_dre._numerics.records import Floats, Records
from stream_dre.conditioning.kernels import planes
from stream_dre.conditioning.kernels.memory import calendar, clock, epochs, modes, signals
from stream_dre.conditioning.kernels.memory.calendar import DAYS, SLOTS
from stream_dre.conditioning.kernels.memory.channel import (
    FOLLOWS_CLOCK,
    MODE,
    TIME,
    Channel,
    end_epoch,
    forget,
    read_ranges,
    set_mode,
    set_views,
)
from stream_dre.conditioning.kernels.rates import to_rate

WORK = 64  # numbers of scratch space
DAYS_BEFORE_1970 = 7 << 22  # whole weeks that keep every slot's number positive
SHIFT_DAYS = 8  # after the clocks change, until each weekday has been seen again
PARTNER_REACH = 64  # channels on each side that may be a partner
LEAST_CORRELATION = 0.7  # tune
BETTER_PARTNER = 0.15
FIRST_SNAPSHOT_GAP = 2  # rows


class Stream:
    clock: clock.Clock
    position: calendar.Position
    snapshots: int
    next_snapshot: int  # a row


@inner
def _turn_calendar(
    stream: Stream, channels: Records[Channel], cycle: clock.Cycle, zone: Floats, work: Floats
) -> None:
    now, position = stream.clock, stream.position
    days, step = clock.cycles_passed(now, cycle)
    if not abs(days) < 1e15:
        return
    place = (days + DAYS_BEFORE_1970) * SLOTS if days > -DAYS_BEFORE_1970 + DAYS else math.nan
    if not place > 0:
        return
    slot, boundary = int(place), int(place + 0.5)
    if slot == position.slot and boundary == position.boundary:
        return
    last, day = position.slot, slot // SLOTS
    is_new_day, is_new_window = day != last // SLOTS, boundary != position.boundary
    is_stale = position.days[day % DAYS] != day
    position.slot, position.boundary, position.days[day % DAYS] = slot, boundary, day
    position.reach = int(min(max(step * SLOTS + 0.9, 1.0), calendar.WIDEST_REACH))
    since = now.now - zone[clock.SINCE, now.switch]
    has_shifted = since < SHIFT_DAYS * DAY and not (cycle.rows or cycle.seconds)
    position.shift = int(zone[clock.HABIT_SHIFT, now.switch] * SLOTS / DAY) if has_shifted else 0
    position.shift_day = int(place / SLOTS - since / DAY) if has_shifted else 0
    for number in range(len(channels)):
        channel = channels[number]
        if slot != last:
            calendar.write(channel.calendar, last)
        if is_stale:
            calendar.erase(channel.calendar, day % DAYS, day % DAYS + 1)
        if channel.ranges.known and is_new_day:
            calendar.survey(channel.calendar, position, work)
        if channel.ranges.known and is_new_window:
            calendar.look_up(channel.calendar, position, work)
            set_views(channel)


@inner
def _choose_partner(channels: Records[Channel], number: int) -> None:
    table = channels[number].modes
    best, strongest = -1, LEAST_CORRELATION
    for other in range(max(number - PARTNER_REACH, 0), min(number + PARTNER_REACH, len(channels))):
        if other != number and channels[other].ranges.known:
            strength = modes.correlation(table, channels[other].modes)
            strength += BETTER_PARTNER * (other == table.partner)
            if strength > strongest:
                best, strongest = other, strength
    if best >= 0:
        usual = channels[best].ranges.usual
        low, high = -usual[signals.VALUE + 1], usual[signals.VALUE]
        slack = 2 * table.width
        stop = table.start + (modes.BINS + 2) * table.width
        fits = (
            table.start - slack < low
            and high < stop + slack
            and 3 * (high - low) > stop - table.start
        )
        if best != table.partner or not fits:
            table.width, table.epochs = (high - low) / modes.BINS, 0
            table.start = low - table.width
            modes.reset(table, modes.USUAL + 1)
    table.partner = best


@inner
def _take_snapshot(stream: Stream, channels: Records[Channel]) -> None:
    """Snapshots thin out as the history grows, so that they always span much of it."""
    now = stream.clock
    for number in range(len(channels)):
        channel = channels[number]
        share = (channel.signals.recent[0] - channel.signals.level) / channel.ranges.unit
        is_sound = channel.ranges.known and share == share and not channel.held
        share = min(max(share, -1.0), 1.0) if is_sound else 0.0
        channel.modes.snapshots[stream.snapshots % modes.SNAPSHOTS] = share
    stream.snapshots += 1
    # An uneven share of a day, or every snapshot would find the same hour.
    gap = min(now.rows / modes.SNAPSHOTS, 0.19 * DAY / max(now.step, 1e-3))
    stream.next_snapshot = now.rows + max(int(gap), FIRST_SNAPSHOT_GAP)
    if stream.snapshots % (modes.SNAPSHOTS // 4) == 0 and stream.snapshots >= modes.SNAPSHOTS:
        for number in range(len(channels)):
            if not channels[number].held:
                _choose_partner(channels, number)


@inline
def _measure(channel: Channel, value: float, resumed: bool) -> None:
    ranges, measured = channel.ranges, channel.signals
    if resumed or not measured.readings or measured.latest[signals.ABSENCE] > clock.PAUSE_STEPS:
        signals.resume(measured, value)
    low, high = -math.inf, math.inf
    if ranges.known:
        low, high = -ranges.usual[signals.VALUE + 1], ranges.usual[signals.VALUE]
        signals.follow_state(measured, low, high)
    signals.measure(measured, value, low - ranges.unit, high + ranges.unit)


@inline
def _report(channel: Channel, out: Floats, row: int, number: int) -> None:
    expected = low = high = math.nan
    if channel.ranges.known:
        by_time, by_mode = channel.views[TIME].limits, channel.views[MODE].limits
        low, high = -min(by_time[1], by_mode[1]), min(by_time[0], by_mode[0])
        if low > high:
            low, high = -by_time[1], by_time[0]
        dial = channel.calendar
        is_timed = dial.explained > FOLLOWS_CLOCK and dial.usual[0] == dial.usual[0]
        expected = dial.typical if is_timed else channel.signals.level
        expected = expected if low <= expected <= high else 0.5 * (low + high)
    out[planes.VALUE, row, number], out[planes.EXPECTED, row, number] = channel.value, expected
    out[planes.LOW, row, number], out[planes.HIGH, row, number] = low, high
    out[planes.SPREAD, row, number] = channel.spread
    band = channel.band
    band[0] = channel.value if channel.value == channel.value else band[0]
    band[planes.EXPECTED], band[planes.LOW], band[planes.HIGH] = expected, low, high


@inner
def read(
    stream: Stream,
    channels: Records[Channel],
    cycle: clock.Cycle,
    zone: Floats,
    work: Floats,
    readings: Floats,
    time: float,
    out: Floats,
    row: int,
) -> None:
    """Measure a row's signals, set its views, and write its numbers to `out`."""
    now = stream.clock
    clock.advance(now, zone, time)
    _turn_calendar(stream, channels, cycle, zone, work)
    rate_clock = now.now if now.timed else float(now.rows)
    for number in range(len(channels)):
        channel, value, flipped = channels[number], math.nan, False
        if is_reading(readings[number]):
            value = to_rate(channel.counter, readings[number], rate_clock)
            flipped = channel.counter.flipped
        if flipped or not channel.epochs.length:
            forget(channel, now.age)
        if channel.is_stale:
            channel.is_stale = False
            read_ranges(channel)
            set_views(channel)
        out[planes.FLIPPED, row, number] = flipped
        channel.value = value if is_reading(value) else math.nan
        if is_reading(value):
            _measure(channel, value, now.resumed)
        else:
            channel.signals.latest[signals.ABSENCE] += 1
    for number in range(len(channels)):
        channel = channels[number]
        table = channel.modes
        has_partner = 0 <= table.partner < len(channels)
        mode = modes.mode_of(table, channels[table.partner].value) if has_partner else -1
        if mode >= 0 or channel.mode >= 0:
            set_mode(channel, mode)
        _report(channel, out, row, number)
    if now.rows >= stream.next_snapshot and len(channels) > 1:
        _take_snapshot(stream, channels)


@inline
def learn(channel: Channel, age: float, keeps_time: bool) -> None:
    """Take the latest reading into the memory, and with `keeps_time` into the calendar too."""
    latest, history = channel.signals.latest, channel.epochs
    if channel.value != channel.value:
        if channel.signals.readings:
            gap = history.pending[signals.ABSENCE]
            history.pending[signals.ABSENCE] = max(gap, latest[signals.ABSENCE])
        return
    epochs.add(history, latest)
    if channel.mode >= 0:
        modes.add(channel.modes, channel.mode, channel.value)
    for signal in range(calendar.KEPT if keeps_time else 0):
        channel.calendar.pending[signal] = max(channel.calendar.pending[signal], latest[signal])
    if channel.held:
        return
    signals.learn_level(channel.signals)
    if epochs.is_due(history, age):
        end_epoch(channel, age)


@kernel
def condition(
    streams: Records[Stream],
    channels: Records[Channel],
    cycles: Records[clock.Cycle],
    zone: Floats,
    work: Floats,
    rows: Floats,
    times: Floats,
    out: Floats,
) -> None:
    """Read and learn every row, for a detector that judges no incidents."""
    stream = streams[0]
    for row in range(len(rows)):
        read(stream, channels, cycles[0], zone, work, rows[row], times[row], out, row)
        for number in range(len(channels)):
            learn(channels[number], stream.clock.age, True)


@kernel
def peek(streams: Records[Stream], channels: Records[Channel], rows: Floats, out: Floats) -> None:
    now = streams[0].clock
    for row in range(len(rows)):
        for number in range(len(channels)):
            channel, value = channels[number], rows[row, number]
            if channel.counter.is_counter:
                rise = value - channel.counter.total
                value = rise / (now.step if now.timed else 1.0) if rise >= 0 else math.nan
            out[planes.VALUE, row, number] = value if is_reading(value) else math.nan
            out[planes.SPREAD, row, number] = max(channel.spread, 1.0)
