"""Ratio matching under any Bregman divergence (Sugiyama, Suzuki and Kanamori, 2010)."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_choice, check_number
from stream_dre.ratio.log_model import LogModel
from stream_dre.ratio.solvers import Loss

STEP = 1e-3  # of the differences that stand in for the generator's higher derivatives


class Bregman(NamedTuple):
    """A strictly convex function of a positive ratio, and its derivative. Both take arrays."""

    function: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]

    @classmethod
    def power(cls, exponent: float) -> "Bregman":
        """Basu's family. It tends to "kl" at 0, is "squared" at 1, and grows more robust."""
        check_number("exponent", exponent, 1e-3, 4)
        return cls(*(functools.partial(f, exponent) for f in (_power, _power_derivative)))


def _power(exponent: float, t: Floats) -> Floats:
    return (t ** (1 + exponent) / (1 + exponent) - t) / exponent


def _power_derivative(exponent: float, t: Floats) -> Floats:
    return (t**exponent - 1) / exponent


NAMED = {
    "squared": Bregman.power(1),
    "kl": Bregman(lambda t: t * np.log(t) - t, np.log),
    "logistic": Bregman(
        lambda t: t * np.log(t) - (1 + t) * np.log1p(t), lambda t: -np.log1p(1 / t)
    ),
}


class BregmanRatio(LogModel):
    """Minimises mean_de [f'(r) r - f(r)] - mean_nu f'(r), for the generator f that you choose.

    `divergence` is "kl", "squared", "logistic" or a `Bregman`. The other settings are as for
    `ULSIF`. The ratio is a sum of kernels, bent to stay positive and to level off at the number
    of denominator rows. That is the most they can attest, and it gives every loss a minimum.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(0, 0.5, 1000), rng.normal(0, 1, 1000)
    >>> model = BregmanRatio(Bregman.power(0.5)).fit(numerator=new, denominator=old)
    >>> model.ratio([0.0, 2.0]).round()
    array([2., 0.])
    """

    def __init__(
        self,
        divergence: str | Bregman = "kl",
        *,
        centres: Any = 100,
        width: Any = None,
        ridge: Any = None,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.divergence = divergence
        self.centres = centres
        self.width = width
        self.ridge = ridge
        self.standardize = standardize
        self.random_state = random_state

    def _link(self, scores: Floats) -> Floats:
        ramp = np.exp(np.arcsinh(scores))
        return ramp / (1 + (ramp - 1) / self._ceiling)

    def _losses(self, numerator_rows: int, denominator_rows: int) -> tuple[Loss, Loss]:
        self._ceiling = denominator_rows
        function, derivative = _checked(self.divergence)

        def differentiate(loss: Callable[[Floats], Floats], scores: Floats) -> Any:
            below, at, above = (loss(self._link(scores + step)) for step in (-STEP, 0, STEP))
            return at, (above - below) / (2 * STEP), (above - 2 * at + below) / STEP**2

        return (
            functools.partial(differentiate, lambda r: -derivative(r)),
            functools.partial(differentiate, lambda r: derivative(r) * r - function(r)),
        )


def _checked(divergence: str | Bregman) -> Bregman:
    if not isinstance(divergence, Bregman):
        check_choice("divergence", divergence, NAMED)
        return NAMED[divergence]
    ratios = np.geomspace(0.1, 10, 201)
    slopes = divergence.derivative(ratios)
    if not (np.diff(slopes) > 0).all():
        raise ValueError("divergence must be strictly convex, but its derivative does not rise")
    secants = np.diff(divergence.function(ratios)) / np.diff(ratios)
    if not ((slopes[:-1] <= secants) & (secants <= slopes[1:])).all():
        raise ValueError("divergence.derivative is not the derivative of divergence.function")
    return divergence
