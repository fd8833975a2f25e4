"""The bases of the batch estimators: what they add to scikit-learn's."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import Scaling, chunks
from stream_dre.ratio.encoding import Encoding, encode_samples
from stream_dre.ratio.inputs import Names, column_order, read_table


class Estimator(BaseEstimator):
    """Is unfitted after a failed fit, and takes a DataFrame's columns in any order."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def _start_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)

    def _finish_fit(self, width: int, names: Names) -> Self:
        self._names, self.n_features_in_ = names, width
        if names is not None:
            self.feature_names_in_ = np.fromiter(names, object)
        return self

    def _read(self, X: Any) -> Floats:
        """New rows, with the columns seen in `fit`."""
        check_is_fitted(self)
        rows, names = read_table("X", X, flat=self.n_features_in_ == 1)
        if rows.shape[1] != self.n_features_in_ and names is None:
            validate_data(self, rows, reset=False)  # raises scikit-learn's own error
        order = column_order(
            "X", rows.shape[1], names, "the fitted data", self.n_features_in_, self._names
        )
        return rows[:, order]


class Supervised(Estimator):
    """One that needs y, though it is neither a classifier nor a regressor."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class RatioEstimator(Estimator):
    """An estimate of p_numerator(x) / p_denominator(x).

    Columns may hold numbers or categories, and any cell may be missing. A subclass implements
    `_fit` and `_ratio`, which see the rows as `encoding_` gives them, in the data's own units.
    """

    standardize = True
    random_state: Any = 0
    encoding_: Encoding
    _least_rows = 2

    def fit(self, numerator: Any, denominator: Any) -> Self:
        """Learn the ratio from a sample of each density: arrays or DataFrames, of any lengths."""
        self._start_fit()
        top, bottom, encoding = encode_samples(
            numerator=numerator, denominator=denominator, least=self._least_rows
        )
        self.encoding_ = encoding
        self.scaling_ = Scaling.of(
            top, bottom, standardize=self.standardize, indicators=encoding.indicators
        )
        self._fit(top, bottom, np.random.default_rng(self.random_state))
        return self._finish_fit(len(encoding.columns), encoding.names)

    def ratio(self, X: Any) -> Floats:
        """The estimated ratio at each row. It is never negative."""
        return np.concatenate([self._ratio(chunk) for chunk in chunks(self._read(X))])

    def score(self, numerator: Any, denominator: Any) -> float:
        """The Pearson divergence that the fit attains on these rows.

        On rows kept out of `fit`, a higher score means a smaller squared error of the ratio.
        """
        top, bottom = self.ratio(numerator), self.ratio(denominator)
        mixing = getattr(self, "mixing", 0.0)
        square = mixing * np.mean(top**2) + (1 - mixing) * np.mean(bottom**2)
        return float(top.mean() - square / 2 - 0.5)

    def _read(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.encoding_.encode("X", X)

    def _fit(self, numerator: Floats, denominator: Floats, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _ratio(self, rows: Floats) -> Floats:
        raise NotImplementedError
