"""The least-squares probabilistic classifier (Sugiyama, 2010)."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.basis import (
    ROUNDING,
    WIDTH_FACTORS,
    Design,
    GaussianBasis,
    Rows,
    Scaling,
    chunks,
    median_distance,
    subsample,
)
from stream_dre.ratio.estimator import Estimator
from stream_dre.ratio.inputs import (
    candidates,
    check_paired,
    read_classes,
    read_row_weights,
    read_table,
)
from stream_dre.ratio.kernel_model import MAX_CENTRES
from stream_dre.ratio.least_squares import leave_one_out, moments, solve_ridge
from stream_dre.ratio.selection import LEAST_RATIO, RIDGES, SELECTION_ROWS


class ProbabilisticClassifier(ClassifierMixin, Estimator):
    """p(class | x) as the ratio p(x, class) / p(x), fitted by least squares in closed form.

    The classes share one basis and one solve. Analytic leave-one-out chooses the `width` and
    `ridge`. Far from the training rows, the probabilities return to the classes' shares.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> y = np.where(np.hypot(*X.T) < 1, "inner", "outer")
    >>> ProbabilisticClassifier().fit(X, y).predict([[0, 0], [2, 0]]).tolist()
    ['inner', 'outer']
    """

    def __init__(
        self, *, centres: int = 200, width: Any = None, ridge: Any = None, random_state: Any = 0
    ) -> None:
        self.centres = centres
        self.width = width
        self.ridge = ridge
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_number("centres", self.centres, 1, MAX_CENTRES, whole=True)
        (rows, names), (classes, codes) = read_table("X", X, least=2, flat=False), read_classes(y)
        check_paired(X=rows, y=codes)
        weights = read_row_weights("sample_weight", sample_weight, rows)
        rows, codes, shares, copies = _distinct(rows, codes, weights)
        self._start_fit()
        self.classes_, self.class_prior_ = classes, np.bincount(codes, shares, len(classes))
        self._select(rows, codes, shares, copies)
        pulls = self._targets(codes) * shares[:, None]
        matrix, vector = moments(Design(rows, self.basis_), shares, pulls)
        self.coef_ = solve_ridge(matrix, vector, self.ridge_)
        return self._finish_fit(rows.shape[1], names)

    def _targets(self, codes: Rows) -> Floats:
        return np.eye(len(self.classes_))[codes] - self.class_prior_

    def _probabilities(self, scores: Floats) -> Floats:
        # No class is ever ruled out, so that a log loss stays finite.
        clipped = np.maximum(self.class_prior_ + scores, LEAST_RATIO * self.class_prior_)
        return clipped / clipped.sum(axis=1, keepdims=True)

    def _select(self, rows: Floats, codes: Rows, shares: Floats, copies: Floats) -> None:
        scaling, rng = Scaling.of(rows), np.random.default_rng(self.random_state)
        # Rare classes get more than their share of the centres.
        odds = shares / np.sqrt(self.class_prior_[codes])
        drawn = rng.choice(len(rows), min(self.centres, len(rows)), False, odds / odds.sum())
        centres, few = scaling(rows[drawn]), subsample(np.arange(len(rows)), SELECTION_ROWS, rng)
        targets, shares = self._targets(codes[few]), shares[few] / shares[few].sum()
        ridges, least = candidates("ridge", self.ridge, RIDGES[2:]), np.inf
        for width in candidates("width", self.width, median_distance(centres) * WIDTH_FACTORS):
            basis = GaussianBasis(scaling, centres, width)
            features, pulls = basis(rows[few]), targets * shares[:, None]
            for fit in leave_one_out(features, shares, pulls, ridges, copies[few]):
                errors = self._probabilities(fit.left_out) - self.class_prior_ - targets
                if (risk := shares @ np.sum(errors**2, axis=1)) < least:
                    least, self.basis_, self.ridge_ = risk, basis, fit.ridge
        self.width_ = float(self.basis_.width)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        parts = chunks(self._read(X))
        return np.vstack([self._probabilities(self.basis_(rows) @ self.coef_) for rows in parts])

    def predict(self, X: Any) -> Rows:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _distinct(rows: Floats, codes: Rows, weights: Floats) -> tuple[Floats, Rows, Floats, Floats]:
    """The distinct rows and their classes, shares of the weight, and numbers of copies.

    As in scikit-learn, a weight that is a whole number of times the least means so many copies.
    """
    kept = weights / weights.max() > ROUNDING
    counts = weights[kept] / weights[kept].min()
    table, groups = np.unique(np.column_stack([rows, codes])[kept], axis=0, return_inverse=True)
    shares = np.bincount(groups, counts) / counts.sum()
    copies = np.bincount(groups, None if (counts % 1).any() else counts)
    return table[:, :-1], table[:, -1].astype(np.intp), shares, copies.astype(np.float64)
