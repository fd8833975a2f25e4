"""Which of the recent inputs stand for the present: those since their last abrupt move."""

import math
from typing import Any

from stream_dre._numerics.jit import inner
from stream_dre.regression.kernels.state import COORDINATES

ABRUPT = 5.0  # in standard errors
LEAST_SPREAD = 0.01  # a variance, in units of the history's


@inner
def is_surprising(plan: Any, core: Any, features: Any) -> bool:
    """Whether an input is far from those that the weights were made for."""
    for j in range(plan.coordinates):
        if (features[1 + j] - core.recent_mean[j]) ** 2 > 16 * core.recent_spread[j]:
            return True
    return False


@inner
def _rows_since_move(plan: Any, core: Any, table: Any, ordered: Any) -> int:
    """Split the window where one coordinate's mean differs most, if it differs beyond doubt."""
    count = min(core.observed, plan.window)
    best, strongest = count, ABRUPT**2
    for j in range(plan.coordinates):
        column = (core.observed - 1) % plan.window
        total = squares = 0.0
        for i in range(count):
            value = float(table[COORDINATES + j, column])
            total, squares = total + value, squares + value * value
            ordered[i] = total
            column = column - 1 if column else plan.window - 1
        mean, scatter = total / count, squares - total * total / count
        for n in range(1, count - 7):
            between = (ordered[n - 1] - n * mean) ** 2 * count / (n * (count - n))
            within = (scatter - between) / count + LEAST_SPREAD
            if between > strongest * within:
                best, strongest = n, between / within
    return best


@inner
def describe_present(plan: Any, core: Any, table: Any, shares: Any, metric: Any) -> int:
    """Give each recent input its share of the present, and return how many have one.

    `metric` makes kernels as wide as those inputs are, along the coordinates that moved most.
    """
    count = _rows_since_move(plan, core, table, shares)
    for i in range(plan.start):
        is_present = i < plan.window and (core.observed - 1 - i) % plan.window < count
        shares[i] = 1 / count if is_present else 0.0
    total = 1e-30
    for j in range(plan.coordinates):
        mean = square = 0.0
        for i in range(plan.start):
            value = float(table[COORDINATES + j, i])
            mean, square = mean + shares[i] * value, square + shares[i] * value * value
        spread = max(square - mean * mean, 0.0) + LEAST_SPREAD + 0.1 / count
        core.recent_mean[j], core.recent_spread[j] = mean, spread
        # Twice the Kullback-Leibler divergence between normal laws.
        moved = min(mean * mean + spread - 1 - math.log(spread), 4.0) + 0.1
        metric[j] = moved / spread if core.inverse_scale[j] else 0.0
        total += moved if core.inverse_scale[j] else 0.0
    for j in range(plan.coordinates):
        metric[j] /= 2 * total
    return count
