"""Sweeps over the table of stored rows, sixteen columns at a time."""

from typing import Any

from stream_dre._kernels.jit import inline, inner
from stream_dre._kernels.regression.factor import factorise
from stream_dre._kernels.regression.state import COORDINATES, FEATURES
from stream_dre._kernels.simd import LANES, lane_sum, load, splat, store


@inline
def table_end(plan: Any, core: Any) -> int:
    return plan.start + (core.stored + LANES - 1) // LANES * LANES


@inner
def dot(a: Any, b: Any, start: int, stop: int) -> float:
    total = splat(0.0)
    for i in range(start, stop, LANES):
        total += load(a, i) * load(b, i)
    return float(lane_sum(total))


@inner
def distances(table: Any, count: int, point: Any, metric: Any, stop: int, out: Any) -> None:
    """Each column's squared distance from a point, with a weight for each coordinate."""
    for i in range(0, stop, LANES):
        store(out, i, splat(0.0))
    for j in range(count):
        values, centre, weight = table[COORDINATES + j], splat(point[j]), splat(metric[j])
        for i in range(0, stop, LANES):
            gap = load(values, i) - centre
            store(out, i, load(out, i) + weight * gap * gap)


@inner
def gram(
    rows: Any, size: int, target: Any, weights: Any, start: int, stop: int, out: Any
) -> None:
    """The upper triangle of the weighted products of `size` rows, with the target as one more."""
    for a in range(0, size, 2):
        below = min(a + 1, size - 1)
        first, second = rows[a], rows[below]
        for b in range(a, size + 1, 4):
            b1, b2, b3 = min(b + 1, size), min(b + 2, size), min(b + 3, size)
            r0 = rows[b] if b < size else target
            r1 = rows[b1] if b1 < size else target
            r2 = rows[b2] if b2 < size else target
            r3 = rows[b3] if b3 < size else target
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(0.0)
            for i in range(start, stop, LANES):
                weight = load(weights, i)
                s, t = weight * load(first, i), weight * load(second, i)
                v0, v1, v2, v3 = load(r0, i), load(r1, i), load(r2, i), load(r3, i)
                s0, s1, s2, s3 = s0 + s * v0, s1 + s * v1, s2 + s * v2, s3 + s * v3
                t0, t1, t2, t3 = t0 + t * v0, t1 + t * v1, t2 + t * v2, t3 + t * v3
            out[a, b], out[below, b] = lane_sum(s0), lane_sum(t0)
            out[a, b1], out[below, b1] = lane_sum(s1), lane_sum(t1)
            out[a, b2], out[below, b2] = lane_sum(s2), lane_sum(t2)
            out[a, b3], out[below, b3] = lane_sum(s3), lane_sum(t3)


@inner
def fit(plan: Any, core: Any, table: Any, size: int, weights: Any, ridges: Any, out: Any) -> None:
    """Weighted least squares of the history on its first `size` features, as a factor."""
    target = table[FEATURES + plan.size]
    gram(table[FEATURES:], size, target, weights, plan.start, table_end(plan, core), out)
    for i in range(1, size):
        out[i, i] *= 1 + 1e-5  # outweighs the rounding of float32 sums
    factorise(out, size, ridges)


@inner
def scale_to_effective_size(weights: Any, ones: Any, start: int, stop: int) -> float:
    """Make weights sum to the number of equal rows that they are worth, and return that."""
    total, squares = dot(weights, ones, start, stop), dot(weights, weights, start, stop)
    scale = total / squares if squares > 0 else 0.0
    for i in range(start, stop, LANES):
        store(weights, i, load(weights, i) * scale)
    return total * scale
