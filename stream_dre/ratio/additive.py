"""A ratio that moves one way with each column, fitted by probabilistic classification."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.estimator import RatioEstimator
from stream_dre.ratio.log_model import bounded_exp
from stream_dre.ratio.logistic import logistic_losses

# A curve is flat beyond the higher of these quantiles of the two samples.
NUMERATOR_REACH, DENOMINATOR_REACH = 0.8, 0.99


class MonotoneRatio(RatioEstimator):
    """Logistic regression on ramps, read as a density ratio as in `LogisticRatio`.

    The log ratio is a sum of one curve for each column. A curve is linear between its knots, flat
    beyond them, and either never falls or never rises. So each column's part can be read off.

    Parameters
    ----------
    directions
        For each column, 1 if the ratio rises with it and -1 if it falls. By default all rise.
    n_knots
        How many knots a curve has. They are evenly spaced, so take logarithms of skewed columns.
    ridge
        The penalty on the squared rise between each two knots.

    Attributes
    ----------
    knots_, slopes_
        For each column, its knots, and its slope between each two of them.
    intercept_
        The log ratio where all columns are at or below their first knots.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(1, 1, 50_000), rng.normal(0, 1, 50_000)
    >>> MonotoneRatio(n_knots=3).fit(numerator=new, denominator=old).slopes_.round(1)
    array([[1., 1.]])
    """

    def __init__(
        self, *, directions: Sequence[int] | None = None, n_knots: int = 5, ridge: float = 1e-4
    ) -> None:
        self.directions = directions
        self.n_knots = n_knots
        self.ridge = ridge

    def _fit(self, numerator: Floats, denominator: Floats, rng: np.random.Generator) -> None:
        check_number("ridge", self.ridge, 0)
        check_number("n_knots", self.n_knots, 2, whole=True)
        width = numerator.shape[1]
        directions = np.ones(width) if self.directions is None else np.asarray(self.directions)
        if directions.shape != (width,) or (abs(directions) != 1).any():
            raise ValueError(f"directions must be 1 or -1 for each of the {width} columns")
        lowest = np.minimum(numerator.min(axis=0), denominator.min(axis=0))
        highest = np.maximum(
            [np.quantile(np.unique(column), NUMERATOR_REACH) for column in numerator.T],
            np.quantile(denominator, DENOMINATOR_REACH, axis=0),
        )
        self.knots_ = np.linspace(lowest, highest, self.n_knots, axis=1)

        # The ramps are scaled to rise by 1, so that the penalty does not depend on units.
        gaps = np.diff(self.knots_)
        scales = np.divide(directions[:, None], gaps, out=np.zeros_like(gaps), where=gaps > 0)
        designs = [self._ramps(rows) * scales.ravel() for rows in (numerator, denominator)]
        losses = logistic_losses(len(numerator), len(denominator))

        def objective(coefficients: Floats) -> tuple[float, Floats]:
            intercept, rises = coefficients[0], coefficients[1:]
            total, gradient = self.ridge * rises @ rises, np.r_[0.0, 2 * self.ridge * rises]
            for design, loss in zip(designs, losses, strict=True):
                values, derivatives, _ = loss(intercept + design @ rises)
                total += values.mean()
                gradient += np.r_[derivatives.sum(), derivatives @ design] / len(design)
            return total, gradient

        bounds = [(None, None), *[(0, None)] * gaps.size]
        fitted = optimize.minimize(objective, np.zeros(1 + gaps.size), jac=True, bounds=bounds).x
        self.intercept_, self.slopes_ = float(fitted[0]), fitted[1:].reshape(gaps.shape) * scales

    def _ratio(self, rows: Floats) -> Floats:
        return bounded_exp(self.intercept_ + self._ramps(rows) @ self.slopes_.ravel())

    def _ramps(self, rows: Floats) -> Floats:
        starts, stops = self.knots_[:, :-1], self.knots_[:, 1:]
        return (np.clip(rows[:, :, None], starts, stops) - starts).reshape(len(rows), -1)
