"""The Gaussian basis that every batch method is built on: scaling, centres and widths."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.records import Floats

Rows = NDArray[Any]

CHUNK_ROWS = 2048  # with 100 kernels, a chunk's features fit the processor's cache
CHUNK_CELLS = 500_000
HELD_ROWS = 8 * CHUNK_ROWS
SCALING_ROWS = 20_000  # know a spread to half a percent
RANKING_ROWS = 4096  # know a quantile to one percent
DISTANCE_ROWS = 200  # their 19,900 pairs know a median distance to a few percent
TRIMMED_SHARE = 0.01  # of the rows at each end of a column, which may be spikes
# In spreads. Further out every kernel is 0 already, and distances would lose their digits.
REACH = 1e5
SPIKE = 8.0  # in spreads: no Gaussian row lies this far out
# Two categories then lie a little further apart than two typical readings, at 2.1 against 1.
INDICATOR_UNIT = 2 / 3
# Classes lie this far apart, so that at every width a Gaussian kernel only tests for equality.
CLASS_DISTANCE = 100.0
RAW_SPREADS = 1e-100, 1e100  # between these, squared distances need no scaling
# Products of kernels below exp of this would be subnormal, which processors handle very slowly.
LEAST_EXPONENT = -150.0
ROUNDING = 1e-12  # of a sum of products, as a share of its terms
# Candidate widths, as multiples of the median distance between rows.
WIDTH_FACTORS = 2.0 ** np.array([2, 1, 0, -0.5, -1, -1.5, -2, -3, -4])


def chunks(rows: Rows, size: int = CHUNK_ROWS) -> Iterator[Rows]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def subsample(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """At most `most` of the rows, in their order."""
    return rows if len(rows) <= most else rows[np.sort(rng.choice(len(rows), most, replace=False))]


def magnitude(rows: Floats) -> Floats:
    """A power of two near each column's largest value. Dividing by it loses no digit."""
    return np.ldexp(1.0, np.frexp(np.abs(rows).max(axis=0))[1])


def deviation(rows: Floats) -> Floats:
    """Each column's standard deviation, even where its squares would underflow."""
    size = magnitude(rows)
    return np.where(np.ptp(rows, axis=0) > 0, (rows / size).std(axis=0) * size, 0.0)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Gives each column the same spread, so that results do not depend on units or offsets."""

    centre: Floats
    unit: Floats
    reach: Floats

    @classmethod
    def of(cls, *samples: Floats, standardize: bool = True, indicators: Any = False) -> "Scaling":
        """`indicators` marks columns of zeros and ones, whose rare values must not be magnified."""
        rng = np.random.default_rng(0)
        rows = np.concatenate([subsample(sample, SCALING_ROWS, rng) for sample in samples])
        ordered = np.sort(rows, axis=0)
        centre = ordered[len(rows) // 2]
        # The extremes are pulled in first, or one spike would flatten its whole column.
        cut = min(1 + int(len(rows) * TRIMMED_SHARE), (len(rows) - 1) // 4)
        spread = deviation(np.clip(rows, ordered[cut], ordered[-1 - cut]) - centre)
        spread = np.where(spread > 0, spread, deviation(rows - centre))
        if not standardize and spread.any() and not RAW_SPREADS[0] < spread.max() < RAW_SPREADS[1]:
            raise ValueError(f"columns with a spread of {spread.max():.1g} need standardize=True")
        spread = np.where(indicators, INDICATOR_UNIT, np.where(spread > 0, spread, 1.0))
        return cls(centre, spread if standardize else np.ones_like(spread), REACH * spread)

    def per_unit(self, weights: Floats) -> Floats:
        """Weights of scaled columns, as weights of the columns in the data's units."""
        with np.errstate(over="ignore"):
            return weights / self.unit

    def __call__(self, rows: Floats) -> Floats:
        return np.clip(rows - self.centre, -self.reach, self.reach) / self.unit


def ranker(column: Floats) -> Callable[[Floats], Floats]:
    """Maps values to their quantiles in this column. Ties share the middle one."""
    ordered = np.sort(subsample(column, RANKING_ROWS, np.random.default_rng(0)))

    def rank(values: Floats) -> Floats:
        places = np.searchsorted(ordered, values, "left") + np.searchsorted(
            ordered, values, "right"
        )
        return (places + 1) / (2 * len(ordered) + 2)

    return rank


def inverse_root(matrix: Floats, floor: float) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    return axes / np.sqrt(np.maximum(values, 0) + floor) @ axes.T


def whitening(rows: Floats, floor: float) -> Floats:
    """The symmetric matrix that decorrelates scaled rows. `floor` is added to each variance."""
    # Clipped, or one spike would squeeze its direction to nothing.
    return inverse_root(np.atleast_2d(np.cov(rows.clip(-SPIKE, SPIKE), rowvar=False)), floor)


def squared_distances(rows: Floats, centres: Floats) -> Floats:
    distances = np.dot(rows, -2 * centres.T)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return np.maximum(distances, 0, out=distances)


def gaussian(distances: Floats, width: float) -> Floats:
    """The kernel at these squared distances."""
    exponent = distances * (-0.5 / width**2)
    return np.exp(np.maximum(exponent, LEAST_EXPONENT, out=exponent), out=exponent)


def point_gradients(
    pulls: Floats, points: Floats, centres: Floats, width: float
) -> tuple[Floats, Floats]:
    """The gradient of a function of the kernel values, in the points and in the centres.

    `pulls` holds the function's slope in the log of each kernel value.
    """
    by_points = pulls @ centres - pulls.sum(axis=1)[:, None] * points
    by_centres = pulls.T @ points - pulls.sum(axis=0)[:, None] * centres
    return by_points / width**2, by_centres / width**2


def median_distance(rows: Floats) -> float:
    """The typical distance between two scaled rows that differ."""
    rows = subsample(rows, DISTANCE_ROWS, np.random.default_rng(0))
    distances = squared_distances(rows, rows)
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None]
    apart = distances[distances > ROUNDING * np.maximum(lengths, ROUNDING * lengths.max())]
    return float(np.sqrt(np.median(apart))) if apart.size else 1.0


@dataclass(frozen=True, eq=False)
class GaussianBasis:
    """Maps rows to their kernel values at the centres. Centres and width are in scaled units."""

    scaling: Scaling
    centres: Floats
    width: float
    constant: bool = False

    def __call__(self, rows: Floats) -> Floats:
        return self.at(self.distances(rows))

    def distances(self, rows: Floats) -> Floats:
        return squared_distances(self.scaling(rows), self.centres)

    def at(self, distances: Floats) -> Floats:
        """The features at known squared distances. The constant, if any, is the last."""
        features = gaussian(distances, self.width)
        return np.column_stack([features, np.ones(len(features))]) if self.constant else features


class Design:
    """A sample's features, a chunk at a time. Those of a long sample are never held at once."""

    def __init__(self, rows: Rows, basis: Callable[[Rows], Floats] = np.asarray) -> None:
        self._rows, self._basis = rows, basis
        self._held = [basis(rows)] if len(rows) <= HELD_ROWS else None

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Floats]:
        return iter(self._held or map(self._basis, chunks(self._rows)))

    def __matmul__(self, coefficients: Floats) -> Floats:
        return np.concatenate([features @ coefficients for features in self])

    def mean(self) -> Floats:
        return np.sum([features.sum(axis=0) for features in self], axis=0) / len(self)
