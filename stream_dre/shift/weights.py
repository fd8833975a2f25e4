"""Importance weights, given or estimated, and the labelled sample that carries them."""

from typing import Any

from stream_dre._stream import Floats, check_number
from stream_dre.ratio import ULSIF
from stream_dre.ratio.inputs import check_paired, read_samples, read_table

FLATTENINGS = tuple(step / 10 for step in range(11))


def importance_weights(X: Any, X_test: Any, estimator: Any = None) -> Floats:
    """The test density over the training density at each row of `X`, scaled to a mean of one.

    `estimator` is any of `stream_dre.ratio`'s, and `ULSIF()` by default.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> train, test = rng.normal(0, 1, 500), rng.normal(1, 0.5, 500)
    >>> round(np.average(train, weights=importance_weights(train, test)).item())
    1
    """
    train, test, _ = read_samples(X=X, X_test=X_test)
    estimator = ULSIF() if estimator is None else estimator
    weights = estimator.fit(numerator=test, denominator=train).ratio(train)
    if not weights.any():
        raise ValueError("no row of X is like those of X_test, so weights cannot bridge the two")
    return weights / weights.mean()


def read_column(name: str, data: Any, X: Any) -> Floats:
    """One finite number for each row of `X`."""
    column = read_table(name, data).rows
    if column.shape[1] != 1:
        raise ValueError(f"{name} must be one number a row, not of shape {column.shape}")
    check_paired(**{"X": X, name: column})
    return column[:, 0]


def read_weights(X: Any, weights: Any, X_test: Any) -> Floats:
    """The weights given, or else those estimated from `X_test`."""
    if weights is None:
        if X_test is None:
            raise ValueError("pass the importance `weights`, or `X_test` to estimate them from")
        return importance_weights(X, X_test)
    values = read_column("weights", weights, X)
    if values.min() < 0 or not values.any():
        raise ValueError("weights must not be negative, nor all zero")
    return values


def flattenings_to_try(flattening: float | None) -> tuple[float, ...]:
    if flattening is None:
        return FLATTENINGS
    check_number("flattening", flattening, 0, 1)
    return (flattening,)


def effective_sample_size(weights: Floats) -> float:
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))
