"""Finding a channel's cycle, and keeping it through changes."""

import math
from typing import Any

import numpy as np

from stream_dre._kernels.change.samples import clean, gather
from stream_dre._kernels.jit import inline, inner
from stream_dre._kernels.simd import LANES, lane_max, lane_sum, load, splat

# A shorter cycle is taken at a multiple, or a step would vanish from view within a few rows.
SHORTEST_CYCLE = 64
_SEARCH_LENGTH = 2048


@inner
def _mismatch(values: Any, count: int, lag: int) -> float:
    """Mean squared difference between values `lag` apart."""
    first = second = splat(0.0)
    length = (count - lag) // (2 * LANES) * 2 * LANES
    for i in range(count - lag - length, count - lag, 2 * LANES):
        a = load(values, i) - load(values, i + lag)
        b = load(values, i + LANES) - load(values, i + LANES + lag)
        first += a * a
        second += b * b
    return lane_sum(first + second) / length


@inner
def _refine(values: Any, count: int, lag: int) -> int:
    """Fit parabolas to the dips at this lag and its multiples, which show an error many times over."""
    reach, floor = 1, _mismatch(values, count, 1)
    while 12 * reach < lag and _mismatch(values, count, reach) < 2.0 * floor:
        reach += 1 + reach // 3
    period = float(lag)
    for multiple in (1, 1, 2, 3, 5):
        at = int(period * multiple + 0.5)
        if at + reach > count * 3 // 4:
            break
        before, after = _mismatch(values, count, at - reach), _mismatch(values, count, at + reach)
        curvature = before + after - 2.0 * _mismatch(values, count, at)
        if curvature > 0:
            period = (
                at + reach * min(max((before - after) / (2 * curvature), -1.0), 1.0)
            ) / multiple
    return max(int(period + 0.5), SHORTEST_CYCLE)


@inner
def find_cycle(values: Any, count: int, known: int, work: Any) -> int:
    """The lag at which `values` repeat, or 0. They are scaled, and free of gaps and spikes."""
    if known and 2 * known < count:
        halfway = max(_mismatch(values, count, known // 2), _mismatch(values, count, known // 3))
        if _mismatch(values, count, known) < 0.4 * halfway:
            return _refine(values, count, known)
    step = (count - 1) // _SEARCH_LENGTH + 1
    length = count // step
    for i in range(length):
        total = 0.0
        for j in range(step):
            total += values[i * step + j]
        work[i] = total / step
    # A cycle is a lag that matches far better than the shorter lags do on average.
    best, best_ratio, total = 0, 0.6, 0.0
    for lag in range(1, length * 9 // 20):
        mismatch = _mismatch(work, length, lag)
        total += mismatch
        ratio = mismatch * lag / (total + 1e-30)
        # Once there is a cycle, a distant multiple must be clearly better to replace it.
        margin = 0.8 if best and lag > 1.3 * best else 1.0
        # The fewer times a cycle has come round, the more easily it is chance.
        needed = min(margin * best_ratio - 1e-4, 0.6 - 0.7 * lag / length)
        if lag * step >= SHORTEST_CYCLE and total > 0 and ratio < needed:
            best, best_ratio = lag, ratio
    if not best or best >= length * 9 // 20 - 2:
        return 0
    return _refine(values, count, best * step)


@inner
def settle_cycle(channel: Any, ring: Any, given: int, work: Any) -> None:
    """Decide which cycle to take out, and with it how much of the ring is the reference."""
    values, cleaned, spare = work[0], work[1], work[2]
    if channel.cycle and channel.changed_ticks:
        # A new level moves the earlier cycles with it; after any other change they are no guide.
        count = gather(channel, ring, channel.reference_ticks, channel.cycle, values, False)
        centre = span = np.float32(np.inf)
        if count > 16:
            centre, span = clean(values, count, cleaned, spare)
        if span * channel.inverse_scale < 1.5:
            since = channel.reference_ticks + channel.changed_ticks
            for tick in range(channel.clock - channel.stored, channel.clock - since):
                ring[tick & (len(ring) - 1)] += centre
        else:
            channel.cycle = 0
            channel.stored = channel.reference_ticks
    channel.changed_ticks = 0
    cycle = given
    has_memory = lane_max(abs(load(channel.weights, 0))) > 0
    has_changed = channel.stored > channel.reference_ticks
    if not given and (channel.cycle or has_memory or has_changed):
        count = gather(channel, ring, channel.stored, 0, values, True)
        if count > 3 * SHORTEST_CYCLE:
            clean(values, count, cleaned, spare)
            cycle = find_cycle(cleaned, count, channel.cycle, spare)
    if cycle and not channel.cycle:
        channel.reference_ticks = channel.stored  # what looked like changes was the cycle
    channel.cycle = cycle
    channel.cycles_used = 3 if channel.stored >= 5 * cycle else 1


@inline
def follow_cycle_level(channel: Any, usual: float) -> float:
    """How far the cycle's mean has drifted, which taking out the last cycles would hide."""
    channel.cycle_sum += usual
    channel.cycle_readings += 1
    if channel.cycle_readings == channel.cycle * (512 // channel.cycle + 1):
        channel.cycle_level = channel.cycle_sum / channel.cycle_readings
        channel.cycle_sum = channel.cycle_readings = 0
        if math.isnan(channel.first_cycle_level):
            channel.first_cycle_level = channel.cycle_level
    if not math.isnan(channel.first_cycle_level):
        drift = channel.cycle_level - channel.first_cycle_level
        channel.cycle_drift += (drift - channel.cycle_drift) / 256
    return np.float32(channel.cycle_drift)
