"""The density ratio of inliers over test rows, on a basis of local kernels.

Each basis function is a kernel around a past inlier, cut to the cell in which that centre is the
nearest. No two overlap, so uLSIF's normal equations are diagonal and KLIEP's likelihood separates:
both have an exact solution for each coefficient, from two running sums.
"""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.simd import LANES, lane_max, load, minimum, splat, store, where
from stream_dre.outliers.kernels.metric import squared_length
from stream_dre.outliers.kernels.state import BLOCK, CELLS, GAP, POINT, PULL, TILE

INLIER_HORIZON, TEST_HORIZON = 4096.0, 2048.0
PRIOR = 2.0  # imagined rows in every cell, in both samples, which draw a coefficient towards 1
SPACING = 0.15  # least squared distance between centres
TURNOVER = 128  # once all centres are in use and old, one inlier in so many replaces the oldest
FIRST_CENTRE = 8  # the rows before it are judged by scales that are little more than guesses
MATURITY = 0.6  # share of the stream's rows, the earliest, that may serve as centres

_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)


@inline
def basis(core: Any, distance: float) -> float:
    """The kernel: 1 on a plateau around the centre, and then falling as a power of distance."""
    return min(core.plateau / distance, 1.0) ** 4


@inline
def coefficient(core: Any, cell: int) -> float:
    """At most 1, since inliers are part of the test sample."""
    exposure = (core.test_rows[cell] + 1) / (core.inlier_rows[cell] + 1)
    return min((core.inlier_sums[cell] * exposure + PRIOR) / (core.test_sums[cell] + PRIOR), 1.0)


@inline
def strangeness(core: Any, cell: int, distance: float) -> float:
    """The ratio to the power -1/8, times a constant that puts it on the scale of a distance."""
    shortfall = math.sqrt(math.sqrt(coefficient(core, cell)))
    return math.sqrt(max(distance, core.plateau) / shortfall)


@inline
def learn(core: Any, cell: int, distance: float, inlier_weight: float, pace: float) -> None:
    """Add a row to the test sample, and with a weight to the inliers."""
    if core.plateau == 0:
        core.plateau = distance
    value = basis(core, distance)
    core.test_sums[cell] += value if core.kliep else value * value
    core.inlier_sums[cell] += inlier_weight if core.kliep else inlier_weight * value
    core.fresh_inliers += inlier_weight
    # The kernel's width follows the first decile of the distances.
    core.plateau *= 1 + pace * max(2 / core.age, 0.008) * (0.1 - (distance < core.plateau))


@inner
def nearest(centres: Any, active: int, pull: Any, width: int) -> int:
    """The cell of the point whose product with the metric is `pull`."""
    depth = centres.shape[1]
    best, places = splat(np.inf), splat(0.0)
    for tile in range((active + TILE - 1) // TILE):
        a = b = c = d = splat(0.0)
        for j in range(depth):
            at = (tile * depth + j) * TILE
            factor = splat(-pull[j]) if j < width else splat(1.0)
            a += load(centres, at) * factor
            b += load(centres, at + LANES) * factor
            c += load(centres, at + 2 * LANES) * factor
            d += load(centres, at + 3 * LANES) * factor
        front, back = minimum(a, b), minimum(c, d)
        here = where(back < front, where(d < c, 3 * LANES, 2 * LANES), where(b < a, LANES, 0))
        places = where(minimum(front, back) < best, here + tile * TILE, places)
        best = minimum(minimum(front, back), best)
    least = -lane_max(0.0 - best)
    return int(lane_max(where(best > least, 0.0, places + load(_LANE_NUMBERS, 0))))


@inner
def gap_to(centres: Any, metric: Any, vectors: Any, cell: int) -> float:
    """The squared distance from the point to a centre."""
    for j in range(len(metric)):
        vectors[GAP, j] = vectors[POINT, j] - centres[cell // TILE, j, cell % TILE]
    return squared_length(metric, vectors[GAP], vectors[PULL])


@inner
def offer(core: Any, centres: Any, metric: Any, vectors: Any) -> None:
    """Make the point a centre, if there is room or its turn has come."""
    if core.used < CELLS:
        cell = core.used
        core.used += 1
    elif core.age < 2 * INLIER_HORIZON:
        return
    else:
        core.offers += 1
        if core.offers % TURNOVER:
            return
        cell = core.offers // TURNOVER % CELLS
    width, point, pull = len(metric), vectors[POINT], vectors[PULL]
    column = centres[cell // TILE, :, cell % TILE]
    squared_length(metric, point, pull)
    for row in range(width, len(column) - 1):
        column[row] = 0
    for j in range(width):
        column[j] = point[j]
        column[width + j // BLOCK] += 0.5 * point[j] * pull[j]
    core.inlier_sums[cell] = core.inlier_rows[cell] = 0
    core.test_sums[cell] = core.test_rows[cell] = 0


@inner
def reframe(centres: Any, channel: int, factor: float, shift: float) -> None:
    """Express the centres in a channel's revised mean and scale."""
    for tile in range(len(centres)):
        for k in range(TILE):
            centres[tile, channel, k] = centres[tile, channel, k] * factor + shift


@inner
def measure(centres: Any, used: int, metric: Any, start: int, stop: int) -> None:
    """Recompute one block's part in the centres' norms."""
    depth = centres.shape[1]
    for first in range(0, used, LANES):
        column = first // TILE * depth * TILE + first % TILE
        norm = splat(0.0)
        for i in range(start, stop):
            own = load(centres, column + i * TILE)
            product = own * (0.5 * metric[i, i - start])
            for j in range(start, i):
                product += load(centres, column + j * TILE) * metric[i, j - start]
            norm += product * own
        store(centres, column + (len(metric) + start // BLOCK) * TILE, norm)


@inner
def age(core: Any, centres: Any, elapsed: int) -> None:
    """Fade the sums, and activate the centres that are old enough.

    The wait keeps an outlier that slipped in early from vouching for the ones that follow it.
    """
    for cell in range(core.active):
        core.inlier_rows[cell] += core.fresh_inliers
        core.test_rows[cell] += elapsed
    inliers_keep = np.float32(1 - core.fresh_inliers / INLIER_HORIZON)
    test_keeps = np.float32(1 - elapsed / TEST_HORIZON)
    for cell in range(core.active):
        # The small addition stops the sums of an idle cell short of slow, subnormal numbers.
        core.inlier_sums[cell] = core.inlier_sums[cell] * inliers_keep + np.float32(1e-20)
        core.test_sums[cell] = core.test_sums[cell] * test_keeps + np.float32(1e-20)
        core.inlier_rows[cell] *= inliers_keep
        core.test_rows[cell] *= test_keeps
    core.fresh_inliers = 0
    while core.active < min(core.used, max(int(MATURITY * core.age) - FIRST_CENTRE, 1)):
        centres[core.active // TILE, -1, core.active % TILE] = 0
        core.active += 1


@inner
def clear(core: Any, centres: Any) -> None:
    core.used = core.active = core.offers = 0
    core.inliers = core.plateau = core.fresh_inliers = 0
    for tile in range(len(centres)):
        for row in range(centres.shape[1]):
            for k in range(TILE):
                centres[tile, row, k] = np.inf if row == centres.shape[1] - 1 else 0
