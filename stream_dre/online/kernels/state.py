"""The fit of an online estimator, as a few arrays of fixed size."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from stream_dre._numerics.memory import CACHE_LINE, aligned_zeros
from stream_dre._numerics.records import Floats, dtype_of
from stream_dre.online.kernels.windows import Windows

EXTRA = 2  # basis functions after the kernels: the constant, and "far from the reference"
SAMPLE = 48  # rows that a channel's scale is read from

SCALING, TRYING, VALIDATING, SUMMING = range(4)  # the stages of preparing a basis
INVERSE, FACTOR, FOLD_PRODUCTS = range(3)  # planes of `Model.matrices`; each fold has its own
COEFFICIENTS, TEST_MEANS, REFERENCE_MEANS, LEAVING, WORK, FOLD_MEANS = range(6)  # of `vectors`


class Settings:
    is_kliep: bool
    test_weight: float  # of a test row in the denominator, which the relative ratio mixes
    reference_weight: float
    width: float  # 0 where it is to be chosen
    ridge: float


class Fit:
    live: int  # which of the two bases is in use; the other is being prepared
    width: Annotated[Floats, 2]
    ridge: Annotated[Floats, 2]
    divergence: float


class Renewal:
    """How far the preparation of the next basis has come."""

    stage: int
    cursor: int
    trial: int
    due: int  # the count at which it takes over
    widest: float  # of the kernel widths to try
    best_loss: float
    best_width: float
    sample: Annotated[Floats, SAMPLE]


class Estimate:
    windows: Windows
    settings: Settings
    fit: Fit
    renewal: Renewal


class Model(NamedTuple):
    estimate: Any  # one `Estimate`
    rows: Floats  # the ring
    bases: Floats  # basis, channel, then the centres' values and last the reciprocal of the scale
    features: Floats  # basis, place in the ring, function
    matrices: Floats
    vectors: Floats


def allocate(span: int, width: int, centres: int) -> Model:
    size, line = centres + EXTRA, CACHE_LINE // 8
    stride = -(-size // line) * line  # the padding stays 0
    return Model(
        estimate=np.zeros(1, dtype_of(Estimate)),
        rows=np.full((span, width), np.nan),
        bases=np.zeros((2, width, centres + 1)),
        features=aligned_zeros((2, span, stride), "f8"),
        matrices=aligned_zeros((FOLD_PRODUCTS + 2, size, stride), "f8"),
        vectors=aligned_zeros((FOLD_MEANS + 2, stride), "f8"),
    )
