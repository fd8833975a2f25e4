"""The base of the ratio estimators that are a function of a sum of Gaussian kernels."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.basis import WIDTH_FACTORS, GaussianBasis, median_distance, subsample
from stream_dre.ratio.estimator import RatioEstimator
from stream_dre.ratio.inputs import candidates, check_limit
from stream_dre.ratio.selection import SELECTION_ROWS

MAX_CENTRES = 2000


class KernelModel(RatioEstimator):
    """Places the centres, lets a subclass choose among widths on a subsample, then fits all rows.

    After `fit` it has `centres_` (in the data's units), `width_` and `coef_`.
    """

    centres: Any
    width: Any
    _constant = True
    _width_factors = WIDTH_FACTORS

    def _fit(self, numerator: Floats, denominator: Floats, rng: np.random.Generator) -> None:
        self.centres_ = self._place_centres(numerator, denominator, rng)
        top, bottom = (subsample(rows, SELECTION_ROWS, rng) for rows in (numerator, denominator))
        typical = median_distance(self.scaling_(np.concatenate([top, bottom])))
        bases = [
            GaussianBasis(self.scaling_, self.scaling_(self.centres_), width, self._constant)
            for width in candidates("width", self.width, typical * self._width_factors)
        ]
        self.basis_ = self._select(bases, top, bottom, rng)
        self.width_ = float(self.basis_.width)
        self.coef_ = self._solve(numerator, denominator)

    def _place_centres(
        self, numerator: Floats, denominator: Floats, rng: np.random.Generator
    ) -> Floats:
        if np.ndim(self.centres) == 0:
            check_number("centres", self.centres, 1, MAX_CENTRES, whole=True)
            return self._draw_centres(numerator, denominator, rng).copy()
        centres = self.encoding_.encode("centres", self.centres)
        check_limit(type(self).__name__, len(centres), MAX_CENTRES, "centres")
        return centres

    def _draw_centres(
        self, numerator: Floats, denominator: Floats, rng: np.random.Generator
    ) -> Floats:
        """A ratio is large only where the numerator has rows."""
        return subsample(numerator, self.centres, rng)

    def _ratio(self, rows: Floats) -> Floats:
        return self._link(self.basis_(rows) @ self.coef_)

    def _link(self, scores: Floats) -> Floats:
        return np.maximum(scores, 0)

    def _select(
        self, bases: list[GaussianBasis], top: Floats, bottom: Floats, rng: np.random.Generator
    ) -> GaussianBasis:
        """Return the best basis, and keep any other setting that `_solve` needs."""
        raise NotImplementedError

    def _solve(self, numerator: Floats, denominator: Floats) -> Floats:
        raise NotImplementedError
