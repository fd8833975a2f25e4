"""Slides the windows, and keeps the fit in step with them."""

from typing import Any

from stream_dre._numerics.jit import inline, is_reading, kernel
from stream_dre.online.kernels import basis, kliep, renewal, ulsif
from stream_dre.online.kernels.padded import add_scaled
from stream_dre.online.kernels.state import (
    INVERSE,
    LEAVING,
    REFERENCE_MEANS,
    TEST_MEANS,
    WORK,
    place_in_windows,
    place_of,
)


@inline
def _store(core: Any, rows: Any, row: Any) -> bool:
    """Put a row in the ring, unless it has no reading at all.

    A missing reading is borrowed from the reference, where it cannot pass for a change.
    """
    present = 0
    for j in range(len(row)):
        present += is_reading(row[j])
    if not present:
        return False
    place = place_of(core, core.count)
    donor = core.count % core.reference if core.fixed else place
    for j in range(len(row)):
        if is_reading(row[j]):
            rows[place, j] = row[j]
        elif is_reading(rows[donor, j]) or core.count == 0:
            rows[place, j] = rows[donor, j]
        else:
            rows[place, j] = rows[place_of(core, core.count * 5 // 8), j]
    core.count += 1
    return True


@inline
def _slide(core: Any, rows: Any, bases: Any, features: Any, inverse: Any, vectors: Any) -> None:
    """Account for the newest row, and for those that it pushes on and out."""
    place = place_of(core, core.count - 1)
    entering, leaving, size = features[place], vectors[LEAVING], features.shape[1]
    for k in range(size):
        leaving[k] = entering[k]
    basis.evaluate(bases[core.live], core.width[core.live], rows[place], entering)
    crossing = leaving
    if not core.fixed:
        crossing = features[place_in_windows(core, core.count, core.reference - 1)]
    add_scaled(vectors[TEST_MEANS], 1 / core.test, entering, size)
    add_scaled(vectors[TEST_MEANS], -1 / core.test, crossing, size)
    if not core.fixed:
        add_scaled(vectors[REFERENCE_MEANS], 1 / core.reference, crossing, size)
        add_scaled(vectors[REFERENCE_MEANS], -1 / core.reference, leaving, size)
    if not core.kliep:
        in_test = ulsif.weight(core, True)
        in_reference = 0.0 if core.fixed else ulsif.weight(core, False)
        ulsif.add_row(inverse, entering, in_test, vectors[WORK])
        ulsif.add_row(inverse, crossing, in_reference - in_test, vectors[WORK])
        ulsif.add_row(inverse, leaving, -in_reference, vectors[WORK])


@kernel
def run(
    cores: Any, rows: Any, bases: Any, features: Any, matrices: Any, vectors: Any, X: Any, out: Any
) -> None:
    """Take in the rows of `X`, and write the divergence after each."""
    core, inverse = cores[0], matrices[INVERSE]
    for index in range(len(X)):
        if _store(core, rows, X[index]) and core.count >= len(rows):
            is_first = core.count == len(rows)
            if not is_first:
                _slide(core, rows, bases, features[core.live], inverse, vectors)
            while True:
                renewal.advance(core, rows, bases, features, matrices, vectors, is_first)
                if not is_first or core.live:
                    break
            if core.kliep:
                kliep.follow(core, rows, bases, features, vectors)
                core.divergence = kliep.step(core, features[core.live], vectors, len(inverse))
            else:
                core.divergence = ulsif.solve(inverse, vectors, core.ridge[core.live])
        out[index] = core.divergence


@kernel
def tabulate(live: Any, width: float, X: Any, out: Any) -> None:
    for index in range(len(X)):
        basis.evaluate(live, width, X[index], out[index])
