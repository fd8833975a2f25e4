"""KLIEP's optimum, followed by one multiplicative step a row from the last solution."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre.online.kernels import basis
from stream_dre.online.kernels.padded import add_scaled, dot
from stream_dre.online.kernels.state import (
    COEFFICIENTS,
    EXTRA,
    REFERENCE_MEANS,
    SUMMING,
    WORK,
    place_in_windows,
    place_of,
)

LEAST_SHARE = 1e-4  # of the ratio's mass for each function, so that an idle one can come back
FIRST_STEPS = 30  # on a new basis


@inline
def _normalise(coefficients: Any, means: Any, size: int) -> None:
    factor = 1 / dot(coefficients, means, size)
    for k in range(size):
        coefficients[k] *= factor


@inner
def step(core: Any, features: Any, vectors: Any, size: int) -> float:
    """Improve the coefficients. Returns the test window's mean log ratio before the step."""
    coefficients, means, gradient = vectors[COEFFICIENTS], vectors[REFERENCE_MEANS], vectors[WORK]
    stride = len(gradient)
    _normalise(coefficients, means, size)
    for k in range(stride):
        gradient[k] = 0
    place = place_in_windows(core, core.count, core.reference)
    total, product = 0.0, 1.0
    for row in range(core.test):
        ratio = dot(features[place], coefficients, stride)
        add_scaled(gradient, 1 / ratio, features[place], stride)
        place = place + 1 if place + 1 < len(features) else core.reference * core.fixed
        product *= ratio
        if row % 32 == 31:  # ratios lie within 1e-4 and 1e4, so one logarithm serves many
            total, product = total + math.log(product), 1.0
    for k in range(size):
        # Expectation maximisation multiplies by `gain`. Near 1 its square goes twice as far.
        gain = gradient[k] / (core.test * means[k])
        longer = gain * min(max(gain, 0.8), 1.25)
        coefficients[k] = max(coefficients[k] * longer, LEAST_SHARE / means[k])
    _normalise(coefficients, means, size)
    return (total + math.log(product)) / core.test


@inner
def _reference_mean(core: Any, features: Any, function: int) -> float:
    place, total = place_in_windows(core, core.count, 0), 0.0
    for _ in range(core.reference):
        total += features[place, function]
        place = place + 1 if place + 1 < len(features) else 0
    return total / core.reference


@inner
def follow(core: Any, rows: Any, bases: Any, features: Any, vectors: Any) -> None:
    """Keep the even centres on test rows: positive kernels cannot raise the ratio elsewhere."""
    centres, live = bases.shape[2] - 1, core.live
    moving = (centres + 1) // 2
    interval = max(core.test // moving, len(rows) // 100, 1)
    if core.count % interval:
        return
    centre, newest = 2 * (core.count // interval % moving), rows[place_of(core, core.count - 1)]
    for which in range(2):
        if which == live or core.stage == SUMMING:  # so that the next basis starts up to date
            basis.move_centre(
                bases[which], core.width[which], centre, newest, rows, features[which]
            )
    # The kernel keeps its share of the ratio's mass.
    mean = _reference_mean(core, features[live], centre)
    vectors[COEFFICIENTS, centre] *= vectors[REFERENCE_MEANS, centre] / mean
    vectors[REFERENCE_MEANS, centre] = mean
    step(core, features[live], vectors, centres + EXTRA)


@inner
def start(core: Any, features: Any, vectors: Any, size: int) -> None:
    """Fit a new basis."""
    for k in range(size):
        vectors[REFERENCE_MEANS, k] = _reference_mean(core, features, k)
        vectors[COEFFICIENTS, k] = 1 / vectors[REFERENCE_MEANS, k]
    for _ in range(FIRST_STEPS):
        step(core, features, vectors, size)
