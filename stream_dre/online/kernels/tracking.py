"""Follows KLIEP's optimum on sliding windows, by one step a row from the last solution."""

import math

from stream_dre._numerics.jit import inner
from stream_dre._numerics.records import Floats
from stream_dre.online.kernels import basis, kliep
from stream_dre.online.kernels.state import (
    COEFFICIENTS,
    EXTRA,
    REFERENCE_MEANS,
    SUMMING,
    WORK,
    Estimate,
)
from stream_dre.online.kernels.windows import Windows, place_at, place_of

ROWS_A_LOGARITHM = 32  # ratios lie within 1e-4 and 1e4, so a product of so many cannot overflow
ROWS_A_MOVE = 100  # a centre's move costs a pass over the ring, so long rings move them less often


@inner
def step(windows: Windows, features: Floats, vectors: Floats, size: int) -> float:
    """Improve the coefficients. Returns the test window's mean log ratio before the step."""
    coefficients, means, gradient = vectors[COEFFICIENTS], vectors[REFERENCE_MEANS], vectors[WORK]
    stride, weight = len(gradient), 1 / windows.test
    kliep.normalise(means, size, coefficients)
    for k in range(stride):
        gradient[k] = 0
    place = place_at(windows, windows.count, windows.reference)
    total, product = 0.0, 1.0
    for row in range(1, windows.test + 1):
        product *= kliep.add_row(gradient, features[place], coefficients, weight, stride)
        place = place + 1 if place + 1 < len(features) else windows.reference * windows.is_fixed
        if row % ROWS_A_LOGARITHM == 0:
            total, product = total + math.log(product), 1.0
    kliep.step(gradient, means, size, coefficients)
    return (total + math.log(product)) * weight


@inner
def _reference_mean(windows: Windows, features: Floats, function: int) -> float:
    place, total = place_at(windows, windows.count, 0), 0.0
    for _ in range(windows.reference):
        total += features[place, function]
        place = place + 1 if place + 1 < len(features) else 0
    return total / windows.reference


@inner
def follow(
    estimate: Estimate, rows: Floats, bases: Floats, features: Floats, vectors: Floats
) -> None:
    """Keep the even centres on test rows: positive kernels cannot raise the ratio elsewhere."""
    windows, fit, centres = estimate.windows, estimate.fit, bases.shape[2] - 1
    moving = (centres + 1) // 2
    interval = max(windows.test // moving, len(rows) // ROWS_A_MOVE, 1)
    if windows.count % interval:
        return
    centre = 2 * (windows.count // interval % moving)
    newest = rows[place_of(windows, windows.count - 1)]
    for which in range(2):
        # The next basis too, so that it starts up to date.
        if which == fit.live or estimate.renewal.stage == SUMMING:
            basis.move_centre(bases[which], fit.width[which], centre, newest, rows, features[which])
    # The kernel keeps its share of the ratio's mass.
    mean = _reference_mean(windows, features[fit.live], centre)
    vectors[COEFFICIENTS, centre] *= vectors[REFERENCE_MEANS, centre] / mean
    vectors[REFERENCE_MEANS, centre] = mean
    step(windows, features[fit.live], vectors, centres + EXTRA)


@inner
def start(windows: Windows, features: Floats, vectors: Floats, size: int) -> None:
    """Fit a new basis."""
    for k in range(size):
        vectors[REFERENCE_MEANS, k] = _reference_mean(windows, features, k)
    kliep.start(vectors[REFERENCE_MEANS], size, vectors[COEFFICIENTS])
    for _ in range(kliep.FIRST_STEPS):
        step(windows, features, vectors, size)
