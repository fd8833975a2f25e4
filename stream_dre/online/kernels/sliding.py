"""Slides the windows, and keeps the fit in step with them."""

from stream_dre._numerics.jit import inline, kernel
from stream_dre._numerics.linalg import add_scaled
from stream_dre._numerics.records import Floats, Records
from stream_dre.online.kernels import basis, renewal, tracking, ulsif
from stream_dre.online.kernels.state import (
    COEFFICIENTS,
    INVERSE,
    LEAVING,
    REFERENCE_MEANS,
    TEST_MEANS,
    WORK,
    Estimate,
)
from stream_dre.online.kernels.windows import place_at, place_of, push


@inline
def _slide(
    estimate: Estimate,
    rows: Floats,
    bases: Floats,
    features: Floats,
    inverse: Floats,
    vectors: Floats,
) -> None:
    """Account for the newest row, and for those that it pushes on and out."""
    windows, settings, fit = estimate.windows, estimate.settings, estimate.fit
    place = place_of(windows, windows.count - 1)
    entering, leaving, size = features[place], vectors[LEAVING], features.shape[1]
    for k in range(size):
        leaving[k] = entering[k]
    basis.evaluate(bases[fit.live], fit.width[fit.live], rows[place], entering)
    crossing = leaving
    if not windows.is_fixed:
        crossing = features[place_at(windows, windows.count, windows.reference - 1)]
        add_scaled(vectors[REFERENCE_MEANS], 1 / windows.reference, crossing, size)
        add_scaled(vectors[REFERENCE_MEANS], -1 / windows.reference, leaving, size)
    add_scaled(vectors[TEST_MEANS], 1 / windows.test, entering, size)
    add_scaled(vectors[TEST_MEANS], -1 / windows.test, crossing, size)
    if not settings.is_kliep:
        in_test = settings.test_weight
        in_reference = 0.0 if windows.is_fixed else settings.reference_weight
        ulsif.add_row_to_inverse(inverse, entering, in_test, vectors[WORK])
        ulsif.add_row_to_inverse(inverse, crossing, in_reference - in_test, vectors[WORK])
        ulsif.add_row_to_inverse(inverse, leaving, -in_reference, vectors[WORK])


@kernel
def run(
    estimates: Records[Estimate],
    rows: Floats,
    bases: Floats,
    features: Floats,
    matrices: Floats,
    vectors: Floats,
    X: Floats,
    out: Floats,
) -> None:
    """Take in the rows of `X`, and write the divergence after each."""
    estimate, inverse = estimates[0], matrices[INVERSE]
    windows, fit = estimate.windows, estimate.fit
    for index in range(len(X)):
        if push(windows, rows, X[index]) and windows.count >= len(rows):
            is_first = windows.count == len(rows)
            if not is_first:
                _slide(estimate, rows, bases, features[fit.live], inverse, vectors)
            while True:
                renewal.advance(estimate, rows, bases, features, matrices, vectors, is_first)
                if not is_first or fit.live:
                    break
            if estimate.settings.is_kliep:
                tracking.follow(estimate, rows, bases, features, vectors)
                fit.divergence = tracking.step(windows, features[fit.live], vectors, len(inverse))
            else:
                fit.divergence = ulsif.solve_by_inverse(
                    inverse, vectors[TEST_MEANS], fit.ridge[fit.live], vectors[COEFFICIENTS]
                )
        out[index] = fit.divergence


@kernel
def tabulate(live: Floats, width: float, X: Floats, out: Floats) -> None:
    """The basis functions' values at each row."""
    for index in range(len(X)):
        basis.evaluate(live, width, X[index], out[index])
