"""The search for the subspace with the largest Pearson divergence (Sugiyama and others, 2010)."""

from collections.abc import Iterator

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import gaussian, point_gradients, squared_distances, subsample
from stream_dre.ratio.least_squares import solve_ridge
from stream_dre.ratio.rotations import climb, extensions
from stream_dre.ratio.ulsif import ULSIF

WIDTHS = [2.0, 1.0, 0.5, 0.25]  # of whitened rows
RIDGES = [1e-1, 1e-2, 1e-3, 1e-4]
START = 0.7, 1e-2  # a width and a ridge from the middle of those
CENTRES = 25  # from each sample: enough for the one to three dimensions of a usual subspace
MOMENT_REACH = 5.0  # in spreads: third and fourth moments need tighter bounds than a variance
# One column's basis: bumps over 99% of a Gaussian, which overlap their neighbours.
BUMP_CENTRES, BUMP_WIDTH = np.linspace(-2.5, 2.5, 11), 0.4
LEAST_MASS = 0.01  # of a bump, so that one row in an empty one is no evidence


class ProjectedDivergence:
    """The relative Pearson divergence of two whitened samples, as a function of a frame.

    The ratio is taken to their even mixture. The best subspace is the same as for the plain
    ratio, and the search cannot run off to wherever the denominator happens to have no rows.
    """

    def __init__(self, top: Floats, bottom: Floats, rng: np.random.Generator) -> None:
        self.top, self.bottom = top, bottom
        self.rows = np.concatenate([top, bottom])
        self.centres = np.concatenate([subsample(rows, CENTRES, rng) for rows in (top, bottom)])
        lengths = [len(top), len(bottom)]
        self.weights = np.repeat(0.5 / np.array(lengths), lengths)
        self.targets = np.repeat([2.0, 0.0], lengths)
        self.width, self.ridge = START

    def __call__(self, frame: Floats) -> tuple[float, Floats]:
        points, centres = self.rows @ frame.T, self.centres @ frame.T
        features = gaussian(squared_distances(points, centres), self.width)
        weighted = features * self.weights[:, None]
        mean = self.targets @ weighted
        coefficients = solve_ridge(weighted.T @ features, mean, self.ridge)
        weighted *= (self.targets - features @ coefficients)[:, None]
        weighted *= coefficients
        by_points, by_centres = point_gradients(weighted, points, centres, self.width)
        gradient = by_points.T @ self.rows + by_centres.T @ self.centres
        return float(mean @ coefficients - 1) / 2, gradient

    def tune(self, frame: Floats) -> ULSIF:
        """Choose the width and ridge for this frame, and return the ratio fitted within it."""
        centres = self.centres @ frame.T
        model = ULSIF(mixing=0.5, centres=centres, width=WIDTHS, ridge=RIDGES, standardize=False)
        model.fit(self.top @ frame.T, self.bottom @ frame.T)
        self.width, self.ridge = model.width_, model.ridge_
        return model

    def refine(self, frame: Floats, way: str) -> Floats:
        for _ in range(2):
            settings = self.width, self.ridge
            frame = climb(self, frame, way)
            self.tune(frame)
            if settings == (self.width, self.ridge):
                break
        return frame

    def frames(self, way: str) -> Iterator[Floats]:
        """The best frame found of one dimension, of two, and so on."""
        guesses = self._guesses()
        frame = np.empty((0, self.rows.shape[1]))
        while len(frame) < self.rows.shape[1]:
            self.width, self.ridge = START
            frame = self.refine(max(extensions(frame, guesses), key=lambda s: self(s)[0]), way)
            yield frame

    def _guesses(self) -> list[Floats]:
        """Ranked axes along which the samples differ in mean, variance, tails or one column."""
        rows = self.rows.clip(-MOMENT_REACH, MOMENT_REACH)
        rows -= rows.mean(axis=0)
        contrast = self.weights * (self.targets - 1)
        guesses = [(contrast @ rows)[None]]
        lengths = np.sum(rows**2, axis=1)
        for emphasis in (1, lengths - lengths.mean()):
            values, axes = np.linalg.eigh(rows.T * (contrast * emphasis) @ rows)
            guesses.append(axes.T[np.argsort(-np.abs(values))])
        return [*guesses, np.eye(rows.shape[1])[np.argsort(-column_gaps(self.top, self.bottom))]]


def column_gaps(first: Floats, second: Floats) -> Floats:
    """For each scaled column, the squared distance between the samples' means in a small basis."""
    gaps = np.zeros(first.shape[1])
    for centre in BUMP_CENTRES:
        one, other = (
            gaussian((rows - centre) ** 2, BUMP_WIDTH).mean(axis=0) for rows in (first, second)
        )
        gaps += (one - other) ** 2 / (one + other + LEAST_MASS)
    return gaps
