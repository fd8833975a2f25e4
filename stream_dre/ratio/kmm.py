"""Kernel mean matching (Huang, Smola, Gretton, Borgwardt and Schölkopf, 2006)."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from stream_dre._numerics.records import Floats
from stream_dre._stream import check_number
from stream_dre.ratio.basis import (
    CHUNK_CELLS,
    WIDTH_FACTORS,
    chunks,
    gaussian,
    median_distance,
    squared_distances,
    subsample,
)
from stream_dre.ratio.estimator import RatioEstimator
from stream_dre.ratio.inputs import candidates, check_limit
from stream_dre.ratio.least_squares import RidgePath
from stream_dre.ratio.selection import RIDGES, folds, unseen_mass

MAX_NUMERATOR_ROWS = 100_000
MAX_DENOMINATOR_ROWS = 5000
SELECTION_ROWS = 1000, 400  # of each sample: selection is cubic in the denominator's
MOST_STEPS = 5000
TOLERANCE = 1e-5  # of a weight


class KMM(RatioEstimator):
    """Weights for the denominator's rows that give them the numerator's mean in kernel space.

    `weights_` solves the quadratic programme: each lies from 0 to `bound`, their mean is 1, and
    `ridge` draws them towards 1. Its optimality conditions extend them to new rows, which gives
    `ratio` and lets the width and ridge be cross-validated. It takes at most 5,000 denominator
    and 100,000 numerator rows.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(0.5, 0.5, 500), rng.normal(0, 1, 500)
    >>> weights = KMM().fit(numerator=new, denominator=old).weights_
    >>> round(float(np.average(old, weights=weights)), 1)
    0.5
    """

    def __init__(
        self,
        *,
        width: Any = None,
        ridge: Any = None,
        bound: float = 1000.0,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.width = width
        self.ridge = ridge
        self.bound = bound
        self.standardize = standardize
        self.random_state = random_state

    def _fit(self, numerator: Floats, denominator: Floats, rng: np.random.Generator) -> None:
        check_number("bound", self.bound, 1)
        check_limit("KMM", len(numerator), MAX_NUMERATOR_ROWS, "numerator rows")
        check_limit("KMM", len(denominator), MAX_DENOMINATOR_ROWS, "denominator rows")
        self._top, self._bottom = self.scaling_(numerator), self.scaling_(denominator)
        top, bottom = map(subsample, (self._top, self._bottom), SELECTION_ROWS, (rng, rng))
        self._select(top, bottom, rng)
        gram = gaussian(squared_distances(self._bottom, self._bottom), self.width_)
        gram /= len(gram)
        target = self._embed(self._bottom, self._top, np.ones(len(numerator)))
        self.weights_ = _match(gram, target, self.ridge_, self.bound)
        self._level = _level(1 + (target - gram @ self.weights_) / self.ridge_, self.bound)

    def _embed(self, rows: Floats, sample: Floats, weights: Floats) -> Floats:
        """The sample's weighted mean in kernel space, evaluated at the rows."""
        parts = chunks(rows, 1 + CHUNK_CELLS // len(sample))
        sums = [gaussian(squared_distances(part, sample), self.width_) @ weights for part in parts]
        return np.concatenate(sums) / len(sample)

    def _ratio(self, rows: Floats) -> Floats:
        rows = self.scaling_(rows)
        gap = self._embed(rows, self._top, np.ones(len(self._top)))
        gap -= self._embed(rows, self._bottom, self.weights_)
        return np.clip(1 + gap / self.ridge_ - self._level, 0, self.bound)

    def _select(self, top: Floats, bottom: Floats, rng: np.random.Generator) -> None:
        """Cross-validate the programme without its constraints, which has a closed form."""
        rows = np.concatenate([top, bottom])
        widths = candidates("width", self.width, median_distance(rows) * WIDTH_FACTORS[1:-1])
        ridges = candidates("ridge", self.ridge, RIDGES[:-4])
        splits = list(folds(rng, len(top), len(bottom), count=4))
        distances, risks = squared_distances(rows, rows), []
        for width in widths:
            gram, ratios = gaussian(distances, width), np.empty((len(rows), len(ridges)))
            for top_held, bottom_held in splits:
                held = np.concatenate([top_held, bottom_held])
                kept = len(top) + np.flatnonzero(~bottom_held)
                mean = gram[:, kept] / len(kept)
                gap = gram[:, : len(top)] @ ~top_held / np.sum(~top_held) - mean.sum(axis=1)
                excess = RidgePath.of(mean[kept], ridges).solve(gap[kept])
                ratios[held] = 1 + (gap[held, None] - mean[held] @ excess) / ridges
            above, below = np.split(np.clip(ratios, 0, self.bound), [len(top)])
            loss = np.mean(below**2, axis=0) / 2 - above.mean(axis=0)
            risks.append(
                loss + above.std(axis=0) / np.sqrt(len(top)) + unseen_mass(above**2, len(bottom))
            )
        best, column = np.unravel_index(np.argmin(risks), np.shape(risks))
        self.width_, self.ridge_ = float(widths[best]), float(ridges[column])


def _level(values: Floats, bound: float) -> float:
    """What to take from each value so that, clipped to the bounds, their mean is 1."""

    def surplus(level: float) -> float:
        return np.clip(values - level, 0, bound).mean() - 1

    return brentq(surplus, values.min() - 2, values.max(), xtol=1e-14)


def _match(gram: Floats, target: Floats, ridge: float, bound: float) -> Floats:
    """Accelerated projected gradient descent, which converges at a rate set by the ridge."""
    steepest = gram.sum(axis=1).max() + ridge
    momentum = (1 - np.sqrt(ridge / steepest)) / (1 + np.sqrt(ridge / steepest))
    weights = ahead = np.ones(len(target))
    for _ in range(MOST_STEPS):
        moved = ahead - (gram @ ahead - target + ridge * (ahead - 1)) / steepest
        previous, weights = weights, np.clip(moved - _level(moved, bound), 0, bound)
        if np.abs(weights - ahead).max() * steepest < TOLERANCE * ridge:
            break
        ahead = weights + momentum * (weights - previous)
    return weights
