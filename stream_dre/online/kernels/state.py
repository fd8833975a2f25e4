"""The windows and fit of an online estimator, as a few arrays of fixed size."""

from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.jit import inline
from stream_dre._numerics.memory import aligned_zeros
from stream_dre.online.kernels.padded import GROUP

EXTRA = 2  # basis functions after the kernels: the constant, and "far from the reference"
SAMPLE = 48  # rows that a channel's scale is read from

SCALING, TRYING, VALIDATING, SUMMING = range(4)  # the stages of preparing a basis
INVERSE, FACTOR, FOLD_PRODUCTS = range(3)  # planes of `Model.matrices`; each fold has its own
COEFFICIENTS, TEST_MEANS, REFERENCE_MEANS, LEAVING, WORK, FOLD_MEANS = range(6)  # of `vectors`

CORE = np.dtype(
    [
        ("kliep", "i8"),
        ("fixed", "i8"),
        ("reference", "i8"),  # rows in the reference window
        ("test", "i8"),  # and in the test window
        ("relative", "f8"),
        ("given_width", "f8"),  # 0 where it is to be chosen
        ("given_ridge", "f8"),
        ("count", "i8"),  # rows taken in
        ("live", "i8"),  # which of the two bases is in use; the other is being prepared
        ("width", "f8", 2),
        ("ridge", "f8", 2),
        ("divergence", "f8"),
        # How far the preparation has come.
        ("stage", "i8"),
        ("cursor", "i8"),
        ("trial", "i8"),
        ("due", "i8"),  # the count at which the new basis takes over
        ("spread", "f8"),  # median distance between its centres
        ("best_loss", "f8"),
        ("best_width", "f8"),
        ("sample", "f8", SAMPLE),
    ]
)


class Model(NamedTuple):
    core: Any
    rows: Any  # both windows, as a ring
    bases: Any  # basis, channel, then the centres' values and last the reciprocal of the scale
    features: Any  # basis, place in the ring, function
    matrices: Any
    vectors: Any


def allocate(core: Any, width: int, centres: int) -> Model:
    span, size = int(core["reference"][0] + core["test"][0]), centres + EXTRA
    stride = -(-size // GROUP) * GROUP  # the padding stays 0
    return Model(
        core=core,
        rows=np.full((span, width), np.nan),
        bases=np.zeros((2, width, centres + 1)),
        features=aligned_zeros((2, span, stride), "f8"),
        matrices=aligned_zeros((FOLD_PRODUCTS + 2, size, stride), "f8"),
        vectors=aligned_zeros((FOLD_MEANS + 2, stride), "f8"),
    )


@inline
def place_of(core: Any, number: int) -> int:
    """Where the ring keeps the stream's row of this number."""
    if not core.fixed:
        return number % (core.reference + core.test)
    if number < core.reference:
        return number
    return core.reference + (number - core.reference) % core.test


@inline
def place_in_windows(core: Any, count: int, position: int) -> int:
    """The place of a row of the windows after `count` rows: the reference's, then the test's."""
    if core.fixed and position < core.reference:
        return position
    return place_of(core, count - core.reference - core.test + position)
