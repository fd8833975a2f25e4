"""Seeded streams, and what a detector flags in them."""

import numpy as np
from scipy.signal import lfilter

from stream_dre import OutlierDetector


def noise(rows, width, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width))


def wandering(rows, width, seed=0):
    """AR(0.99) with unit steps: its values spread seven times as far as one step."""
    return lfilter([1], [1, -0.99], noise(rows, width, seed), axis=0)


def blamed(values, **settings):
    """The channels blamed, by flagged row."""
    outliers = OutlierDetector(**settings).update_many(values).outliers
    return {outlier.row: outlier.channels for outlier in outliers}


def between(rows, start, stop):
    return sum(start <= row < stop for row in rows)


def erratic(seed):
    """Stretches of noise, walks and flags at scales across the float range, with stray values."""
    rng = np.random.default_rng(seed)
    width, pieces = rng.choice([1, 2, 3, 20]), []
    strays = [np.nan, np.inf, -np.inf, 5e-324, -1e-320, 1.7e308, -9e99, 0.0]
    for _ in range(20):
        piece = rng.standard_normal((rng.integers(1, 400), width))
        piece = [piece, piece.cumsum(axis=0), piece > 1, 0 * piece + 1][rng.integers(4)]
        exponents = rng.integers(-323, rng.choice([0, 99, 305]), width) * (rng.random() < 0.7)
        is_stray = rng.random(piece.shape) < rng.random() ** 6
        pieces.append(np.where(is_stray, rng.choice(strays, piece.shape), piece * 10.0**exponents))
    return np.vstack(pieces)
