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
