"""The density ratio of the inliers over all stored rows, fitted by uLSIF or KLIEP.

Each basis function is a wide Cauchy kernel on an inlier, times a narrow one on whichever inlier is
nearest. The wide kernels let the fit lower the ratio where recent rows crowd, and raise it where
inliers are sparse. The narrow one lets it fall in a hole that no wide kernel could resolve.
"""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner, spliced
from stream_dre._numerics.linalg import dot
from stream_dre._numerics.order import quantile
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import LANES, lane_max, lane_sum, load, minimum, splat, store
from stream_dre.online.kernels import table
from stream_dre.outliers.kernels import metric as metrics
from stream_dre.outliers.kernels.state import (
    BLOCK,
    CENTRES,
    FIRST_INLIER,
    FIRST_RECENT,
    INLIERS,
    KLIEP,
    RECENT,
    UNFITTED,
    Ratio,
    Samples,
    Scratch,
)

# From the table benchmark.
WIDTH = 0.5  # of the wide kernels, in mean squared lengths of an inlier
LEAST_WIDTH = 3.0  # added to that
REACH = 0.5  # of the narrow one, in mean squared distances between neighbours
RIDGE = 0.02
RIDGE_ROWS = 8.0  # over the number of inliers, this is added to the ridge
LEAST_SHARE = 0.1  # of the ratio that equal coefficients give, since uLSIF's can turn negative
SUSPECT_SHARE = 0.4  # of the inliers, the most isolated, that count for less in the numerator
# Among few channels the gaps between inliers are mostly luck. From the false-flag benchmark.
LEAST_REACH = 0.05  # of the width
FROM_ORIGIN = 0.1  # over the number of channels: the squared length's part in a point's gap
ORIGIN = 0.9  # the quantile of the inliers' strangeness that is called 0
FALL = 4  # far out, the ratio falls with this power of the distance
TILE = 4 * LANES


@inline
def _padded(columns: int) -> int:
    return -(-columns // LANES) * LANES


@inner
def search(ratio: Ratio, points: Singles, inliers: int, pull: Singles, out: Singles) -> float:
    """Half the squared distance to each centre and inlier, less half the point's squared length.

    Returns the least among the inliers.
    """
    least, stride = splat(np.inf), points.shape[1]
    a, b = load(ratio.norms, 0), load(ratio.norms, LANES)
    for j in range(len(points)):
        a -= load(points, j * stride) * pull[j]
        b -= load(points, j * stride + LANES) * pull[j]
    store(out, 0, a)
    store(out, LANES, b)
    for at in range(FIRST_INLIER, FIRST_INLIER + inliers, TILE):
        a, b = load(ratio.norms, at), load(ratio.norms, at + LANES)
        c, d = load(ratio.norms, at + 2 * LANES), load(ratio.norms, at + 3 * LANES)
        for j in range(len(points)):
            factor = splat(pull[j])
            a -= load(points, j * stride + at) * factor
            b -= load(points, j * stride + at + LANES) * factor
            c -= load(points, j * stride + at + 2 * LANES) * factor
            d -= load(points, j * stride + at + 3 * LANES) * factor
        store(out, at, a)
        store(out, at + LANES, b)
        store(out, at + 2 * LANES, c)
        store(out, at + 3 * LANES, d)
        least = minimum(minimum(minimum(a, b), minimum(c, d)), least)
    return float(-lane_max(0.0 - least))


@inline
def _strangeness(ratio: Ratio, fitted: float, total: float) -> float:
    """Minus the log of the ratio, on the scale of the log of a distance."""
    return -math.log(max(fitted, ratio.least_coefficient * total)) / FALL - ratio.origin


@inline
def strangeness(ratio: Ratio, distances: Singles, length: float, least: float) -> float:
    """At a point, from its squared length and its `search`."""
    fitted = total = splat(0.0)
    for k in range(0, CENTRES, LANES):
        kernels = ratio.width / (abs(2.0 * load(distances, k) + length) + ratio.width)
        fitted += kernels * load(ratio.coefficients, k)
        total += kernels
    nearness = ratio.reach / (ratio.reach + abs(2.0 * least + length) + ratio.from_origin * length)
    return _strangeness(ratio, nearness * lane_sum(fitted), nearness * lane_sum(total))


@inner
def _measure(points: Singles, column: int, metric: Singles, scratch: Scratch) -> float:
    for j in range(len(points)):
        scratch.gap[j] = points[j, column]
    return metrics.squared_length(metric, scratch.gap, scratch.pull)


@inner
def _choose_basis(
    ratio: Ratio, inliers: int, points: Singles, metric: Singles, scratch: Scratch
) -> None:
    total = 0.0
    for i in range(INLIERS):
        ratio.norms[FIRST_INLIER + i] = np.inf
        if i < inliers:
            length = _measure(points, FIRST_INLIER + i, metric, scratch)
            ratio.norms[FIRST_INLIER + i] = length / 2
            total += length
    for k in range(CENTRES):
        column = FIRST_INLIER + k * inliers // CENTRES
        ratio.norms[k] = ratio.norms[column]
        for j in range(len(points)):
            points[j, k] = points[j, column]
    ratio.width = WIDTH * total / inliers + LEAST_WIDTH


@inner
def _tabulate(
    ratio: Ratio, inliers: int, rows: int, points: Singles, metric: Singles, scratch: Scratch
) -> None:
    """The basis at the inliers, each as if it were not among them, and then at the recent rows."""
    distances = scratch.distances
    total: Single = 0.0
    blocks = -(-len(points) // BLOCK)
    ratio.from_origin = FROM_ORIGIN / len(points)
    for i in range(rows):
        column = FIRST_INLIER + i if i < inliers else FIRST_RECENT + i - inliers
        length = _measure(points, column, metric, scratch)
        own = min(column, FIRST_RECENT - 1)
        norm = ratio.norms[own]
        if i < inliers:
            ratio.norms[own] = np.inf
            # A row has pulled the covariance its way: Sherman and Morrison's formula undoes that.
            whitened = length - metrics.PLAIN * dot(scratch.gap, scratch.gap, len(points))
            length += whitened**2 / max(blocks * inliers - whitened, 1.0)
        nearest = abs(2 * search(ratio, points, inliers, scratch.pull, distances) + length)
        ratio.norms[own], scratch.nearest[i] = norm, nearest + ratio.from_origin * length
        total += min(nearest, ratio.width) * (i < inliers)
        for k in range(CENTRES):
            scratch.design[k, i] = abs(2 * distances[k] + length)
    ratio.reach = REACH * total / inliers + LEAST_REACH * ratio.width
    for i in range(rows, _padded(rows)):
        scratch.nearest[i] = 0
        for k in range(CENTRES):
            scratch.design[k, i] = 0
    for i in range(0, rows, LANES):
        nearness = ratio.width * ratio.reach / (load(scratch.nearest, i) + ratio.reach)
        totals = splat(0.0)
        for at in range(i, CENTRES * (INLIERS + RECENT), INLIERS + RECENT):
            values = nearness / (load(scratch.design, at) + ratio.width)
            store(scratch.design, at, values)
            totals += values
        store(scratch.totals, i, totals)


@inner
def _weigh_inliers(inliers: int, rows: int, stop: int, scratch: Scratch) -> None:
    """No one vouches for the inliers, so an isolated one is likelier an outlier that slipped in."""
    for i in range(inliers):
        scratch.strangeness[i] = scratch.totals[i]
    usual, total = quantile(scratch.strangeness[:], inliers, SUSPECT_SHARE), 0.0
    for i in range(inliers):
        total += min(scratch.totals[i], usual)
    for i in range(stop):
        scratch.numerator[i] = min(scratch.totals[i], usual) * (i < inliers) / total
        scratch.denominator[i] = (i < rows) / rows


@spliced
def refit(
    ratio: Ratio, samples: Samples, points: Singles, metric: Singles, scratch: Scratch
) -> None:
    """Fit the ratio afresh, and leave each stored row's strangeness in the scratch."""
    inliers = samples.fitted = samples.inliers
    rows = inliers + min(samples.recent, RECENT)
    metrics.refit(points, inliers, metric, scratch)
    _choose_basis(ratio, inliers, points, metric, scratch)
    _tabulate(ratio, inliers, rows, points, metric, scratch)
    _weigh_inliers(inliers, rows, _padded(rows), scratch)
    table.fit(
        scratch.design[:],
        CENTRES,
        scratch.numerator[:],
        _padded(inliers),
        scratch.denominator[:],
        _padded(rows),
        ratio.method == KLIEP,
        RIDGE + RIDGE_ROWS / inliers,
        scratch.work[:],
        scratch.ratios[:],
    )
    is_fitted = ratio.method != UNFITTED
    ratio.least_coefficient = LEAST_SHARE / dot(scratch.totals[:], scratch.numerator[:], inliers)
    for k in range(CENTRES):
        ratio.coefficients[k] = scratch.work[table.COEFFICIENTS, k] * is_fitted
    # Measured from the inliers' own, strangeness means the same from one fit to the next.
    ratio.origin, sample = 0.0, scratch.strangeness[:]
    for i in range(rows):
        sample[i] = _strangeness(ratio, scratch.ratios[i] * is_fitted, scratch.totals[i])
    ratio.origin = quantile(sample, inliers, ORIGIN)
    for i in range(rows):
        sample[i] -= ratio.origin
