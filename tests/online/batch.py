"""Slow, obvious batch solutions on an online estimator's present windows."""

import numpy as np


def design(fit, rows):
    squares = np.nansum(((rows[:, None] - fit.centres) / fit.scales) ** 2, axis=2)
    kernels = np.exp(-squares / (2 * fit.kernel_width**2))
    elsewhere = np.exp(-kernels[:, 1::2].sum(axis=1))
    return np.column_stack([kernels + 1e-3, np.ones(len(rows)), elsewhere + 1e-3])


def ulsif(fit, relative=0.0):
    """The coefficients and the Pearson divergence."""
    test, reference = design(fit, fit.test_rows), design(fit, fit.reference_rows)
    products = relative * test.T @ test / len(test)
    products += (1 - relative) * reference.T @ reference / len(reference)
    means = test.mean(axis=0)
    coefficients = np.linalg.solve(products + fit.ridge * np.eye(len(means)), means)
    return coefficients, means @ coefficients - coefficients @ products @ coefficients / 2 - 0.5


def kliep(fit):
    """The greatest mean log ratio."""
    test = design(fit, fit.test_rows) / design(fit, fit.reference_rows).mean(axis=0)
    shares = np.full(test.shape[1], 1 / test.shape[1])
    for _ in range(3000):
        shares *= test.T @ (1 / (test @ shares)) / len(test)
    return np.log(test @ shares).mean()
