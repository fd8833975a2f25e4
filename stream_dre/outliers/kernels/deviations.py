"""How many deviations each reading lies from what was expected of it.

As a rule that is its residual. But where the past foretells nothing, the forecast is only the
recent level and scale, which a crowd of outliers would drag along. Such a channel is pinned to the
level and scale that it had when the inliers were taken.
"""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre.outliers.kernels.state import Channel

LARGEST = 1e6  # deviations; squares of more would overflow single precision
# From the habits and table benchmarks.
BEYOND_RANGE = 6.0  # deviations for each width of the usual range beyond it, during a habit
FORESEEN_SQUARE = 1.3  # the mean squared deviation up to which a habit counts as foreseen
HABIT_EVIDENCE, MOST_HABIT_EVIDENCE = 64.0, 2048.0  # one miss of eight deviations is enough
CLEAR_MOVE = 0.5  # deviations; a smaller move of the residual says little of its slope
SAME_SLOPE, SLOPES_TO_PIN = 1e-3, 4  # far above rounding, and far below chance
LEAST_WEIGHT = 0.3
MEMORY = 128.0  # readings behind the two checks of a pinned channel
MOST_CONTRARY = 0.1  # share of moves in which reading and residual go different ways
BULK, NORMAL_BULK = 2.25, 0.78  # a cap on squared deviations, and a normal law's mean under it
LEAST_BULK, MOST_BULK = 0.1, 1.6
MISS, MISS_MEMORY, SHIFTED = 3.0, 16.0, 0.5  # eleven misses in a row, or half of many


@inline
def measure(channel: Channel, value: float, residual: float) -> float:
    pinned = (value - channel.level) * channel.inverse_scale
    deviation = pinned if channel.is_pinned and residual == residual else residual
    return math.copysign(LARGEST, deviation) if abs(deviation) > LARGEST else deviation


@inline
def in_habit(deviation: float, value: float, low: float, high: float, spread: float) -> float:
    """At a time when large moves are usual, so is any value within that time's range."""
    deviation /= spread
    beyond = BEYOND_RANGE * (max(low - value, value - high, 0.0) / (high - low))
    return math.copysign(beyond, deviation) if beyond < abs(deviation) else deviation


@inline
def needed_spread(channel: Channel, spread: float) -> float:
    """A habit that the forecast foresees, such as the steep side of a wave, excuses nothing."""
    return spread if channel.habit_evidence > HABIT_EVIDENCE else 1.0


@inline
def learn_habit(channel: Channel, deviation: float) -> None:
    """Page's cumulative sum, over the readings at the times of habits."""
    evidence = channel.habit_evidence + deviation * deviation - FORESEEN_SQUARE
    channel.habit_evidence = min(max(evidence, 0.0), MOST_HABIT_EVIDENCE)


@inline
def has_shifted(channel: Channel, deviation: float) -> bool:
    """A channel that stays out has changed. It is left aside until its forecast has caught up."""
    return (channel.misses > SHIFTED or channel.left_in_habit) and abs(deviation) > MISS


@inline
def weight(channel: Channel) -> float:
    return channel.weight if channel.is_pinned else 1.0


@inline
def note(channel: Channel, value: float) -> None:
    """Count a reading, with or without a residual. It comes after `learn`."""
    channel.readings += 1
    channel.moves += value != channel.value
    channel.value = value


@inner
def _try_to_pin(channel: Channel, value: float, residual: float, slope: float) -> None:
    """The residual is a straight line in the reading just when the forecast is a constant."""
    is_same = abs(slope - channel.inverse_scale) < SAME_SLOPE * slope
    channel.slopes, channel.inverse_scale = (channel.slopes + 1) * is_same, slope
    if channel.slopes >= SLOPES_TO_PIN and abs(residual) < MISS:
        channel.is_pinned, channel.level, channel.slopes = True, value - residual / slope, 0
        channel.contrary, channel.bulk = 0.0, NORMAL_BULK
        # On a channel that seldom moves every move is many deviations, and would drown the others.
        channel.weight = max(math.sqrt(channel.moves / channel.readings), LEAST_WEIGHT)


@inline
def learn(
    channel: Channel, value: float, residual: float, deviation: float, is_habit: bool
) -> None:
    # The tiny terms keep these averages from decaying into slow, subnormal numbers.
    channel.misses += ((abs(deviation) > MISS) + 1e-20 - channel.misses) / MISS_MEMORY
    channel.left_in_habit = (is_habit | channel.left_in_habit) & (abs(deviation) > MISS)
    move, step = residual - channel.residual, value - channel.value
    channel.residual = residual
    if not channel.is_pinned:
        if abs(move) > CLEAR_MOVE:
            _try_to_pin(channel, value, residual, move / step)
    elif not is_habit:
        is_contrary = (abs(move) > CLEAR_MOVE) & (move * channel.inverse_scale * step <= 0)
        channel.contrary += (is_contrary + 1e-20 - channel.contrary) / MEMORY
        channel.bulk += (min(deviation * deviation, BULK) - channel.bulk) / MEMORY
        is_sound = channel.contrary < MOST_CONTRARY and LEAST_BULK < channel.bulk < MOST_BULK
        channel.is_pinned = is_sound and channel.misses < SHIFTED
