"""Taking a reference sample out of a channel's ring, and readying it for least squares."""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner
from stream_dre._numerics.order import UNSIGNED, median_of_three, select

_ROUGH_SAMPLE = 256  # values that stand for the window where a rough quantile will do


@inline
def usual_reading(ring: Any, tick: int, cycle: int, cycles_used: int) -> float:
    """What the channel read at this phase: one cycle ago, or the middle of the last three."""
    mask = len(ring) - 1
    a = ring[(tick - cycle) & mask]
    if cycles_used == 1:
        return a
    b, c = ring[(tick - 2 * cycle) & mask], ring[(tick - 3 * cycle) & mask]
    if math.isnan(a + b + c):
        # The mean of two is about as noisy as the median of three. One alone is noisier.
        return np.float32(0.5) * (b + c if math.isnan(a) else a + c if math.isnan(b) else a + b)
    return median_of_three(a, b, c)


@inner
def gather(channel: Any, ring: Any, ticks: int, cycle: int, out: Any, hold: bool) -> int:
    """Copy the last `ticks` less their cycle. Gaps are dropped, or hold the reading before."""
    count = 0
    for tick in range(channel.position - ticks, channel.position):
        value = ring[tick & (len(ring) - 1)]
        if cycle:
            value -= usual_reading(ring, tick, cycle, channel.cycles_used)
        if not math.isnan(value):
            out[count & UNSIGNED] = value
            count += 1
        elif hold and count:
            out[count] = out[count - 1]
            count += 1
    return count


@inner
def clean(values: Any, count: int, cleaned: Any, work: Any) -> tuple[float, float]:
    """Write `values`, scaled and without spikes, to `cleaned`. Returns their centre and range."""
    size = min(count, _ROUGH_SAMPLE)
    stride = (count - 1) / size
    for i in range(size):
        work[i] = values[int(i * stride)]
    centre = select(work, 0, size, size // 2)
    low = select(work, 0, size // 2, 2)
    high = select(work, size // 2, size, size - 3)
    span = high - low
    for i in range(size):
        work[i] = abs(values[int(i * stride) + 1] - values[int(i * stride)])
    gate = np.float32(4.0) * select(work, 0, size, size * 9 // 10)
    inverse = np.float32(1.0 / span if span > 1e-30 else 0.0)
    for i in range(count - 2):
        middle = median_of_three(values[i], values[i + 1], values[i + 2])
        value = middle if abs(values[i + 1] - middle) > gate else values[i + 1]
        cleaned[i + 1] = (min(max(value, low - span), high + span) - centre) * inverse
    for end, beside in ((0, 1), (count - 1, count - 2)):
        value = (values[end] - centre) * inverse
        cleaned[end] = value if abs(value - cleaned[beside]) <= gate * inverse else cleaned[beside]
    return centre, span


@inner
def resolution(values: Any, count: int, finest: float) -> Single:
    """The step in which a quantised channel moves, or 0."""
    moves = 0
    for i in range(count - 1):
        moves += abs(values[i + 1] - values[i]) > finest
    if not 6 <= moves < 0.98 * count:
        return 0.0
    step = np.float32(np.inf)
    for i in range(count - 1):
        move = abs(values[i + 1] - values[i])
        step = min(step, move if move > finest else np.float32(np.inf))
    return step
