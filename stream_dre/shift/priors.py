"""The classes' shares among unlabelled rows."""

from typing import Any

import numpy as np
from scipy.optimize import nnls

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import inverse_root, subsample
from stream_dre.ratio.inputs import check_paired, read_labels, read_samples
from stream_dre.shift.features import make_basis, second_moment

TEST_ROWS = 100_000  # know a share to a third of a percent
RIDGE = 0.01
# Where classes cannot be told apart, this faint pull keeps them at their training shares. It
# equals the sampling error of a mean of 1,000 rows.
PULL = 0.03


def class_priors(X: Any, y: Any, X_test: Any) -> dict[Any, float]:
    """Each class's share of `X_test`, provided that the classes themselves look as they did.

    The shares are those whose mixture of the classes is nearest to the test inputs in Pearson
    divergence, estimated by least squares (after du Plessis and Sugiyama, 2014).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, y_test = rng.random(1000) < 0.5, rng.random(1000) < 0.9
    >>> X, X_test = rng.normal(2.0 * y), rng.normal(2.0 * y_test)
    >>> round(class_priors(X, y, X_test)[True], 1)
    0.9
    """
    train, test, _ = read_samples(X=X, X_test=X_test)
    classes, codes = read_labels("y", y)
    check_paired(X=train, y=codes)
    return dict(zip(classes.tolist(), match_shares(train, codes, test).tolist(), strict=True))


def match_shares(train: Floats, codes: Any, test: Floats) -> Floats:
    """`class_priors` for checked arrays, and classes numbered from 0 with none left out."""
    basis, counts = make_basis("kernel", train), np.bincount(codes)
    features = basis(train)
    means = np.column_stack([features[codes == code].mean(axis=0) for code in range(len(counts))])
    test_mean = basis(subsample(test, TEST_ROWS, np.random.default_rng(0))).mean(axis=0)
    gaps = inverse_root(second_moment(features), RIDGE) @ (means - test_mean[:, None])
    pull = PULL * (np.eye(len(counts)) - counts[:, None] / len(codes))
    # The objective is homogeneous, so the row of ones sets only the scale of the solution.
    system = np.vstack([gaps, pull, np.ones(len(counts))])
    shares = nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0]
    return shares / shares.sum()
