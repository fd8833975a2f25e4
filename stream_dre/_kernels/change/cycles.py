"""Finding a channel's cycle, and what the channel read at this phase of earlier cycles."""

import math
from typing import Any

from stream_dre._kernels.change.order import median_of_three
from stream_dre._kernels.jit import inline, inner
from stream_dre._kernels.simd import LANES, lane_sum, load, splat

# A shorter cycle is taken at a multiple, or a step would vanish from view within a few rows.
SHORTEST_CYCLE = 64
_SEARCH_LENGTH = 2048


@inline
def usual_reading(ring: Any, tick: int, cycle: int, cycles_used: int) -> float:
    """The median of the last three cycles at this phase, or of those that have a reading."""
    mask = len(ring) - 1
    a = ring[(tick - cycle) & mask]
    if cycles_used == 1:
        return a
    b, c = ring[(tick - 2 * cycle) & mask], ring[(tick - 3 * cycle) & mask]
    if math.isnan(a + b + c):
        return a if a == a else b if b == b else c
    return median_of_three(a, b, c)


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
def _refine(values: Any, count: int, lag: int, reach: int) -> int:
    """The nearby lag whose multiples match best, as those show a small error several times over."""
    multiples = max(1, min(5, (count * 3 // 4) // (lag + reach)))
    best, least = lag, math.inf
    for candidate in range(lag - reach, lag + reach + 1):
        total = 0.0
        for multiple in range(1, multiples + 1):
            total += _mismatch(values, count, candidate * multiple)
        if total < least:
            best, least = candidate, total
    return best


@inner
def find_cycle(values: Any, count: int, known: int, work: Any) -> int:
    """The lag at which `values` repeat, or 0. They are scaled, and free of gaps and spikes."""
    if known and 2 * known < count:
        halfway = max(_mismatch(values, count, known // 2), _mismatch(values, count, known // 3))
        if _mismatch(values, count, known) < 0.4 * halfway:
            return _refine(values, count, known, 2) if 2 * known + 64 < count else known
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
        if lag * step >= SHORTEST_CYCLE and total > 0 and ratio < margin * best_ratio - 1e-4:
            best, best_ratio = lag, ratio
    if not best or best >= length * 9 // 20 - 2:
        return 0
    return _refine(values, count, best * step, step + min(best * step // 32, 16))
