"""How much more a function's window sums vary than they would over independent rows.

The alarm levels assume independent rows and a known reference. Whatever the forecast leaves over,
and whatever the reference is too short to show, is charged to the score as excess variance.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from stream_dre.change.kernels.basis import FUNCTIONS, LOCATION, SPREAD, UNGRADED
from stream_dre.change.kernels.grading import function_values, grade_of

_CHANCE = 1.8  # times sqrt(span / rows): a measured excess below this is taken for chance
_TAILS = 2.0  # dependence fattens the tails of sums by more than it widens them


@inline
def inflation(channel: Any, function: int, lengths: Vector) -> Vector:
    """The variance of a function's sum over each window, in units of independent rows'."""
    if channel.jumped and channel.suspect_run > 2:
        return splat(1.0)  # nothing in the reference comes near these readings
    error = minimum(lengths * channel.error_slope, channel.error_cap)
    excess = minimum(lengths * channel.excess_slopes[function], channel.excess_caps[function])
    return channel.variances[function] + error + excess


@inner
def measure_excess(channel: Any, errors: Any, rows: int) -> None:
    """Set each function's mean, variance and excess from the reference's own innovations."""
    store(channel.means, 0, splat(0.0))
    total = squares = short = middle = long = splat(0.0)
    short_squares = middle_squares = long_squares = splat(0.0)
    graded = 0
    for i in range(rows):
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
    variances = maximum(squares / rows - means * means, 0.05)
    slopes = caps = splat(0.0)
    for span, smoothed in ((5, short_squares), (19, middle_squares), (79, long_squares)):
        # Each running mean has the variance of a plain mean over its span.
        ratio = (smoothed / rows - means * means) * span / variances
        excess = maximum(ratio - 1.0 - _CHANCE * math.sqrt(span / rows), 0.0) * _TAILS
        slopes = maximum(slopes, excess / span)
        caps = maximum(caps, 2.0 * excess)
    store(channel.means, 0, means * (not channel.constant))
    store(channel.excess_slopes, 0, slopes)
    store(channel.excess_caps, 0, caps)
    # Where the spread comes in bursts, every function's sums do.
    bursts = 2.0 * min(8.0 * channel.excess_slopes[SPREAD], 1.0)
    store(channel.variances, 0, maximum(variances - 4.0 / math.sqrt(rows), 1.0) + bursts)


@inner
def allow_for_the_unseen(
    channel: Any, rows: int, horizon: int, has_memory: bool, wanders: bool
) -> None:
    """Add what a reference of `rows` cannot show, for use over the next `horizon` rows."""
    # The reference is a sample too: its error is shared by every row graded against it.
    channel.error_slope = 1.0 / rows
    channel.error_cap = channel.error_slope * 2 * horizon
    store(channel.variances, 0, load(channel.variances, 0) + 12.0 / rows)
    # A short one cannot rule out slow movement, least of all in a channel that carries its past
    # forward. Nor can any, if the channel has not kept to a level within it.
    persistence = min(max(lane_sum(load(channel.weights, 0)), 0.0), 1.0)
    extra = ((22.0 + 40.0 * persistence) / rows) ** 2 + 3.0 * has_memory / rows + 0.05 * wanders
    # The location drifts furthest: the crest of a slow wave looks flat for a hundred rows.
    is_location = load(LANE_NUMBERS, 0) < LOCATION + 1
    slopes = extra + is_location * (64.0 / rows) ** 4
    store(channel.excess_slopes, 0, load(channel.excess_slopes, 0) + slopes)
    caps = minimum(where(is_location, 200.0, 60.0) * slopes, 8.0)
    store(channel.excess_caps, 0, load(channel.excess_caps, 0) + caps)
    worst = 0.0
    for function in range(FUNCTIONS):
        worst = max(worst, min(32 * channel.excess_slopes[function], channel.excess_caps[function]))
    channel.trust = 1.0 / math.sqrt(1.0 + worst)


@inline
def drop_excused_shifts(channel: Any, allowed: Vector, lengths: Vector) -> None:
    """After a refit, empty the windows whose sums grew under a much more lenient fit."""
    still_fair = inflation(channel, LOCATION, lengths) * 2.0 > allowed
    store(channel.sums, LOCATION * LANES, load(channel.sums, LOCATION * LANES) * still_fair)
