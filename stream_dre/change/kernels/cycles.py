"""Finding a channel's cycle, and keeping it through changes."""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.simd import LANES, lane_max, lane_sum, load, splat
from stream_dre.change.kernels.samples import clean, gather

# A shorter cycle is taken at a multiple, or a step would vanish from view within a few rows.
SHORTEST_CYCLE = 64
_SEARCH_LENGTH = 512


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
    """Fit parabolas to the dips at this lag and at its multiples, which magnify an error."""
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
def _search(values: Any, count: int, step: int, work: Any) -> int:
    """The cycle that the latest values show, averaged in blocks of `step`, or 0."""
    length = min(count // step, _SEARCH_LENGTH)
    for i in range(length):
        total = 0.0
        for j in range(count - (length - i) * step, count - (length - i - 1) * step):
            total += values[j & UNSIGNED]
        work[i] = total / step
    # A cycle is a lag that matches far better than the shorter lags do on average.
    best, best_ratio, total = 0, 1.0, 0.0
    longest = length * 9 // 20
    for lag in range(1, longest):
        mismatch = _mismatch(work, length, lag)
        total += mismatch
        ratio = mismatch * lag / (total + 1e-30)
        # A distant multiple must be clearly better to replace a cycle, and the fewer times a
        # cycle has come round, the more easily it is chance.
        margin = 0.8 if best and lag > 1.3 * best else 1.0
        needed = min(margin * best_ratio - 1e-4, 0.55 - 0.7 * lag / length)
        if lag * step >= SHORTEST_CYCLE and total > 0 and ratio < needed:
            best, best_ratio = lag, ratio
    if not 0 < best < longest - 2:
        return 0
    cycle, least = 0, math.inf
    for lag in range((best - 1) * step + 1, (best + 1) * step):
        mismatch = _mismatch(values, count, lag)
        if mismatch < least:
            cycle, least = lag, mismatch
    return cycle


@inner
def _still_repeats(values: Any, count: int, cycle: int) -> bool:
    """Whether the latest rows match at this lag, and not just two old events by coincidence."""
    if 2 * cycle >= count:
        return False
    length = min(max(2 * cycle + 2 * LANES, count // 3), count)
    latest = values[count - length :]
    worst = 0.0
    for part in (2, 3, 5, 7):
        worst = max(worst, _mismatch(latest, length, cycle // part))
    return _mismatch(latest, length, cycle) < 0.6 * worst


@inline
def find_cycle(values: Any, count: int, known: int, work: Any) -> int:
    """The lag at which `values` repeat, or 0. They are scaled, and free of gaps and spikes."""
    cycle = known if known and _still_repeats(values, count, known) else 0
    step = min((count - 1) // _SEARCH_LENGTH + 1, 4)
    while not cycle:
        cycle = _search(values, count, step, work)
        cycle = cycle if cycle and _still_repeats(values, count, cycle) else 0
        if step * _SEARCH_LENGTH >= count:
            break
        step = min(4 * step, (count - 1) // _SEARCH_LENGTH + 1)
    return _refine(values, count, cycle) if cycle else 0


@inner
def settle_cycle(channel: Any, ring: Any, given: int, work: Any) -> None:
    """Decide which cycle to take out. Past changes are searched too: they may have been it."""
    values, cleaned, spare = work[0], work[1], work[2]
    if channel.cycle and channel.changed_ticks:
        # A new level moves the earlier cycles with it; after any other change they are no guide.
        count = gather(channel, ring, channel.reference_ticks, channel.cycle, values, False)
        centre = span = np.float32(np.inf)
        if count > 16:
            centre, span = clean(values, count, cleaned, spare)
        if span * channel.inverse_scale < 1.1:
            since = channel.reference_ticks + channel.changed_ticks
            for tick in range(channel.position - channel.stored, channel.position - since):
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
    if cycle and not channel.cycle and channel.reference_ticks > 2 * cycle:
        channel.stored = channel.reference_ticks  # the cycle is this regime's own
    channel.cycle = cycle
    channel.cycles_used = 3 if channel.stored >= 5 * cycle else 1


@inline
def follow_cycle_level(channel: Any, usual: float) -> Single:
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
