"""The naive baseline: estimate both densities, then divide."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import (
    CHUNK_CELLS,
    CLASS_DISTANCE,
    ROUNDING,
    chunks,
    gaussian,
    median_distance,
    squared_distances,
    subsample,
)
from stream_dre.ratio.estimator import RatioEstimator
from stream_dre.ratio.inputs import candidates, check_limit
from stream_dre.ratio.log_model import bounded_exp

MAX_ROWS = 100_000
SELECTION_ROWS, HELD_ROWS = 2000, 500
WIDTH_FACTORS = 2 ** np.arange(0, -6, -1 / 3)
STRAY_NATS = 20  # below the typical log density: as for a row six deviations out


class KernelDensityRatio(RatioEstimator):
    """The quotient of two Gaussian kernel density estimates, of at most 100,000 rows each.

    Each takes the width with the best leave-one-out likelihood: see `widths_`. Dividing magnifies
    their errors, so beyond a few columns the direct methods do better.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> new, old = rng.normal(0, 0.5, 1000), rng.normal(0, 1, 1000)
    >>> KernelDensityRatio().fit(numerator=new, denominator=old).ratio([0.0, 2.0]).round()
    array([2., 0.])
    """

    def __init__(
        self, *, width: Any = None, standardize: bool = True, random_state: Any = 0
    ) -> None:
        self.width = width
        self.standardize = standardize
        self.random_state = random_state

    def _fit(self, numerator: Floats, denominator: Floats, rng: np.random.Generator) -> None:
        longest = max(len(numerator), len(denominator))
        check_limit("KernelDensityRatio", longest, MAX_ROWS, "rows a sample")
        self._samples = self._scale(numerator), self._scale(denominator)
        # A column that never varies has no density, and would only multiply in the two widths.
        indicators = self.encoding_.indicators
        self._columns = int(np.sum(np.ptp(np.concatenate(self._samples), axis=0)[~indicators] > 0))
        widths = [self._choose_width(sample, rng) for sample in self._samples]
        # Likewise for categories and gaps, whose masses cancel only under a common width.
        self.widths_ = (max(widths),) * 2 if indicators.any() else tuple(widths)

    def _scale(self, rows: Floats) -> Floats:
        return self.scaling_(rows) * np.where(self.encoding_.indicators, CLASS_DISTANCE, 1)

    def _choose_width(self, sample: Floats, rng: np.random.Generator) -> float:
        if len(sample) > SELECTION_ROWS and self.width is None:
            # The best width shrinks as rows are added, at the rate of Scott's rule.
            shrink = (SELECTION_ROWS / len(sample)) ** (1 / (self._columns + 4))
            return shrink * self._choose_width(subsample(sample, SELECTION_ROWS, rng), rng)
        default = median_distance(sample[:, ~self.encoding_.indicators]) * WIDTH_FACTORS
        widths = candidates("width", self.width, default)
        held = subsample(
            np.arange(len(sample)), min(HELD_ROWS, 4 * CHUNK_CELLS // len(sample)), rng
        )
        distances = squared_distances(sample[held], sample)
        distances[np.arange(len(held)), held] = np.inf
        if self.encoding_.indicators.any():
            # Filled gaps are copies of one another, and would shrink the width to nothing.
            distances[distances < ROUNDING * CLASS_DISTANCE**3] = CLASS_DISTANCE**2
        logs = np.array([_log_density(distances, width, self._columns) for width in widths])
        # A stray row has no likelihood under any sensible width, and must not set it.
        logs = np.maximum(logs, np.median(logs[0]) - STRAY_NATS - 2 * self._columns)
        return float(widths[logs.mean(axis=1).argmax()])

    def _ratio(self, rows: Floats) -> Floats:
        logs = []
        for sample, width in zip(self._samples, self.widths_, strict=True):
            parts = chunks(self._scale(rows), 1 + CHUNK_CELLS // len(sample))
            distances = (squared_distances(part, sample) for part in parts)
            logs.append(np.concatenate([_log_density(d, width, self._columns) for d in distances]))
        return bounded_exp(logs[0] - logs[1])


def _log_density(distances: Floats, width: float, columns: int) -> Floats:
    nearest = distances.min(axis=1)
    rest = np.log(gaussian(distances - nearest[:, None], width).mean(axis=1))
    return rest - nearest / (2 * width**2) - columns * np.log(width)
