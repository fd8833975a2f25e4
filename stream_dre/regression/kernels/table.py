"""Sweeps over the table of stored rows, sixteen columns at a time."""

from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.simd import LANES, Vector, lane_sum, load, splat, store
from stream_dre.regression.kernels.factor import factorise
from stream_dre.regression.kernels.state import COORDINATES, FEATURES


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
    stride = table.shape[1]
    for i in range(0, stop, LANES):
        total = splat(0.0)
        for j in range(count):
            gap = load(table, (COORDINATES + j) * stride + i) - point[j]
            total += gap * gap * metric[j]
        store(out, i, total)


@inline
def _add_sums(out: Any, size: int, a: int, b: int, upper: Vector, lower: Vector) -> None:
    if b <= size:
        out[a, b] += lane_sum(upper)
        out[a + 1, b] += lane_sum(lower)


@inner
def gram(rows: Any, size: int, target: int, weights: Any, start: int, stop: int, out: Any) -> None:
    """The upper triangle of the weighted products of the first `size` rows and the target's row.

    It takes two rows by four at a time, over as many columns as the first-level cache holds.
    """
    for a in range(size + 1):
        for b in range(size + 1):
            out[a, b] = 0.0
    stride, step = rows.shape[1], 512 if size < 18 else 256
    for begin in range(start, stop, step):
        for a in range(0, size, 2):
            first, second = a * stride, (a + 1) * stride
            for b in range(a, size + 1, 4):
                r0 = (b if b < size else target) * stride
                r1 = (b + 1 if b + 1 < size else target) * stride
                r2 = (b + 2 if b + 2 < size else target) * stride
                r3 = (b + 3 if b + 3 < size else target) * stride
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(0.0)
                for i in range(begin, min(begin + step, stop), LANES):
                    weight = load(weights, i)
                    s, t = weight * load(rows, first + i), weight * load(rows, second + i)
                    v0, v1 = load(rows, r0 + i), load(rows, r1 + i)
                    v2, v3 = load(rows, r2 + i), load(rows, r3 + i)
                    s0, s1, s2, s3 = s0 + s * v0, s1 + s * v1, s2 + s * v2, s3 + s * v3
                    t0, t1, t2, t3 = t0 + t * v0, t1 + t * v1, t2 + t * v2, t3 + t * v3
                _add_sums(out, size, a, b, s0, t0)
                _add_sums(out, size, a, b + 1, s1, t1)
                _add_sums(out, size, a, b + 2, s2, t2)
                _add_sums(out, size, a, b + 3, s3, t3)


@inner
def finish_fit(products: Any, size: int, ridges: Any) -> None:
    for i in range(1, size):
        products[i, i] *= 1 + 1e-5  # outweighs the rounding of float32 sums
    factorise(products, size, ridges)


@inner
def fit(plan: Any, table: Any, stop: int, size: int, weights: Any, ridges: Any, out: Any) -> None:
    """Weighted least squares of the history on its first `size` features, as a factor."""
    gram(table[FEATURES:], size, plan.size, weights, plan.start, stop, out)
    finish_fit(out, size, ridges)


@inner
def scale_to_effective_size(weights: Any, ones: Any, start: int, stop: int) -> float:
    """Make weights sum to the number of equal rows that they are worth, and return that."""
    total, squares = dot(weights, ones, start, stop), dot(weights, weights, start, stop)
    scale = total / squares if squares > 0 else 0.0
    for i in range(start, stop, LANES):
        store(weights, i, load(weights, i) * scale)
    return total * scale
