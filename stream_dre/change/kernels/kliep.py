"""KLIEP with the log-linear model exp(coefficients . functions), normalised over the reference.

uLSIF's closed form screens the channels and windows, and KLIEP is solved for those that lead.
"""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import cholesky, cholesky_solve
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import (
    LANES,
    Vector,
    exp,
    first_lane_at,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    store,
)
from stream_dre.change.kernels.basis import (
    BASIS,
    FUNCTIONS,
    GRADE_PROBABILITY,
    GRADES,
    MARGINALS,
)
from stream_dre.change.kernels.excess import inflation, is_jumping
from stream_dre.change.kernels.limits import LENGTH, LIMITS, SHORT_WINDOW_MARGIN, kliep_curve
from stream_dre.change.kernels.state import Channel
from stream_dre.change.kernels.windows import function_scores, leading_function
from stream_dre.conditioning.kernels.forecast.state import Forecast

_CURVES = np.array([kliep_curve(function) for function in range(FUNCTIONS)])
_FUNCTIONS_BY_GRADE = np.ascontiguousarray(BASIS[:GRADES, :MARGINALS].T)
_PROBABILITY = GRADE_PROBABILITY.astype(np.float32)
_PENALTY = 1.0  # on half the squared coefficients, against the window's whole log-likelihood
_SHORTEST_JOINT_WINDOW = 8
_MOST_STEPS, _CLOSE_ENOUGH = 12, 0.02
NEWTON_SHAPE = (2, MARGINALS, MARGINALS)


@inline
def _divergence_over_square(function: int, mean: float) -> float:
    """The tabulated one-function solution, as a multiple of the squared mean."""
    means, ratios = _CURVES[function, 0], _CURVES[function, 1]
    low, high = 0, len(means) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if means[middle] < mean else (low, middle)
    part = min(max((mean - means[low]) / (means[high] - means[low] + 1e-30), 0.0), 1.0)
    return ratios[low] + part * (ratios[high] - ratios[low])


@inner
def single_score(channel: Channel, forecast: Forecast, now: Singles, levels: Floats) -> float:
    """KL divergence over its alarm level, for the function and window that lead this channel."""
    leading, function, lane = leading_function(channel, forecast, now)
    total, length = channel.windows.sums[function, lane], now[LENGTH, lane]
    deflated_square = leading / now[LIMITS + 2 * function + (total <= 0), lane]
    ratio = _divergence_over_square(function, total / length)
    return deflated_square * ratio / ((length + SHORT_WINDOW_MARGIN) * levels[function])


@inline
def joint_screen(channel: Channel, forecast: Forecast, now: Singles) -> Vector:
    total = splat(0.0)
    for function in range(MARGINALS):
        total += function_scores(channel, forecast, function, now)
    return total * (load(now, LENGTH * LANES) > _SHORTEST_JOINT_WINDOW - 1)


@inner
def joint_divergence(
    means: Floats, ridge: float, hessian: Floats, work: Floats, weights: Singles
) -> float:
    """Maximise KLIEP's objective over all marginal functions, by Newton's method."""
    coefficients, step, moments = work[0], work[1], work[2]
    for i in range(MARGINALS):
        coefficients[i] = step[i] = 0.0
    best = 0.0
    for _ in range(_MOST_STEPS):
        total = splat(0.0)
        for at in range(0, GRADES, LANES):
            exponent = splat(0.0)
            for i in range(MARGINALS):
                exponent += load(_FUNCTIONS_BY_GRADE, i * GRADES + at) * coefficients[i]
            weight = exp(exponent) * load(_PROBABILITY, at)
            store(weights, at, weight)
            total += weight
        normaliser = lane_sum(total)
        objective = -math.log(normaliser)
        for i in range(MARGINALS):
            objective += coefficients[i] * (means[i] - 0.5 * ridge * coefficients[i])
        if not objective >= best - 1e-6:
            for i in range(MARGINALS):
                step[i] *= 0.5
                coefficients[i] -= step[i]
            continue
        best = objective
        for i in range(MARGINALS):
            for j in range(-1, i + 1):
                total = splat(0.0)
                for at in range(0, GRADES, LANES):
                    term = load(weights, at) * load(_FUNCTIONS_BY_GRADE, i * GRADES + at)
                    total += term if j < 0 else term * load(_FUNCTIONS_BY_GRADE, j * GRADES + at)
                if j < 0:
                    moments[i] = lane_sum(total) / normaliser
                else:
                    covariance = lane_sum(total) / normaliser - moments[i] * moments[j]
                    hessian[i, j] = hessian[j, i] = covariance + ridge * (i == j)
        for i in range(MARGINALS):
            step[i] = moments[i] = means[i] - moments[i] - ridge * coefficients[i]
        cholesky(hessian, MARGINALS)
        cholesky_solve(hessian, MARGINALS, step)
        gain = 0.0
        for i in range(MARGINALS):
            coefficients[i] += step[i]
            gain += 0.5 * step[i] * moments[i]
        if gain < _CLOSE_ENOUGH * best + 1e-9:
            return best + gain
    return best


@inner
def joint_score(
    channel: Channel, forecast: Forecast, now: Singles, level: float, newton: Floats, spare: Singles
) -> float:
    """KL divergence over its alarm level, for all of a channel's marginal functions together."""
    screen = joint_screen(channel, forecast, now)
    lane = first_lane_at(screen, lane_max(screen))
    length, means = now[LENGTH, lane], newton[1, MARGINALS - 1]
    widest = splat(1.0)
    for function in range(MARGINALS):
        means[function] = channel.windows.sums[function, lane] / length
        widest = maximum(widest, inflation(channel.reference, function, splat(length)))
    divergence = joint_divergence(means, _PENALTY / length, newton[0], newton[1], spare)
    return length * divergence / ((1.0 if is_jumping(forecast) else lane_max(widest)) * level)
