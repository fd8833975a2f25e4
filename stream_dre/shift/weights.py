"""Importance weights, given or estimated, and the labelled sample that carries them."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio import ULSIF
from stream_dre.ratio.encoding import read_columns
from stream_dre.ratio.inputs import Table, read_row_weights, read_table

FLATTENINGS = tuple(step / 10 for step in range(11))


def importance_weights(X: Any, X_test: Any, estimator: Any = None) -> Floats:
    """The test density over the training density at each row of `X`, scaled to a mean of one.

    `estimator` is any of `stream_dre.ratio`'s, and `ULSIF()` by default.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> train, test = rng.normal(0, 1, 500), rng.normal(1, 0.5, 500)
    >>> round(np.average(train, weights=importance_weights(train, test)).item())
    1
    """
    read_columns(X=X, X_test=X_test)  # so that an error calls them by these names
    estimator = ULSIF() if estimator is None else estimator
    weights = estimator.fit(numerator=X_test, denominator=X).ratio(X)
    if not weights.any():
        raise ValueError("no row of X is like those of X_test, so weights cannot bridge the two")
    return weights / weights.mean()


def read_weights(X: Any, weights: Any, X_test: Any) -> Floats:
    """The weights given, or else those estimated from `X_test`."""
    if weights is None:
        if X_test is None:
            raise ValueError("pass the importance `weights`, or `X_test` to estimate them from")
        return importance_weights(X, X_test)
    return read_row_weights("weights", weights, X)


def read_training(X: Any, weights: Any, X_test: Any, least: int) -> tuple[Table, Floats]:
    """A model's rows and their importances. With neither source of those, all rows count alike."""
    is_shifted = weights is not None or X_test is not None
    table = read_table("X", X, least=least, flat=is_shifted)
    return table, read_weights(X, weights, X_test) if is_shifted else np.ones(len(table.rows))


def flattenings_to_try(flattening: float | None) -> tuple[float, ...]:
    if flattening is None:
        return FLATTENINGS
    check_number("flattening", flattening, 0, 1)
    return (flattening,)


def effective_sample_size(weights: Floats) -> float:
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))
