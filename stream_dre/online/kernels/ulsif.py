"""uLSIF: the coefficients that bring a weighted sum of functions nearest to a density ratio.

With H the mean products of the functions over the denominator, and h their means over the
numerator, they are (H + ridge)⁻¹ h. Only the lower triangle of H is kept.
"""

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import add_scaled, cholesky, cholesky_solve, dot
from stream_dre._numerics.records import Floats, Singles


@inline
def add_row(
    products: Floats | Singles, features: Floats | Singles, weight: float, size: int
) -> None:
    """Add a row of the denominator to H."""
    for i in range(size):
        add_scaled(products[i], weight * features[i], features, i + 1)


@inner
def solve(
    products: Floats | Singles,
    means: Floats | Singles,
    ridge: float,
    size: int,
    factor: Floats,
    coefficients: Floats,
) -> None:
    """Set the coefficients, and leave the Cholesky factor in `factor`, which may be `products`."""
    for i in range(size):
        for j in range(i + 1):
            factor[i, j] = products[i, j]
        factor[i, i] += ridge
        coefficients[i] = means[i]
    cholesky(factor, size)
    cholesky_solve(factor, size, coefficients)


@inner
def loss(products: Floats, means: Floats, size: int, coefficients: Floats) -> float:
    """Half the squared error of the ratio, less a constant."""
    total = 0.0
    for i in range(size):
        half_square = dot(products[i], coefficients, i) + products[i, i] * coefficients[i] / 2
        total += coefficients[i] * (half_square - means[i])
    return total


@inner
def invert(factor: Floats, size: int, inverse: Floats) -> None:
    """The whole inverse of a factorised matrix, for `add_row_to_inverse` to keep up."""
    for i in range(size):
        for j in range(size):
            inverse[i, j] = i == j
        cholesky_solve(factor, size, inverse[i])


@inner
def add_row_to_inverse(inverse: Floats, features: Floats, weight: float, work: Floats) -> None:
    """`add_row` by Sherman and Morrison's formula. A negative weight takes the row out."""
    if weight == 0:
        return
    size, stride = inverse.shape
    for i in range(size):
        work[i] = dot(inverse[i], features, stride)
    step = -weight / (1 + weight * dot(work, features, size))
    for i in range(size):
        add_scaled(inverse[i], step * work[i], work, stride)


@inner
def solve_by_inverse(inverse: Floats, means: Floats, ridge: float, coefficients: Floats) -> float:
    """Set the coefficients, and return the Pearson divergence."""
    size, stride = inverse.shape
    for i in range(size):
        coefficients[i] = dot(inverse[i], means, stride)
    # mean_numerator r - mean_denominator r² / 2 - 1/2, shortened by the normal equations.
    return (dot(coefficients, means, size) + ridge * dot(coefficients, coefficients, size) - 1) / 2
