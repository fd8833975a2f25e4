"""Finding a channel's cycle, and keeping it through changes.

The search is de Cheveigné and Kawahara's YIN: a cycle is a lag at which the values differ far less
than at the shorter lags on average. Its limits were chosen on the streams of benchmarks/streams.py.
"""

import math

import numpy as np

from stream_dre._numerics.jit import inner, spliced
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import LANES, lane_sum, load, splat
from stream_dre.conditioning.kernels.forecast.ring import gather, slot
from stream_dre.conditioning.kernels.forecast.samples import clean
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT, Forecast

# A shorter cycle is taken at a multiple, or a step would vanish from view within a few rows.
SHORTEST_CYCLE = 64
_SEARCH_LENGTH = 512  # block means
_LONGEST_LAG = 0.45  # of the values searched
_DIP, _DIP_PER_LAG = 0.55, 0.7  # the fewer times a lag has come round, the deeper it must dip
_TIE = 1e-4
_STILL_DIPS, _FRACTIONS = 0.6, (2, 3, 5, 7)  # of the worst mismatch at these fractions of a cycle
_MULTIPLES, _WIDEST_DIP = (1, 1, 2, 3, 5), 1 / 12  # parabolas span at most so much of a cycle
_SAME_SHAPE = 1.1  # of the old range around the cycle, when only the level has changed
_NEW_SHARE = 4  # a search waits until one in this many of the stored ticks is new


@inner
def _mismatch(values: Singles, count: int, lag: int) -> float:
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
def _refine(values: Singles, count: int, lag: int) -> int:
    """Fit parabolas to the dips at this lag and at its multiples, which magnify an error."""
    reach = np.int64(1)
    floor = _mismatch(values, count, reach)
    if 2.0 * _mismatch(values, count, lag) < floor:
        return lag  # sharp edges fix it to the row
    while reach < _WIDEST_DIP * lag and _mismatch(values, count, reach) < 2.0 * floor:
        reach += 1 + reach // 3
    period = float(lag)
    for multiple in _MULTIPLES:
        at = int(period * multiple + 0.5)
        if at + reach > count * 3 // 4:
            break
        before, after = _mismatch(values, count, at - reach), _mismatch(values, count, at + reach)
        curvature = before + after - 2.0 * _mismatch(values, count, at)
        if curvature > 0:
            offset = min(max((before - after) / (2 * curvature), -1.0), 1.0)
            period = (at + reach * offset) / multiple
    return max(int(period + 0.5), SHORTEST_CYCLE)


@inner
def _search(values: Singles, count: int, step: int, work: Singles) -> int:
    """The cycle that the latest values show, averaged in blocks of `step`, or 0."""
    length = min(count // step, _SEARCH_LENGTH)
    for i in range(length):
        total = 0.0
        for j in range(count - (length - i) * step, count - (length - i - 1) * step):
            total += values[j & UNSIGNED]
        work[i] = total / step
    best, best_ratio, total = 0, 1.0, 0.0
    longest = int(length * _LONGEST_LAG)
    for lag in range(1, longest):
        mismatch = _mismatch(work, length, lag)
        total += mismatch
        needed = min(best_ratio - _TIE, _DIP - _DIP_PER_LAG * lag / length)
        if lag * step >= SHORTEST_CYCLE and mismatch * lag < needed * total:
            best, best_ratio = lag, mismatch * lag / total
    if not 0 < best < longest - 2:
        return 0
    cycle, least = 0, math.inf
    for lag in range((best - 1) * step + 1, (best + 1) * step):
        mismatch = _mismatch(values, count, lag)
        if mismatch < least:
            cycle, least = lag, mismatch
    return cycle


@inner
def _still_repeats(values: Singles, count: int, cycle: int) -> bool:
    """Whether the latest rows match at this lag, and not just two old events by coincidence."""
    if not 0 < 2 * cycle < count:
        return False
    length = min(max(2 * cycle + 2 * LANES, count // 3), count)
    latest = values[count - length :]
    worst = 0.0
    for part in _FRACTIONS:
        worst = max(worst, _mismatch(latest, length, cycle // part))
    return _mismatch(latest, length, cycle) < _STILL_DIPS * worst


@spliced
def _find_cycle(values: Singles, count: int, cycle: int, work: Singles) -> int:
    """The lag at which `values` repeat, trying `cycle` first, or 0."""
    coarsest = (count - 1) // _SEARCH_LENGTH + 1
    step = 1
    while not _still_repeats(values, count, cycle):
        if step > coarsest:
            return 0
        step = min(4 * step, coarsest)
        cycle = _search(values, count, step, work)
        step += step == coarsest
    return _refine(values, count, cycle)


@spliced
def _carry_over_change(forecast: Forecast, values: Singles, work: Singles) -> None:
    """A new level moves the earlier cycles with it; after any other change they are no guide."""
    ring, cycle = forecast.ring, forecast.cycle
    ticks = min(ring.regime_ticks, ring.stored - cycle.length * cycle.depth)
    count = gather(forecast, values, ticks, work[0], np.bool_(False))
    if count > LANES:
        centre, span = clean(work[0], count, work[1], work[2])
        if span * forecast.fit.inverse_scale < _SAME_SHAPE:
            since = ring.regime_ticks + cycle.changed_ticks
            for tick in range(ring.position - ring.stored, ring.position - since):
                values[slot(values, tick)] += centre
            return
    cycle.length = 0
    ring.stored = ring.regime_ticks


@spliced
def settle_cycle(forecast: Forecast, values: Singles, given: int, work: Singles) -> None:
    """Decide which cycle to take out. Past changes are searched too: they may have been it."""
    ring, cycle = forecast.ring, forecast.cycle
    if cycle.depth and cycle.changed_ticks:
        _carry_over_change(forecast, values, work)
    cycle.changed_ticks = 0
    length = given or cycle.length
    may_have_one = cycle.length or forecast.predictor.terms or ring.stored > ring.regime_ticks
    if (
        not given
        and may_have_one
        and (ring.position - cycle.searched_at) * _NEW_SHARE > ring.stored
    ):
        cycle.searched_at = ring.position
        count = gather(forecast, values, ring.stored, work[0], np.bool_(True))
        length = 0
        if count > 3 * SHORTEST_CYCLE:
            clean(work[0], count, work[1], work[2])
            length = _find_cycle(work[1], count, cycle.length, work[2])
    cycle.length = length
    if not length or ring.stored < length + FIRST_FIT:
        cycle.depth = 0
    else:
        # Three cycles are a quieter guide than one, once they leave enough readings to fit to.
        cycle.depth = 3 if ring.stored - 3 * length >= max(2 * length, len(values) // 4) else 1
