"""The ring of a channel's recent readings."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner
from stream_dre._numerics.order import UNSIGNED, median_of_three
from stream_dre._numerics.records import Singles
from stream_dre.conditioning.kernels.forecast.state import Cycle, Forecast, Ring

LONGEST_GAP = 1 << 50
SMALLEST_UNIT = 1e-305  # its inverse is still finite
_LARGEST_VALUE = 1e30  # and its inverse is the smallest; sums and differences then fit float32
_ROUNDING = 1e-13  # of a reading: what float64 arithmetic leaves on a constant
_RESOLVED = 1e-6  # of a value: about ten steps of float32
_GAP_RATE = 1 / 16
LONG_GAP = 4  # usual spacings


@inline
def slot(values: Singles, tick: int) -> int:
    """Where a ring holds this tick. Its length is a power of two."""
    return tick & (len(values) - 1) & UNSIGNED


@inline
def encode(ring: Ring, reading: float) -> Single:
    """Count a reading, and return it as the ring stores it."""
    if not ring.stored:
        ring.origin = ring.last_reading = reading
        ring.gap = 0
    ring.readings += 1
    if ring.gap or ring.usual_gap > _RESOLVED:  # below that it would fade into subnormal numbers
        gap = min(float(ring.gap), LONG_GAP * (1.0 + ring.usual_gap) - 1)
        ring.usual_gap += (gap - ring.usual_gap) * _GAP_RATE
        ring.gap = 0
    if abs(reading - ring.last_reading) > _ROUNDING * abs(reading):
        distance = reading - ring.origin
        if not ring.unit:
            ring.unit = max(abs(distance), SMALLEST_UNIT)
        size = min(abs(distance) / ring.unit, _LARGEST_VALUE)
        value = np.float32(math.copysign(size, distance) if size * _LARGEST_VALUE > 1 else 0.0)
        is_lost = abs(value - ring.last_value) <= _RESOLVED * size or size == _LARGEST_VALUE
        ring.unresolved = ring.unresolved + 1 if is_lost else 0
        ring.last_reading, ring.last_value = reading, value
    return ring.last_value


@inline
def keeps_time(forecast: Forecast) -> bool:
    """Whether the latest row is a tick. A channel that is mostly silent counts only its own."""
    ring = forecast.ring
    return not ring.gap or (
        ring.stored > 0 and (float(ring.usual_gap) < 1 or forecast.cycle.length > 0)
    )


@inline
def append(forecast: Forecast, values: Singles, window: int) -> None:
    """Add the latest tick. A long gap must not flush the ring, so only its phase is kept."""
    ring, cycle = forecast.ring, forecast.cycle.length
    if ring.gap > window // 4 and not cycle:
        return
    values[slot(values, ring.position)] = np.float32(np.nan) if ring.gap else ring.last_value
    ring.position += 1
    ring.stored = min(ring.stored + 1, window)
    ring.regime_ticks = min(ring.regime_ticks + 1, window)
    if ring.gap and cycle and ring.gap % cycle == 0:
        ring.position -= cycle
        ring.stored = max(ring.stored - cycle, 0)
        ring.regime_ticks = max(ring.regime_ticks - cycle, 0)


@inner
def skip_ticks(forecast: Forecast, values: Singles, window: int, count: int) -> None:
    """Make room for rows that never came. With -1, the next row takes the latest one's tick."""
    ring, cycle = forecast.ring, forecast.cycle.length
    if count < 0:
        if ring.regime_ticks > 1:
            ring.position -= 1
            ring.stored -= 1
            ring.regime_ticks -= 1
        return
    ticks = count % cycle if cycle else min(count, window // 4)
    for _ in range(ticks):
        ring.gap += 1
        if keeps_time(forecast):
            append(forecast, values, window)
    ring.gap = min(ring.gap + count - ticks, LONGEST_GAP)


@inline
def usual_value(values: Singles, tick: int, cycle: Cycle) -> float:
    """What the channel read at this phase: one cycle ago, or the middle of the last three."""
    a = values[slot(values, tick - cycle.length)]
    if cycle.depth == 1:
        return a
    b = values[slot(values, tick - 2 * cycle.length)]
    c = values[slot(values, tick - 3 * cycle.length)]
    if math.isnan(a + b + c):
        # The mean of two is about as noisy as the median of three. One alone is noisier.
        return np.float32(0.5) * (b + c if math.isnan(a) else a + c if math.isnan(b) else a + b)
    return median_of_three(a, b, c)


@inner
def gather(forecast: Forecast, values: Singles, ticks: int, out: Singles, raw: bool) -> int:
    """Copy the last `ticks` less their cycle and gaps; or `raw`, with gaps holding a reading."""
    count, stop = 0, forecast.ring.position
    subtracts = forecast.cycle.depth > 0 and not raw
    for tick in range(stop - ticks, stop):
        value = values[slot(values, tick)]
        if subtracts:
            value -= usual_value(values, tick, forecast.cycle)
        if not math.isnan(value):
            out[count & UNSIGNED] = value
            count += 1
        elif raw and count:
            out[count] = out[count - 1]
            count += 1
    return count
