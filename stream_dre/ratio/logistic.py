"""The ratio from a probabilistic classifier of the two samples (Qin, 1998)."""

import functools

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.log_model import LogModel, bounded_exp
from stream_dre.ratio.solvers import Loss


class LogisticRatio(LogModel):
    """Kernel logistic regression, read as r = (n_de / n_nu) p(numerator | x) / p(denominator | x).

    `centres`, `width` and `ridge` are as for `ULSIF`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(1, 1, 2000), rng.normal(0, 1, 500)
    >>> LogisticRatio().fit(numerator=new, denominator=old).ratio([0.5, 1.2]).round()
    array([1., 2.])
    """

    def _losses(self, numerator_rows: int, denominator_rows: int) -> tuple[Loss, Loss]:
        return logistic_losses(numerator_rows, denominator_rows)


def logistic_losses(numerator_rows: int, denominator_rows: int) -> tuple[Loss, Loss]:
    """The loss of a log ratio at a numerator row, and at a denominator row."""
    odds = np.log(numerator_rows / denominator_rows)
    # Every row counts alike, and the smaller sample's weights add up to 1.
    fewer = min(numerator_rows, denominator_rows)
    return (
        functools.partial(_log_loss, sign=-1, offset=odds, weight=numerator_rows / fewer),
        functools.partial(_log_loss, sign=1, offset=odds, weight=denominator_rows / fewer),
    )


def _log_loss(
    scores: Floats, sign: int, offset: float, weight: float
) -> tuple[Floats, Floats, Floats]:
    against = sign * (scores + offset)
    odds = bounded_exp(against)
    wrong = weight * odds / (1 + odds)
    return weight * np.logaddexp(0, against), sign * wrong, wrong / (1 + odds)
