"""The base of the estimators that minimise a smooth loss of a sum of kernels."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import WIDTH_FACTORS, Design, GaussianBasis, subsample
from stream_dre.ratio.inputs import candidates
from stream_dre.ratio.kernel_model import KernelModel
from stream_dre.ratio.least_squares import left_out
from stream_dre.ratio.selection import RIDGES, unseen_mass
from stream_dre.ratio.solvers import Loss, minimise_loss

LARGEST_LOG = 50.0  # no sample attests such a ratio, and its square is still finite


def bounded_exp(scores: Floats) -> Floats:
    return np.exp(np.clip(scores, -LARGEST_LOG, LARGEST_LOG))


class LogModel(KernelModel):
    """By default the sum is the log ratio. One Newton step a row stands in for leave-one-out."""

    _width_factors = WIDTH_FACTORS[[0, 1, 2, 4, 6, 7]]

    def __init__(
        self,
        *,
        centres: Any = 100,
        width: Any = None,
        ridge: Any = None,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.centres = centres
        self.width = width
        self.ridge = ridge
        self.standardize = standardize
        self.random_state = random_state

    def _losses(self, numerator_rows: int, denominator_rows: int) -> tuple[Loss, Loss]:
        """The loss of a numerator row, and of a denominator row."""
        raise NotImplementedError

    def _link(self, scores: Floats) -> Floats:
        return bounded_exp(scores)

    def _draw_centres(
        self, numerator: Floats, denominator: Floats, rng: np.random.Generator
    ) -> Floats:
        """A log ratio is also far from 0 where only the denominator has rows."""
        half = self.centres // 2
        drawn = subsample(numerator, self.centres - half, rng), subsample(denominator, half, rng)
        return np.concatenate(drawn)

    def _select(
        self, bases: list[GaussianBasis], top: Floats, bottom: Floats, rng: np.random.Generator
    ) -> GaussianBasis:
        ridges = candidates("ridge", self.ridge, RIDGES[2::2])
        losses = self._losses(len(top), len(bottom))
        best, least = bases[0], np.inf
        for basis in bases:
            features = basis(top), basis(bottom)
            samples = list(zip(map(Design, features), losses, strict=True))
            coefficients, risks = np.zeros(len(basis.centres) + 1), []
            for ridge in ridges:
                coefficients, hessian = minimise_loss(samples, ridge, coefficients)
                risks.append(_risk(features, losses, coefficients, hessian))
                if risks[-1] < least:
                    best, least = basis, risks[-1]
                    self.ridge_, self.coef_ = float(ridge), coefficients
                if len(risks) > 2 and risks[-1] > risks[-2] > risks[-3]:
                    break
        return best

    def _solve(self, numerator: Floats, denominator: Floats) -> Floats:
        designs = Design(numerator, self.basis_), Design(denominator, self.basis_)
        samples = list(zip(designs, self._losses(len(numerator), len(denominator)), strict=True))
        return minimise_loss(samples, self.ridge_, self.coef_)[0]


def _risk(
    samples: tuple[Floats, Floats], losses: tuple[Loss, Loss], coefficients: Floats, hessian: Floats
) -> float:
    inverse = np.linalg.inv(hessian)
    risk = unseen_mass(losses[1](samples[0] @ coefficients)[1], len(samples[1]))
    for features, loss in zip(samples, losses, strict=True):
        scores = features @ coefficients
        fitted, slopes, curvatures = loss(scores)
        leverages = np.einsum("ij,ij->i", features @ inverse, features) / len(features)
        held_out = loss(left_out(scores, slopes, np.maximum(curvatures, 0), leverages))[0].mean()
        # The least of many noisy losses flatters flexible models: they pay their optimism again.
        risk += held_out + (held_out - fitted.mean()) / 2
    return float(risk)
