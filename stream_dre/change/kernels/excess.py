"""How much more a function's window sums vary than they would over independent rows.

The alarm levels assume independent rows and a known reference. Whatever the forecast leaves over,
and whatever the reference is too short to show, is charged to the score as excess variance.
The allowances were chosen on the streams of benchmarks/streams.py and on SKAB.
"""

import math

import numpy as np

from stream_dre._numerics.jit import inline
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    lane_max,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from stream_dre.change.kernels.basis import FUNCTIONS, LOCATION, MARGINALS, SPREAD, UNGRADED
from stream_dre.change.kernels.grading import function_values, grade_of
from stream_dre.change.kernels.state import Channel, Reference
from stream_dre.conditioning.kernels.forecast.state import Forecast

_SHORT, _MIDDLE, _LONG = 5.0, 19.0, 79.0  # spans over which the excess is measured
_CHANCE_EXCESS = 1.8  # times sqrt(span / rows): a measured excess below this is taken for chance
_FAT_TAIL_FACTOR = 2.0  # dependence fattens the tails of sums by more than it widens them
_LONG_WINDOW_FACTOR = 2.0  # and a longer window may have this many times the excess measured
_LEAST_VARIANCE = 0.05  # to divide by
_BURST_SPAN, _BURST_VARIANCE = 8.0, 2.0

_DOUBLING_ROWS = 22.0  # of reference, at which a row adds its own variance
_MEMORY_ROWS = np.zeros(LANES, np.float32)  # more of them, by function, where there is memory
_MEMORY_ROWS[:MARGINALS] = 40, 20, 20, 20
_CREST_ROWS = 64.0  # the same for the location: the crest of a slow wave looks flat that long
_SHORT_REFERENCE = 400.0  # rows, beyond which the allowance for it fades faster
_WANDERING_EXCESS = 0.05
_TERM_ERROR = 0.5  # over the rows, for each entry in the covariance of the forecast's terms
_MOST_MISFIT = 1.5  # over the rows, for all functions but the location
LOCATION_SPAN, _OTHER_SPAN = 200.0, 60.0  # window lengths, beyond which the allowance is flat
_INDEPENDENCE_SPAN = 32
SHORTEST_JUMP = 3


@inline
def is_jumping(forecast: Forecast) -> bool:
    """Nothing in the reference comes near these readings, so no excess can excuse them."""
    return forecast.spikes.jumped and forecast.spikes.run >= SHORTEST_JUMP


@inline
def inflation(reference: Reference, function: int, lengths: Vector) -> Vector:
    """The variance of a function's sum over each window, in units of independent rows'."""
    error = minimum(lengths * reference.error_slope, reference.error_cap)
    excess = minimum(lengths * reference.excess_slopes[function], reference.excess_caps[function])
    return reference.variances[function] + error + excess


@inline
def _fade(mean: Vector, values: Vector, span: float) -> Vector:
    """A running mean that has the variance of a plain mean over `span` rows."""
    return mean * ((span - 1) / (span + 1)) + values * (2 / (span + 1))


@inline
def measure_excess(channel: Channel, errors: Singles, rows: int) -> None:
    """Set each function's mean, variance and excess from the errors, which it grades in place."""
    reference = channel.reference
    store(reference.means, 0, splat(0.0))
    total = squares = short = middle = long = splat(0.0)
    short_squares = middle_squares = long_squares = splat(0.0)
    graded = 0
    for i in range(rows):
        errors[i] = UNGRADED if math.isnan(errors[i]) else grade_of(reference, errors[i])
    for i in range(rows):
        grade = min(int(errors[i]) & UNSIGNED, UNGRADED)
        graded += grade != UNGRADED
        values = function_values(channel, grade)
        total += values
        squares += values * values
        short = _fade(short, values, _SHORT)
        middle = _fade(middle, values, _MIDDLE)
        long = _fade(long, values, _LONG)
        short_squares += short * short
        middle_squares += middle * middle
        long_squares += long * long
    means = total / max(graded, 1)
    variances = maximum(squares / rows - means * means, _LEAST_VARIANCE)
    slopes = caps = splat(0.0)
    for span, smoothed in (
        (_SHORT, short_squares),
        (_MIDDLE, middle_squares),
        (_LONG, long_squares),
    ):
        ratio = (smoothed / rows - means * means) * span / variances
        chance = _CHANCE_EXCESS * math.sqrt(span / rows)
        excess = maximum(ratio - 1.0 - chance, 0.0) * _FAT_TAIL_FACTOR
        slopes = maximum(slopes, excess / span)
        caps = maximum(caps, _LONG_WINDOW_FACTOR * excess)
    store(reference.means, 0, means)
    store(reference.excess_slopes, 0, slopes)
    store(reference.excess_caps, 0, caps)
    # Where the spread comes in bursts, every function's sums do.
    bursts = _BURST_VARIANCE * min(_BURST_SPAN * reference.excess_slopes[SPREAD], 1.0)
    store(reference.variances, 0, maximum(variances, 1.0) + bursts)


@inline
def inflate_variance_for_short_reference(
    reference: Reference, forecast: Forecast, horizon: int
) -> None:
    """Add what a reference of so many rows cannot show, for use over the next `horizon`."""
    rows, predictor = forecast.fit.rows, forecast.predictor
    # The reference is a sample too: its error is shared by every row graded against it.
    reference.error_slope, reference.error_cap = 1.0 / rows, 2 * horizon / rows
    # A short one cannot rule out slow movement, least of all in a channel that carries its past
    # forward. Nor can any, if the channel has not kept to a level within it.
    has_memory, lanes = predictor.terms > 0, load(LANE_NUMBERS, 0)
    is_location, crest = lanes < LOCATION + 1, _CREST_ROWS / rows
    shortness = (_DOUBLING_ROWS + load(_MEMORY_ROWS, 0) * has_memory) / rows
    extras = shortness * shortness * min(_SHORT_REFERENCE / rows, 1.0)
    extras += _WANDERING_EXCESS * predictor.wanders
    misfit = _TERM_ERROR * predictor.terms * (predictor.terms + 1)
    extras += where(
        is_location, misfit / rows + crest * crest * crest * crest, min(misfit, _MOST_MISFIT) / rows
    )
    slopes = load(reference.excess_slopes, 0) + extras
    caps = load(reference.excess_caps, 0) + where(is_location, LOCATION_SPAN, _OTHER_SPAN) * extras
    store(reference.excess_slopes, 0, slopes)
    store(reference.excess_caps, 0, caps)
    reference.unseen_slope = lane_max(extras) * (not has_memory)
    worst = lane_max(minimum(_INDEPENDENCE_SPAN * slopes, caps) * (lanes < FUNCTIONS))
    reference.independence = 1.0 / math.sqrt(1.0 + worst)
