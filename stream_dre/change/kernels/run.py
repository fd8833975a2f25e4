"""The loop over rows that serves both `update` and `update_many`."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline, is_reading, kernel
from stream_dre._numerics.records import Floats, Integers, Records, Singles
from stream_dre._numerics.simd import LANES, lane_max, maximum, splat
from stream_dre.change.kernels.basis import UNGRADED
from stream_dre.change.kernels.grading import grade_of, noise
from stream_dre.change.kernels.groups import (
    COUPLING_STRIDE,
    is_member,
    measure_coupling,
    pooled_evidence,
    score_group,
)
from stream_dre.change.kernels.indicators import MANY_VALUES, advance_indicator
from stream_dre.change.kernels.kliep import kliep_score
from stream_dre.change.kernels.pairs import advance_pairs, write_cross_section
from stream_dre.change.kernels.reference import renew
from stream_dre.change.kernels.response import release_if_normal, start_afresh
from stream_dre.change.kernels.state import (
    LONGEST_WINDOW,
    PAIR_SCORES,
    PAIR_STRIDE,
    Channel,
    Pairs,
    Stream,
)
from stream_dre.change.kernels.windows import advance_windows, best_scores, phase
from stream_dre.conditioning.kernels.forecast.fit import is_due
from stream_dre.conditioning.kernels.forecast.ring import append, keeps_time, skip_ticks
from stream_dre.conditioning.kernels.forecast.state import Forecast
from stream_dre.conditioning.kernels.forecast.step import empty_ring, observe, residual
from stream_dre.conditioning.kernels.rates import to_rate


@inline
def _take_reading(
    channel: Channel, forecast: Forecast, values: Singles, reading: float, window: int
) -> float:
    """Forecast and store a reading. Returns its residual."""
    history, error = channel.history, observe(forecast, values, reading)
    size = residual(forecast, values, error)
    is_left_out = forecast.spikes.is_lone or (forecast.fit.is_constant and error == 0)
    history.error = np.float32(np.nan) if is_left_out or not channel.is_watched else error
    history.has_ticked = keeps_time(forecast)
    if history.has_ticked:
        append(forecast, values, window)
        history.clock += 1
        history.watched_ticks += channel.is_watched
    return size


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


@kernel
def run(
    streams: Records[Stream],
    channels: Records[Channel],
    forecasts: Records[Forecast],
    rings: Singles,
    pairs: Records[Pairs],
    cross_section: Singles,
    schedule: Singles,
    work: Singles,
    gram: Floats,
    is_kliep: bool,
    rows: Floats,
    missed: Integers,
    scores: Floats,
    residuals: Floats,
    first: int,
) -> int:
    """Take rows from the `first`. After an alarm or a newly fixed reference, return the next row.

    Returns 0 at the end. `missed` counts the rows lost before each. It and `residuals` may be one
    row long, to serve for all.
    """
    stream, width, spare = streams[0], len(channels), work[0]
    settings, group = stream.settings, stream.group
    levels, window = settings.levels, settings.forecast.window
    for row in range(first, len(rows)):
        lost, stream.missed = stream.missed + missed[min(row, len(missed) - 1)], 0
        stream.clock += lost + 1
        stream.has_new_reference = False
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
                stream.has_new_reference |= forecast.fit.is_held
            if not settings.forecast.is_complete:
                reading = rows[row, number]
                if not is_reading(reading):
                    stream.whole_rows = 0
                elif settings.finds_rates:
                    reading = to_rate(channel.counter, reading, stream.clock)
                    if channel.counter.flipped:
                        start_afresh(channels, forecast, pairs, number, np.int64(0))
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
            grade = _grade(channel, forecasts[number], number)
            write_cross_section(channel, grade, cross_section, number, stream.rows)

        best = reported = pooled = splat(0.0)
        leading = np.float32(0.0)
        indicated: Single = np.float32(0.0)
        members = leader = 0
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
                release_if_normal(channel, own, cross_section[PAIR_SCORES, number], now)
                continue
            best = maximum(own, best)
            if is_member(channel, forecast):
                members += 1
                pooled += pooled_evidence(channel, now, group.members)
            if is_kliep and lane_max(own) > leading:
                leading, leader = lane_max(own), number

        stream.rows += 1
        if width > 1 and stream.rows % PAIR_STRIDE == 0:
            advance_pairs(stream, forecasts, pairs, cross_section)
            if stream.rows % COUPLING_STRIDE == 0:
                measure_coupling(group, pairs, cross_section, width)
        score_group(group, pooled, members, levels.group)
        # The levels of pairs, indicators and the group are KLIEP's already.
        score = max(max(stream.pair_score, indicated), group.score)
        if not is_kliep:
            score = max(score, lane_max(best))
        elif leading > 0:
            now = schedule[phase(channels[leader])]
            kliep = kliep_score(channels[leader], forecasts[leader], now, levels.functions)
            score = max(score, np.float32(kliep))
        stream.unreported_score = float(score)
        reported = maximum(reported, stream.reported_pair_score)
        stream.score = scores[row] = max(float(score), lane_max(reported))
        if (score >= 1.0 or stream.has_new_reference) and not settings.is_learning:
            return row + 1
    return 0
