"""KLIEP with a log-linear model (Tsuboi, Kashima, Hido, Bickel and Sugiyama, 2009)."""

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.log_model import LogModel, bounded_exp
from stream_dre.ratio.solvers import Loss


class LogLinearKLIEP(LogModel):
    """The most likely ratio exp(sum of kernels), divided by its mean over the denominator.

    `centres`, `width` and `ridge` are as for `ULSIF`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(1, 1, 1000), rng.normal(0, 1, 1000)
    >>> LogLinearKLIEP().fit(numerator=new, denominator=old).ratio([0.5, 1.2]).round()
    array([1., 2.])
    """

    def _losses(self, numerator_rows: int, denominator_rows: int) -> tuple[Loss, Loss]:
        # The constant has no ridge, so at the optimum it is the log of the normaliser.
        return _negative_log, _mass


def _negative_log(scores: Floats) -> tuple[Floats, Floats, Floats]:
    return -scores, -np.ones_like(scores), np.zeros_like(scores)


def _mass(scores: Floats) -> tuple[Floats, Floats, Floats]:
    ratios = bounded_exp(scores)
    return ratios, ratios, ratios
