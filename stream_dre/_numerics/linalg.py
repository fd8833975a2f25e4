"""Small dense linear algebra, in place, for kernels that cannot allocate."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner


@inline
def dot(a: Any, b: Any, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@inline
def add_scaled(target: Any, factor: float, source: Any, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@inner
def cholesky(matrix: Any, size: int) -> None:
    """Overwrite the lower triangle of a positive definite matrix with its Cholesky factor."""
    for i in range(size):
        row = matrix[i]
        for j in range(i):
            row[j] = (row[j] - dot(row, matrix[j], j)) / matrix[j, j]
        # Rounding can take a nearly singular pivot below zero.
        row[i] = math.sqrt(max(row[i] - dot(row, row, i), 1e-14 * row[i], 1e-300))


@inner
def cholesky_solve(factor: Any, size: int, vector: Any) -> None:
    """Overwrite the right-hand side with the solution."""
    for i in range(size):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i, i]
        add_scaled(vector, -vector[i], factor[i], i)
