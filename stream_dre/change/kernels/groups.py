"""One ratio over the locations of a group of channels, for small shifts in many at once."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.simd import LANES, Vector, load
from stream_dre.change.kernels.basis import LOCATION
from stream_dre.change.kernels.excess import inflation
from stream_dre.change.kernels.limits import LENGTH, SHORTEST_WINDOW
from stream_dre.change.kernels.state import FIRST_FIT, NEIGHBOURS
from stream_dre.change.kernels.windows import SLOW_RATE


@inline
def pooled_evidence(channel: Any, now: Any) -> Vector:
    """The channel's term in the divergence of a ratio built from a whole group's locations."""
    sums, lengths = load(channel.sums, LOCATION * LANES), load(now, LENGTH * LANES)
    return (
        (lengths > SHORTEST_WINDOW - 1)
        * sums
        * sums
        / (lengths * inflation(channel, LOCATION, lengths))
    )


@inline
def _coupling(later: Any, distance: int) -> float:
    """How strongly two channels move together, at once or with a delay, beyond chance."""
    lane = NEIGHBOURS - distance
    rows = later.pair_rows[lane]
    if rows < FIRST_FIT:
        return 1.0
    instant, slow = abs(later.pair_slopes[lane]), abs(later.pair_slow_products[lane])
    instant = instant if instant * instant * rows > 6.0 else 0.0
    slow = slow if slow * slow * rows * SLOW_RATE > 8.0 else 0.0
    return min(max(instant, slow), 1.0)


@inner
def group_limit(channels: Any, first: int, stop: int, evidence: float) -> float:
    """The alarm level of a group's summed evidence, a weighted chi-squared variable."""
    members, squares, largest = 0.0, 0.0, 1.0
    for i in range(first, stop):
        if channels[i].watching and not channels[i].constant:
            members += 1
            row_sum = 1.0
            for j in range(first, stop):
                if j != i and channels[j].watching and not channels[j].constant:
                    coupling = _coupling(channels[max(i, j)], abs(i - j))
                    row_sum += coupling
                    squares += coupling * coupling
            largest = max(largest, row_sum)
    if members < 2:
        return math.inf
    return members + 1.35 * math.sqrt((members + squares) * evidence) + 2.0 * largest * evidence
