"""How well a channel's latest subsequence matches each earlier one."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats
from stream_dre.shapes.kernels.state import STRIDE, Scratch


@inner
def inverse_norm(subsequence: Floats) -> float:
    """One over the norm of the centred subsequence, or 0 if it is flat."""
    total = squares = 0.0
    for reading in subsequence:
        deviation = reading - subsequence[0]  # so that an offset costs no digits
        total += deviation
        squares += deviation * deviation
    squares -= total * total / len(subsequence)
    return 1 / math.sqrt(squares) if squares > 0 else 0.0


@inner
def correlate(readings: Floats, inverse_norms: Floats, width: int, scratch: Scratch) -> None:
    """Fill `scratch.correlations` with the last subsequence's, from the first to itself.

    Flat subsequences have a correlation of 1 with each other, and of 0 with any other.
    """
    out, last_norm = scratch.correlations[: len(inverse_norms)], inverse_norms[-1]
    if not last_norm:
        for place in range(len(out)):
            out[place] = inverse_norms[place] == 0
        return
    deviations, last = scratch.deviations[: len(readings)], readings[-1]
    for place in range(len(readings)):
        deviations[place] = readings[place] - last  # so that an offset costs no digits
    slide(deviations[-width:], last_norm, deviations, inverse_norms, 1, out)


@inline
def slide(
    query: Floats, query_norm: float, values: Floats, inverse_norms: Floats, step: int, out: Floats
) -> None:
    """The query's correlation with every `step`th of the values, from each place on."""
    mean = query.sum() / len(query)
    out[:] = 0
    for lag in range(0, len(query), 4):  # four at a time, which spares loads and stores of `out`
        a, b = query[lag] - mean, query[lag + 1] - mean
        c, d = query[lag + 2] - mean, query[lag + 3] - mean
        first, second = values[lag * step :], values[(lag + 1) * step :]
        third, fourth = values[(lag + 2) * step :], values[(lag + 3) * step :]
        for place in range(len(out)):
            out[place] += (
                a * first[place] + b * second[place] + c * third[place] + d * fourth[place]
            )
    for place in range(len(out)):
        out[place] *= query_norm * inverse_norms[place]


@inner
def count_trivial(correlations: Floats) -> int:
    """How many subsequences lie between the last and the latest unlike one, as on one slope."""
    count = 0
    while count < len(correlations) - 1 and correlations[-1 - count] > 0:
        count += 1
    return count


@inner
def match_strides(correlations: Floats, out: Floats) -> None:
    """The highest correlation in each of the first strides.

    A match may lie between two readings, so a peak counts as the top of the parabola through it.
    Otherwise a period of 20.01 rows would seem to drift in shape.
    """
    for stride in range(len(out)):
        top, height = 0, -math.inf
        for place in range(stride * STRIDE, (stride + 1) * STRIDE):
            if correlations[place] > height:
                top, height = place, correlations[place]
        left, right = correlations[max(top - 1, 0)], correlations[top + 1]
        if height > max(left, right):
            height += (left - right) ** 2 / (8 * (2 * height - left - right))
        out[stride] = height
