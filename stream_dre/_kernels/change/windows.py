"""uLSIF over sixteen test windows at once: one lane a window."""

import math
from typing import Any

from stream_dre._kernels.change.basis import FUNCTIONS, LANE_NUMBERS, PAIR
from stream_dre._kernels.change.limits import KEEP, LENGTH, LIMITS
from stream_dre._kernels.change.state import LEAST_REFERENCE, NEIGHBOURS
from stream_dre._kernels.jit import inline, inner
from stream_dre._kernels.simd import LANES, Vector, load, maximum, minimum, splat, sqrt, store, where

SLOW_RATE = 1 / 12


@inline
def inflation(channel: Any, function: int, lengths: Vector) -> Vector:
    """The variance of a function's sum over each window, in units of independent rows'."""
    if channel.jumped and channel.suspect_run > 2:
        return splat(1.0)  # nothing in the reference comes near these readings
    error = minimum(lengths * channel.error_slope, channel.error_cap)
    excess = minimum(lengths * channel.excess_slopes[function], channel.excess_caps[function])
    return channel.variances[function] + error + excess


@inline
def function_scores(channel: Any, function: int, now: Any) -> Vector:
    """Pearson divergence over its alarm level, for the ratio built from this function."""
    sums = load(channel.sums, function * LANES)
    row = (LIMITS + 2 * function) * LANES
    inverse_limit = where(sums, load(now, row), load(now, row + LANES))
    return sums * sums * inverse_limit / inflation(channel, function, load(now, LENGTH * LANES))


@inline
def pooled_evidence(channel: Any, now: Any) -> Vector:
    """The channel's term in the divergence of a ratio built from a whole group's locations."""
    sums, lengths = load(channel.sums, 0), load(now, LENGTH * LANES)
    return (lengths > 3) * sums * sums / (lengths * inflation(channel, 0, lengths))


@inline
def pair_scores(squared_sums: Vector, now: Any) -> Vector:
    return squared_sums * load(now, (LIMITS + 2 * PAIR) * LANES)


@inline
def advance_windows(channel: Any, values: Any, now: Any) -> Vector:
    """Add a row's function values to every window. Returns each window's best score."""
    keep = load(now, KEEP * LANES)
    best = splat(0.0)
    for function in range(FUNCTIONS):
        at = function * LANES
        store(channel.sums, at, load(channel.sums, at) * keep + values[function])
        best = maximum(function_scores(channel, function, now), best)
    return best


@inline
def pair_values(channel: Any, score: float, neighbours: Any, at: int, window: int) -> Vector:
    """This channel's score times the part of each neighbour's that it does not explain.

    `neighbours` has rows of scores, slow scores and trust, which is zero without a reading. A
    pair's slope and variance come from earlier rows only, so its values are centred from the start.
    """
    stride = neighbours.shape[1]
    trust = load(neighbours, 2 * stride + at)
    present = trust > 0
    rows = minimum(load(channel.pair_rows, 0) + present, window)
    slopes, variances = load(channel.pair_slopes, 0), load(channel.pair_variances, 0)
    product = score * (load(neighbours, at) - slopes * score)
    values = product / sqrt(maximum(variances, 0.03) * (1.0 + 24.0 / (rows + 1.0)))
    gain = present / (rows + 4.0)
    if not channel.frozen:
        slow = load(channel.pair_slow_products, 0)
        slow_product = load(neighbours, stride + at) * channel.slow_score * (2 / SLOW_RATE - 1)
        store(channel.pair_slow_products, 0, slow + gain * (slow_product - slow))
        store(channel.pair_slopes, 0, slopes + gain * product)
        store(channel.pair_variances, 0, variances + gain * (product * product - variances))
        store(channel.pair_rows, 0, rows)
    bounded = minimum(maximum(values, -8.0), 8.0)
    return (rows > LEAST_REFERENCE) * bounded * minimum(trust, channel.trust)


@inline
def advance_pairs(channel: Any, count: int, values: Any, now: Any) -> Vector:
    """As `advance_windows`, for the `count` nearest neighbours. The nearest is the last lane."""
    keep = load(now, KEEP * LANES)
    largest = splat(0.0)
    for neighbour in range(NEIGHBOURS - count, NEIGHBOURS):
        sums = load(channel.pair_sums, neighbour * LANES) * keep + values[neighbour & (LANES - 1)]
        store(channel.pair_sums, neighbour * LANES, sums)
        largest = maximum(sums * sums, largest)
    if channel.frozen:
        largest /= 1.0 + load(now, LENGTH * LANES) * channel.error_slope
    return pair_scores(largest, now)


@inline
def _coupling(later: Any, distance: int) -> float:
    """How strongly two channels move together, at once or with a delay, beyond chance."""
    lane = NEIGHBOURS - distance
    rows = later.pair_rows[lane]
    if rows < LEAST_REFERENCE:
        return 1.0
    instant, slow = abs(later.pair_slopes[lane]), abs(later.pair_slow_products[lane])
    instant = instant if instant * instant * rows > 6.0 else 0.0
    slow = slow if slow * slow * rows * SLOW_RATE > 8.0 else 0.0
    return min(max(instant, slow), 1.0)


@inner
def group_limit(channels: Any, first: int, stop: int, evidence: float) -> float:
    """The alarm level of a group's summed evidence, a weighted chi-squared variable."""
    members, squares, largest = 0.0, 0.0, 1.0
    for i in range(first, stop):
        if channels[i].watching and not channels[i].constant:
            members += 1
            row_sum = 1.0
            for j in range(first, stop):
                if j != i and channels[j].watching and not channels[j].constant:
                    coupling = _coupling(channels[max(i, j)], abs(i - j))
                    row_sum += coupling
                    squares += coupling * coupling
            largest = max(largest, row_sum)
    if members < 2:
        return math.inf
    return members + 1.35 * math.sqrt((members + squares) * evidence) + 2.0 * largest * evidence
