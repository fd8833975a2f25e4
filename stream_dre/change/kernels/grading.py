"""From an innovation to its grade in the reference, and on to the basis functions' values."""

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
from stream_dre.change.kernels.basis import BASIS, GRADES, LAG_ONE, LAG_TWO, UNGRADED
from stream_dre.change.kernels.state import Channel, Reference

_GOLDEN, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_CHANNEL_STEP = 4099  # a prime above the number of channels
_HALF_WORD, _SPARE_BITS = np.uint64(32), np.uint64(40)


@inline
def noise(tick: int, number: int) -> Single:
    """Uniform on (-0.5, 0.5): a multiply-and-shift hash of its arguments, so it needs no state."""
    bits = np.uint64(tick * _CHANNEL_STEP + number) * _GOLDEN
    bits = (bits ^ (bits >> _HALF_WORD)) * _MIXER
    bits = (bits ^ (bits >> _HALF_WORD)) * _MIXER
    return np.float32(np.int64(bits >> _SPARE_BITS)) * np.float32(2.0**-24) - np.float32(0.5)


@inline
def grade_of(reference: Reference, error: Single) -> int:
    """Interpolate between the reference's quantiles, which are evenly spaced in normal score."""
    passed = (error - load(reference.knots, 0)) * load(reference.knot_slopes, 0)
    position = lane_sum(minimum(maximum(passed, 0.0), 1.0))  # `maximum` turns NaN into 0
    grade = int(position * np.float32((GRADES - 1) / (LANES - 1)) + np.float32(0.5))
    return grade & (GRADES - 1)


@inline
def function_values(channel: Channel, grade: int) -> Vector:
    """Every basis function at this reading, one a lane, less its mean over the reference."""
    lanes, history = load(LANE_NUMBERS, 0), channel.history
    lagged = where(lanes < LAG_TWO, history.previous_sign, history.earlier_sign)
    values = load(BASIS, grade * LANES) * where(lanes < LAG_ONE, 1.0, lagged)
    if grade != UNGRADED:
        values -= load(channel.reference.means, 0)
        history.earlier_sign = history.previous_sign
        history.previous_sign = 2 * (grade // (GRADES // 2)) - 1
    return values
