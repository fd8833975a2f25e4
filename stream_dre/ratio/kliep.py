"""The Kullback-Leibler importance estimation procedure (Sugiyama and others, 2007)."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import Design, GaussianBasis
from stream_dre.ratio.kernel_model import KernelModel
from stream_dre.ratio.selection import Mask, folds, likelihood_risk
from stream_dre.ratio.solvers import maximise_likelihood

# A long sample starts from the fit to this many of its rows, which saves most passes over it.
START_ROWS = 10_000


class KLIEP(KernelModel):
    """The most likely ratio that is a non-negative sum of kernels and a constant.

    Its mean over the denominator is 1. The width is chosen by likelihood cross-validation.
    `centres` and `width` are as for `ULSIF`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(0, 0.5, 500), rng.normal(0, 1, 500)
    >>> model = KLIEP().fit(numerator=new, denominator=old)
    >>> model.ratio([0.0, 2.0]).round(), round(float(model.ratio(old).mean()), 6)
    (array([2., 0.]), 1.0)
    """

    def __init__(
        self,
        *,
        centres: Any = 100,
        width: Any = None,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.centres = centres
        self.width = width
        self.standardize = standardize
        self.random_state = random_state

    def _select(
        self, bases: list[GaussianBasis], top: Floats, bottom: Floats, rng: np.random.Generator
    ) -> GaussianBasis:
        if len(bases) == 1:
            return bases[0]
        splits = list(folds(rng, len(top), len(bottom)))
        near, far = bases[0].distances(top), bases[0].distances(bottom)
        return min(bases, key=lambda basis: _risk(basis.at(near), basis.at(far), splits))

    def _solve(self, numerator: Floats, denominator: Floats) -> Floats:
        masses = Design(denominator, self.basis_).mean()
        start = None
        if len(numerator) > 4 * START_ROWS:
            start = self._solve(numerator[:: len(numerator) // START_ROWS], denominator)
        top = Design(numerator, self.basis_)
        return maximise_likelihood(top, masses, 1 / len(denominator), start)


def _risk(top: Floats, bottom: Floats, splits: list[list[Mask]]) -> float:
    top_ratios, bottom_ratios, fit = np.empty(len(top)), np.empty(len(bottom)), None
    for top_held, bottom_held in splits:
        kept = bottom[~bottom_held]
        fit = maximise_likelihood(Design(top[~top_held]), kept.mean(axis=0), 1 / len(kept), fit)
        top_ratios[top_held] = top[top_held] @ fit
        bottom_ratios[bottom_held] = bottom[bottom_held] @ fit
    return likelihood_risk(top_ratios, bottom_ratios)
