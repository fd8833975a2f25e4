"""Least squares kept as a square-root-free Cholesky factor, which stays stable under forgetting.

A factor of `size` features is a square array one larger. Its diagonal holds the pivots, the part
above it a unit triangle whose last column belongs to the target, and its last row the ridge
penalty that each feature carries at present. The first k features' part of a factor is the
factor of those features alone, so one factor serves a family of nested models.
"""

from typing import Any

from stream_dre._numerics.jit import inline, inner


@inline
def _subtract(target: Any, amount: float, source: Any) -> None:
    for j in range(len(target)):
        target[j] -= amount * source[j]


@inner
def absorb(factor: Any, size: int, row: Any, weight: float, keep: float, first: int) -> None:
    """Scale the past by `keep` and add a row (features, then target) that is zero before `first`.

    These are Gentleman's rotations. `row` is used up; its last cell ends as the target's residual.
    """
    for i in range(first, size):
        value = row[i]
        before = keep * factor[i, i]
        after = before + weight * value * value
        factor[i, i] = after
        if after < 1e-290:
            continue
        gain = weight * value / after
        share = before / after
        weight *= share
        rest, upper = row[i + 1 : size + 1], factor[i, i + 1 : size + 1]
        for j in range(len(rest)):
            cell = rest[j]
            rest[j] = cell - value * upper[j]
            upper[j] = share * upper[j] + gain * cell


@inner
def restore_ridge(factor: Any, size: int, ridges: Any, keep: float, row: Any) -> None:
    """Top up the penalties that forgetting has worn down, a few at a time."""
    allowance = 8 + size * (1 - keep)
    for i in range(size):
        factor[size, i] *= keep
        if factor[size, i] < 0.5 * ridges[i] and allowance > 0:
            allowance -= 1
            for j in range(i, size + 1):
                row[j] = 0.0
            row[i] = 1.0
            absorb(factor, size, row, 2 * ridges[i] - factor[size, i], 1.0, i)
            factor[size, i] = 2 * ridges[i]


@inner
def discount(factor: Any, size: int, keep: float) -> None:
    for i in range(size):
        factor[i, i] *= keep
        factor[size, i] *= keep


@inner
def factorise(factor: Any, size: int, ridges: Any) -> None:
    """Turn the upper triangle of a Gram matrix (features, then target) into a factor."""
    for i in range(size):
        factor[size, i] = ridges[i]
        # A pivot is never below its ridge, but for rounding.
        factor[i, i] = max(factor[i, i], 0.0) + ridges[i]
        inverse = 1 / factor[i, i] if factor[i, i] > 0 else 0.0
        for k in range(i + 1, size):
            _subtract(factor[k, k : size + 1], factor[i, k] * inverse, factor[i, k : size + 1])
        for k in range(i + 1, size + 1):
            factor[i, k] *= inverse


@inner
def whiten(factor: Any, size: int, features: Any, out: Any) -> None:
    """What is new in each feature, given those before it."""
    for i in range(size):
        out[i] = features[i]
    for i in range(size):
        _subtract(out[i + 1 : size], out[i], factor[i, i + 1 : size])


@inner
def nested_prediction(factor: Any, size: int, whitened: Any, count: int) -> float:
    """The prediction of the model that has only the first `count` features."""
    total = 0.0
    for i in range(count):
        total += whitened[i] * factor[i, size]
    return total


@inner
def back_substitute(factor: Any, size: int, vector: Any) -> None:
    for i in range(size - 2, -1, -1):
        upper, known = factor[i, i + 1 : size], vector[i + 1 : size]
        total = 0.0
        for j in range(len(upper)):
            total += upper[j] * known[j]
        vector[i] -= total


@inner
def solve(factor: Any, size: int, coefficients: Any) -> None:
    for i in range(size):
        coefficients[i] = factor[i, size]
    back_substitute(factor, size, coefficients)
