"""The distance between two rows of surprises.

It adds the Mahalanobis distance, which sees a broken relation between channels, to the plain one,
which keeps the directions of least variance from deciding alone.
"""

from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import cholesky, cholesky_solve
from stream_dre._numerics.simd import LANES, lane_sum, load, splat, store
from stream_dre.outliers.kernels.state import BLOCK, COVARIANCE, METRIC, POINT

PLAIN = 1.5  # weight of the plain distance
LEAST_VARIANCE = 0.003


@inline
def block_of(channel: int, width: int) -> tuple[int, int]:
    start = channel // BLOCK * BLOCK
    return start, min(start + BLOCK, width)


@inner
def squared_length(metric: Any, vector: Any, pull: Any) -> float:
    """`vector @ metric @ vector`, leaving `metric @ vector` in `pull`."""
    total = splat(0.0)
    for first in range(0, len(metric), LANES):
        start, stop = block_of(first, len(metric))
        product = splat(0.0)
        for j in range(start, stop):
            product += load(metric, j * BLOCK + first - start) * vector[j]
        store(pull, first, product)
        total += product * load(vector, first)
    return max(float(lane_sum(total)), 0.0)


@inline
def learn(shape: Any, vectors: Any, rate: float) -> None:
    covariance, point = shape[COVARIANCE], vectors[POINT]
    for j in range(len(covariance)):
        start, stop = block_of(j, len(covariance))
        for first in range(start, stop, LANES):
            old = load(covariance, j * BLOCK + first - start)
            new = old + (load(point, first) * point[j] - old) * rate
            store(covariance, j * BLOCK + first - start, new)


@inner
def refit(shape: Any, work: Any, start: int, stop: int, rows: float) -> None:
    """Invert one block's covariance, with more caution the fewer rows are behind it."""
    size, column = stop - start, work[-1]
    for i in range(size):
        for j in range(i + 1):
            work[i, j] = shape[COVARIANCE, start + i, j]
        work[i, i] += LEAST_VARIANCE + size / (rows + 1)
    cholesky(work, size)
    for i in range(size):
        for j in range(size):
            column[j] = i == j
        cholesky_solve(work, size, column)
        for j in range(size):
            shape[METRIC, start + i, j] = column[j] + PLAIN * (i == j)


@inline
def release(metric: Any, vector: Any, pull: Any, channel: int) -> None:
    """Give one entry the value that makes the vector shortest, and keep `pull` in step."""
    start, stop = block_of(channel, len(metric))
    step = pull[channel] / metric[channel, channel - start]
    vector[channel] -= step
    for j in range(start, stop):
        pull[j] -= step * metric[channel, j - start]


@inner
def blame(metric: Any, pull: Any, gap: Any, blamed: Any) -> None:
    """List the channels whose release shortens the gap most, ending the list with -1."""
    count, enough = 0, 0.0
    for _ in range(len(metric)):
        worst, most = -1, -1.0
        for j in range(len(metric)):
            gain = pull[j] ** 2 / metric[j, j % BLOCK]
            if gain > most:
                worst, most = j, gain
        if count == 0:
            enough = min(0.4 * most, 25 * (1 + PLAIN))
        elif most <= enough:
            break
        release(metric, gap, pull, worst)
        blamed[count] = worst
        count += 1
    blamed[count] = -1
