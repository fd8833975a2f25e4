"""A row's way through the long memory: `read` it, judge it if you wish, then `learn` it."""

import math

from stream_dre._durations import DAY
from stream_dre._numerics.jit import inline, inner, is_reading, kernel
from stream_dre._numerics.records import Floats, Records
from stream_dre.conditioning.kernels import clock, planes, rates
from stream_dre.conditioning.kernels.memory import (
    calendar,
    epochs,
    jobs,
    local_time,
    pace,
    signals,
)
from stream_dre.conditioning.kernels.memory.calendar import DAYS, SLOTS, WEEK
from stream_dre.conditioning.kernels.memory.channel import (
    AFTER_BASELINE,
    ANGLE,
    COUNTER,
    IN_BASELINE,
    TIME,
    Channel,
    forget,
    read_ranges,
)
from stream_dre.conditioning.kernels.memory.local_time import Cycle
from stream_dre.conditioning.kernels.memory.views import end_epoch, set_views

WORK = calendar.MEASURED * calendar.MOMENTS  # numbers of scratch space
DAYS_BEFORE_1970 = 7 << 22  # whole weeks that keep every slot's number positive
SHIFT_DAYS = 8  # after the clocks change, until each weekday has been seen again
DAY_SEEKERS = 64  # channels by which the day is found in a stream without times
LARGEST_MOVE = 3.0  # ranges, as counted in a channel's noise
LONGEST_DROPOUT = 8  # rows without a reading, after which the next does not follow on


class Stream:
    clock: clock.Clock
    local: local_time.LocalTime
    position: calendar.Position
    pace: pace.Pace


@inner
def _turn_calendar(
    stream: Stream, channels: Records[Channel], cycle: Cycle, zone: Floats, work: Floats
) -> None:
    now, position = stream.clock, stream.position
    taken = min(stream.pace.taken, pace.RATES)
    found = pace.HOURS * pace.ROWS_AN_HOUR[taken - 1] if taken > 0 else 0
    days, step = local_time.cycles_passed(stream.local, now, cycle, found)
    if not DAYS - DAYS_BEFORE_1970 < days < 1e15:
        return
    place = (days + DAYS_BEFORE_1970) * SLOTS - position.skipped
    if position.slot and not -2 * SLOTS < place - position.slot < WEEK * SLOTS:
        skipped = (int(place) - position.slot) // (WEEK * SLOTS) * WEEK * SLOTS
        place, position.skipped = place - skipped, position.skipped + skipped
    slot, boundary = int(place), int(place + 0.5)
    if slot == position.slot and boundary == position.boundary:
        return
    last, day = position.slot, slot // SLOTS
    is_new_day, is_new_window = day != last // SLOTS, boundary != position.boundary
    is_stale = position.days[day % DAYS] != day
    position.slot, position.boundary, position.days[day % DAYS] = slot, boundary, day
    position.reach = int(min(max(step * SLOTS + 0.9, 1.0), calendar.WIDEST_REACH))
    since = now.time - zone[local_time.SINCE, stream.local.switch]
    has_shifted = since < SHIFT_DAYS * DAY and not (cycle.rows or cycle.seconds)
    shift = zone[local_time.HABIT_SHIFT, stream.local.switch]
    position.shift = int(shift * SLOTS / DAY) if has_shifted else 0
    position.shift_day = int(place / SLOTS - since / DAY) if has_shifted else 0
    for number in range(len(channels)):
        channel = channels[number]
        if slot != last:
            calendar.write(channel.calendar, position, last)
            if channel.baseline:
                weeks = 1 if channel.baseline == AFTER_BASELINE else DAYS // WEEK
                calendar.carry_over(channel.calendar, position, last, weeks)
        if is_stale:
            calendar.erase(channel.calendar, day % DAYS, day % DAYS + 1)
        if channel.ranges.known and is_new_day and not channel.held:
            calendar.survey(channel.calendar, position, work)
        elif is_new_day:
            channel.calendar.alike = -1
    if is_new_window:
        calendar.find_places(position, work)
    for number in range(len(channels) if is_new_window else 0):
        channel = channels[number]
        if channel.ranges.known:
            is_settling = now.age < channel.settling_until
            calendar.look_up(channel.calendar, work, is_settling, channel.held)
            set_views(channel)
            has_been_watched = now.age - channel.signals.resumed_at > jobs.LEEWAY
            if channel.clock_trust > 0.5 and has_been_watched and not is_settling:
                jobs.expect(channel.job, channel.calendar, position, channel.ranges.unit, now.age)


@inline
def _share_of_range(channel: Channel) -> float:
    """How far the latest reading is from the channel's level, from -1 to 1."""
    share = (channel.signals.recent[0] - channel.signals.level) / channel.ranges.unit
    return min(max(share, -1.0), 1.0) if channel.ranges.known and share == share else 0.0


@inner
def _seek_day(stream: Stream, channels: Records[Channel]) -> None:
    activity = 0.0
    for number in range(min(len(channels), DAY_SEEKERS)):
        share = _share_of_range(channels[number])
        activity += share + 0.5 * abs(share)  # so that opposite channels do not cancel
    if pace.follow(stream.pace, activity):
        for row in range(DAYS):
            stream.position.days[row] = 0
        for number in range(len(channels)):
            dial = channels[number].calendar
            calendar.restart(dial, dial.origin, dial.unit)


@inline
def _as_watched(channel: Channel, reading: float, now: clock.Clock) -> float:
    """A counter's rate, an angle that does not leap at north, or a gauge's reading."""
    counter, ranges = channel.counter, channel.ranges
    if channel.kind == ANGLE:
        centre = channel.signals.recent[0] if channel.signals.readings else reading
        if ranges.known:
            centre = 0.5 * (ranges.usual[signals.VALUE] - ranges.usual[signals.VALUE + 1])
        return signals.unwrap(channel.signals, reading, centre)
    if channel.kind == COUNTER:
        counter.credit = rates.MOST_CREDIT
    time = now.time if clock.is_timed(now) else float(now.rows)
    value = rates.to_rate(counter, reading, time, not channel.stays_gauge)
    channel.is_void |= counter.flipped
    # Nothing says when in a gap it counted.
    return math.nan if now.after_gap and counter.is_counter else value


@inline
def _measure(channel: Channel, value: float, now: clock.Clock, position: calendar.Position) -> None:
    ranges, measured = channel.ranges, channel.signals
    has_paused = now.after_gap or measured.latest[signals.ABSENCE] > LONGEST_DROPOUT
    if has_paused or not measured.is_unbroken:
        signals.resume(measured, value, now.age)
        channel.job.is_awaited &= channel.job.is_overdue  # it may have run meanwhile
    largest_move = LARGEST_MOVE * ranges.unit if ranges.known and ranges.unit else math.inf
    signals.measure(measured, value, largest_move, now.age)
    jobs.follow(channel.job, position, value)
    if ranges.known:
        low, high = -ranges.usual[signals.VALUE + 1], ranges.usual[signals.VALUE]
        signals.follow_state(measured, low, high, now.step)


@inline
def _report(channel: Channel, out: Floats, row: int, number: int) -> None:
    expected = low = high = math.nan
    if channel.ranges.known:
        low, high = -channel.limits[TIME, 1], channel.limits[TIME, 0]
        level = channel.signals.level
        expected = channel.calendar.typical if channel.clock_trust > 0.5 else level
        expected = expected if low <= expected <= high else 0.5 * (low + high)
    out[planes.VALUE, row, number], out[planes.EXPECTED, row, number] = channel.value, expected
    out[planes.LOW, row, number], out[planes.HIGH, row, number] = low, high
    out[planes.SPREAD, row, number] = channel.spread
    residual, latest, band = channel.value - expected, channel.signals.latest, channel.band
    is_known = residual == residual
    latest[signals.RESIDUAL] = residual if is_known else -math.inf
    latest[signals.RESIDUAL + 1] = -residual if is_known else -math.inf
    band[0] = channel.value if channel.value == channel.value else band[0]
    band[planes.EXPECTED], band[planes.LOW], band[planes.HIGH] = expected, low, high


@inner
def read(
    stream: Stream,
    channels: Records[Channel],
    cycle: Cycle,
    zone: Floats,
    work: Floats,
    readings: Floats,
    time: float,
    out: Floats,
    row: int,
) -> None:
    """Measure a row's signals, set its views, and write its numbers to `out`."""
    now = stream.clock
    clock.advance(now, time)
    local_time.follow(stream.local, now, zone)
    _turn_calendar(stream, channels, cycle, zone, work)
    for number in range(len(channels)):
        channel, value = channels[number], math.nan
        channel.sent = readings[number] if is_reading(readings[number]) else math.nan
        if is_reading(channel.sent):
            value = _as_watched(channel, channel.sent, now)
        out[planes.FLIPPED, row, number] = channel.is_void
        if channel.is_void or not channel.epochs.length:
            forget(channel, now.age)
        if channel.is_stale:
            channel.is_stale = False
            read_ranges(channel, now.age)
            set_views(channel)
        channel.value = value if is_reading(value) else math.nan
        if is_reading(value):
            _measure(channel, value, now, stream.position)
        else:
            channel.signals.latest[signals.ABSENCE] += 1
        _report(channel, out, row, number)
    if not (clock.is_timed(now) or cycle.rows):
        _seek_day(stream, channels)


@inline
def learn(channel: Channel, age: float, keeps_time: bool, may_end_epoch: bool) -> None:
    """Take the latest reading into the memory, and with `keeps_time` into the calendar too."""
    latest, history = channel.signals.latest, channel.epochs
    if channel.value != channel.value:
        if channel.signals.readings:
            gap = history.pending[signals.ABSENCE]
            history.pending[signals.ABSENCE] = max(gap, latest[signals.ABSENCE])
        return
    epochs.add(history, latest)
    for signal in range(calendar.KEPT if keeps_time else 0):
        channel.calendar.pending[signal] = max(channel.calendar.pending[signal], latest[signal])
    if channel.held:
        return
    signals.learn_level(channel.signals)
    if may_end_epoch and epochs.is_due(history, age, channel.baseline == IN_BASELINE):
        end_epoch(channel, age)


@kernel
def condition(
    streams: Records[Stream],
    channels: Records[Channel],
    cycles: Records[Cycle],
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
            learn(channels[number], stream.clock.age, True, True)


@kernel
def peek(streams: Records[Stream], channels: Records[Channel], rows: Floats, out: Floats) -> None:
    now = streams[0].clock
    for row in range(len(rows)):
        for number in range(len(channels)):
            channel, value = channels[number], rows[row, number]
            if channel.counter.is_counter:
                rise = value - channel.counter.total
                value = rise / (now.step if clock.is_timed(now) else 1.0) if rise >= 0 else math.nan
            out[planes.VALUE, row, number] = value if is_reading(value) else math.nan
            out[planes.SPREAD, row, number] = max(channel.spread, 1.0)
            for plane in range(planes.EXPECTED, planes.HIGH + 1):
                out[plane, row, number] = channel.band[plane] if channel.ranges.known else math.nan
