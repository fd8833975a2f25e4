"""The least-squares probabilistic classifier (Sugiyama, 2010)."""

from typing import Any, Self

import numpy as np

from stream_dre._stream import Floats, check_number
from stream_dre.ratio.basis import (
    WIDTH_FACTORS,
    GaussianBasis,
    Rows,
    Scaling,
    chunks,
    median_distance,
    subsample,
)
from stream_dre.ratio.estimator import Estimator
from stream_dre.ratio.inputs import candidates, check_paired, read_labels, read_table
from stream_dre.ratio.kernel_model import MAX_CENTRES
from stream_dre.ratio.selection import RIDGES, SELECTION_ROWS, left_out
from stream_dre.ratio.solvers import RidgePath, solve_ridge


class ProbabilisticClassifier(Estimator):
    """p(class | x) as the ratio p(x, class) / p(x), fitted by least squares in closed form.

    The classes share one basis and one solve. Analytic leave-one-out chooses the `width` and
    `ridge`. Far from the training rows, the probabilities return to the classes' shares.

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
        (rows, names), (classes, codes) = read_table("X", X, least=2), read_labels("y", y)
        if classes.dtype.kind == "f" and (classes % 1).any():
            raise ValueError("y must be class labels, but it is continuous")
        weights = _read_weights(sample_weight, len(rows))
        check_paired(X=rows, y=codes, sample_weight=weights)
        if not weights.all():
            rows, codes, weights = rows[weights > 0], codes[weights > 0], weights[weights > 0]
        self._start_fit()
        self.classes_ = classes
        self.class_prior_ = np.bincount(codes, weights, len(classes)) / weights.sum()
        self._select(rows, codes, weights, np.random.default_rng(self.random_state))
        size = len(self.basis_.centres)
        gram, overlap = np.zeros((size, size)), np.zeros((size, len(classes)))
        for part in chunks(np.arange(len(rows))):
            features = self.basis_(rows[part])
            weighted = features.T * weights[part] / weights.sum()
            gram += weighted @ features
            overlap += weighted @ self._targets(codes[part])
        self.coef_ = solve_ridge(gram, overlap, self.ridge_)
        return self._finish_fit(rows.shape[1], names)

    def _targets(self, codes: Rows) -> Floats:
        return np.eye(len(self.classes_))[codes] - self.class_prior_

    def _probabilities(self, scores: Floats) -> Floats:
        # No class is ever ruled out, so that a log loss stays finite.
        clipped = np.maximum(self.class_prior_ + scores, 1e-3 * self.class_prior_)
        return clipped / clipped.sum(axis=1, keepdims=True)

    def _select(self, rows: Floats, codes: Rows, weights: Floats, rng: np.random.Generator) -> None:
        scaling = Scaling.of(rows)
        # Rare classes get more than their share of the centres.
        odds = weights / np.sqrt(self.class_prior_[codes])
        drawn = rng.choice(len(rows), min(self.centres, len(rows)), False, odds / odds.sum())
        centres, few = scaling(rows[drawn]), subsample(np.arange(len(rows)), SELECTION_ROWS, rng)
        targets, shares = self._targets(codes[few]), weights[few] / weights[few].sum()
        ridges, least = candidates("ridge", self.ridge, RIDGES[2:]), np.inf
        for width in candidates("width", self.width, median_distance(centres) * WIDTH_FACTORS):
            basis = GaussianBasis(scaling, centres, width)
            features = basis(rows[few])
            path = RidgePath.of(features.T * shares @ features, ridges)
            rotated, leverages = features @ path.axes, path.leverages(features) * shares[:, None]
            means = rotated.T * shares @ targets
            for ridge, gains, leverage in zip(ridges, path.gains.T, leverages.T, strict=True):
                scores = rotated @ (means * gains[:, None])
                held_out = left_out(scores, scores - targets, 1.0, leverage[:, None])
                errors = self._probabilities(held_out) - self.class_prior_ - targets
                if (risk := shares @ np.sum(errors**2, axis=1)) < least:
                    least, self.basis_, self.ridge_ = risk, basis, float(ridge)
        self.width_ = float(self.basis_.width)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        parts = chunks(self._read(X))
        return np.vstack([self._probabilities(self.basis_(rows) @ self.coef_) for rows in parts])

    def predict(self, X: Any) -> Rows:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows classed rightly."""
        predicted, (classes, codes) = self.predict(X), read_labels("y", y)
        check_paired(X=predicted, y=codes)
        return float(np.average(predicted == classes[codes], weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


def _read_weights(given: Any, count: int) -> Floats:
    if given is None:
        return np.ones(count)
    weights = read_table("sample_weight", given).rows
    if weights.shape[1] != 1 or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be one number a row: none negative, and not all zero")
    return weights[:, 0]
