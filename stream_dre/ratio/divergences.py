"""How far apart two samples are, read off a fitted ratio."""

from typing import Any

import numpy as np
from sklearn.base import clone

from stream_dre.ratio.estimator import RatioEstimator
from stream_dre.ratio.log_linear import LogLinearKLIEP
from stream_dre.ratio.ulsif import ULSIF


def pearson_divergence(
    numerator: Any, denominator: Any, *, estimator: RatioEstimator | None = None
) -> float:
    """½ E_de (r - 1)², estimated as mean_nu r - ½ mean_de r² - ½ and never below 0.

    The ratio comes from a copy of `estimator`, by default `ULSIF()`. `ULSIF(mixing=0.5)` gives the
    relative divergence, which is steadier when the samples barely overlap.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> round(pearson_divergence(rng.normal(0, 0.5, 2000), rng.normal(0, 1, 2000)), 1)
    0.3
    """
    model = clone(estimator or ULSIF()).fit(numerator, denominator)
    return max(model.score(numerator, denominator), 0.0)


def kl_divergence(
    numerator: Any, denominator: Any, *, estimator: RatioEstimator | None = None
) -> float:
    """E_nu log r in nats, never below 0, with r from a copy of `estimator` (`LogLinearKLIEP()`).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> round(kl_divergence(rng.normal(1, 1, 2000), rng.normal(0, 1, 2000)), 1)
    0.5
    """
    ratios = clone(estimator or LogLinearKLIEP()).fit(numerator, denominator).ratio(numerator)
    # A ratio clipped to 0 at a numerator row must not make the whole estimate infinite.
    return max(float(np.log(np.maximum(ratios, 1 / len(ratios))).mean()), 0.0)
