"""A linear forecast of each channel from its own past. What it misses is the innovation."""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    lane_sum,
    load,
    shift_in,
    splat,
    store,
    where,
)
from stream_dre.change.kernels.state import GRAM_SIZE

# The memory holds the last nine readings, then six running means. The last lane is unused, and
# carries the target while fitting.
LAGS = 9
_TARGET = LANES - 1
_RATES = np.array([0] * LAGS + [0.4 / 2**k for k in range(6)] + [0], np.float32)

_LONGEST_JUMP = 24  # readings for which a jump is kept out of the memory


@inline
def _remember(memory: Vector, value: float) -> Vector:
    # The tiny term keeps a running mean of zeros from decaying into slow subnormal numbers.
    means = memory + load(_RATES, 0) * (value - memory + 1e-20)
    return where(load(LANE_NUMBERS, 0) < LAGS, shift_in(memory, value), means)


@inline
def _miss(channel: Any, memory: Vector, value: float) -> float:
    return value - channel.intercept - lane_sum(memory * load(channel.weights, 0))


@inline
def innovation(channel: Any, value: float) -> float:
    """Forecast a reading, remember it, and return the forecast's error.

    A wild reading is remembered both ways, and the next one shows which was right. So a spike
    spoils one forecast, while a jump far beyond the reference keeps missing and is noticed.
    """
    memory = load(channel.memory, 0)
    error = _miss(channel, memory, value)
    if channel.suspect_run:
        without = load(channel.memory_without_spike, 0)
        error_without = _miss(channel, without, value)
        still_away = channel.jumped and abs(error_without) > 0.5 * channel.jump
        if abs(error_without) <= abs(error) or (still_away and channel.suspect_run < _LONGEST_JUMP):
            memory, error = without, error_without
    if abs(error) > channel.spike_gate:
        store(channel.memory_without_spike, 0, _remember(memory, value - error))
        if not channel.jumped:
            # Wild errors in a row are as unlikely as one that is wilder by their product.
            so_far = channel.wildness if channel.suspect_run else channel.spike_gate
            channel.wildness = so_far * abs(error) / channel.spike_gate
            channel.jumped = channel.wildness > channel.jump_gate
            channel.jump = min(abs(error), channel.jump_gate)
        channel.suspect_run += 1
    else:
        channel.suspect_run = 0
        channel.jumped = False
    store(channel.memory, 0, _remember(memory, value))
    return error


@inline
def bridge_gap(channel: Any, value: float, gap: float) -> None:
    """Move the memory to where the channel has plausibly wandered while it was silent."""
    memory = load(channel.memory, 0)
    error = _miss(channel, memory, value)
    if abs(error) < channel.spike_gate * math.sqrt(gap):
        store(channel.memory, 0, memory + error)


@inline
def prime(channel: Any, cleaned: Any) -> None:
    start = 0.0
    for i in range(LAGS):
        start += cleaned[i] / LAGS
    memory = splat(start)
    for i in range(LAGS):
        memory = _remember(memory, cleaned[i])
    store(channel.memory, 0, memory)
    channel.suspect_run = 0
    channel.jumped = False


@inner
def _covariances(channel: Any, cleaned: Any, count: int, block: Any, gram: Any) -> None:
    """Centred products of the latest reading, and of the memory and the target less that reading.

    Differences keep smooth signals well conditioned, and make "no fixed level" one dropped column.
    The matrix leads `gram`, and the means end it.
    """
    means = GRAM_SIZE - LANES
    for i in range(GRAM_SIZE):
        gram[i] = 0.0
    lanes = load(LANE_NUMBERS, 0)
    memory = load(channel.memory, 0)
    products = 128 * LANES
    for first in range(LAGS, count, 128):
        rows = min(128, count - first)
        total = splat(0.0)
        for i in range(rows):
            value = cleaned[first + i]
            row = where(lanes < _TARGET, memory, value) - (lanes > 0) * cleaned[first + i - 1]
            store(block, i * LANES, row)
            total += row
            memory = _remember(memory, value)
        for j in range(0, LANES, 4):
            a = b = c = d = splat(0.0)
            for i in range(rows):
                at = (i * LANES + j) & UNSIGNED
                row = load(block, i * LANES)
                a += row * block[at]
                b += row * block[at + 1]
                c += row * block[at + 2]
                d += row * block[at + 3]
            store(block, products + j * LANES, a)
            store(block, products + (j + 1) * LANES, b)
            store(block, products + (j + 2) * LANES, c)
            store(block, products + (j + 3) * LANES, d)
        store(block, 0, total)
        for i in range(LANES * LANES):
            gram[i] += block[products + i]
        for i in range(LANES):
            gram[means + i] += block[i] / (count - LAGS)
    for i in range(LANES):
        gram[i * LANES + i] *= 1.0 + 1e-5  # a ridge above the float32 products' rounding
        for j in range(LANES):
            gram[i * LANES + j] -= (count - LAGS) * gram[means + i] * gram[means + j]


@inner
def _admit(gram: Any, at: int, column: int) -> None:
    """Gauss-Jordan step: the admitted rows' last entries are the least-squares coefficients."""
    pivot = at + column * LANES
    inverse = 1.0 / gram[pivot + column]
    for j in range(LANES):
        gram[pivot + j] *= inverse
    for i in range(LANES):
        factor = gram[at + i * LANES + column]
        if i != column:
            for j in range(LANES):
                gram[at + i * LANES + j] -= factor * gram[pivot + j]


@inner
def _choose_columns(gram: Any, at: int, rows: int, with_level: bool) -> tuple[int, int, float]:
    """Forward selection on a copy at `at`: the columns as bits, their count, the squared error."""
    for i in range(LANES * LANES):
        gram[at + i] = gram[i]
    chosen = terms = 0
    if with_level and gram[0] > 1e-9:
        _admit(gram, at, 0)
        chosen = terms = 1
    last = LANES * LANES - 1
    floor = 1e-6 * gram[last] + 1e-12
    while terms < rows // 12:
        best, best_gain = 0, 0.0
        for column in range(1, _TARGET):
            diagonal = column * LANES + column
            left = gram[at + diagonal]
            if not chosen >> column & 1 and left > 3e-5 * gram[diagonal] + 1e-12:
                gain = gram[at + column * LANES + _TARGET] ** 2 / left
                if gain > best_gain:
                    best, best_gain = column, gain
        # The first term must be clear of chance; further ones are then more likely real.
        if rows * best_gain <= (6.0 if chosen > 1 else 11.0) * max(gram[at + last], floor):
            break
        _admit(gram, at, best)
        chosen |= 1 << best
        terms += 1
    return chosen, terms, max(gram[at + last], floor)


@inner
def fit_predictor(
    channel: Any, cleaned: Any, count: int, block: Any, gram: Any, level_evidence: float
) -> tuple[int, float, float, bool]:
    """Fit the forecast. Returns its terms, the sizes of an error and of a step, and "wanders".

    A channel wanders when a fixed level improves the log-likelihood by under `level_evidence`.
    """
    rows = count - LAGS
    prime(channel, cleaned)
    _covariances(channel, cleaned, count, block, gram)
    at, free_at, means = LANES * LANES, 2 * LANES * LANES, GRAM_SIZE - LANES
    chosen, terms, squares = _choose_columns(gram, at, rows, True)
    correlation = 1.0 + gram[at + _TARGET]
    wanders = False
    if chosen == 0 or (chosen == 1 and rows * correlation**2 < 7.0):
        gram[at + _TARGET] = -1.0
        chosen, terms = 1, 0
    else:
        for i in range(LANES * LANES):
            gram[free_at + i] = gram[i]
        for column in range(1, _TARGET):
            if chosen >> column & 1:
                _admit(gram, free_at, column)
        wanders = rows * (gram[free_at + LANES * LANES - 1] / squares - 1.0) < 2.0 * level_evidence
        if wanders:
            chosen, terms, squares = _choose_columns(gram, at, rows, False)
            terms += 1
    latest, intercept = 1.0, gram[means + _TARGET]
    for column in range(_TARGET):
        weight = gram[at + column * LANES + _TARGET] if chosen >> column & 1 else 0.0
        channel.weights[column] = weight
        intercept -= weight * gram[means + column]
        latest += -weight if column else weight
    channel.weights[0] = latest
    channel.intercept = intercept
    return (
        terms,
        math.sqrt(squares / rows),
        math.sqrt(max(gram[LANES * LANES - 1], 0.0) / rows),
        wanders,
    )
