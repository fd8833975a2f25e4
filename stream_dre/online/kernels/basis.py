"""Gaussian kernels on scaled channels, and the choice of their scales and centres."""

import math

from stream_dre._numerics.jit import inline, inner, is_reading
from stream_dre._numerics.order import quantile
from stream_dre._numerics.records import Floats
from stream_dre.online.kernels.windows import Windows, place_at

FLOOR = 1e-3  # added to every function, which bounds the ratio where the reference has no rows
LARGEST_EXPONENT = 32.0
DECILE_RANGE = 2.56  # of a normal law, in deviations
LEAST_SCALE = 1e-307  # on a constant channel every move is far
LEAST_PRESENT = 0.8  # share of rows; a channel that joined late waits until both windows know it
LARGEST_SQUARE = 100.0  # that one channel adds to the distance between centres
LEAST_SQUARE = 1e-100  # centres nearer than this are the same, and the width cannot underflow


@inline
def _exp_negative(x: float) -> float:
    """exp(-x) to 1e-13 for x >= 0, in plain arithmetic so that a loop over it vectorises."""
    y = -(x if x < LARGEST_EXPONENT else LARGEST_EXPONENT) / 256
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(8):
        y *= y
    return y


@inner
def evaluate(basis: Floats, width: float, row: Floats, out: Floats) -> None:
    """The functions' values at a row. A channel without a reading adds no distance."""
    centres = basis.shape[1] - 1
    for k in range(centres):
        out[k] = 0
    for j in range(len(basis)):
        value, channel, weight = row[j], basis[j], basis[j, centres]
        if is_reading(value):
            for k in range(centres):
                out[k] += ((value - channel[k]) * weight) ** 2
    factor, total = 0.5 / width**2, 0.0
    for k in range(centres):
        kernel = _exp_negative(out[k] * factor)
        out[k] = FLOOR + kernel
        total += kernel * (k & 1)  # the reference's centres only, since KLIEP moves the others
    out[centres] = 1
    out[centres + 1] = FLOOR + _exp_negative(total)


@inner
def move_centre(
    basis: Floats, width: float, centre: int, to: Floats, rows: Floats, features: Floats
) -> None:
    """Move one kernel, and bring its values at all rows up to date."""
    for j in range(len(basis)):
        if is_reading(to[j]):
            basis[j, centre] = to[j]
    for place in range(len(rows)):
        square = 0.0
        for j in range(len(basis)):
            gap = (rows[place, j] - basis[j, centre]) * basis[j, -1]
            square += gap**2 if is_reading(rows[place, j]) else 0.0
        features[place, centre] = FLOOR + _exp_negative(square * 0.5 / width**2)


@inline
def _spaced(windows: Windows, index: int, total: int) -> int:
    """One of `total` rows: even ones spread over the test window, odd ones over the reference."""
    start, length = (0, windows.reference) if index % 2 else (windows.reference, windows.test)
    return place_at(windows, windows.count, start + index * length // total)


@inner
def choose_channel(windows: Windows, rows: Floats, basis: Floats, j: int, sample: Floats) -> None:
    """Set one channel's scale from its deciles, and its value in every centre."""
    size, centres = 0, basis.shape[1] - 1
    for index in range(len(sample)):
        sample[size] = rows[_spaced(windows, index, len(sample)), j]
        size += is_reading(sample[size])
    median = quantile(sample, size, 0.5)
    for k in range(centres):
        value = rows[_spaced(windows, k, centres), j]
        basis[j, k] = value if is_reading(value) else median
    scale = (quantile(sample, size, 0.9) - quantile(sample, size, 0.1)) / DECILE_RANGE
    if scale == 0:
        scale = (quantile(sample, size, 1.0) - quantile(sample, size, 0.0)) / 2
    basis[j, centres] = 1 / max(scale, LEAST_SCALE) if size >= LEAST_PRESENT * len(sample) else 0.0


@inner
def median_distance(basis: Floats, sample: Floats) -> float:
    """Between centres, over a sample of pairs that differ."""
    centres, size = basis.shape[1] - 1, 0
    for pair in range(len(sample)):
        a, b, square = pair % centres, (3 * pair + 1 + pair // centres) % centres, 0.0
        for j in range(len(basis)):
            gap = (basis[j, a] - basis[j, b]) * basis[j, centres]
            square += gap**2 if gap**2 < LARGEST_SQUARE else LARGEST_SQUARE
        sample[size] = square
        size += square > LEAST_SQUARE
    return math.sqrt(quantile(sample, size, 0.5)) if size else 1.0
