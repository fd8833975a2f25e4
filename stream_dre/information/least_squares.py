"""Least-squares mutual information (Suzuki, Sugiyama, Kanamori and Sese, 2009)."""

from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.information.product_basis import (
    WIDTHS,
    Pair,
    best_model,
    factors,
    factors_in_chunks,
    merit,
    take,
)
from stream_dre.information.variables import read_pair
from stream_dre.ratio.basis import Rows, point_gradients
from stream_dre.ratio.least_squares import RidgePath, solve_ridge
from stream_dre.ratio.selection import RIDGES, folds


def squared_mutual_information(x: Any, y: Any, *, random_state: Any = 0) -> float:
    """The Pearson divergence of p(x, y) from p(x) p(y). It is 0 only under independence.

    Each of `x` and `y` is one or more columns of numbers, or one column of class labels.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, noise = rng.normal(size=(2, 1000))
    >>> round(squared_mutual_information(x, x + 3**0.5 * noise), 1)  # correlation 0.5
    0.2
    """
    rng = np.random.default_rng(random_state)
    pair, few, model = best_model(read_pair(x, y), rng, SquaredInformation.tune)
    pieces = factors_in_chunks(pair, take(few, model.centres), model.width)
    excess, matrix = _moments(sum(map(_sums, pieces), np.zeros(())))
    coefficients = solve_ridge(matrix, excess, model.ridge)
    # The fitted value is as far above the truth as the held-out one is below it.
    bias = model.optimism / 2 * len(few[0]) / len(pair[0])
    return max(float(_attained(coefficients, excess, matrix) - bias), 0.0)


class SquaredInformation(NamedTuple):
    """The ratio as 1 plus a sum of products, centred on the rows at the positions `centres`."""

    centres: Rows
    width: float
    ridge: float
    held_out: float = 0.0
    optimism: float = 0.0

    @classmethod
    def tune(
        cls, pair: Pair, centres: Rows, rng: np.random.Generator, widths: Floats = WIDTHS
    ) -> "SquaredInformation":
        """Choose the width and ridge by cross-validation."""
        splits, models = list(folds(rng, len(pair[0]), count=4)), []
        for width in widths:
            kernels = factors(pair, take(pair, centres), width)
            parts = [_sums(take(kernels, held)) for (held,) in splits]
            total, scores = sum(parts, np.zeros(())), []
            for part in parts:
                excess, matrix = _moments(total - part)
                fits = RidgePath.of(matrix, RIDGES).solve(excess)
                scores.append([_attained(fits, *_moments(part)), _attained(fits, excess, matrix)])
            held_out, fitted = np.mean(scores, axis=0)
            # Scaled from the folds' training rows to all the rows.
            optimism = np.maximum(fitted - held_out, 0) * (1 - 1 / len(parts))
            models += [
                cls(centres, width, *row) for row in zip(RIDGES, held_out, optimism, strict=True)
            ]
        return max(models, key=merit)

    def value(self, pair: Pair) -> float:
        excess, matrix = _moments(_sums(factors(pair, take(pair, self.centres), self.width)))
        return float(excess @ solve_ridge(matrix, excess, self.ridge)) / 2

    def with_gradients(self, pair: Pair) -> tuple[float, list[Floats]]:
        """`value`, and its gradient in every cell of each variable."""
        kernels = factors(pair, take(pair, self.centres), self.width)
        excess, matrix = _moments(_sums(kernels))
        coefficients = solve_ridge(matrix, excess, self.ridge)
        gradients = []
        for points, own, other in zip(pair, kernels, kernels[::-1], strict=True):
            coupling = np.outer(coefficients, coefficients) * (other.T @ other) / len(own)
            slopes = ((other - other.mean(axis=0)) * coefficients - own @ coupling) / len(own)
            gradient, moved = point_gradients(
                (slopes * own)[:, :-1], points, points[self.centres], self.width
            )
            gradient[self.centres] += moved
            gradients.append(gradient)
        return float(excess @ coefficients) / 2, gradients


def _sums(kernels: Pair) -> Floats:
    """All that the fit needs of some rows, stacked so that those of other rows can be added."""
    first, second = kernels
    count = np.full(first.shape[1], len(first))
    lines = count, np.einsum("ij,ij->j", first, second), first.sum(axis=0), second.sum(axis=0)
    return np.vstack([*lines, first.T @ first, second.T @ second])


def _moments(sums: Floats) -> tuple[Floats, Floats]:
    """The products' joint mean less their independent mean, and their independent square."""
    means = sums / sums[0, 0]
    first, second = np.split(means[4:], 2)
    return means[1] - means[2] * means[3], first * second


def _attained(coefficients: Floats, excess: Floats, matrix: Floats) -> Floats:
    return excess @ coefficients - np.sum(coefficients * (matrix @ coefficients), axis=0) / 2
