"""The mean squared error to expect on the recent inputs, and how far off that tends to be."""

import math

import numpy as np

from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.intervals import LEAST_SCORED, even_weight, run_length
from stream_dre.regression.learner import Learner

# Chosen on the first rows of the files of benchmarks.intervals.
LARGEST_SCORE = 2.0  # an error counts up to this many times its expected size
KNOWN_SHARE = 0.5  # of a recent input's own error, once its label has come


def estimate_error(learner: Learner) -> tuple[float, float, float]:
    """The estimate, and the range that holds the true figure at the confidence level.

    Each recent input had an expected size of error. Their squares are scaled by how the squared
    errors of the history, weighted by importance, compared with their own expected sizes.
    """
    unit = learner.model["target"]["scale"]
    validated = learner.model["weighting"]["validated_error"]
    order = learner.oldest_first(learner.labelled)
    order = order[np.isfinite(learner.table[layout.SCORE, order])]
    recent = learner.entries[learner.recent]
    recent = recent[recent["scale"] > 0]
    if len(order) < LEAST_SCORED or not len(recent) or not unit:
        return math.nan, math.nan, math.nan
    scores, weights = learner.table[layout.SCORE, order], learner.table[layout.IMPORTANCE, order]
    squares = np.minimum(scores, LARGEST_SCORE).astype(float) ** 2
    agreement = learner.model["calibration"]["agreement"]
    rows = weights.sum() / (weights @ weights + 1e-30)  # that a weight of 1 is worth
    weights = weights * rows + even_weight(agreement, len(order))
    expected = (recent["scale"] / unit) ** 2 * np.average(squares, weights=weights)
    if 0 < validated < math.inf:  # cross-validation knows the present fit, but is misled by bursts
        expected += (validated - expected) / run_length(agreement)
    surprises = np.nan_to_num((recent["error"] / unit) ** 2 - expected)
    estimate = float(np.mean(expected + KNOWN_SHARE * surprises))

    length = min(learner.design.window, len(order) // 2)
    sums = np.cumsum(scores.astype(float) ** 2)
    ratios = (sums[length:] - sums[:-length]) / length / (squares.mean() + 1e-30)
    tail = (1 - learner.design.confidence_level) / 2
    low, high = np.quantile(ratios, [tail, 1 - tail]).tolist()
    estimate *= float(unit) ** 2
    return estimate, estimate * min(low, 1.0), estimate * max(high, 1.0)
