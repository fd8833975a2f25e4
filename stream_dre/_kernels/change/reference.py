"""Fitting a channel to its reference window: cycle, forecast, quantiles and excess variance."""

import math
from typing import Any

import numpy as np

from stream_dre._kernels.change.basis import (
    FUNCTIONS,
    KNOT_PROBABILITY,
    LANE_NUMBERS,
    LOCATION,
    SPREAD,
    UNGRADED,
)
from stream_dre._kernels.change.cycles import SHORTEST_CYCLE, find_cycle, usual_reading
from stream_dre._kernels.change.grading import function_values, grade_of, is_lone_spike, noise
from stream_dre._kernels.change.order import median_of_three, select
from stream_dre._kernels.change.predictor import LAGS, fit_predictor, innovation, prime
from stream_dre._kernels.change.state import LEAST_REFERENCE
from stream_dre._kernels.jit import inline, inner
from stream_dre._kernels.simd import LANES, load, maximum, minimum, splat, sqrt, store, where

WORK_ROWS = 4
_SAMPLE = 256  # values that stand for the window where a rough quantile will do
_FINEST = 1e-4  # of the channel's range: anything smaller is lost to float32 rounding


@inline
def standardise(channel: Any, value: float) -> float:
    scaled = (value - channel.centre) * channel.inverse_scale
    return min(max(scaled, np.float32(-1e6)), np.float32(1e6))


@inner
def _gather(channel: Any, ring: Any, ticks: int, cycle: int, out: Any, hold: bool) -> int:
    """Copy the last `ticks` less their cycle. Gaps are dropped, or hold the reading before."""
    count = 0
    for tick in range(channel.clock - ticks, channel.clock):
        value = ring[tick & (len(ring) - 1)]
        if cycle:
            value -= usual_reading(ring, tick, cycle, channel.cycles_used)
        if value == value:
            out[count & 0xFFFFFFF] = value
            count += 1
        elif hold and count:
            out[count] = out[count - 1]
            count += 1
    return count


@inner
def _clean(values: Any, count: int, cleaned: Any, work: Any) -> tuple[float, float]:
    """Write `values`, scaled and without spikes, to `cleaned`. Returns their centre and range."""
    size = min(count, _SAMPLE)
    for i in range(size):
        work[i] = values[i * count // size]
    centre = select(work, 0, size, size // 2)
    low = select(work, 0, size // 2, 2)
    high = select(work, size // 2, size, size - 3)
    span = high - low
    for i in range(size):
        at = i * (count - 1) // size
        work[i] = abs(values[at + 1] - values[at])
    gate = np.float32(4.0) * select(work, 0, size, size * 9 // 10)
    inverse = np.float32(1.0 / span if span > 1e-30 else 0.0)
    for i in range(count):
        at = min(max(i, 1), count - 2)
        middle = median_of_three(values[at - 1], values[at], values[at + 1])
        value = middle if abs(values[i] - middle) > gate else values[i]
        cleaned[i] = (min(max(value, low - span), high + span) - centre) * inverse
    return centre, span


@inner
def _resolution(values: Any, count: int, finest: float) -> float:
    """The step in which a quantised channel moves, or 0."""
    step, moves = np.float32(np.inf), 0
    for i in range(count - 1):
        move = abs(values[i + 1] - values[i])
        moves += move > finest
        step = min(step, move if move > finest else np.float32(np.inf))
    return step if 6 <= moves < 0.98 * count else 0.0


@inner
def _settle_cycle(channel: Any, ring: Any, settings: Any, work: Any) -> None:
    """Decide which cycle to take out, and with it how much of the ring is the reference."""
    values, cleaned, spare = work[0], work[1], work[2]
    if channel.cycle and channel.changed_ticks:
        # A new level moves the earlier cycles with it; after any other change they are no guide.
        count = _gather(channel, ring, channel.reference_ticks, channel.cycle, values, False)
        centre, span = _clean(values, count, cleaned, spare) if count > 16 else (0.0, math.inf)
        if span * channel.inverse_scale < 1.5:
            since = channel.reference_ticks + channel.changed_ticks
            for tick in range(channel.clock - channel.stored, channel.clock - since):
                ring[tick & (len(ring) - 1)] += centre
        else:
            channel.cycle = 0
            channel.stored = channel.reference_ticks
        channel.changed_ticks = 0
    cycle = settings.cycle
    if not cycle and channel.stored > 3 * SHORTEST_CYCLE:
        has_memory = channel.weights[0] != 0 or channel.stored > channel.reference_ticks + 64
        for lane in range(LANES):
            has_memory |= channel.weights[lane] != 0
        if channel.cycle or has_memory:
            count = _gather(channel, ring, channel.stored, 0, values, True)
            if count > 3 * SHORTEST_CYCLE:
                _clean(values, count, cleaned, spare)
                cycle = find_cycle(cleaned, count, channel.cycle, spare)
    if cycle and not channel.cycle:
        channel.reference_ticks = channel.stored  # what looked like changes was the cycle
    channel.cycle = cycle
    channel.cycles_used = 3 if channel.stored >= 5 * cycle else 1


@inner
def _place_knots(channel: Any, errors: Any, count: int, widening: float) -> None:
    knots = channel.knots
    # From the middle outwards, each search runs only over what the one before left on its side.
    low = high = count // 2
    middle = select(errors, 0, count, low)
    for k in range(LANES // 2, LANES):
        rank = min(int(KNOT_PROBABILITY[k] * (count + 1) - 0.5), count - 1)
        knots[k] = select(errors, low, count, rank)
        knots[LANES - 1 - k] = select(errors, 0, high + 1, count - 1 - rank)
        low, high = rank, count - 1 - rank
    for k in range(LANES):
        knots[k] = middle + (knots[k] - middle) * widening
    for k in range(LANES // 2 + 2, LANES):
        # Too few rows lie beyond this knot to place it, so the tail goes on at least as it began.
        if (1.0 - KNOT_PROBABILITY[k]) * count < 2.0:
            j = LANES - 1 - k
            knots[k] = max(knots[k], knots[k - 1] + (knots[k - 1] - knots[k - 3]) / 2)
            knots[j] = min(knots[j], knots[j + 1] + (knots[j + 1] - knots[j + 3]) / 2)
    for k in range(LANES - 1):
        channel.knot_slopes[k] = 1.0 / max(knots[k + 1] - knots[k], 1e-12)


@inline
def _jump_gate(channel: Any, decades: float) -> float:
    """An error too large to be chance even if the reference's tails go on as a power law."""
    knots = channel.knots
    near, far = max(knots[12], -knots[3]), max(knots[14], -knots[1])
    growth_a_decade = min(max(far / max(near, 1e-12), 1.45), 10.0) ** 1.13
    return max(far * growth_a_decade**decades, 2.0 * channel.spike_gate)


@inner
def _measure_functions(channel: Any, errors: Any, count: int, block: Any, k: Any) -> None:
    """Each function's mean, and how much more its sums vary than those of independent rows."""
    store(channel.means, 0, splat(0.0))
    total = squares = splat(0.0)
    short = middle = long = splat(0.0)
    short_squares = middle_squares = long_squares = splat(0.0)
    graded = 0
    for i in range(count):
        grade = UNGRADED if math.isnan(errors[i]) else grade_of(channel, errors[i])
        graded += grade != UNGRADED
        values = function_values(channel, grade)
        total += values
        squares += values * values
        short += (values - short) * (1 / 3)
        middle += (values - middle) * (1 / 10)
        long += (values - long) * (1 / 40)
        short_squares += short * short
        middle_squares += middle * middle
        long_squares += long * long
    means = total / max(graded, 1)
    variances = maximum(squares / count - means * means, 0.05)
    store(channel.means, 0, means)
    store(channel.variances, 0, maximum(variances - 4.0 / math.sqrt(count), 1.0))
    slope = cap = splat(0.0)
    for span, smoothed in ((5, short_squares), (19, middle_squares), (79, long_squares)):
        # A running mean of this span has the variance of a plain mean of that many rows.
        ratio = (smoothed / count - means * means) * span / variances
        excess = maximum(ratio - 1.0 - k[0] * math.sqrt(span / count), 0.0) * k[1]
        slope = maximum(slope, excess / span)
        cap = maximum(cap, excess)
    store(channel.excess_slopes, 0, slope)
    store(channel.excess_caps, 0, cap * k[2])


@inner
def refit(channel: Any, number: int, ring: Any, settings: Any, work: Any, gram: Any) -> None:
    """Fit the channel to its reference window, and say when that is next due."""
    k = settings.k
    values, cleaned, errors, spare = work[0], work[1], work[2], work[3]
    _settle_cycle(channel, ring, settings, work)
    full = channel.reference_ticks >= settings.window
    # A new regime's first rows are often still on their way to it.
    ticks = channel.reference_ticks
    if not full:
        ticks -= min(max(ticks - LEAST_REFERENCE, 0) // 2, int(k[3]))
    ticks = min(ticks, channel.stored - channel.cycle * channel.cycles_used)
    count = _gather(channel, ring, max(ticks, 0), channel.cycle, values, False)
    if count < LEAST_REFERENCE * 3 // 4:
        channel.next_fit = channel.readings + LEAST_REFERENCE // 4
        return

    # The newest rows may be a change that has not alarmed yet, so they stay out of the reference.
    total = count
    count -= int((count - LEAST_REFERENCE * 3 // 4) * k[12])
    centre, span = _clean(values, count, cleaned, spare)
    if abs(centre) > 1e3 * span and not channel.cycle and centre != 0:
        # The channel has moved so far from its origin that float32 no longer resolves it.
        if abs(centre) > 1e5 * span and channel.origin != channel.first_readings[0]:
            channel.origin = channel.first_readings[0]
            channel.stored = channel.reference_ticks = 0
            channel.watching = False
            channel.next_fit = channel.readings + LEAST_REFERENCE
            return
        channel.origin += centre
        for i in range(len(ring)):
            ring[i] -= centre
        for i in range(total):
            values[i] -= centre
        centre = 0.0
    unit = span if span > 1e-30 else max(abs(channel.origin) * 1e-9, 1e-30)
    channel.centre, channel.inverse_scale = centre, 1.0 / unit
    resolution = _resolution(values, count, _FINEST * unit) if span > 1e-30 else 0.0
    channel.dither = max(resolution / unit, _FINEST)

    level_evidence = 0.0 if settings.fixed and full else k[4]
    terms, error_size, wanders = fit_predictor(channel, cleaned, count, spare, gram, level_evidence)
    channel.spike_gate = 4.5 * error_size + channel.dither
    channel.jump_gate = np.inf
    channel.last_spike = -(1 << 40)
    prime(channel, cleaned)
    rows = kept = moved = 0
    for i in range(LAGS, total):
        error = innovation(channel, standardise(channel, values[i]))
        tick = channel.clock - total + i
        lone = is_lone_spike(channel, tick)
        if i >= count:
            continue
        moved += error != 0
        error += channel.dither * noise(tick, number)
        if lone:
            error = np.nan
        else:
            spare[kept & 0xFFFFFFF] = error
            kept += 1
        errors[rows & 0xFFFFFFF] = error
        rows += 1
    channel.constant = moved <= 2
    _place_knots(channel, spare, kept, 1.0)
    _measure_functions(channel, errors, rows, spare, k)
    if channel.constant:
        store(channel.means, 0, splat(0.0))
    # Forecasts miss by more on rows that they were not fitted to.
    widening = 1.0 + k[5] * terms / rows
    store(channel.knots, 0, load(channel.knots, 0) * widening)
    store(channel.knot_slopes, 0, load(channel.knot_slopes, 0) / widening)
    channel.jump_gate = _jump_gate(channel, settings.jump_decades)

    interval = settings.window if full else max(rows // 4, 16)
    channel.frozen = settings.fixed and full
    channel.next_fit = channel.readings + interval
    # The reference is a sample too: its error is shared by every row graded against it.
    channel.error_slope = (k[6] if terms else 1.0) / rows
    channel.error_cap = channel.error_slope * interval * k[7]
    store(channel.variances, 0, load(channel.variances, 0) + k[8] / rows)
    # Where the spread comes in bursts, every function's sums do.
    store(channel.variances, 0, load(channel.variances, 0) + k[13] * min(channel.excess_slopes[SPREAD] * 8, 1.0))
    if wanders:
        lanes = load(LANE_NUMBERS, 0)
        extra = where(lanes < 1, k[9], k[10])
        store(channel.excess_slopes, 0, load(channel.excess_slopes, 0) + extra)
        store(channel.excess_caps, 0, load(channel.excess_caps, 0) + extra * k[11])
    excess = 0.0
    for function in range(FUNCTIONS):
        excess = max(excess, min(32 * channel.excess_slopes[function], channel.excess_caps[function]))
    channel.trust = 1.0 / math.sqrt(1.0 + excess)
    channel.watching = True
