"""KLIEP with the log-linear model exp(coefficients . functions), normalised over the reference.

uLSIF's closed form screens the channels and windows, and KLIEP is solved for those that lead.
"""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import cholesky, cholesky_solve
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
    KINDS,
    MARGINALS,
    PAIR,
)
from stream_dre.change.kernels.excess import inflation
from stream_dre.change.kernels.limits import LENGTH, LIMITS, SHORT_WINDOW_MARGIN, kliep_curve
from stream_dre.change.kernels.state import NEIGHBOURS
from stream_dre.change.kernels.windows import function_scores, pair_scores

_CURVES = np.array([kliep_curve(kind) for kind in range(KINDS)])
_FUNCTIONS_BY_GRADE = np.ascontiguousarray(BASIS[:GRADES, :MARGINALS].T)
_PROBABILITY = GRADE_PROBABILITY.astype(np.float32)
_PENALTY = 1.0  # on half the squared coefficients, against the window's whole log-likelihood
_SHORTEST_JOINT_WINDOW = 8


@inline
def _divergence_over_square(kind: int, mean: float) -> float:
    """The tabulated one-function solution, as a multiple of the squared mean."""
    means, ratios = _CURVES[kind, 0], _CURVES[kind, 1]
    low, high = 0, len(means) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if means[middle] < mean else (low, middle)
    part = min(max((mean - means[low]) / (means[high] - means[low] + 1e-30), 0.0), 1.0)
    return ratios[low] + part * (ratios[high] - ratios[low])


@inner
def single_score(channel: Any, now: Any, leading: float, evidence: Any) -> float:
    """KL divergence over its alarm level, for the function and window that lead this channel."""
    for index in range(FUNCTIONS + NEIGHBOURS):
        if index < FUNCTIONS:
            kind, sums = index, channel.sums[index]
            scores = function_scores(channel, index, now)
        else:
            kind, sums = PAIR, channel.pair_sums[index - FUNCTIONS]
            scores = pair_scores(channel, load(sums, 0) * load(sums, 0), now)
        if lane_max(scores) >= leading * 0.9999:
            lane = first_lane_at(scores, lane_max(scores))
            total, length = sums[lane], now[LENGTH, lane]
            inverse_limit = now[LIMITS + 2 * kind + (total <= 0), lane]
            deflated_square = leading / inverse_limit
            ratio = _divergence_over_square(kind, total / length)
            return deflated_square * ratio / ((length + SHORT_WINDOW_MARGIN) * evidence[kind])
    return leading


@inline
def joint_screen(channel: Any, now: Any) -> Vector:
    total = splat(0.0)
    for function in range(MARGINALS):
        total += function_scores(channel, function, now)
    return total * (load(now, LENGTH * LANES) > _SHORTEST_JOINT_WINDOW - 1)


@inner
def joint_divergence(means: Any, ridge: float, hessian: Any, work: Any, weights: Any) -> float:
    """Maximise KLIEP's objective over all marginal functions, by Newton's method."""
    coefficients, step, moments = work[0], work[1], work[2]
    for i in range(MARGINALS):
        coefficients[i] = step[i] = 0.0
    best = 0.0
    for _ in range(12):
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
        if gain < 0.02 * best + 1e-9:
            return best + gain
    return best


@inner
def joint_score(channel: Any, now: Any, evidence: float, newton: Any, weights: Any) -> float:
    """KL divergence over its alarm level, for all of a channel's marginal functions together."""
    screen = joint_screen(channel, now)
    lane = first_lane_at(screen, lane_max(screen))
    length = now[LENGTH, lane]
    widest = splat(1.0)
    for function in range(MARGINALS):
        newton[1, MARGINALS - 1, function] = channel.sums[function, lane] / length
        widest = maximum(widest, inflation(channel, function, splat(length)))
    means, work = newton[1, MARGINALS - 1], newton[1]
    divergence = joint_divergence(means, _PENALTY / length, newton[0], work, weights)
    return length * divergence / (lane_max(widest) * evidence)
