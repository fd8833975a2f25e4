"""Readying a sample of a channel's values for least squares."""

import numpy as np

from stream_dre._numerics.jit import Single, inner
from stream_dre._numerics.order import UNSIGNED, median_of_three, select
from stream_dre._numerics.records import Singles

IGNORED_EXTREMES = 2  # values at each end of a sample that may be anything
_ROUGH_SAMPLE = 256  # values that stand for the window where a rough quantile will do
_SPIKE_STEPS = 4  # times the ninth decile of the steps: nine deviations of normal noise
_FEWEST_MOVES = 6  # from which a quantum can be told
_MOST_MOVES = 0.98  # a channel that moves in more of its rows than this has no ties to break


@inner
def clean(values: Singles, count: int, cleaned: Singles, work: Singles) -> tuple[float, float]:
    """Write `values`, scaled and without spikes, to `cleaned`. Returns their centre and range."""
    size = min(count - 1, _ROUGH_SAMPLE)
    stride = (count - 1) / size
    for i in range(size):
        at = int(i * stride) & UNSIGNED
        work[i], cleaned[i] = values[at], abs(values[at + 1] - values[at])
    gate = np.float32(_SPIKE_STEPS) * select(cleaned, 0, size, size * 9 // 10)
    centre = select(work, 0, size, size // 2)
    low = select(work, 0, size // 2, IGNORED_EXTREMES)
    high = select(work, size // 2, size, size - 1 - IGNORED_EXTREMES)
    span = high - low
    inverse = np.float32(1.0 / span if span else 0.0)
    for i in range(count - 2):
        middle = median_of_three(values[i], values[i + 1], values[i + 2])
        value = middle if abs(values[i + 1] - middle) > gate else values[i + 1]
        cleaned[i + 1] = (min(max(value, low - span), high + span) - centre) * inverse
    for end, beside in ((0, 1), (count - 1, count - 2)):
        value = (values[end] - centre) * inverse
        cleaned[end] = value if abs(value - cleaned[beside]) <= gate * inverse else cleaned[beside]
    return centre, span


@inner
def rare_departure(values: Singles, count: int, centre: float, work: Singles) -> Single:
    """The size of the moves of a channel that hardly ever moves, or 0."""
    moves = 0
    for i in range(count):
        work[moves & UNSIGNED] = abs(values[i] - centre)
        moves += values[i] != centre
    return select(work, 0, moves, moves // 2) if moves > IGNORED_EXTREMES else np.float32(0.0)


@inner
def quantum(values: Singles, count: int, finest: Single) -> Single:
    """The step in which a quantised channel moves, or 0."""
    moves = 0
    for i in range(count - 1):
        moves += abs(values[i + 1] - values[i]) > finest
    if not _FEWEST_MOVES <= moves < _MOST_MOVES * count:
        return np.float32(0.0)
    step = np.float32(np.inf)
    for i in range(count - 1):
        move = abs(values[i + 1] - values[i])
        step = min(step, move if move > finest else np.float32(np.inf))
    return step
