"""One reading through the forecast."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner, is_reading
from stream_dre._numerics.order import median_of_three
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import load, store
from stream_dre.conditioning.kernels.forecast.predictor import bridge_gap, innovation, settle
from stream_dre.conditioning.kernels.forecast.ring import (
    LONG_GAP,
    SMALLEST_UNIT,
    encode,
    slot,
    usual_value,
)
from stream_dre.conditioning.kernels.forecast.smoothing import roughness
from stream_dre.conditioning.kernels.forecast.state import Drift, Fit, Forecast

_FARTHEST = 1e6  # scales from the centre, at which the predictor's sums still fit float32
_HUGE = 1e100  # and the product of two is still finite
_UNRESOLVED_MOVES = 8  # in a row, after which the ring takes a new origin and unit
_DRIFT_BLOCK = 512  # ticks, rounded up to whole cycles, over which a cycle's level is averaged

# A constant has no error to measure a move by, so a move counts in hundredths of the constant.
# The least is still far out, and from a millionth on, a larger move is further.
_CONSTANT_ERROR, _LEAST_SHARE = 0.01, 1e-6
_LEAST_FIRST_MOVE, _LARGEST_RESIDUAL = 30.0, 1e15


@inline
def standardise(fit: Fit, value: float) -> Single:
    return np.float32(min(max((value - fit.centre) * fit.inverse_scale, -_FARTHEST), _FARTHEST))


@inline
def restart(forecast: Forecast, changed_ticks: int) -> None:
    """Learn anew from the next reading on. The old fit serves until then."""
    forecast.ring.readings = forecast.ring.regime_ticks = forecast.fit.next_at = 0
    forecast.cycle.changed_ticks, forecast.cycle.joined_at = changed_ticks, 0
    forecast.fit.is_held = forecast.spikes.jumped = False
    forecast.spikes.jump_gate = forecast.miss_rate = 0.0
    forecast.drift.total = forecast.drift.amount = 0.0
    forecast.drift.count = forecast.drift.blocks = 0


@inner
def empty_ring(forecast: Forecast) -> None:
    """Drop the stored readings. The next one is the ring's origin."""
    restart(forecast, np.int64(0))
    ring, cycle = forecast.ring, forecast.cycle
    ring.stored = ring.unresolved = cycle.length = cycle.depth = 0
    ring.unit = ring.last_value = 0.0


@inner
def _reframe(forecast: Forecast, reading: float, previous: float) -> None:
    """Follow a channel that single precision no longer resolves, and carry its fit along."""
    ring, fit = forecast.ring, forecast.fit
    centre, old_unit = ring.origin + fit.centre * ring.unit, ring.unit
    empty_ring(forecast)
    encode(ring, reading)
    ring.unit = max(abs(reading - previous), SMALLEST_UNIT)
    fit.centre = min(max((centre - reading) / ring.unit, -_HUGE), _HUGE)
    fit.inverse_scale = min(fit.inverse_scale * min(ring.unit / old_unit, _HUGE), _HUGE)


@inline
def _follow_drift(drift: Drift, usual: float, cycle: int) -> float:
    """How far the cycle's mean has moved, which taking out the last cycles would hide."""
    drift.total += usual
    drift.count += 1
    if drift.count > _DRIFT_BLOCK and drift.count % cycle == 0:
        drift.level = drift.total / drift.count
        drift.first_level = drift.first_level if drift.blocks else drift.level
        drift.total, drift.count, drift.blocks = 0.0, 0, drift.blocks + 1
    if drift.blocks:
        drift.amount += (drift.level - drift.first_level - drift.amount) * (2 / _DRIFT_BLOCK)
    return drift.amount


@inner
def _usual_without_spike(
    forecast: Forecast, values: Singles, value: Single, usual: Single
) -> Single:
    """With one cycle to go by, a spike in it would come round again as an error."""
    tick = forecast.ring.position - forecast.cycle.length
    middle = median_of_three(values[slot(values, tick - 1)], usual, values[slot(values, tick + 1)])
    was_spike = abs(usual - middle) * forecast.fit.inverse_scale > forecast.spikes.gate
    return middle if was_spike and abs(value - middle) < abs(value - usual) else usual


@inline
def observe(forecast: Forecast, values: Singles, reading: float) -> Single:
    """The forecast's error at this reading, in scales, or NaN. `append` then stores the reading."""
    ring, fit, cycle = forecast.ring, forecast.fit, forecast.cycle
    if not is_reading(reading):
        ring.gap += 1
        return np.float32(np.nan)
    gap, previous = ring.gap, ring.last_reading
    value = encode(ring, reading)
    if ring.unresolved >= _UNRESOLVED_MOVES and not fit.is_held:
        _reframe(forecast, reading, previous)
        value = ring.last_value
    if cycle.depth:
        usual = usual_value(values, ring.position, cycle)
        if cycle.depth == 1:
            usual = _usual_without_spike(forecast, values, value, usual)
        value -= usual
        if fit.is_held and not math.isnan(usual):
            value += np.float32(_follow_drift(forecast.drift, usual, cycle.length))
    if math.isnan(value) or not fit.is_ready:
        return np.float32(np.nan)
    forecast.departure = value - fit.centre
    scaled = standardise(fit, value)
    if forecast.predictor.settling:
        settle(forecast.predictor, scaled)
        return np.float32(np.nan)
    if gap and gap > LONG_GAP * (1 + ring.usual_gap):
        bridge_gap(forecast, scaled, gap)
    error, memory = innovation(forecast, load(forecast.predictor.memory, 0), scaled)
    store(forecast.predictor.memory, 0, memory)
    return error


@inline
def residual(forecast: Forecast, values: Singles, error: Single) -> float:
    """The error that `observe` gave, over its usual size. It comes before `append`."""
    if not forecast.fit.is_constant or not abs(float(error)) > 0:
        if forecast.fit.smoothing and forecast.cycle.depth:
            error += forecast.fit.smoothing * roughness(forecast, values, forecast.ring.position)
        return np.float64(error * forecast.fit.inverse_error)
    move = forecast.departure * forecast.ring.unit
    level = abs(forecast.ring.last_reading - move)
    level = level if level > _LEAST_SHARE * abs(move) else 1.0  # a constant of 0 has no size either
    share = abs(move) / level
    size = max(
        share / _CONSTANT_ERROR, _LEAST_FIRST_MOVE * max(share / _LEAST_SHARE, 1.0) ** (1 / 3)
    )
    return math.copysign(min(size, _LARGEST_RESIDUAL), error)
