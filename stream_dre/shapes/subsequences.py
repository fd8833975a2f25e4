"""The density ratio of one stretch's subsequences over those of another.

As in `ShapeDetector`, it is read from nearest neighbours under correlation. The detector counts
the side on which they lie, which shows any difference at all. A page needs one that matters, so
here the ratio is read from how much further the other side's neighbour is.
"""

import numpy as np

from stream_dre._numerics.records import Floats, Integers
from stream_dre.shapes.kernels.matching import find_norms, match
from stream_dre.shapes.kernels.state import STRIDE, Settings

WIDTH = max(Settings().widths)
# Added to each distance, so that on a clean wave a difference too small to see does not count.
LEAST_DISTANCE = 0.03

_ELSEWHERE = np.zeros(0, np.int64)


class Subsequences:
    """All those of some readings at one scale, at which each value is a mean of 2 * `step` rows."""

    def __init__(self, readings: Floats, step: int) -> None:
        self._step, self.values, lag = step, readings - np.median(readings), 1
        while lag <= step:
            self.values, lag = (self.values[:-lag] + self.values[lag:]) / 2, 2 * lag
        self._inverse_norms = np.empty(max(len(self.values) - (WIDTH - 1) * step, 0))
        find_norms(self.values, WIDTH, step, self._inverse_norms)

    def __len__(self) -> int:
        return len(self._inverse_norms)

    def at(self, places: Integers) -> Floats:
        return self.values[places[:, None] + self._step * np.arange(WIDTH)]

    def nearest(self, queries: Floats, own: Integers = _ELSEWHERE) -> tuple[Floats, Integers]:
        """The distance to each query's neighbour among these, and the place of that."""
        distances, places = np.empty(len(queries)), np.empty(len(queries), np.int64)
        given = self.values, self._inverse_norms, self._step, np.empty((2, len(self)))
        match(queries, own, *given, distances, places)
        return distances, places


class Sample:
    """Some subsequences of a stretch, which end so many rows before it does."""

    def __init__(self, own: Subsequences, before_end: Integers) -> None:
        places = np.maximum(len(own) - 1 - before_end, 0)
        self._queries = own.at(places)
        self._own_distances = own.nearest(self._queries, places)[0]
        # The shape of a quiet part, as between two beats, is only that of its noise.
        sizes = self._queries.std(axis=1)
        self.weights = sizes / (sizes.sum() or 1.0)

    def log_ratios(self, other: Subsequences) -> Floats:
        """For each, how much further its neighbour in the other stretch is than that in its own.

        What happens only once has no near neighbour in either, and so does not count. Nor does
        noise in the other stretch, since that also parts its subsequences from each other.
        """
        if len(other) <= STRIDE:
            return np.full(len(self._queries), np.log1p(1 / LEAST_DISTANCE))
        distances, places = other.nearest(self._queries)
        theirs = other.nearest(other.at(places), places)[0]
        theirs[theirs >= 1] = 0.0  # it has no neighbour
        expected = np.maximum(self._own_distances, (self._own_distances + theirs) / 2)
        return np.log((distances + LEAST_DISTANCE) / (expected + LEAST_DISTANCE))
