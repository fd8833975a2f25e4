"""A density ratio fitted afresh on a table that has a weighted column for each row of data."""

import numpy as np

from stream_dre._numerics.jit import inner
from stream_dre._numerics.linalg import dot
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import LANES, exp, load, maximum, minimum, splat, store
from stream_dre.online.kernels import kliep, ulsif

COEFFICIENTS, MEANS, GRADIENT, PRODUCTS = range(4)  # rows of the workspace; the last is a matrix
LARGEST_EXPONENT = 20.0  # keeps products of kernel values clear of slow, subnormal numbers
LEAST_RATIO = 1e-4  # keeps KLIEP's gradient finite at a row that no kernel reaches
LEAST_RIDGE = 1e-12  # for a function that is 0 on the whole denominator


def workspace(size: int) -> Floats:
    """The scratch that `fit` needs for so many functions."""
    return np.zeros((PRODUCTS + size, size))


@inner
def gaussian(
    coordinates: Singles, count: int, centre: Floats, metric: Floats, stop: int, out: Singles
) -> None:
    """One Gaussian kernel at every column, with a weight for each of `count` coordinates."""
    for i in range(0, stop, LANES):
        square = splat(0.0)
        for j in range(count):
            gap = load(coordinates, j * coordinates.shape[1] + i) - centre[j]
            square += gap * gap * metric[j]
        store(out, i, exp(0.0 - minimum(square, LARGEST_EXPONENT)))


@inner
def _combine(design: Singles, size: int, coefficients: Floats, stop: int, out: Singles) -> None:
    for i in range(0, stop, LANES):
        total = splat(0.0)
        for k in range(size):
            total += load(design, k * design.shape[1] + i) * coefficients[k]
        store(out, i, maximum(total, 0.0))


@inner
def fit(
    design: Singles,
    size: int,
    numerator: Singles,
    numerator_stop: int,
    denominator: Singles,
    stop: int,
    is_kliep: bool,
    ridge: float,
    work: Floats,
    ratio: Singles,
) -> None:
    """Write the ratio of two weightings of the columns, each of which sums to 1.

    The first `size` rows of `design` are the functions, and the next is scratch. `ridge` is a share
    of each function's mean square.
    """
    coefficients, means, weighted = work[COEFFICIENTS], work[MEANS], design[size]
    if is_kliep:
        for k in range(size):
            means[k] = dot(design[k], denominator, stop)
        kliep.start(means, size, coefficients)
        for _ in range(kliep.FIRST_STEPS):
            _combine(design, size, coefficients, numerator_stop, ratio)
            for i in range(0, numerator_stop, LANES):
                store(weighted, i, load(numerator, i) / (load(ratio, i) + LEAST_RATIO))
            for k in range(size):
                work[GRADIENT, k] = dot(design[k], weighted, numerator_stop)
            kliep.step(work[GRADIENT], means, size, coefficients)
    else:
        products = work[PRODUCTS:]
        for k in range(size):
            means[k] = dot(design[k], numerator, numerator_stop)
            for i in range(0, stop, LANES):
                store(weighted, i, load(design[k], i) * load(denominator, i))
            for other in range(k + 1):
                products[k, other] = dot(design[other], weighted, stop)
            products[k, k] *= 1 + ridge
        ulsif.solve(products, means, LEAST_RIDGE, size, products, coefficients)
    _combine(design, size, coefficients, stop, ratio)
