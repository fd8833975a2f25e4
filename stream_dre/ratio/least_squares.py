"""uLSIF's problem, which every least-squares method here solves.

It minimises the sum over rows of share f² / 2 - pull f, plus a ridge, for an f that is linear in
the row's features. For a density ratio, the denominator's rows have shares and the numerator's
have pulls. For a regression, a row's pull is its share times its target.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stream_dre._numerics.records import Floats

# Keeps a left-out value finite for a row that alone decides its own fit.
LEAST_SLACK = 1e-9
UNPENALISED = 1e3  # a feature this many times larger is spared by every ridge


def solve_ridge(matrix: Floats, vector: Floats, ridge: float) -> Floats:
    return np.asarray(np.linalg.solve(matrix + ridge * np.eye(len(matrix)), vector), np.float64)


def moments(pieces: Iterable[Floats], shares: Floats, pulls: Floats) -> tuple[Floats, Floats]:
    """The problem's matrix and vector, from the rows' features a piece at a time."""
    matrix: Floats = np.zeros(())
    vector: Floats = np.zeros(())
    stop = 0
    for features in pieces:
        start, stop = stop, stop + len(features)
        held = shares[start:stop] > 0
        weighted = features[held] * np.sqrt(shares[start:stop][held, None])
        matrix, vector = matrix + weighted.T @ weighted, vector + features.T @ pulls[start:stop]
    return matrix, vector


def left_out(
    scores: Floats, slopes: Floats, curvatures: Floats | float, leverages: Floats
) -> Floats:
    """Each row's score had its term been dropped from the loss: exact for least squares.

    `slopes` and `curvatures` are that term's, and `leverages` are the rows' quadratic forms in
    the inverse Hessian.
    """
    return scores + slopes * leverages / np.maximum(1 - curvatures * leverages, LEAST_SLACK)


class RidgePath(NamedTuple):
    """(matrix + ridge I)⁻¹ for many ridges, from one eigendecomposition. A column is a ridge."""

    axes: Floats
    gains: Floats

    @classmethod
    def of(cls, matrix: Floats, ridges: Floats) -> "RidgePath":
        values, axes = np.linalg.eigh(matrix)
        return cls(axes, 1 / (np.maximum(values, 0)[:, None] + ridges))

    def solve(self, vector: Floats) -> Floats:
        return self.axes @ ((vector @ self.axes)[:, None] * self.gains)


class Fit(NamedTuple):
    """The solution at one ridge. All but `leverages` have a column for each column of pulls."""

    ridge: float
    coefficients: Floats
    scores: Floats
    left_out: Floats
    leverages: Floats
    root: Floats  # times its transpose, the inverse of the matrix with its ridge


def leave_one_out(
    features: Floats, shares: Floats, pulls: Floats, ridges: Floats, copies: Floats | float = 1.0
) -> Iterator[Fit]:
    """The fit at each ridge, with what it would give at each row had that row been left out.

    A row that stands for several `copies` leaves only one of them out.
    """
    pulls = pulls.reshape(len(features), -1)
    matrix, vector = moments([features], shares, pulls)
    axes, gains = RidgePath.of(matrix, ridges)
    rotated, turned, curvatures = features @ axes, axes.T @ vector, shares[:, None]
    for ridge, gain, leverages in zip(ridges, gains.T, gains.T @ np.square(rotated).T, strict=True):
        solution = turned * gain[:, None]
        scores = rotated @ solution
        slopes = curvatures * scores - pulls
        unseen = left_out(scores, slopes, curvatures, (leverages / copies)[:, None])
        yield Fit(float(ridge), axes @ solution, scores, unseen, leverages, axes * np.sqrt(gain))
