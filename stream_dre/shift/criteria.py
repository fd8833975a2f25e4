"""Information criteria for flattened importance-weighted least squares."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.inputs import read_column, read_samples, read_table
from stream_dre.shift.features import learning_matrix, leverages, make_basis, second_moment
from stream_dre.shift.weights import read_weights


def iwsic(
    X: Any,
    y: Any,
    weights: Any = None,
    *,
    X_test: Any = None,
    flattening: float = 1.0,
    basis: Any = "linear",
) -> float:
    """The importance-weighted subspace information criterion (Sugiyama and Müller, 2005).

    It estimates the test error minus a constant, so it can be negative: compare its values across
    flattenings. The features' test moments come from `X_test`, or else from the weighted rows.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, X_test = rng.uniform(-2, 2, 500), rng.normal(1.5, 0.2, 500)
    >>> min([0, 1], key=lambda power: iwsic(X, abs(X), X_test=X_test, flattening=power))
    1
    """
    rows, labels, importances = _read(X, y, weights, X_test, flattening)
    expand = make_basis(basis, rows)
    features = expand(rows)
    if X_test is None:
        moments = second_moment(features * np.sqrt(importances)[:, None])
    else:
        moments = second_moment(expand(read_samples(X=X, X_test=X_test, least=1)[1]))
    plain, flattened, full = (
        learning_matrix(features, importances**power) for power in (0, flattening, 1)
    )
    freedom = len(rows) - leverages(features, plain).sum()
    if freedom < 0.5:
        raise ValueError(f"IWSIC needs more rows than the {features.shape[1]} features")
    noise = np.sum((labels - features @ (plain @ labels)) ** 2) / freedom
    fitted, unbiased = flattened @ labels, full @ labels
    variance = noise * np.sum(moments @ flattened * full)
    return float(fitted @ moments @ (fitted - 2 * unbiased) + 2 * variance)


def iwaic(
    X: Any,
    y: Any,
    weights: Any = None,
    *,
    X_test: Any = None,
    flattening: float = 1.0,
    basis: Any = "linear",
) -> float:
    """Shimodaira's (2000) importance-weighted AIC, as a mean squared test error, noise included.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, X_test = rng.uniform(-2, 2, 500), rng.normal(1.5, 0.2, 500)
    >>> [round(iwaic(X, abs(X), X_test=X_test, flattening=power), 1) for power in (0, 1)]
    [0.2, 0.0]
    """
    rows, labels, importances = _read(X, y, weights, X_test, flattening)
    features = make_basis(basis, rows)(rows)
    learning = learning_matrix(features, importances**flattening)
    residuals = labels - features @ (learning @ labels)
    return float(np.mean(importances * residuals**2 * (1 + 2 * leverages(features, learning))))


def _read(X: Any, y: Any, weights: Any, X_test: Any, flattening: float) -> tuple[Floats, ...]:
    check_number("flattening", flattening, 0, 1)
    rows = read_table("X", X, least=2).rows
    return rows, read_column("y", y, rows), read_weights(X, weights, X_test)
