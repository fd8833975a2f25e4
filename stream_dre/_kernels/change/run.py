"""The loop over rows that serves both `update` and `update_many`."""

import math
from typing import Any

import numpy as np

from stream_dre._kernels.change.basis import BASIS, FUNCTIONS, GRADES, LOCATION, UNGRADED
from stream_dre._kernels.change.cycles import usual_reading
from stream_dre._kernels.change.grading import function_values, grade_of, is_lone_spike, noise
from stream_dre._kernels.change.order import median_of_three
from stream_dre._kernels.change.predictor import bridge_gap, innovation
from stream_dre._kernels.change.reference import refit, standardise
from stream_dre._kernels.change.state import LEAST_REFERENCE, LONGEST_WINDOW, NEIGHBOURS
from stream_dre._kernels.change.windows import (
    SLOW_RATE,
    advance_pairs,
    advance_windows,
    function_scores,
    group_limit,
    pair_scores,
    pair_values,
    pooled_evidence,
)
from stream_dre._kernels.jit import inline, is_reading, kernel
from stream_dre._kernels.simd import LANES, lane_max, load, maximum, splat, store


@inline
def _grade(channel: Any, number: int, ring: Any, value: float, gap: int) -> int:
    tick = channel.clock
    if channel.cycle:
        value -= usual_reading(ring, tick, channel.cycle, channel.cycles_used)
        if math.isnan(value):
            return UNGRADED
    value = standardise(channel, value)
    if gap > 4 * channel.spacing:
        bridge_gap(channel, value, gap)
    error = innovation(channel, value)
    if is_lone_spike(channel, tick) or (channel.constant and error == 0):
        return UNGRADED
    return grade_of(channel, error + channel.dither * noise(tick, number))


@inline
def _accept_reading(channel: Any, reading: float) -> float:
    """The reading as the ring stores it. A regime's first three only set the origin."""
    channel.readings += 1
    channel.spacing += (min(channel.gap + 1, 4 * channel.spacing) - channel.spacing) * (1 / 16)
    channel.gap = 0
    if channel.readings <= 3 and not channel.stored:
        first = channel.first_readings
        first[channel.readings - 1] = reading
        channel.origin = median_of_three(first[0], first[1], first[2])
        return np.float32(np.nan)
    channel.first_readings[0] = reading
    return np.float32(min(max(reading - channel.origin, -1e30), 1e30))


@kernel
def run(
    streams: Any,
    all_settings: Any,
    channels: Any,
    rings: Any,
    grades: Any,
    schedule: Any,
    neighbours: Any,
    work: Any,
    gram: Any,
    rows: Any,
    scores: Any,
) -> int:
    """Take rows until one alarms. Returns how many it took if one did, and otherwise 0."""
    stream, settings = streams[0], all_settings[0]
    width = len(channels)
    values = work[0]
    for row in range(len(rows)):
        refits_left = 1 + width // 16  # spread over rows, to bound the time of each
        for number in range(width):
            channel = channels[number]
            if channel.readings >= channel.next_fit and refits_left and not channel.frozen:
                refit(channel, number, rings[number], settings, work, gram)
                refits_left -= 1
            reading, gap = rows[row, number], channel.gap
            grade, value = UNGRADED, np.float32(np.nan)
            if is_reading(reading):
                value = _accept_reading(channel, reading)
                if channel.watching:
                    grade = _grade(channel, number, rings[number], value, gap)
            else:
                channel.gap += 1
            rings[number, channel.clock & (rings.shape[1] - 1)] = value
            grades[number, channel.clock & (LONGEST_WINDOW - 1)] = grade
            score = BASIS[grade, LOCATION]
            channel.slow_score += (score + np.float32(1e-20) - channel.slow_score) * np.float32(SLOW_RATE)
            neighbours[0, NEIGHBOURS + number] = score
            neighbours[1, NEIGHBOURS + number] = channel.slow_score
            neighbours[2, NEIGHBOURS + number] = channel.trust * (grade != UNGRADED)

        best = pooled = splat(0.0)
        watching = 0
        for number in range(width):
            channel = channels[number]
            watching += channel.watching
            # A channel that is mostly silent keeps its own time, or its windows would be empty.
            if not channel.gap or channel.spacing < 2 or channel.cycle or settings.cycle:
                phase = channel.clock & (LONGEST_WINDOW - 1)
                now = schedule[phase]
                grade = grades[number, phase]
                if channel.watching:
                    store(values, 0, function_values(channel, grade))
                    best = maximum(advance_windows(channel, values, now), best)
                    pooled += pooled_evidence(channel, now)
                    if number:
                        products = splat(0.0)
                        if grade != UNGRADED:
                            score = neighbours[0, NEIGHBOURS + number]
                            products = pair_values(channel, score, neighbours, number, settings.window)
                        store(values, LANES, products)
                        count = min(number, NEIGHBOURS)
                        best = maximum(advance_pairs(channel, count, values[LANES:], now), best)
                channel.clock += 1
                if channel.stored or channel.readings > 3:
                    channel.stored = min(channel.stored + 1, settings.window)
                    channel.reference_ticks = min(channel.reference_ticks + 1, settings.window)
            if number % NEIGHBOURS == NEIGHBOURS - 1 or number == width - 1:
                first = number - number % NEIGHBOURS
                if stream.rows % 64 == 0 or refits_left <= width // 16:
                    limit = group_limit(channels, first, number + 1, settings.group_evidence)
                    channels[first].group_limit = 1.0 / limit
                best = maximum(pooled * channels[first].group_limit, best)
                pooled = splat(0.0)
        stream.rows += 1
        stream.watching = watching
        stream.score = scores[row] = lane_max(best)
        if stream.score >= 1.0 and not settings.learning:
            return row + 1
    return 0


@kernel
def evidence(channels: Any, schedule: Any, own: Any, pairs: Any, pooled: Any) -> None:
    """Every score of the latest row: by channel, function or neighbour, and window."""
    for number in range(len(channels)):
        channel = channels[number]
        if channel.watching:
            now = schedule[(channel.clock - 1) & (LONGEST_WINDOW - 1)]
            for function in range(FUNCTIONS):
                store(own[number], function * LANES, function_scores(channel, function, now))
            for neighbour in range(NEIGHBOURS):
                sums = load(channel.pair_sums, neighbour * LANES)
                store(pairs[number], neighbour * LANES, pair_scores(sums * sums, now))
            limit = channels[number - number % NEIGHBOURS].group_limit
            store(pooled[number], 0, pooled_evidence(channel, now) * limit)
