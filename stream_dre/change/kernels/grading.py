"""From an innovation to its grade in the reference, and on to the basis functions' values."""

from typing import Any

import numpy as np

from stream_dre._numerics.jit import Single, inline
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    lane_sum,
    load,
    maximum,
    minimum,
    where,
)
from stream_dre.change.kernels.basis import (
    BASIS,
    GRADES,
    LAG_ONE,
    LAG_TWO,
    UNGRADED,
)

_LONE = 32  # ticks without another spike that make a spike a lone one


@inline
def noise(tick: int, stream: int) -> Single:
    """Uniform on (-0.5, 0.5), and a function of its arguments alone, so it needs no state."""
    bits = np.uint64(tick * 4099 + stream) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.float32(np.int64(bits >> np.uint64(40))) * np.float32(2.0**-24) - np.float32(0.5)


@inline
def standardise(channel: Any, value: float) -> Single:
    scaled = (value - channel.centre) * channel.inverse_scale
    return min(max(scaled, np.float32(-1e6)), np.float32(1e6))


@inline
def is_lone_spike(channel: Any, tick: int) -> bool:
    if not channel.suspect_run:
        return False
    lone = tick - channel.last_spike > _LONE
    channel.last_spike = tick
    return lone


@inline
def grade_of(channel: Any, error: float) -> int:
    """Interpolate between the reference's quantiles, which are evenly spaced in normal score."""
    passed = (error - load(channel.knots, 0)) * load(channel.knot_slopes, 0)
    position = lane_sum(minimum(maximum(passed, 0.0), 1.0))
    return int(position * np.float32((GRADES - 1) / (LANES - 1)) + np.float32(0.5))


@inline
def function_values(channel: Any, grade: int) -> Vector:
    """Every basis function at this reading, one a lane, less its mean over the reference."""
    lanes = load(LANE_NUMBERS, 0)
    lagged = where(lanes < LAG_TWO, channel.previous_sign, channel.earlier_sign)
    values = load(BASIS, grade * LANES) * where(lanes < LAG_ONE, 1.0, lagged)
    if grade != UNGRADED:
        values -= load(channel.means, 0)
        channel.earlier_sign = channel.previous_sign
        channel.previous_sign = 1.0 if grade >= GRADES // 2 else -1.0
    return values
