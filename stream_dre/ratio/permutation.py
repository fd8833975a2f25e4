"""What the permutation tests share: bases that need no refit, and p-values."""

from collections.abc import Callable

import numpy as np

from stream_dre._stream import Floats, check_number
from stream_dre.ratio.basis import (
    Scaling,
    gaussian,
    median_distance,
    ranker,
    squared_distances,
    subsample,
    whitening,
)

Basis = Callable[[Floats], Floats]

MAX_PERMUTATIONS = 19_999
RIDGE = 1e-3


def check_settings(permutations: int, block: int | None) -> None:
    check_number("permutations", permutations, 19, MAX_PERMUTATIONS, whole=True)
    if block is not None:
        check_number("block", block, 1, whole=True)


def whitened(basis: Basis, rows: Floats) -> Basis:
    """The basis, centred and whitened on these rows.

    With these rows as the denominator, uLSIF's Pearson divergence is then half the squared mean
    of the numerator's features. A permutation changes only that mean, so it needs no refit.
    """
    features = basis(rows)
    mean = features.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(features, rowvar=False, ddof=0)))
    kept = variances > RIDGE / 30
    sphere = axes[:, kept] / np.sqrt(variances[kept] + RIDGE)
    return lambda new: (basis(new) - mean) @ sphere


def joint_bases(rows: Floats, centres: int, rng: np.random.Generator) -> list[Basis]:
    """Whitened bases over all the columns, from smooth to fine."""
    rows = subsample(rows, 4096, rng)
    scaling = Scaling.of(rows)
    sphere = whitening(scaling(rows), 0.05 + rows.shape[1] / len(rows))
    points = scaling(rows) @ sphere
    anchors, typical = subsample(points, centres, rng), median_distance(points)

    def basis(width: float) -> Basis:
        return lambda new: gaussian(squared_distances(scaling(new) @ sphere, anchors), width)

    return [whitened(basis(typical * factor), rows) for factor in (1.5, 0.6, 0.3)]


def column_bases(column: Floats, rng: np.random.Generator) -> list[Basis]:
    """Whitened bases over one column's ranks: one sees level and spread, one any shape."""
    rank = ranker(column)

    def basis(width: float) -> Basis:
        return lambda new: gaussian((rank(new)[:, None] - np.linspace(0, 1, 9)) ** 2, width)

    return [whitened(basis(width), subsample(column, 4096, rng)) for width in (0.9, 0.15)]


def family_p_values(statistics: Floats) -> Floats:
    """A p-value for each line, allowing for all the lines. Its first entry is the observed one.

    The lines are put on one scale and each is compared with the permutations' largest. That
    treats all arrangements alike, so trying many bases costs no validity.
    """
    roots = np.cbrt(statistics)  # nearly normal, whatever the degrees of freedom
    scores = (roots - roots.mean(axis=1, keepdims=True)) / (roots.std(axis=1)[:, None] + 1e-6)
    return np.mean(scores.max(axis=0) >= scores[:, :1] - 1e-3, axis=1)
