"""Unconstrained least-squares importance fitting (Kanamori, Hido and Sugiyama, 2009)."""

from itertools import chain
from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.basis import Design, GaussianBasis
from stream_dre.ratio.inputs import candidates
from stream_dre.ratio.kernel_model import KernelModel
from stream_dre.ratio.least_squares import Fit, leave_one_out, moments, solve_ridge
from stream_dre.ratio.selection import RIDGES, unseen_mass

# The least of many noisy losses flatters flexible models, so they pay this many times their
# variance. Checked by benchmarks/ratio_accuracy.py.
VARIANCE_CHARGE = 3.0


class ULSIF(KernelModel):
    """The ratio with the least squared error, in closed form, tuned by analytic leave-one-out.

    After `fit` it has `centres_`, `width_`, `ridge_` and `coef_`.

    Parameters
    ----------
    mixing
        Above 0, it gives the relative ratio p_nu / (mixing p_nu + (1 - mixing) p_de), which never
        exceeds 1 / mixing.
    centres
        How many kernels, up to 2,000; or the centres themselves, in the data's units.
    width
        The kernels' width, or a list to choose from. By default it is chosen from the data.
    ridge
        The penalty on the coefficients, given or chosen likewise.
    standardize
        Scale each column to unit spread, ignoring spikes. `width` is in those units.
    clip_coefficients
        Raise negative coefficients to 0, and not only negative ratios.
    random_state
        Seeds the draws of centres and rows, so that a fit is repeatable.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(0, 0.5, 1000), rng.normal(0, 1, 1000)
    >>> ULSIF().fit(numerator=new, denominator=old).ratio([0.0, 2.0]).round()
    array([2., 0.])
    """

    _constant = False

    def __init__(
        self,
        *,
        mixing: float = 0.0,
        centres: Any = 100,
        width: Any = None,
        ridge: Any = None,
        standardize: bool = True,
        clip_coefficients: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.mixing = mixing
        self.centres = centres
        self.width = width
        self.ridge = ridge
        self.standardize = standardize
        self.clip_coefficients = clip_coefficients
        self.random_state = random_state

    def _select(
        self, bases: list[GaussianBasis], top: Floats, bottom: Floats, rng: np.random.Generator
    ) -> GaussianBasis:
        check_number("mixing", self.mixing, 0, 0.999)
        ridges = candidates("ridge", self.ridge, RIDGES)
        shares, pulls = self._terms(len(top), len(bottom))
        distances, trials = bases[0].distances(np.concatenate([top, bottom])), []
        for basis in bases:
            features = basis.at(distances)
            for fit in leave_one_out(features, shares, pulls, ridges):
                ratios = self._left_out(fit, features, shares, pulls)
                loss = float(shares @ ratios**2 / 2 - pulls @ ratios)
                slopes = (1 - self.mixing) * (ratios[: len(top)] - 1) ** 2
                charge = VARIANCE_CHARGE * pulls**2 @ fit.leverages + unseen_mass(
                    slopes, len(bottom)
                )
                trials.append((loss + charge, loss, fit.ridge, basis))
        _, self.leave_one_out_loss_, self.ridge_, best = min(trials, key=lambda trial: trial[0])
        return best

    def _terms(self, *lengths: int) -> tuple[Floats, Floats]:
        """The share and the pull of each row: the numerator's, then the denominator's."""
        shares = np.array([self.mixing, 1 - self.mixing]) / lengths
        return np.repeat(shares, lengths), np.repeat([1 / lengths[0], 0.0], lengths)

    def _left_out(self, fit: Fit, features: Floats, shares: Floats, pulls: Floats) -> Floats:
        ratios = fit.left_out[:, 0]
        if self.clip_coefficients:
            moves = (shares * ratios - pulls)[:, None] * features @ (fit.root @ fit.root.T)
            ratios = np.einsum("ij,ij->i", features, np.maximum(fit.coefficients.T + moves, 0))
        return np.maximum(ratios, 0)

    def _solve(self, numerator: Floats, denominator: Floats) -> Floats:
        features = chain(Design(numerator, self.basis_), Design(denominator, self.basis_))
        matrix, vector = moments(features, *self._terms(len(numerator), len(denominator)))
        coefficients = solve_ridge(matrix, vector, self.ridge_)
        return np.maximum(coefficients, 0) if self.clip_coefficients else coefficients
