"""How far apart two samples are, read off a fitted ratio."""

import copy
from typing import Any

import numpy as np

from stream_dre._stream import Floats
from stream_dre.ratio.estimator import RatioEstimator
from stream_dre.ratio.inputs import read_samples
from stream_dre.ratio.log_linear import LogLinearKLIEP
from stream_dre.ratio.ulsif import ULSIF


def pearson_divergence(
    numerator: Any, denominator: Any, *, estimator: RatioEstimator | None = None
) -> float:
    """½ E_de (r - 1)², estimated as mean_nu r - ½ mean_de r² - ½ and never below 0.

    The ratio comes from a copy of `estimator`, by default `ULSIF()`. `ULSIF(mixing=0.5)` gives the
    relative divergence, which is steadier when the samples barely overlap.

    >>> rng = np.random.default_rng(0)
    >>> round(pearson_divergence(rng.normal(0, 0.5, 2000), rng.normal(0, 1, 2000)), 1)
    0.3
    """
    model, top, bottom = _fit(estimator or ULSIF(), numerator, denominator)
    return max(model.score(top, bottom), 0.0)


def kl_divergence(
    numerator: Any, denominator: Any, *, estimator: RatioEstimator | None = None
) -> float:
    """E_nu log r in nats, never below 0, with r from a copy of `estimator` (`LogLinearKLIEP()`).

    >>> rng = np.random.default_rng(0)
    >>> round(kl_divergence(rng.normal(1, 1, 2000), rng.normal(0, 1, 2000)), 1)
    0.5
    """
    model, top, _ = _fit(estimator or LogLinearKLIEP(), numerator, denominator)
    # A ratio clipped to 0 at a numerator row must not make the whole estimate infinite.
    return max(float(np.log(np.maximum(model.ratio(top), 1 / len(top))).mean()), 0.0)


def _fit(
    estimator: RatioEstimator, numerator: Any, denominator: Any
) -> tuple[RatioEstimator, Floats, Floats]:
    top, bottom, _ = read_samples(numerator=numerator, denominator=denominator)
    return copy.deepcopy(estimator).fit(top, bottom), top, bottom
