"""Least squares with flattened importance weights (Shimodaira, 2000)."""

import itertools
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.basis import magnitude
from stream_dre.ratio.estimator import Estimator
from stream_dre.ratio.inputs import read_column
from stream_dre.ratio.least_squares import left_out
from stream_dre.shift.features import Basis, learning_matrix, leverages, make_basis
from stream_dre.shift.weights import (
    effective_sample_size,
    flattenings_to_try,
    read_training,
)

KERNEL_WIDTHS = (1.0, 0.5, 0.25)
KERNEL_RIDGES = (1.0, 0.1, 0.001)


class ImportanceWeightedLeastSquares(RegressorMixin, Estimator):
    """Least squares in which each row counts as its importance to the power `flattening`.

    Leave-one-out importance-weighted cross-validation, in closed form, chooses what is left open.

    Parameters
    ----------
    flattening
        From 0 (no weights) to 1 (full weights). By default the best of 0, 0.1, ..., 1.
    basis
        "linear", "quadratic", "cubic" (up to 2,000 features), "kernel" (a line and 50 Gaussians),
        or a function from rows to features. All rows' features are held in memory.
    ridge
        In rows of average weight. By default it is chosen for the kernel basis, and else is 0.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, X_test = rng.uniform(-2, 2, 500), rng.normal(1.5, 0.2, 500)
    >>> model = ImportanceWeightedLeastSquares().fit(X, abs(X), X_test=X_test)
    >>> model.predict([1.3, 1.7]).round(1)
    array([1.3, 1.7])
    """

    def __init__(
        self, flattening: float | None = None, basis: Any = "linear", ridge: float | None = None
    ) -> None:
        self.flattening = flattening
        self.basis = basis
        self.ridge = ridge

    def fit(self, X: Any, y: Any, weights: Any = None, *, X_test: Any = None) -> Self:
        """Fit with the importance `weights` of the rows, or estimate them from `X_test`.

        With neither, this is ordinary least squares.
        """
        (rows, names), importances = read_training(X, weights, X_test, least=2)
        labels = read_column("y", column_or_1d(y, warn=True), rows)
        flattenings = flattenings_to_try(self.flattening)
        bases, ridges = self._settings(rows)
        self._start_fit()
        # Errors are compared free of units, in which their squares could all underflow.
        size, shares, least = magnitude(labels), importances / importances.max(), np.inf
        for basis in bases:
            features = basis(rows)
            for flattening, ridge in itertools.product(flattenings, ridges):
                learning = learning_matrix(features, shares**flattening, ridge)
                errors = features @ (learning @ (labels / size)) - labels / size
                unseen = left_out(errors, errors, 1.0, leverages(features, learning))
                if (error := np.mean(shares * unseen**2)) < least:
                    least, self.coef_, self.basis_ = error, learning @ labels, basis
                    self.flattening_, self.ridge_ = flattening, ridge
        self.error_ = float(least) * float(size) ** 2 * float(importances.max())
        self.weights_ = importances
        self.effective_sample_size_ = effective_sample_size(importances**self.flattening_)
        return self._finish_fit(rows.shape[1], names)

    def predict(self, X: Any) -> Floats:
        rows = self._read(X)
        return self.basis_(rows) @ self.coef_

    def _settings(self, rows: Floats) -> tuple[list[Basis], tuple[float, ...]]:
        is_kernel = self.basis == "kernel"
        widths = KERNEL_WIDTHS if is_kernel else KERNEL_WIDTHS[:1]
        bases = [make_basis(self.basis, rows, width) for width in widths]
        if self.ridge is None:
            return bases, KERNEL_RIDGES if is_kernel else (0.0,)
        check_number("ridge", self.ridge, 0)
        return bases, (self.ridge,)
