"""scikit-learn's conventions, without depending on it, and the base of the ratio estimators."""

import inspect
import sys
from typing import Any, Self

import numpy as np

from stream_dre._stream import Floats
from stream_dre.ratio.basis import Scaling, chunks
from stream_dre.ratio.inputs import Names, align, read_samples, read_table


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`. Once scikit-learn is loaded, its class is raised."""


class Estimator:
    """Parameters are the constructor's, and are checked by `fit`. Results end in `_`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params"):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        known = self.get_params(deep=False)
        for key in sorted(params):
            name, _, inner = key.partition("__")
            if name not in known:
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(defaults[name].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=True))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def _start_fit(self) -> None:
        """Forget the last fit, so that a failed one cannot leave a mixture of the two."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)

    def _finish_fit(self, width: int, names: Names) -> Self:
        self._names = names
        if names is not None:
            self.feature_names_in_ = np.fromiter(names, object)
        self.n_features_in_ = width
        return self

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise error(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _read(self, X: Any, name: str = "X") -> Floats:
        """New rows, with the columns seen in `fit`."""
        self._check_fitted()
        return align(name, read_table(name, X), "the fitted data", self.n_features_in_, self._names)


class Transformer(Estimator):
    """An estimator that maps rows to new columns."""

    def fit(self, X: Any, y: Any) -> Self:
        raise NotImplementedError

    def transform(self, X: Any) -> Floats:
        raise NotImplementedError

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        return self.fit(X, y).transform(X)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        return tags


class RatioEstimator(Estimator):
    """An estimate of p_numerator(x) / p_denominator(x).

    A subclass implements `_fit` and `_ratio`, which see rows in the data's own units.
    """

    standardize = True
    random_state: Any = 0
    _least_rows = 2

    def fit(self, numerator: Any, denominator: Any) -> Self:
        """Learn the ratio from a sample of each density: arrays or DataFrames, of any lengths."""
        top, bottom, names = read_samples(
            numerator=numerator, denominator=denominator, least=self._least_rows
        )
        self._start_fit()
        self._names = names
        self.scaling_ = Scaling.of(top, bottom, standardize=self.standardize)
        self._fit(top, bottom, np.random.default_rng(self.random_state))
        return self._finish_fit(top.shape[1], names)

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

    def _fit(self, numerator: Floats, denominator: Floats, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _ratio(self, rows: Floats) -> Floats:
        raise NotImplementedError
