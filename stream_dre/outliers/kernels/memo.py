"""Keeps what was found for a point that was only scored, since it is usually learnt next.

It is used only for exactly the same point, and only until something is learnt. So it saves the
search of the inliers, and changes no result.
"""

from stream_dre._numerics.jit import inline
from stream_dre._numerics.records import Floats, Singles
from stream_dre.outliers.kernels.state import IS_KNOWN, LENGTH, POINT, RARITY, STRANGENESS

Measures = tuple[float, float, float]  # a point's squared length, its strangeness and its rarity


@inline
def keep(last_scored: Floats, point: Singles, measures: Measures) -> None:
    last_scored[IS_KNOWN] = True
    last_scored[LENGTH], last_scored[STRANGENESS], last_scored[RARITY] = measures
    for j in range(len(last_scored) - POINT):
        last_scored[POINT + j] = point[j]


@inline
def holds(last_scored: Floats, point: Singles) -> bool:
    if not last_scored[IS_KNOWN]:
        return False
    differences = 0
    for j in range(len(last_scored) - POINT):
        differences += last_scored[POINT + j] != point[j]
    return differences == 0


@inline
def recall(last_scored: Floats) -> Measures:
    return last_scored[LENGTH], last_scored[STRANGENESS], last_scored[RARITY]


@inline
def forget(last_scored: Floats) -> None:
    last_scored[IS_KNOWN] = False
