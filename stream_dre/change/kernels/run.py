"""The loop over rows that serves both `update` and `update_many`."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner, is_reading, kernel
from stream_dre._numerics.records import Floats, Integers, Records, Singles
from stream_dre._numerics.simd import LANES, Vector, lane_max, load, maximum, splat, store
from stream_dre.change.kernels.basis import BASIS, LOCATION, UNGRADED
from stream_dre.change.kernels.grading import grade_of, noise
from stream_dre.change.kernels.groups import (
    COUPLING_STRIDE,
    group_margin,
    is_member,
    measure_coupling,
    pooled_evidence,
)
from stream_dre.change.kernels.indicators import MANY_VALUES, advance_indicator, forget_values
from stream_dre.change.kernels.kliep import joint_score, joint_screen, single_score
from stream_dre.change.kernels.limits import LENGTH
from stream_dre.change.kernels.pairs import SLOW_SPAN, advance_pairs, forget_pairs
from stream_dre.change.kernels.reference import renew
from stream_dre.change.kernels.state import (
    LONGEST_WINDOW,
    PAIR_SCORES,
    PAIR_STRIDE,
    SLOW_SCORES,
    TRUSTS,
    Channel,
    Pairs,
    Stream,
)
from stream_dre.change.kernels.windows import advance_windows, best_scores, empty_windows, phase
from stream_dre.conditioning.kernels.forecast.fit import is_due
from stream_dre.conditioning.kernels.forecast.ring import append, keeps_time, skip_ticks
from stream_dre.conditioning.kernels.forecast.state import Forecast
from stream_dre.conditioning.kernels.forecast.step import empty_ring, observe, residual, restart
from stream_dre.conditioning.kernels.rates import to_rate

_NORMAL_SCORE = 0.25  # about the median of a quiet stream
_LATCH_SPAN, _SHORTEST_LATCH = 4, 64  # it must be normal for so many times its delay, or ticks
_SLOW_RATE = np.float32(2 / (SLOW_SPAN + 1))


@inner
def _start_afresh(
    channels: Records[Channel],
    forecast: Forecast,
    pairs: Records[Pairs],
    number: int,
    changed_ticks: int,
) -> None:
    """Let a channel learn a new reference, from the next row on."""
    channel = channels[number]
    restart(forecast, changed_ticks)
    forget_pairs(pairs, number, len(channels))
    empty_windows(channel)
    forget_values(channel)
    channel.is_watched = False
    channel.latched_ticks = channel.history.busy_ticks = channel.history.watched_ticks = 0


@inline
def _take_reading(
    channel: Channel, forecast: Forecast, values: Singles, reading: float, window: int
) -> float:
    """Forecast and store a reading. Returns its residual."""
    history, error = channel.history, observe(forecast, values, reading)
    is_left_out = forecast.spikes.is_lone or (forecast.fit.is_constant and error == 0)
    history.error = np.float32(np.nan) if is_left_out or not channel.is_watched else error
    history.has_ticked = keeps_time(forecast)
    if history.has_ticked:
        append(forecast, values, window)
        history.clock += 1
        history.watched_ticks += channel.is_watched
    return residual(forecast, error)


@inline
def _grade(channel: Channel, forecast: Forecast, number: int) -> int:
    history, grade = channel.history, UNGRADED
    if not math.isnan(history.error):
        blurred = history.error + forecast.fit.blur * noise(forecast.ring.position - 1, number)
        grade, history.busy_ticks = grade_of(channel.reference, blurred), LONGEST_WINDOW + 1
    if history.has_ticked:
        history.grades[phase(channel)] = grade
        history.busy_ticks -= 1
    return grade


@inline
def _meet(channel: Channel, grade: int, meeting: Singles, number: int, row: int) -> None:
    """Show the pairs this channel's score, and how far to trust it."""
    meeting[row % PAIR_STRIDE, number] = score = BASIS[grade, LOCATION]
    # The tiny term keeps the mean from decaying into slow subnormal numbers.
    slow = meeting[SLOW_SCORES, number]
    meeting[SLOW_SCORES, number] = slow + (score + np.float32(1e-12) - slow) * _SLOW_RATE
    trust = channel.reference.trust if channel.is_watched else np.float32(0.0)
    meeting[TRUSTS, number] = -trust if channel.latched_ticks else trust


@inline
def _release_if_normal(channel: Channel, scores: Vector, pair_score: Single, now: Singles) -> None:
    """Let a channel whose change was reported alarm again, once it is back at its reference."""
    recent = load(now, LENGTH * LANES) < channel.latched_ticks
    if max(lane_max(scores * recent), pair_score) < _NORMAL_SCORE:
        channel.latched_ticks = 0
        empty_windows(channel)


@kernel
def run(
    streams: Records[Stream],
    channels: Records[Channel],
    forecasts: Records[Forecast],
    rings: Singles,
    pairs: Records[Pairs],
    meeting: Singles,
    schedule: Singles,
    work: Singles,
    gram: Floats,
    newton: Floats | None,
    rows: Floats,
    missed: Integers,
    scores: Floats,
    residuals: Floats,
    first: int,
) -> int:
    """Take rows from the `first` until one brings news. Returns the next one's number, or 0.

    `newton` is space for KLIEP, or None for uLSIF. `missed` counts the rows lost before each. It
    and `residuals` may be one row long, to serve for all.
    """
    stream, width, spare = streams[0], len(channels), work[0]
    settings, group = stream.settings, stream.group
    levels, window = settings.levels, settings.forecast.window
    for row in range(first, len(rows)):
        lost, stream.missed = stream.missed + missed[min(row, len(missed) - 1)], 0
        stream.clock += lost + 1
        stream.has_news = False
        refits = watched = 0
        stream.whole_rows += 1
        # Three short loops let the processor overlap the channels, which one long loop would not.
        for number in range(width):
            channel, forecast, values = channels[number], forecasts[number], rings[number]
            if lost:
                skip_ticks(forecast, values, window, lost)
            # Fits that fall due together are spread over rows, to bound the time of each row.
            if is_due(forecast) and (refits <= width // LANES or settings.forecast.is_complete):
                now = schedule[phase(channel)]
                refits += renew(channel, forecast, values, number, settings, now, work, gram)
                stream.has_news |= forecast.fit.is_held
            if not settings.forecast.is_complete:
                reading = rows[row, number]
                if not is_reading(reading):
                    stream.whole_rows = 0
                elif settings.finds_rates:
                    reading = to_rate(channel.counter, reading, stream.clock)
                    if channel.counter.flipped:
                        _start_afresh(channels, forecast, pairs, number, np.int64(0))
                        empty_ring(forecast)
                        forecast.fit.is_ready = False
                size = _take_reading(channel, forecast, values, reading, window)
                residuals[min(row, len(residuals) - 1), number] = size
            watched += channel.is_watched
        stream.watched = watched
        if settings.forecast.is_complete:
            return 0

        for number in range(width):
            channel = channels[number]
            _meet(channel, _grade(channel, forecasts[number], number), meeting, number, stream.rows)

        best = reported = pooled = splat(0.0)
        leading = leading_joint = indicated = np.float32(0.0)
        members = leader = joint_leader = 0
        for number in range(width):
            channel, forecast = channels[number], forecasts[number]
            if not channel.history.has_ticked:
                continue
            if channel.indicator.values < MANY_VALUES:
                advance_indicator(channel, forecast, schedule, levels.indicator)
                indicated = max(indicated, channel.indicator.score)
            if channel.history.busy_ticks < 0:
                channel.latched_ticks = 0
                continue
            now = schedule[phase(channel)]
            advance_windows(channel, now, spare)
            own = best_scores(channel, forecast, now)
            if channel.latched_ticks:
                reported = maximum(own, reported)
                _release_if_normal(channel, own, meeting[PAIR_SCORES, number], now)
                continue
            best = maximum(own, best)
            if is_member(channel, forecast):
                members += 1
                pooled += pooled_evidence(channel, now)
            if newton is not None:
                single, joint = lane_max(own), lane_max(joint_screen(channel, forecast, now))
                if single > leading:
                    leading, leader = single, number
                if joint > leading_joint:
                    leading_joint, joint_leader = joint, number

        stream.rows += 1
        if width > 1 and stream.rows % PAIR_STRIDE == 0:
            advance_pairs(stream, forecasts, pairs, meeting)
            if stream.rows % COUPLING_STRIDE == 0:
                measure_coupling(group, pairs, meeting, width)
        store(group.pooled, 0, pooled)
        group.members = members
        group.score = (lane_max(pooled) - group.members) / group_margin(group, levels.group)
        # The levels of pairs, indicators and the group are KLIEP's already.
        score = max(max(stream.pair_score, indicated), group.score)
        stream.joint_leader = -1
        if newton is None:
            score = max(score, lane_max(best))
        else:
            if leading > 0:
                now = schedule[phase(channels[leader])]
                kliep = single_score(channels[leader], forecasts[leader], now, levels.functions)
                score = max(score, np.float32(kliep))
            if leading_joint > 0:
                channel, forecast = channels[joint_leader], forecasts[joint_leader]
                now = schedule[phase(channel)]
                kliep = joint_score(channel, forecast, now, levels.joint, newton, spare)
                if kliep > score:
                    score, stream.joint_leader = np.float32(kliep), joint_leader
        stream.unreported_score = score
        stream.score = scores[row] = max(max(score, stream.reported_pair_score), lane_max(reported))
        if (score >= 1.0 or stream.has_news) and not settings.is_learning:
            return row + 1
    return 0


@kernel
def respond(
    streams: Records[Stream],
    channels: Records[Channel],
    forecasts: Records[Forecast],
    pairs: Records[Pairs],
    roles: Singles,
) -> None:
    """After an alarm, the channels that have a role keep a fixed reference, or learn a new one."""
    ticks = streams[0].alarm.ticks
    streams[0].pair_score = streams[0].whole_rows = 0
    for number in range(len(channels)):
        if roles[number] and forecasts[number].fit.is_held:
            channels[number].latched_ticks = max(_LATCH_SPAN * ticks, _SHORTEST_LATCH)
        elif roles[number]:
            _start_afresh(channels, forecasts[number], pairs, number, ticks)
