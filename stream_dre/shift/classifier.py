"""Logistic regression with flattened importance weights."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.estimator import Estimator
from stream_dre.ratio.inputs import check_paired, read_classes
from stream_dre.ratio.selection import folds
from stream_dre.shift.features import make_basis
from stream_dre.shift.weights import effective_sample_size, flattenings_to_try, read_training

FOLDS = 5


class ImportanceWeightedClassifier(ClassifierMixin, Estimator):
    """Logistic regression in which each row counts as its importance to the power `flattening`.

    By default the flattening is the one of 0, 0.1, ..., 1 with the least error rate in five-fold
    importance-weighted cross-validation. `basis` is as for `ImportanceWeightedLeastSquares`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, X_test = rng.uniform(-3, 2, 500), rng.normal(1, 0.3, 500)
    >>> y = np.where(abs(X) > 1, "far", "near")
    >>> ImportanceWeightedClassifier().fit(X, y, X_test=X_test).predict([0.7, 1.3]).tolist()
    ['near', 'far']
    """

    def __init__(
        self, flattening: float | None = None, basis: Any = "linear", ridge: float = 0.1
    ) -> None:
        self.flattening = flattening
        self.basis = basis
        self.ridge = ridge

    def fit(self, X: Any, y: Any, weights: Any = None, *, X_test: Any = None) -> Self:
        """Fit with the importance `weights` of the rows, or estimate them from `X_test`.

        With neither, this is ordinary logistic regression.
        """
        (rows, names), importances = read_training(X, weights, X_test, least=FOLDS)
        classes, codes = read_classes(y)
        check_paired(X=rows, y=codes)
        check_number("ridge", self.ridge, 0)
        flattenings, basis = flattenings_to_try(self.flattening), make_basis(self.basis, rows)
        self._start_fit()
        features, targets = basis(rows), np.eye(len(classes))[codes]
        errors = self._validate(features, targets, importances / importances.max(), flattenings)
        self.flattening_ = flattenings[errors.argmin()]
        flattened = importances**self.flattening_
        self.coef_ = _fit_logistic(features, targets, flattened, self.ridge)
        self.classes_, self.basis_, self.weights_ = classes, basis, importances
        self.effective_sample_size_ = effective_sample_size(flattened)
        return self._finish_fit(rows.shape[1], names)

    def predict_proba(self, X: Any) -> Floats:
        """A row of probabilities, in the order of `classes_`, for each row."""
        rows = self._read(X)
        return np.exp(log_softmax(self.basis_(rows) @ self.coef_, axis=1))

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _validate(
        self, features: Floats, targets: Floats, weights: Floats, flattenings: tuple[float, ...]
    ) -> Floats:
        errors = np.zeros(len(flattenings))
        if len(flattenings) == 1 or not np.ptp(weights):
            return errors
        for (held,) in folds(np.random.default_rng(0), len(features), count=FOLDS):
            coefficients = None
            for i, flattening in enumerate(flattenings):
                training = features[~held], targets[~held], weights[~held] ** flattening
                coefficients = _fit_logistic(*training, self.ridge, coefficients)
                guesses = (features[held] @ coefficients).argmax(axis=1)
                errors[i] += weights[held] @ (guesses != targets[held].argmax(axis=1))
        return errors


def _fit_logistic(
    features: Floats, targets: Floats, weights: Floats, ridge: float, start: Floats | None = None
) -> Floats:
    shape = features.shape[1], targets.shape[1]
    shares = weights[:, None] / (weights.sum() or 1.0)
    penalty = ridge / len(features) * (features != 1).any(axis=0)[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(shape)
        logs = log_softmax(features @ coefficients, axis=1)
        value = np.sum(penalty * coefficients**2) / 2 - np.sum(shares * targets * logs)
        slope = features.T @ (shares * (np.exp(logs) - targets)) + penalty * coefficients
        return value, slope.ravel()

    first = np.zeros(shape) if start is None else start
    return minimize(loss, first.ravel(), jac=True, method="L-BFGS-B").x.reshape(shape)
