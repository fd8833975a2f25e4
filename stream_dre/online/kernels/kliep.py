"""KLIEP: the positive coefficients that give the numerator the greatest mean log ratio.

`means` are the functions' means over the denominator, where the ratio's mean is held at 1.
`gradient` is the numerator's mean of each function over the ratio.
"""

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import add_scaled, dot
from stream_dre._numerics.records import Floats, Singles

FIRST_STEPS = 24  # bring a fit from `start` to within about 0.02 of the greatest mean log ratio
LEAST_SHARE = 1e-4  # of the ratio's mass for each function, so that an idle one can come back
LONGEST_STRETCH = 1.25  # of a step; more makes it overshoot


@inline
def normalise(means: Floats, size: int, coefficients: Floats) -> None:
    factor = 1 / dot(coefficients, means, size)
    for k in range(size):
        coefficients[k] *= factor


@inner
def start(means: Floats, size: int, coefficients: Floats) -> None:
    """Give every function an equal share of the ratio's mass."""
    for k in range(size):
        coefficients[k] = 1 / (size * means[k])


@inline
def add_row(
    gradient: Floats | Singles,
    features: Floats | Singles,
    coefficients: Floats | Singles,
    weight: float,
    size: int,
) -> float:
    """Add a row of the numerator to the gradient, and return its ratio."""
    ratio = dot(features, coefficients, size)
    add_scaled(gradient, weight / ratio, features, size)
    return ratio


@inner
def step(gradient: Floats, means: Floats, size: int, coefficients: Floats) -> None:
    """One step of expectation maximisation. Both constraints hold after it."""
    for k in range(size):
        # The plain step multiplies by `gain`. Near 1 its square goes twice as far.
        gain = gradient[k] / means[k]
        gain *= min(max(gain, 1 / LONGEST_STRETCH), LONGEST_STRETCH)
        coefficients[k] = max(coefficients[k] * gain, LEAST_SHARE / means[k])
    normalise(means, size, coefficients)
