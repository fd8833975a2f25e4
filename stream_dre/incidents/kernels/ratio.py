"""The density ratio of incidents' readings over ordinary ones, and the score that is made of it.

Its logarithm is a sum of one piecewise linear curve for each feature. `benchmarks.fit_ratio` fits
the curves and the level that pages.
"""

import math
from typing import Annotated

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats
from stream_dre.incidents.kernels.state import FEATURES

KNOTS = 5
HOLD = math.exp(-2.5)  # of the ratio that pages, from which a reading stands out


class Curves:
    knots: Annotated[Floats, FEATURES, KNOTS]
    slopes: Annotated[Floats, FEATURES, KNOTS - 1]
    intercept: float


@inline
def contribution(curves: Curves, feature: int, value: float) -> float:
    total = 0.0
    for ramp in range(KNOTS - 1):
        start, stop = curves.knots[feature, ramp], curves.knots[feature, ramp + 1]
        total += curves.slopes[feature, ramp] * (min(max(value, start), stop) - start)
    return total


@inner
def log_ratio(curves: Curves, features: Floats) -> float:
    total = curves.intercept
    for feature in range(FEATURES):
        total += contribution(curves, feature, features[feature])
    return total


@inline
def score(share: float) -> float:
    """The fourth root of a ratio as a share of the one that pages, which keeps it legible."""
    return math.sqrt(math.sqrt(share))
