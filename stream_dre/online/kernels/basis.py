"""Gaussian kernels on scaled channels, and the choice of their scales and centres."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner, is_reading
from stream_dre.online.kernels.state import SAMPLE, place_in_windows

FLOOR = 1e-3  # added to every function, which bounds the ratio where the reference has no rows


@inline
def _exp_negative(x: float) -> float:
    """exp(-x) to 1e-13 for x >= 0, in plain arithmetic so that a loop over it vectorises."""
    y = -min(x, 32.0) / 256
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(8):
        y *= y
    return y


@inner
def evaluate(basis: Any, width: float, row: Any, out: Any) -> None:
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
def move_centre(basis: Any, width: float, centre: int, to: Any, rows: Any, features: Any) -> None:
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
def _insert(ordered: Any, size: int, value: float) -> None:
    while size > 0 and ordered[size - 1] > value:
        ordered[size] = ordered[size - 1]
        size -= 1
    ordered[size] = value


@inline
def _spaced(core: Any, index: int, total: int) -> int:
    """One of `total` rows: even ones spread over the test window, odd ones over the reference."""
    start, length = (0, core.reference) if index % 2 else (core.reference, core.test)
    return place_in_windows(core, core.count, start + index * length // total)


@inner
def choose_channel(core: Any, rows: Any, basis: Any, j: int) -> None:
    """Set one channel's scale from its deciles, and its value in every centre."""
    sample, size, centres = core.sample, 0, basis.shape[1] - 1
    for index in range(SAMPLE):
        value = rows[_spaced(core, index, SAMPLE), j]
        if is_reading(value):
            _insert(sample, size, value)
            size += 1
    for k in range(centres):
        value = rows[_spaced(core, k, centres), j]
        basis[j, k] = value if is_reading(value) else sample[size // 2] if size else 0.0
    if size < 0.8 * SAMPLE:
        basis[j, centres] = 0  # a channel that joined late waits until both windows know it
        return
    scale = (sample[size - 1 - size // 10] - sample[size // 10]) / 2.56
    if scale == 0:
        scale = (sample[size - 1] - sample[0]) / 2
    basis[j, centres] = 1 / max(scale, 1e-100)  # on a constant channel every move is far


@inner
def median_distance(core: Any, basis: Any) -> float:
    """Between centres, over a sample of pairs that differ."""
    centres, size = basis.shape[1] - 1, 0
    for pair in range(SAMPLE):
        a, b, square = pair % centres, (3 * pair + 1 + pair // centres) % centres, 0.0
        for j in range(len(basis)):
            square += min(((basis[j, a] - basis[j, b]) * basis[j, centres]) ** 2, 100.0)
        if square > 0:
            _insert(core.sample, size, square)
            size += 1
    return math.sqrt(core.sample[size // 2]) if size else 1.0
