"""The distance between two points.

It adds the Mahalanobis distance, which sees a broken relation between channels, to the plain one,
which keeps the directions of least variance from deciding alone.
"""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import cholesky, dot
from stream_dre._numerics.records import Integers, Singles
from stream_dre._numerics.simd import LANES, load, splat, store
from stream_dre.online.kernels.ulsif import invert
from stream_dre.outliers.kernels.state import BLOCK, FIRST_INLIER, Scratch

# From the table benchmark.
PLAIN = 1.5  # weight of the plain distance
RIDGE = 0.003
LEAST_VARIANCE = 0.5  # deviations have a unit already, even on a channel that has yet to move
BLAMED_SHARE = 0.4  # of the first channel's part in the distance, for another to be named
BLAMED_PART = 25 * (1 + PLAIN)  # five deviations are always enough


@inner
def squared_length(metric: Singles, vector: Singles, pull: Singles) -> float:
    """`vector @ metric @ vector`, leaving `metric @ vector` in `pull`."""
    for first in range(0, len(metric), LANES):
        start, product = first // BLOCK * BLOCK, splat(0.0)
        for j in range(start, min(start + BLOCK, len(metric))):
            product += load(metric, j * metric.shape[1] + first - start) * vector[j]
        store(pull, first, product)
    return max(dot(pull, vector, len(metric)), 0.0)


@inner
def refit(points: Singles, inliers: int, metric: Singles, scratch: Scratch) -> None:
    """Invert the inliers' covariance block by block, with more caution the fewer they are."""
    factor, inverse = scratch.factor[:], scratch.inverse[:]
    for start in range(0, len(points), BLOCK):
        size = min(BLOCK, len(points) - start)
        for i in range(size):
            for j in range(i + 1):
                one, other = points[start + i, FIRST_INLIER:], points[start + j, FIRST_INLIER:]
                factor[i, j] = dot(one, other, inliers) / inliers
            factor[i, i] = max(factor[i, i], LEAST_VARIANCE) + RIDGE + size / (inliers + 1)
        cholesky(factor, size)
        invert(factor, size, inverse)
        for i in range(size):
            for j in range(size):
                metric[start + i, j] = inverse[i, j] + PLAIN * (i == j)


@inline
def _diagonal(metric: Singles, channel: int) -> float:
    """A channel that joined since the last fit has none, and no pull either."""
    return max(metric[channel, channel % BLOCK], PLAIN)


@inner
def release(metric: Singles, pull: Singles, channel: int) -> float:
    """How far one entry must fall to make a vector shortest. `pull` is kept in step."""
    start, step = channel // BLOCK * BLOCK, pull[channel] / _diagonal(metric, channel)
    for first in range(start, min(start + BLOCK, len(metric)), LANES):
        row = load(metric, channel * metric.shape[1] + first - start)
        store(pull, first, load(pull, first) - row * step)
    return step


@inner
def blame(metric: Singles, scratch: Scratch, blamed: Integers, count: int) -> int:
    """Append the channels whose release shortens a gap most, and -1. Returns the new count."""
    enough, pull = -1.0, scratch.pull
    for _ in range(len(metric)):
        worst, most = -1, enough
        for j in range(len(metric)):
            part = pull[j] ** 2 / _diagonal(metric, j)
            if part > most and not math.isnan(scratch.deviations[j]):
                worst, most = j, part
        if worst < 0:
            break
        if enough < 0:
            enough = min(BLAMED_SHARE * most, BLAMED_PART)
        release(metric, pull, worst)
        blamed[count] = worst
        count += 1
    blamed[count] = -1
    return count + 1
