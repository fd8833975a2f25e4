"""A linear forecast of each channel from its own past. What it misses is the innovation."""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    Vector,
    lane_sum,
    load,
    maximum,
    shift_in,
    splat,
    store,
    where,
)
from stream_dre.conditioning.kernels.forecast.state import Forecast, Predictor

# The memory holds the last nine readings, then six running means. The last lane is unused.
LAGS = 9
_RATES = np.array([0] * LAGS + [0.4 / 2**k for k in range(6)] + [0], np.float32)

SETTLING = 16  # readings that refill the memory after a break: its lags, and a fair mean
_LONGEST_JUMP = 24  # readings for which a jump is kept out of the memory, for a detector to see
_LONE = 32  # readings without another spike that make a spike a lone one


@inline
def remember(memory: Vector, value: Single) -> Vector:
    # The tiny term keeps a running mean of zeros from decaying into slow subnormal numbers.
    rates = load(_RATES, 0)
    means = memory * (1.0 - rates) + (rates * value + 1e-20)
    return where(load(LANE_NUMBERS, 0) < LAGS, shift_in(memory, value), means)


@inline
def _miss(predictor: Predictor, memory: Vector, value: Single) -> Single:
    return value - predictor.intercept - lane_sum(memory * load(predictor.weights, 0))


@inline
def innovation(forecast: Forecast, memory: Vector, value: Single) -> tuple[Single, Vector]:
    """The forecast's error at this value, and the memory after it.

    A wild reading is remembered both ways, and the next one shows which was right. So a spike
    spoils one forecast, while a jump far beyond the usual keeps missing and is noticed.
    """
    predictor, spikes = forecast.predictor, forecast.spikes
    error = _miss(predictor, memory, value)
    if spikes.run:
        without = load(predictor.memory_without_spike, 0)
        error_without = _miss(predictor, without, value)
        still_away = spikes.jumped and 2 * abs(error_without) > spikes.jump
        if abs(error_without) <= abs(error) or (still_away and spikes.run < _LONGEST_JUMP):
            memory, error = without, error_without
    if abs(error) > spikes.gate:
        store(predictor.memory_without_spike, 0, remember(memory, value - error))
        if spikes.jump_gate and not spikes.jumped:
            # Wild errors in a row are as unlikely as one that is wilder by their product.
            so_far = spikes.compound_error if spikes.run else spikes.gate
            spikes.compound_error = so_far * abs(error) / spikes.gate
            spikes.jumped = spikes.compound_error > spikes.jump_gate
            spikes.jump = min(abs(error), spikes.jump_gate)
        spikes.is_lone = spikes.calm >= _LONE
        spikes.run += 1
        spikes.calm = 0
    else:
        spikes.run = 0
        spikes.calm += 1
        spikes.jumped = spikes.is_lone = False
    return error, remember(memory, value)


@inline
def bridge_gap(forecast: Forecast, value: Single, gap: int) -> None:
    """Move the memory to where the channel has plausibly wandered while it was silent."""
    memory = load(forecast.predictor.memory, 0)
    error = _miss(forecast.predictor, memory, value)
    if abs(error) < forecast.spikes.gate * math.sqrt(gap):
        store(forecast.predictor.memory, 0, memory + error)


@inline
def settle(predictor: Predictor, value: Single) -> None:
    """Take a reading soon after a break: the running means are those of the readings since."""
    predictor.settling -= 1
    memory, rates = load(predictor.memory, 0), load(_RATES, 0)
    means = memory + maximum(rates, 1 / (SETTLING - predictor.settling)) * (value - memory)
    store(predictor.memory, 0, where(rates, means, shift_in(memory, value)))


@inline
def prime(forecast: Forecast, cleaned: Singles) -> None:
    """Fill the memory from the first of these values."""
    memory = splat(lane_sum(load(cleaned, 0) * (load(LANE_NUMBERS, 0) < LAGS)) / LAGS)
    for i in range(LAGS):
        memory = remember(memory, cleaned[i])
    store(forecast.predictor.memory, 0, memory)
    spikes = forecast.spikes
    spikes.run, spikes.calm, spikes.jump_gate, spikes.jumped = 0, _LONE, 0.0, False
