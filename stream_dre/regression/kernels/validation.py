"""Importance-weighted cross-validation on the history.

Folds are runs of consecutive rows, because neighbours in a stream share their noise and would
give a random fold's answers away. They are cut so that each holds a like share of the importance.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inner
from stream_dre._numerics.simd import LANES, lane_sum, load, splat
from stream_dre.regression.kernels.factor import solve
from stream_dre.regression.kernels.state import FEATURES, FOLDS, IMPORTANCE, TRUST
from stream_dre.regression.kernels.table import finish_fit, gram


@inner
def cut_folds(plan: Any, core: Any, table: Any, stop: int, cuts: Any) -> None:
    fold, passed = 1, 0.0
    cuts[0] = plan.start
    for k in range(1, FOLDS + 1):
        cuts[k] = stop
    for i in range(plan.start, stop, LANES):
        block = lane_sum(load(table[IMPORTANCE], i))
        while fold < FOLDS and passed + block / 2 > fold * core.effective_size / FOLDS:
            cuts[fold] = i
            fold += 1
        passed += block


@inner
def fit_and_validate(
    plan: Any, core: Any, table: Any, weights: Any, work: Any, factor: Any
) -> float:
    """Fit `factor` to the weighted history, and return its error in the table's units.

    The held-out errors carry the full ratio, whatever the weights of the fit.
    """
    size, cuts, coefficients = plan.size, work.cuts, work.vectors[0]
    for k in range(FOLDS):
        gram(table[FEATURES:], size, size, weights, cuts[k], cuts[k + 1], work.grams[k])
    squares = mass = splat(0.0)
    for held in range(FOLDS + 1):  # the last round holds nothing out
        for a in range(size):
            for b in range(a, size + 1):
                factor[a, b] = 0.0
                for k in range(FOLDS):
                    factor[a, b] += work.grams[k, a, b] if k != held else 0.0
        finish_fit(factor, size, core.ridges[:])
        if held < FOLDS:
            solve(factor, size, coefficients)
            for i in range(cuts[held], cuts[held + 1], LANES):
                residual = load(table[FEATURES + size], i)
                for j in range(size):
                    residual -= load(table[FEATURES + j], i) * coefficients[j]
                weight = load(table[IMPORTANCE], i) * load(table[TRUST], i)
                squares, mass = squares + weight * residual * residual, mass + weight
    return lane_sum(squares) / lane_sum(mass) if core.stored > 2 * LANES else math.nan
