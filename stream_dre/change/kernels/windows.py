"""uLSIF over sixteen test windows at once: one lane a window."""

from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.simd import (
    LANES,
    Vector,
    lane_max,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from stream_dre.change.kernels.basis import BASIS, FUNCTIONS, LOCATION, PAIR, UNGRADED
from stream_dre.change.kernels.excess import inflation
from stream_dre.change.kernels.limits import KEEP, LENGTH, LIMITS
from stream_dre.change.kernels.state import FIRST_FIT, NEIGHBOURS

SLOW_RATE = np.float32(1 / 12)
_NORMAL_SCORE = 0.25

# What channels tell their neighbours at each row, in columns after `NEIGHBOURS` empty ones.
_SCORE, _SLOW_SCORE, _TRUST = range(3)
NEIGHBOUR_ROWS = 3


@inline
def function_scores(channel: Any, function: int, now: Any) -> Vector:
    """Pearson divergence over its alarm level, for the ratio built from this function."""
    sums = load(channel.sums, function * LANES)
    row = (LIMITS + 2 * function) * LANES
    inverse_limit = where(sums, load(now, row), load(now, row + LANES))
    return sums * sums * inverse_limit / inflation(channel, function, load(now, LENGTH * LANES))


@inline
def pair_scores(channel: Any, squared_sums: Vector, now: Any) -> Vector:
    scores = squared_sums * load(now, (LIMITS + 2 * PAIR) * LANES)
    if channel.frozen:  # the pairs' slopes no longer correct themselves
        scores /= 1.0 + load(now, LENGTH * LANES) * channel.error_slope
    return scores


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
def publish(channel: Any, grade: int, neighbours: Any, number: int) -> None:
    score = BASIS[grade & UNSIGNED, LOCATION]
    channel.slow_score += (score + np.float32(1e-20) - channel.slow_score) * SLOW_RATE
    trust = -channel.trust if channel.latched_ticks else channel.trust
    neighbours[_SCORE, NEIGHBOURS + number] = score
    neighbours[_SLOW_SCORE, NEIGHBOURS + number] = channel.slow_score
    neighbours[_TRUST, NEIGHBOURS + number] = np.float32(0.0) if grade == UNGRADED else trust


@inline
def pair_values(channel: Any, score: float, neighbours: Any, number: int, window: int) -> Vector:
    """This channel's score times the part of each neighbour's that it does not explain.

    A pair's slope and variance come from earlier rows only, so its values need no other centring.
    """
    stride = neighbours.shape[1]
    trust = load(neighbours, _TRUST * stride + number) * (score != 0)
    # A channel whose change has been reported pairs only with others like it.
    trust = abs(trust) if channel.latched_ticks else maximum(trust, 0.0)
    present = trust > 0
    rows = minimum(load(channel.pair_rows, 0) + present, window)
    slopes, variances = load(channel.pair_slopes, 0), load(channel.pair_variances, 0)
    product = score * (load(neighbours, _SCORE * stride + number) - slopes * score)
    values = product / sqrt(maximum(variances, 0.03) * (1.0 + 24.0 / (rows + 1.0)))
    gain = present / (rows + 4.0)
    if not channel.frozen:
        slow = load(channel.pair_slow_products, 0)
        slow_product = (
            load(neighbours, _SLOW_SCORE * stride + number)
            * channel.slow_score
            * (2 / SLOW_RATE - 1)
        )
        store(channel.pair_slow_products, 0, slow + gain * (slow_product - slow))
        store(channel.pair_slopes, 0, slopes + gain * product)
        store(channel.pair_variances, 0, variances + gain * (product * product - variances))
        store(channel.pair_rows, 0, rows)
    bounded = minimum(maximum(values, -8.0), 8.0)
    return (rows > FIRST_FIT) * bounded * minimum(trust, channel.trust)


@inline
def advance_pairs(channel: Any, count: int, values: Any, now: Any) -> Vector:
    """As `advance_windows`, for the `count` nearest neighbours. The nearest is the last lane."""
    keep = load(now, KEEP * LANES)
    largest = splat(0.0)
    for neighbour in range(NEIGHBOURS - count, NEIGHBOURS):
        sums = load(channel.pair_sums, neighbour * LANES) * keep + values[neighbour & (LANES - 1)]
        store(channel.pair_sums, neighbour * LANES, sums)
        largest = maximum(sums * sums, largest)
    return pair_scores(channel, largest, now)


@inline
def release_if_normal(channel: Any, scores: Vector, now: Any) -> None:
    """Let a channel whose change was reported alarm again, once it is back at its reference."""
    recent = load(now, LENGTH * LANES) < channel.latched_ticks
    if lane_max(scores * recent) < _NORMAL_SCORE:
        channel.latched_ticks = 0
        for function in range(FUNCTIONS):
            store(channel.sums, function * LANES, splat(0.0))
        for neighbour in range(NEIGHBOURS):
            store(channel.pair_sums, neighbour * LANES, splat(0.0))
