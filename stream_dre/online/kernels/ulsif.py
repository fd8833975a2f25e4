"""uLSIF's exact solution, kept up by rank-one changes to the inverse of its matrix."""

from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import cholesky, cholesky_solve
from stream_dre.online.kernels.padded import add_scaled, dot
from stream_dre.online.kernels.state import COEFFICIENTS, TEST_MEANS


@inline
def weight(core: Any, is_test: bool) -> float:
    """A row's weight in the denominator, which the relative ratio mixes from both windows."""
    return core.relative / core.test if is_test else (1 - core.relative) / core.reference


@inner
def factorise(products: Any, ridge: float, factor: Any) -> None:
    for i in range(len(products)):
        for j in range(i + 1):
            factor[i, j] = products[i, j]
        factor[i, i] += ridge
    cholesky(factor, len(products))


@inner
def invert(factor: Any, inverse: Any) -> None:
    for i in range(len(factor)):
        for j in range(len(factor)):
            inverse[i, j] = i == j
        cholesky_solve(factor, len(factor), inverse[i])


@inner
def add_row(inverse: Any, features: Any, amount: float, work: Any) -> None:
    """Sherman and Morrison's formula. A negative amount takes the row out."""
    if amount == 0:
        return
    size, stride = inverse.shape
    for i in range(size):
        work[i] = dot(inverse[i], features, stride)
    step = -amount / (1 + amount * dot(work, features, size))
    for i in range(size):
        add_scaled(inverse[i], step * work[i], work, stride)


@inner
def solve(inverse: Any, vectors: Any, ridge: float) -> float:
    """Set the coefficients, and return the Pearson divergence."""
    size, stride = inverse.shape
    coefficients, means = vectors[COEFFICIENTS], vectors[TEST_MEANS]
    for i in range(size):
        coefficients[i] = dot(inverse[i], means, stride)
    # mean_test r - mean_denominator r^2 / 2 - 1/2, shortened by the normal equations.
    return (dot(coefficients, means, size) + ridge * dot(coefficients, coefficients, size) - 1) / 2
