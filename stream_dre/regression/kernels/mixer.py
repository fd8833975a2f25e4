"""Mixes the experts by the errors of the predictions that they made before each label came.

The weights are those, non-negative and summing to one, that would have given the least squared
error in the long run. Late labels are slow to show that the relation has broken, so there is a
short cut: if the quickest line is usually as good as the mixture, and the mixture's errors leap,
that line starts afresh and takes over until they settle.

A forecast holds each expert's prediction, then the model's, then the plain mixture's.
"""

from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre.regression.kernels.state import LINES, LOCAL_RECENT, MAX_LINES

LONG_RUN, LATELY = 2000, 100  # labels
SPREADING = 0.03  # shares the weight among experts that are alike
HANDICAP = 0.05  # where lines do as well they get the weight, since only they extrapolate
LEAP = 8.0  # times the usual squared error
AS_GOOD = 1.35


@inline
def _follow(mean: float, value: float, count: int, memory: float) -> float:
    """A running mean that soon forgets the errors of a model's first days."""
    return mean + (value - mean) * max(4 / (count + 3), 1 / memory)


@inner
def _improve_weights(plan: Any, core: Any, slopes: Any) -> None:
    """Move weight from the expert that hurts most to the one that helps most."""
    count, products, weights = plan.experts, core.error_products, core.weights
    least = products[0, 0]
    for i in range(count):
        least = min(least, products[i, i])
    best = worst = -1
    for i in range(count):
        slope = SPREADING * products[i, i] * weights[i]
        if not LINES <= plan.candidate_of[i] < LINES + MAX_LINES:
            slope += HANDICAP * least
        for j in range(count):
            slope += products[i, j] * weights[j]
        slopes[i] = slope
        if best < 0 or slope < slopes[best]:
            best = i
        if weights[i] > 0 and (worst < 0 or slope > slopes[worst]):
            worst = i
    own = products[best, best] + products[worst, worst]
    curvature = (1 + SPREADING) * own - 2 * products[best, worst]
    if slopes[worst] > slopes[best] and curvature > 0:
        moved = min(weights[worst], (slopes[worst] - slopes[best]) / curvature)
        weights[best] += moved
        weights[worst] -= moved


@inner
def _watch_for_leap(core: Any, quick_error: float, mixed_error: float) -> None:
    usual = core.usual_errors
    core.leaping += ((mixed_error > LEAP * usual[0]) - core.leaping) / 4
    if not core.taken_over:
        for k in range(2):
            error = mixed_error if k else quick_error
            if core.scored > 50 and usual[k] > 0:
                error = min(error, 9 * usual[k])
            usual[k] = _follow(usual[k], error, core.scored, LONG_RUN)
    leaps = core.leaping > (0.1 if core.taken_over else 0.55)
    core.taken_over = leaps and core.scored > LATELY and usual[0] < AS_GOOD * usual[1]


@inner
def score(plan: Any, core: Any, forecast: Any, label: float, limit: float, work: Any) -> None:
    """Learn from a forecast's errors, which count up to `limit`."""
    count, misses = plan.experts, work.vectors[0]
    core.scored += 1
    for e in range(count + 2):
        misses[e] = min(max(forecast[e] - label, -limit), limit)
        core.errors[e] = _follow(core.errors[e], misses[e] ** 2, core.scored, LATELY)
    if not plan.mixes:
        return
    for i in range(count):
        if plan.candidate_of[i] == LOCAL_RECENT:
            core.bias = (core.bias - misses[i]) / 2
        products = core.error_products[i]
        for j in range(count):
            products[j] = _follow(products[j], misses[i] * misses[j], core.scored, LONG_RUN)
    for _ in range(3):
        _improve_weights(plan, core, work.vectors[1])
    _watch_for_leap(core, misses[0] ** 2, misses[count + 1] ** 2)


@inner
def mix(plan: Any, core: Any, forecast: Any) -> None:
    """Complete a forecast. Expert 0 speaks while there are no weights, and when it takes over."""
    mixed = forecast[0]
    for e in range(1, plan.experts):
        mixed += core.weights[e] * (forecast[e] - forecast[0])
    forecast[plan.experts] = forecast[0] if core.taken_over else mixed
    forecast[plan.experts + 1] = mixed
