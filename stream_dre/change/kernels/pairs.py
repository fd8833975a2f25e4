"""uLSIF for the relation between every two channels: one lane a pair.

The basis function is one channel's score times the part of the other's that it does not explain.
A pair's slope and variance come from earlier rows only, so it needs no other centring.
"""

import math

import numpy as np

from stream_dre._numerics.jit import inline
from stream_dre._numerics.records import Records, Singles
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    lane_max,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from stream_dre.change.kernels.basis import BASIS, LOCATION
from stream_dre.change.kernels.state import (
    INDEPENDENCE,
    LEVELS,
    PAIR_DECAYS,
    PAIR_SCORES,
    PAIR_STRIDE,
    SLOW_SCORES,
    Channel,
    Pairs,
    Stream,
)
from stream_dre.conditioning.kernels.forecast.state import FIRST_FIT, Forecast

# Delayed copies are coupled in their slow scores: running means, less the level, which would make
# any two channels that shift look coupled. The filter's impulse response gives their variances.
_SLOW_RATE, _LEVEL_RATE = np.float32(1 / 12), np.float32(1 / 32)
_LAGS = np.arange(256)
_RESPONSE = np.convolve(
    (_LAGS == 0) - _LEVEL_RATE * (1 - _LEVEL_RATE) ** _LAGS, _SLOW_RATE * (1 - _SLOW_RATE) ** _LAGS
)
_SLOW_SCALE = 1 / (_RESPONSE @ _RESPONSE)
SLOW_VARIANCE = ((np.correlate(_RESPONSE, _RESPONSE, "full") * _SLOW_SCALE) ** 2).sum()  # over rows

_DECAYS = np.array(PAIR_DECAYS, np.float32)
_LENGTHS = PAIR_STRIDE * (1 + _DECAYS) / (1 - _DECAYS)  # of plain windows that are as noisy
_PRIOR_ROWS = 4.0
_TINY = np.float32(1e-12)  # keeps idle sums from decaying into slow subnormal numbers
_HIGHEST_LATCHED = 1.5  # score, so that a pair that is back is soon seen to be

# Chosen on the streams of benchmarks/streams.py and on SKAB.
_LEAST_VARIANCE, _LARGEST_VALUE = 0.03, 8.0


@inline
def first_block(number: int) -> int:
    """Where a channel's pairs begin. Channel n has a block for each sixteen of the n before it."""
    whole, rest = (number - 1) // LANES, (number - 1) % LANES
    return (whole + 1) * (whole * LANES // 2 + rest)


@inline
def write_cross_section(
    channel: Channel, grade: int, cross_section: Singles, number: int, row: int
) -> None:
    """Show the pairs this channel's score, and how nearly independent its rows are."""
    cross_section[row % PAIR_STRIDE, number] = score = BASIS[grade, LOCATION]
    level, slow = cross_section[LEVELS, number], cross_section[SLOW_SCORES, number]
    cross_section[LEVELS, number] = level = level + (score + _TINY - level) * _LEVEL_RATE
    cross_section[SLOW_SCORES, number] = slow + (score - level - slow) * _SLOW_RATE
    independence = channel.reference.independence if channel.is_watched else np.float32(0.0)
    cross_section[INDEPENDENCE, number] = -independence if channel.latched_ticks else independence


@inline
def forget_pairs(pairs: Records[Pairs], number: int, width: int) -> None:
    """Empty every pair that the channel is in."""
    for other in range(width):
        later, earlier = max(number, other), min(number, other)
        if other != number:
            block, lane = pairs[first_block(later) + earlier // LANES], earlier % LANES
            block.rows[lane] = block.slopes[lane] = 0.0
            block.extra_variances[lane] = block.slow_products[lane] = 0.0
            for span in range(len(PAIR_DECAYS)):
                block.sums[span, lane] = 0.0


@inline
def _learn(block: Pairs, cross_section: Singles, number: int, first: int, is_held: bool) -> Vector:
    """Learn from the stride's rows. Returns the sum of their standardised products."""
    stride, is_earlier = cross_section.shape[1], load(LANE_NUMBERS, 0) < number - first
    rows, slopes = load(block.rows, 0), load(block.slopes, 0)
    variances = load(block.extra_variances, 0) + 1.0
    inverse_deviation = 1.0 / sqrt(maximum(variances, _LEAST_VARIANCE))
    count = total = squares = bounded = splat(0.0)
    for row in range(PAIR_STRIDE):
        mine = cross_section[row, number]
        theirs = load(cross_section, row * stride + first) * is_earlier
        present = abs(mine * theirs) > 0.0
        product = present * mine * (theirs - slopes * mine)
        count += present
        total += product
        squares += product * product
        bounded += minimum(maximum(product * inverse_deviation, -_LARGEST_VALUE), _LARGEST_VALUE)
    learns = rows < (2 * FIRST_FIT if is_held else math.inf)
    gain = learns / (rows + count + _PRIOR_ROWS)
    slow, own = load(block.slow_products, 0), _SLOW_SCALE * cross_section[SLOW_SCORES, number]
    slow_product = own * load(cross_section, SLOW_SCORES * stride + first)
    store(block.slow_products, 0, slow + gain * count * (slow_product - slow))
    store(block.slopes, 0, slopes + gain * total)
    store(block.extra_variances, 0, variances - 1.0 + gain * (squares - count * variances))
    store(block.rows, 0, rows + count * learns)
    return bounded * (rows > FIRST_FIT)


@inline
def advance_pairs(
    stream: Stream, forecasts: Records[Forecast], pairs: Records[Pairs], cross_section: Singles
) -> None:
    """Take the stride's rows, and set each channel's best pair score."""
    stride, levels = cross_section.shape[1], stream.settings.levels.pairs
    stream.pair_score = stream.reported_pair_score = cross_section[PAIR_SCORES, 0] = 0.0
    for number in range(1, len(forecasts)):
        is_held, own = forecasts[number].fit.is_held, cross_section[INDEPENDENCE, number]
        best, blocks, activity = splat(0.0), first_block(number), 0.0
        for row in range(PAIR_STRIDE):
            activity += abs(cross_section[row, number])
        for first in range(0, number if activity else 0, LANES):
            block = pairs[blocks + first // LANES]
            others = load(cross_section, INDEPENDENCE * stride + first)
            values = _learn(block, cross_section, number, first, is_held)
            values = values * minimum(abs(others), abs(own)) + _TINY
            rows = minimum(load(block.rows, 0), stream.settings.forecast.window)
            store(block.rows, 0, rows)
            # A channel whose change was reported has a negative sign, and pairs with its like.
            alike = others * own > 0.0
            scores = splat(0.0)
            for span in range(len(PAIR_DECAYS)):
                sums = (load(block.sums, span * LANES) * _DECAYS[span] + values) * alike
                score = sums * sums * levels[span]
                if is_held:  # the slopes no longer correct themselves
                    score /= 1.0 + _LENGTHS[span] / maximum(rows, 1.0)
                    if own < 0:
                        sums *= sqrt(_HIGHEST_LATCHED / maximum(score, _HIGHEST_LATCHED))
                store(block.sums, span * LANES, sums)
                scores = maximum(score, scores)
            at = PAIR_SCORES * stride + first
            store(cross_section, at, maximum(scores, load(cross_section, at)))
            best = maximum(scores, best)
        cross_section[PAIR_SCORES, number] = top = lane_max(best)
        if own < 0:
            stream.reported_pair_score = max(stream.reported_pair_score, top)
        else:
            stream.pair_score = max(stream.pair_score, top)
