"""KLIEP with mixtures whose means and covariances are learnt (Yamada and Sugiyama, 2009)."""

import functools
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.basis import subsample
from stream_dre.ratio.estimator import RatioEstimator
from stream_dre.ratio.inputs import check_limit
from stream_dre.ratio.log_model import bounded_exp
from stream_dre.ratio.mixture_model import Mixture, fit_mixture, initial_mixture
from stream_dre.ratio.selection import folds, grow, likelihood_risk

MAX_ROWS = 100_000
MAX_COLUMNS = 100
MAX_COMPONENTS = 20
SELECTION_ROWS = 1500
COMPONENTS, RANKS = (1, 2, 3, 4, 6, 8), (1, 2, 4, 8)  # tried in turn while they gain


class GaussianMixtureKLIEP(RatioEstimator):
    """The most likely ratio that is a sum of Gaussians with full covariances.

    It suits ratios that stretch along correlated directions. By default likelihood
    cross-validation chooses the number of `components`. `means_` and `covariances_` are in the
    data's units. It takes at most 100,000 rows a sample and 100 columns.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(0, 0.5, 1000), rng.normal(0, 1, 1000)
    >>> GaussianMixtureKLIEP().fit(numerator=new, denominator=old).ratio([0.0, 2.0]).round()
    array([2., 0.])
    """

    _least_rows = 4

    def __init__(self, *, components: int | None = None, random_state: Any = 0) -> None:
        self.components = components
        self.random_state = random_state

    def _ranks(self, columns: int) -> list[int]:
        return [columns]

    def _fit(self, numerator: Floats, denominator: Floats, rng: np.random.Generator) -> None:
        name = type(self).__name__
        check_limit(name, max(len(numerator), len(denominator)), MAX_ROWS, "rows a sample")
        check_limit(name, numerator.shape[1], MAX_COLUMNS, "columns")
        if self.components is not None:
            check_number("components", self.components, 1, MAX_COMPONENTS, whole=True)
        top, bottom = self.scaling_(numerator), self.scaling_(denominator)
        few = subsample(top, SELECTION_ROWS, rng), subsample(bottom, SELECTION_ROWS, rng)
        splits = list(folds(rng, *map(len, few), count=3))

        @functools.cache
        def start(count: int, rank: int) -> Mixture:
            return initial_mixture(few[0], count, rank, rng)

        @functools.cache
        def risk(count: int, rank: int) -> float:
            above, below = (np.empty(len(sample)) for sample in few)
            for top_held, bottom_held in splits:
                fit = fit_mixture(start(count, rank), few[0][~top_held], few[1][~bottom_held])
                above[top_held] = bounded_exp(fit.log_ratio(few[0][top_held]))
                below[bottom_held] = bounded_exp(fit.log_ratio(few[1][bottom_held]))
            return likelihood_risk(above, below)

        ranks = self._ranks(top.shape[1])
        counts = [self.components] if self.components else COMPONENTS
        count = grow(counts, lambda count: risk(count, ranks[0]))
        rank = grow(ranks, lambda rank: risk(count, rank))
        self._mixture = fit_mixture(start(count, rank), top, bottom)
        self.components_, self.rank_ = count, rank
        unit = self.scaling_.unit
        self.means_ = self._mixture.means * unit + self.scaling_.centre
        self.covariances_ = self._mixture.covariances() * np.outer(unit, unit)

    def _ratio(self, rows: Floats) -> Floats:
        return bounded_exp(self._mixture.log_ratio(self.scaling_(rows)))


class PPCAMixtureKLIEP(GaussianMixtureKLIEP):
    """Like `GaussianMixtureKLIEP`, with probabilistic principal components in each Gaussian.

    A covariance is `rank` free directions plus noise that is alike in all scaled directions. That
    suits a numerator that lies near a few lines or planes. By default the rank is cross-validated.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> old = rng.normal(size=(500, 3))
    >>> new = rng.normal(0, 0.5, (500, 1)) + rng.normal(0, 0.4, (500, 3))
    >>> model = PPCAMixtureKLIEP(components=1).fit(numerator=new, denominator=old)
    >>> along, across = model.ratio([[1, 1, 1], [1, -1, 1]])
    >>> bool(along > 100 * across)
    True
    """

    def __init__(
        self, *, components: int | None = None, rank: int | None = None, random_state: Any = 0
    ) -> None:
        self.components = components
        self.rank = rank
        self.random_state = random_state

    def _ranks(self, columns: int) -> list[int]:
        if self.rank is not None:
            check_number("rank", self.rank, 1, columns, whole=True)
            return [self.rank]
        return sorted({max(1, min(rank, columns - 1)) for rank in RANKS})
