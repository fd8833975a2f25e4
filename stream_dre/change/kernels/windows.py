"""uLSIF over sixteen test windows at once: one lane a window."""

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import (
    LANES,
    Vector,
    first_lane_at,
    lane_max,
    load,
    maximum,
    splat,
    store,
    where,
)
from stream_dre.change.kernels.basis import FUNCTIONS, MARGINALS
from stream_dre.change.kernels.excess import inflation, is_jumping
from stream_dre.change.kernels.grading import function_values
from stream_dre.change.kernels.limits import KEEP, LENGTH, LIMITS
from stream_dre.change.kernels.state import LONGEST_WINDOW, Channel
from stream_dre.conditioning.kernels.forecast.state import Forecast


@inline
def phase(channel: Channel) -> int:
    """The latest tick's place in the schedule, and among the grades."""
    return (channel.history.clock - 1) & (LONGEST_WINDOW - 1)


@inline
def advance_windows(channel: Channel, now: Singles, spare: Singles) -> None:
    """Add the latest reading's function values to every window."""
    grade = np.int64(channel.history.grades[phase(channel)])
    windows, values = channel.windows, function_values(channel, grade)
    store(windows.sums_since_check, 0, load(windows.sums_since_check, 0) + values)
    store(spare, 0, values)
    keep = load(now, KEEP * LANES)
    for function in range(FUNCTIONS):
        at = function * LANES
        store(windows.sums, at, load(windows.sums, at) * keep + spare[function])


@inline
def empty_windows(channel: Channel) -> None:
    for function in range(FUNCTIONS):
        store(channel.windows.sums, function * LANES, splat(0.0))


@inline
def function_scores(channel: Channel, forecast: Forecast, function: int, now: Singles) -> Vector:
    """Pearson divergence over its alarm level, for the ratio built from this function."""
    if function < MARGINALS and channel.indicator.is_active:
        return splat(0.0)  # one function says all there is to say of two values
    sums = load(channel.windows.sums, function * LANES)
    row = (LIMITS + 2 * function) * LANES
    scores = sums * sums * where(sums, load(now, row), load(now, row + LANES))
    if is_jumping(forecast):
        return scores
    return scores / inflation(channel.reference, function, load(now, LENGTH * LANES))


@inline
def best_scores(channel: Channel, forecast: Forecast, now: Singles) -> Vector:
    """Each window's best score."""
    best = splat(0.0)
    for function in range(FUNCTIONS):
        best = maximum(function_scores(channel, forecast, function, now), best)
    return best


@inner
def leading_function(channel: Channel, forecast: Forecast, now: Singles) -> tuple[Single, int, int]:
    """The channel's best score, with its function and its window's lane."""
    best, leader, lane = np.float32(0.0), 0, 0
    for function in range(FUNCTIONS):
        scores = function_scores(channel, forecast, function, now)
        if lane_max(scores) > best:
            best, leader = lane_max(scores), function
            lane = first_lane_at(scores, best)
    return best, leader, lane
