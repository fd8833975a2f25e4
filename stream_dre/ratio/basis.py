"""The Gaussian basis that every batch method is built on: scaling, centres and widths."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dre._stream import Floats

Rows = NDArray[Any]

CHUNK_ROWS = 2048
SCALING_ROWS = 20_000
# Candidate widths, as multiples of the median distance between rows.
WIDTH_FACTORS = 2.0 ** np.array([2, 1, 0, -0.5, -1, -1.5, -2, -3, -4])


def chunks(rows: Rows, size: int = CHUNK_ROWS) -> Iterator[Rows]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def subsample(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """At most `most` of the rows, in their order."""
    return rows if len(rows) <= most else rows[np.sort(rng.choice(len(rows), most, replace=False))]


@dataclass(frozen=True, eq=False)
class Scaling:
    """Gives each column the same spread, so that results do not depend on units or offsets."""

    centre: Floats
    unit: Floats
    reach: Floats

    @classmethod
    def of(cls, *samples: Floats, standardize: bool = True) -> "Scaling":
        rng = np.random.default_rng(0)
        rows = np.concatenate([subsample(sample, SCALING_ROWS, rng) for sample in samples])
        ordered = np.sort(rows, axis=0)
        centre = ordered[len(rows) // 2]
        # The extremes are pulled in first, or one spike would flatten its whole column.
        cut = min(1 + len(rows) // 100, (len(rows) - 1) // 4)
        spread = (np.clip(rows, ordered[cut], ordered[-1 - cut]) - centre).std(axis=0)
        spread = np.where(spread > 0, spread, (rows - centre).std(axis=0))
        spread = np.where(spread > 0, spread, 1.0)
        return cls(centre, spread if standardize else np.ones_like(spread), 1e5 * spread)

    def __call__(self, rows: Floats) -> Floats:
        return np.clip(rows - self.centre, -self.reach, self.reach) / self.unit


def ranker(column: Floats) -> Callable[[Floats], Floats]:
    """Maps values to their quantiles in this column. Ties share the middle one."""
    ordered = np.sort(subsample(column, 4096, np.random.default_rng(0)))
    levels, below, counts = np.unique(ordered, return_index=True, return_counts=True)
    return lambda values: np.interp(values, levels, (below + counts / 2) / len(ordered))


def inverse_root(matrix: Floats, floor: float) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    return axes / np.sqrt(np.maximum(values, 0) + floor) @ axes.T


def whitening(rows: Floats, floor: float) -> Floats:
    """The symmetric matrix that decorrelates scaled rows. `floor` is added to each variance."""
    # Clipped, or one spike would squeeze its direction to nothing.
    return inverse_root(np.atleast_2d(np.cov(rows.clip(-8, 8), rowvar=False)), floor)


def squared_distances(rows: Floats, centres: Floats) -> Floats:
    distances = np.dot(rows, -2 * centres.T)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return np.maximum(distances, 0, out=distances)


def gaussian(distances: Floats, width: float) -> Floats:
    """The kernel at these squared distances."""
    exponent = distances * (-0.5 / width**2)
    # Products of values below this would be subnormal, which processors handle very slowly.
    return np.exp(np.maximum(exponent, -150, out=exponent), out=exponent)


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
    rows = subsample(rows, 200, np.random.default_rng(0))
    distances = squared_distances(rows, rows)
    apart = distances[distances > 1e-12 * np.einsum("ij,ij->i", rows, rows)[:, None]]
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
        self._held = [basis(rows)] if len(rows) <= 8 * CHUNK_ROWS else None

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Floats]:
        return iter(self._held or map(self._basis, chunks(self._rows)))

    def __matmul__(self, coefficients: Floats) -> Floats:
        return np.concatenate([features @ coefficients for features in self])

    def mean(self) -> Floats:
        return np.sum([features.sum(axis=0) for features in self], axis=0) / len(self)

    def moments(self, factors: Floats | None = None) -> tuple[Floats, Floats]:
        """The mean of the features and of their outer product, each row times its factor."""
        first: Floats = np.zeros(())
        second: Floats = np.zeros(())
        done = 0
        for features in self:
            if factors is not None:
                features = features * factors[done : done + len(features), None]
            first, second = first + features.sum(axis=0), second + features.T @ features
            done += len(features)
        return first / done, second / done
