"""Unconstrained least-squares importance fitting (Kanamori, Hido and Sugiyama, 2009)."""

from typing import Any

import numpy as np

from stream_dre._stream import Floats, check_number
from stream_dre.ratio.basis import Design, GaussianBasis
from stream_dre.ratio.inputs import candidates
from stream_dre.ratio.kernel_model import KernelModel
from stream_dre.ratio.selection import RIDGES, left_out, unseen_mass
from stream_dre.ratio.solvers import RidgePath, solve_ridge


class ULSIF(KernelModel):
    """The ratio with the least squared error, in closed form, tuned by analytic leave-one-out.

    `mixing` above 0 gives the relative ratio p_nu / (mixing p_nu + (1 - mixing) p_de), which
    never exceeds 1 / mixing. `centres` is a count or the centres themselves. `width` and `ridge`
    are a value or a list to choose from; by default both are chosen from the data. Negative
    ratios are raised to 0; `clip_coefficients` raises negative coefficients instead.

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
        near, far = bases[0].distances(top), bases[0].distances(bottom)
        losses, risks = np.stack(
            [self._leave_one_out(basis.at(near), basis.at(far), ridges) for basis in bases], axis=1
        )
        best, column = np.unravel_index(risks.argmin(), risks.shape)
        self.ridge_ = float(ridges[column])
        self.leave_one_out_loss_ = float(losses[best, column])
        return bases[best]

    def _leave_one_out(self, top: Floats, bottom: Floats, ridges: Floats) -> Floats:
        """For each ridge, the leave-one-out loss, and that loss raised for what it cannot see."""
        mixing = self.mixing
        mean, matrix = self._moments(Design(top), Design(bottom))
        path = RidgePath.of(matrix, ridges)
        coefficients = path.solve(mean)
        top_ratios, noise = self._left_out(top, path, coefficients, mixing, 1)
        bottom_ratios, _ = self._left_out(bottom, path, coefficients, 1 - mixing, 0)
        loss = (mixing * top_ratios**2 / 2 - top_ratios).mean(axis=0)
        loss += (1 - mixing) * np.mean(bottom_ratios**2, axis=0) / 2
        # The least of many noisy losses flatters flexible models, so they pay for their variance.
        unseen = unseen_mass((1 - mixing) * (top_ratios - 1) ** 2, len(bottom))
        return np.stack([loss, loss + 3 * noise + unseen])

    def _left_out(
        self, features: Floats, path: RidgePath, coefficients: Floats, share: float, pull: float
    ) -> tuple[Floats, Floats]:
        """Left-out ratios and mean leverages of rows whose loss is share r² / 2 - pull r."""
        scores = features @ coefficients
        leverages = path.leverages(features) / len(features)
        ratios = left_out(scores, share * scores - pull, share, leverages)
        if self.clip_coefficients:
            rotated = features @ path.axes / len(features)
            for column, slopes in enumerate((share * ratios - pull).T):
                moves = (rotated * path.gains[:, column] * slopes[:, None]) @ path.axes.T
                clipped = np.maximum(coefficients[:, column] + moves, 0)
                ratios[:, column] = np.einsum("ij,ij->i", features, clipped)
        return np.maximum(ratios, 0), leverages.mean(axis=0)

    def _moments(self, top: Design, bottom: Design) -> tuple[Floats, Floats]:
        matrix = bottom.moments()[1]
        if not self.mixing:
            return top.mean(), matrix
        mean, square = top.moments()
        return mean, self.mixing * square + (1 - self.mixing) * matrix

    def _solve(self, numerator: Floats, denominator: Floats) -> Floats:
        top, bottom = Design(numerator, self.basis_), Design(denominator, self.basis_)
        mean, matrix = self._moments(top, bottom)
        coefficients = solve_ridge(matrix, mean, self.ridge_)
        return np.maximum(coefficients, 0) if self.clip_coefficients else coefficients
