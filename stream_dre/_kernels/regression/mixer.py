"""Weighs the experts by the errors of the predictions that they made before each label came."""

from typing import Any

from stream_dre._kernels.jit import inner


@inner
def score(plan: Any, core: Any, forecast: Any, label: float, limit: float) -> None:
    count = plan.experts
    core.scored += 1
    rate = max(1 / core.scored, 0.01)
    core.error += (min(abs(forecast[count] - label), limit) ** 2 - core.error) * rate
    least = 1e300
    for e in range(count):
        core.errors[e] += (min(abs(forecast[e] - label), limit) ** 2 - core.errors[e]) * rate
        least = min(least, core.errors[e])
    if plan.mixes:
        for e in range(count):
            core.weights[e] = ((least + 1e-300) / (core.errors[e] + 1e-300)) ** 4
