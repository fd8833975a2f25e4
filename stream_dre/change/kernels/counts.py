"""The test for counts: does a thing occur in another share of a window's rows than of the rest?

With one indicator as its basis, the density ratio is the ratio of the two shares. Its
log-likelihood is half the G statistic of a two by two table. `indicators` applies the test at each
row to channels of two values, and `frequencies` at each block to categories, keys and gaps.
"""

from stream_dre._numerics.jit import inline
from stream_dre._numerics.simd import Vector, log, maximum

NEARLY_ZERO = 1e-6  # stands for a count of zero, in a logarithm or a divisor


@inline
def _evidence(ones: Vector, rows: Vector, share: Vector) -> Vector:
    """The log-likelihood ratio of some rows' own share of ones, over this one."""
    zeros, expected = rows - ones, rows * share
    up = maximum(ones, NEARLY_ZERO) / maximum(expected, NEARLY_ZERO)
    down = maximum(zeros, NEARLY_ZERO) / maximum(rows - expected, NEARLY_ZERO)
    return ones * log(up) + zeros * log(down)


@inline
def log_likelihood_ratio(ones: Vector, rows: Vector, all_ones: Vector, all_rows: Vector) -> Vector:
    """For a window in each lane, with so many `ones` in its `rows`. The totals include it."""
    share = all_ones / all_rows
    return _evidence(ones, rows, share) + _evidence(all_ones - ones, all_rows - rows, share)


@inline
def run_inflation(independence: float) -> float:
    """How many times as much a two-state Markov chain's counts vary as independent rows' do.

    `independence` is one less the correlation of a row with the next.
    """
    return (2 - independence) / max(independence, NEARLY_ZERO)
