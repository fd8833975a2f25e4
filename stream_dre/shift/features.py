"""The bases of models that are linear in their coefficients, and their weighted solution."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_choice
from stream_dre.ratio.basis import GaussianBasis, Scaling, magnitude, median_distance, subsample
from stream_dre.ratio.inputs import check_limit, check_paired, read_table

Basis = Callable[[Floats], Floats]

DEGREES = {"linear": 1, "quadratic": 2, "cubic": 3}
KERNEL_CENTRES = 50
MAX_FEATURES = 2000
RANK_TOLERANCE = 1e-13  # of a Gram matrix's eigenvalues: some hundreds of roundings
LARGEST_FEATURE = 1e100  # beyond this, products of features overflow


@dataclass(frozen=True, eq=False)
class Polynomial:
    scaling: Scaling
    degree: int

    def __call__(self, rows: Floats) -> Floats:
        offsets = rows - self.scaling.centre
        if (np.abs(offsets) / LARGEST_FEATURE ** (1 / self.degree) > self.scaling.unit).any():
            raise ValueError("a row lies too far from the others for a polynomial to reach it")
        scaled = offsets / self.scaling.unit
        columns = [np.ones(len(rows))]
        for degree in range(1, self.degree + 1):
            for term in itertools.combinations_with_replacement(scaled.T, degree):
                columns.append(np.prod(term, axis=0))
        return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class LineAndKernels:
    line: Polynomial
    kernels: GaussianBasis

    def __call__(self, rows: Floats) -> Floats:
        return np.column_stack([self.line(rows), self.kernels(rows)])


@dataclass(frozen=True, eq=False)
class Checked:
    """A user's basis."""

    function: Basis

    def __call__(self, rows: Floats) -> Floats:
        features = read_table("the basis's result", self.function(rows)).rows
        check_paired(**{"X": rows, "the basis's result": features})
        return features


def make_basis(basis: Any, rows: Floats, width: float = 0.5) -> Basis:
    """A named basis, scaled to these rows, or a function from rows to features as it is.

    `width` is that of the kernels, as a share of the typical distance between rows.
    """
    if callable(basis):
        return Checked(basis)
    check_choice("basis", basis, (*DEGREES, "kernel"))
    scaling, degree = Scaling.of(rows), DEGREES.get(basis, 1)
    size = math.comb(rows.shape[1] + degree, degree)
    check_limit(f"a {basis} basis", size, MAX_FEATURES, "features")
    polynomial = Polynomial(scaling, degree)
    if basis != "kernel":
        return polynomial
    centres = scaling(subsample(rows, KERNEL_CENTRES, np.random.default_rng(0)))
    kernels = GaussianBasis(scaling, centres, width * median_distance(centres))
    return LineAndKernels(polynomial, kernels)


def second_moment(features: Floats) -> Floats:
    return features.T @ features / len(features)


def learning_matrix(features: Floats, weights: Floats, ridge: float = 0.0) -> Floats:
    """The matrix that maps labels to weighted least-squares coefficients.

    The ridge counts in rows of average weight, and spares features that are all ones.
    """
    # Equilibrated, so that the units of a user's features do not decide which are dropped.
    penalties = np.sqrt(ridge) * (features != 1).any(axis=0)
    units = magnitude(np.vstack([features, penalties]))
    features, weights = features / units, weights / weights.max()
    weighted = features.T * (weights / weights.mean())
    gram = weighted @ features + np.diag((penalties / units) ** 2)
    sizes = np.sqrt(np.diag(gram))
    sizes[sizes == 0] = 1.0
    inverse = np.linalg.pinv(gram / sizes / sizes[:, None], RANK_TOLERANCE, hermitian=True)
    with np.errstate(over="ignore"):
        learning = inverse @ (weighted / sizes[:, None]) / sizes[:, None] / units[:, None]
    if not np.isfinite(learning).all():
        raise ValueError("a feature is so small that its coefficient overflows: rescale it")
    return learning


def leverages(features: Floats, learning: Floats) -> Floats:
    """How much each row's label moves its own prediction."""
    return np.einsum("ij,ji->i", features, learning)
