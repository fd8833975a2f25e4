"""uLSIF for the relation between every two channels: one lane a pair.

The basis function is one channel's score times the part of the other's that it does not explain.
A pair's slope and variance come from earlier rows only, so it needs no other centring.
"""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import dot
from stream_dre._numerics.records import Records, Singles
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    lane_max,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from stream_dre.change.kernels.state import (
    FACTOR,
    NEXT_FACTOR,
    PAIR_DECAYS,
    PAIR_SCORES,
    PAIR_STRIDE,
    SLOW_SCORES,
    TRUSTS,
    Pairs,
    Stream,
)
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT, Forecast

SLOW_SPAN = 23  # rows behind a slow score, by which delayed copies are seen to be coupled
_DECAYS = np.array(PAIR_DECAYS, np.float32)
_LENGTHS = PAIR_STRIDE * (1 + _DECAYS) / (1 - _DECAYS)  # of plain windows that are as noisy
_PRIOR_ROWS = 4.0
_NUDGE = 0.01  # lets the power method start, and find a factor that comes later
_TINY = 1e-12  # keeps an idle pair's sums from decaying into slow subnormal numbers
_HIGHEST_LATCHED = 1.5  # score, so that a pair that is back is soon seen to be

# Chosen on the streams of benchmarks/streams.py and on SKAB.
_LEAST_VARIANCE, _VARIANCE_ERROR, _LARGEST_VALUE = 0.03, 24.0, 8.0
_SLOW_CHANCE = 5.0 * SLOW_SPAN  # over the rows: ten times a slow product's variance


@inline
def first_block(number: int) -> int:
    """Where a channel's pairs begin. Channel n has a block for each sixteen of the n before it."""
    whole, rest = (number - 1) // LANES, (number - 1) % LANES
    return (whole + 1) * (whole * LANES // 2 + rest)


@inline
def _learn(
    block: Pairs, meeting: Singles, number: int, first: int, related: Vector, most_rows: float
) -> Vector:
    """Learn from the stride's rows. Returns the sum of their standardised products."""
    stride = meeting.shape[1]
    rows, slopes = load(block.rows, 0) * related, load(block.slopes, 0) * related
    variances = load(block.extra_variances, 0) * related + 1.0
    error = 1.0 + _VARIANCE_ERROR / (rows + 1.0)
    inverse_deviation = 1.0 / sqrt(maximum(variances, _LEAST_VARIANCE) * error)
    count = total = squares = bounded = splat(0.0)
    for row in range(PAIR_STRIDE):
        mine, theirs = meeting[row, number], load(meeting, row * stride + first)
        present = related * (abs(mine * theirs) > 0.0)
        product = present * mine * (theirs - slopes * mine)
        count += present
        total += product
        squares += product * product
        bounded += minimum(maximum(product * inverse_deviation, -_LARGEST_VALUE), _LARGEST_VALUE)
    learns = rows < most_rows
    gain = learns / (rows + count + _PRIOR_ROWS)
    slow = load(block.slow_products, 0) * related
    slow_product = load(meeting, SLOW_SCORES * stride + first) * meeting[SLOW_SCORES, number]
    store(block.slow_products, 0, slow + gain * count * (SLOW_SPAN * slow_product - slow))
    store(block.slopes, 0, slopes + gain * total)
    store(block.extra_variances, 0, variances - 1.0 + gain * (squares - count * variances))
    store(block.rows, 0, rows + count * learns)
    return bounded * (rows > FIRST_FIT)


@inline
def _power_step(meeting: Singles, width: int) -> float:
    """Finish one step of the power method on the correlations. Returns their first eigenvalue."""
    size = math.sqrt(dot(meeting[NEXT_FACTOR], meeting[NEXT_FACTOR], width)) + _TINY
    for number in range(width):
        meeting[FACTOR, number] = meeting[NEXT_FACTOR, number] / size + _NUDGE / math.sqrt(width)
    return size


@inner
def advance_pairs(
    stream: Stream, forecasts: Records[Forecast], pairs: Records[Pairs], meeting: Singles
) -> None:
    """Take the stride's rows. Sets each channel's best pair score, and the group's coupling."""
    stride, window = meeting.shape[1], stream.settings.forecast.window
    levels, lanes = stream.settings.levels.pairs, load(LANE_NUMBERS, 0)
    instant = chance = delayed = splat(0.0)
    stream.pair_score = stream.reported_pair_score = 0.0
    for number in range(len(forecasts)):
        fit, own_trust = forecasts[number].fit, meeting[TRUSTS, number]
        most_rows = 2.0 * FIRST_FIT if fit.is_held else math.inf
        best, blocks = splat(0.0), first_block(number)
        loading, loadings = meeting[FACTOR, number], splat(0.0)
        for first in range(0, number, LANES):
            block = pairs[blocks + first // LANES]
            trusts = load(meeting, TRUSTS * stride + first) * (lanes < number - first)
            related = abs(trusts * own_trust) > 0.0
            values = _learn(block, meeting, number, first, related, most_rows)
            values *= minimum(abs(trusts), abs(own_trust))
            rows = minimum(load(block.rows, 0), window)
            store(block.rows, 0, rows)
            inverse_rows = 1.0 / maximum(rows, 1.0)
            # A channel whose change was reported has a negative trust, and pairs with its like.
            alike = trusts * own_trust > 0.0
            scores = splat(0.0)
            for span in range(len(PAIR_DECAYS)):
                sums = (load(block.sums, span * LANES) * _DECAYS[span] + values + _TINY) * alike
                score = sums * sums * levels[span]
                if fit.is_held:  # the slopes no longer correct themselves
                    score /= 1.0 + _LENGTHS[span] * inverse_rows
                    if own_trust < 0:
                        sums *= sqrt(_HIGHEST_LATCHED / maximum(score, _HIGHEST_LATCHED))
                store(block.sums, span * LANES, sums)
                scores = maximum(score, scores)
            at = PAIR_SCORES * stride + first
            store(meeting, at, maximum(scores, load(meeting, at)))
            best = maximum(scores, best)

            known = where(rows > FIRST_FIT // 2, alike, 0.0)
            slopes, slow = known * load(block.slopes, 0), load(block.slow_products, 0)
            loadings += slopes * load(meeting, FACTOR * stride + first)
            at = NEXT_FACTOR * stride + first
            store(meeting, at, load(meeting, at) + slopes * loading)
            instant += slopes * slopes - known * inverse_rows
            chance += known * inverse_rows * inverse_rows
            delayed += known * minimum(maximum(slow * slow - _SLOW_CHANCE * inverse_rows, 0.0), 1.0)
        meeting[PAIR_SCORES, number] = top = lane_max(best)
        meeting[NEXT_FACTOR, number] = loading + lane_sum(loadings)
        if own_trust < 0:
            stream.reported_pair_score = max(stream.reported_pair_score, top)
        else:
            stream.pair_score = max(stream.pair_score, top)
    at_once = 2 * max(lane_sum(instant) - math.sqrt(2 * lane_sum(chance)), 0.0)
    in_time = 2.0 * lane_sum(delayed)
    stream.group.coupling = max(at_once, in_time)
    # The root of the coupling bounds an eigenvalue's excess, and is free of its sampling noise.
    excess = min(_power_step(meeting, len(forecasts)) - 1, math.sqrt(at_once))
    stream.group.largest_weight = 1 + max(excess, math.sqrt(max(in_time - at_once, 0.0)))
