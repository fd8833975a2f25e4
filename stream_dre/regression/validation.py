"""Importance-weighted cross-validation on the history.

Folds are runs of consecutive rows, because neighbours in a stream share their noise and would
give a random fold's answers away. They are cut so that each holds a like share of the importance.
"""

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.least_squares import ROUNDING

if TYPE_CHECKING:
    from stream_dre.regression.learner import Learner

FOLDS = 4
LEAST_ROWS = 32
VALIDATE_EVERY = 256  # rows, unless the effective sample size has changed by this factor:
CHANGED = 1.5


def choose_flattening(learner: "Learner") -> None:
    """Refit with the flattening whose held-out errors, weighted by the full ratio, are least."""
    weighting, rows = learner.model["weighting"], int(learner.counts["observed"])
    change = weighting["effective_size"] / weighting["validated_size"]
    is_recent = rows - weighting["validated_at"] < VALIDATE_EVERY and 1 / CHANGED < change < CHANGED
    if is_recent or learner.counts["learnt"] <= LEAST_ROWS or not weighting["effective_size"]:
        return
    table = learner.table[:, learner.labelled]
    ratio, trust = table[layout.IMPORTANCE], table[layout.TRUST]
    columns = table[layout.TARGET :]  # the target, and then the features
    powers = learner.design.flattenings
    weights = np.array([ratio**power * trust for power in powers])
    weights *= (weights.sum(axis=1) / np.einsum("ij,ij->i", weights, weights))[:, None]
    shares = np.cumsum(ratio, dtype=float)
    cuts = [0, *np.searchsorted(shares, shares[-1] * np.arange(1, FOLDS) / FOLDS), len(ratio)]
    folds = list(itertools.starmap(slice, itertools.pairwise(cuts)))

    parts = np.array([columns[:, f] * weights[:, None, f] @ columns[:, f].T for f in folds], float)
    whole = parts.sum(axis=0)
    grams = np.concatenate([whole - parts, whole[None]])  # the last holds nothing out
    slopes = np.arange(2, len(columns))
    grams[..., slopes, slopes] = grams[..., slopes, slopes] * (1 + ROUNDING) + weighting["ridge"]
    grams[..., 1, 1] += 1e-12
    fits = np.linalg.solve(grams[..., 1:, 1:], grams[..., 1:, :1])[..., 0]
    held_out = np.hstack([fit @ columns[1:, f] for fit, f in zip(fits, folds, strict=False)])
    errors = (held_out - columns[0]) ** 2 @ (ratio * trust) / (ratio @ trust)
    best = int(np.argmin(np.nan_to_num(errors, nan=math.inf)))
    weighting["flattening"], weighting["validated_error"] = powers[best], errors[best]
    weighting["validated_size"], weighting["validated_at"] = weighting["effective_size"], rows
    weighting["coefficients"][: len(columns) - 1] = fits[-1, best]
    learner.work["is_fresh"] = False
