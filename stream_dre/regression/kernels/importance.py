"""The density ratio of the recent inputs to the labelled history, and a fit weighted by it."""

import math

from stream_dre._numerics.jit import inner
from stream_dre._numerics.linalg import dot
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import LANES, load, store
from stream_dre.online.kernels import table as ratio_core
from stream_dre.regression.kernels.least_squares import fit_table
from stream_dre.regression.kernels.state import (
    COORDINATES,
    DENOMINATOR,
    DESIGN,
    IMPORTANCE,
    NUMERATOR,
    ONE,
    PREDICTION,
    RATIO_CENTRES,
    TRUST,
    Model,
    State,
)

MIXING = 0.05  # of the relative ratio, which stays bounded where the history has no rows
RIDGE = 0.01
FLOOR = 1e-4  # where no row is like the recent ones, all rows count alike
LARGEST_RATIO = 4.0  # in the divergence, so that a few stray inputs are not taken for a move
ABRUPT = 5.0  # standard errors
LEAST_BEFORE = 8  # inputs before an abrupt move
LEAST_SPREAD = 0.01  # a variance, in units of the history's
LEAST_MOVE, GREATEST_MOVE = 0.1, 4.0  # bounds on a coordinate's say in the kernels' metric
LEAST_NOISE = 1e-3  # as a share of the label's variance
SURPRISE = 4.0  # deviations of the recent inputs


@inner
def is_surprising(model: Model, point: Singles) -> bool:
    """Whether an input is far from those that the weights were made for."""
    weighting = model.weighting
    for j in range(model.plan.coordinates):
        if (point[1 + j] - weighting.mean[j]) ** 2 > SURPRISE**2 * weighting.spread[j]:
            return True
    return False


@inner
def _rows_since_move(state: State, table: Singles, sums: Singles) -> int:
    """Split the window where one coordinate's mean differs most, if it differs beyond doubt."""
    plan, observed = state.model.plan, state.counts.observed
    count = min(observed, plan.window)
    best, strongest = count, ABRUPT**2
    for j in range(plan.coordinates):
        column = (observed - 1) % plan.window
        total = squares = 0.0
        for i in range(count):
            value = float(table[COORDINATES + j, column])
            total, squares = total + value, squares + value * value
            sums[i] = total
            column = column - 1 if column else plan.window - 1
        mean, scatter = total / count, squares - total * total / count
        for n in range(1, count - LEAST_BEFORE + 1):
            between = (sums[n - 1] - n * mean) ** 2 * count / (n * (count - n))
            within = (scatter - between) / count + LEAST_SPREAD
            if between > strongest * within:
                best, strongest = n, between / within
    return best


@inner
def weigh(state: State, table: Singles, stop: int, scratch: Singles, factor: Floats) -> None:
    """Fill the table's row of importances, with kernels centred on the recent inputs."""
    plan, weighting, counts = state.model.plan, state.model.weighting, state.counts
    numerator, denominator, ratio = scratch[NUMERATOR], scratch[DENOMINATOR], table[IMPORTANCE]
    centre, metric, design = state.work.first[:], state.work.second[:], scratch[DESIGN:]
    recent = _rows_since_move(state, table, numerator)
    for i in range(plan.start):
        is_recent = i < plan.window and (counts.observed - 1 - i) % plan.window < recent
        numerator[i] = is_recent / recent
        denominator[i] = MIXING * numerator[i]
    for i in range(plan.start, stop, LANES):
        store(denominator, i, (load(table[TRUST], i) > 0.0) * ((1 - MIXING) / counts.stored))

    # Kernels are as wide as the recent inputs, along the coordinates that moved most.
    total = 0.0
    for j in range(plan.coordinates):
        values, mean, square = table[COORDINATES + j], 0.0, 0.0
        for i in range(plan.start):
            mean += numerator[i] * values[i]
            square += numerator[i] * values[i] * values[i]
        spread = max(square - mean * mean, 0.0) + LEAST_SPREAD + LEAST_MOVE / recent
        weighting.mean[j], weighting.spread[j] = mean, spread
        # Twice the Kullback-Leibler divergence between normal laws.
        moved = min(mean * mean + spread - 1 - math.log(spread), GREATEST_MOVE) + LEAST_MOVE
        metric[j], total = moved / spread, total + 2 * moved
    for j in range(plan.coordinates):
        metric[j] /= total
    for c in range(RATIO_CENTRES):
        column = (counts.observed - 1 - c * recent // RATIO_CENTRES) % plan.window
        for j in range(plan.coordinates):
            centre[j] = table[COORDINATES + j, column]
        ratio_core.gaussian(table[COORDINATES:], plan.coordinates, centre, metric, stop, design[c])
    ratio_core.fit(
        design, RATIO_CENTRES, numerator, plan.start, denominator, stop, plan.is_kliep, RIDGE,
        factor, ratio,
    )  # fmt: skip

    divergence = -0.5
    for i in range(plan.start):
        divergence += numerator[i] * min(ratio[i], LARGEST_RATIO) / 2
    weighting.divergence += (divergence - weighting.divergence) * recent / (2 * plan.window)
    for i in range(0, stop, LANES):
        store(ratio, i, (load(ratio, i) + FLOOR) * (load(table[TRUST], i) > 0.0))
    weighting.effective_size = dot(ratio, table[ONE], stop) ** 2 / (dot(ratio, ratio, stop) + 1e-30)


@inner
def fit_weighted(model: Model, table: Singles, stop: int, scratch: Singles, factor: Floats) -> None:
    weighting, weights = model.weighting, scratch[NUMERATOR]
    for i in range(stop):
        weights[i] = table[IMPORTANCE, i]
    if weighting.flattening != 1:
        for i in range(stop):
            weights[i] = float(weights[i]) ** weighting.flattening
    for i in range(0, stop, LANES):
        store(weights, i, load(weights, i) * load(table[TRUST], i))
    # A ridge counts in rows, and these weights are worth fewer rows than there are.
    row = dot(weights, weights, stop) / (dot(weights, table[ONE], stop) + 1e-30)
    ridge = weighting.ridge = 2 * min(max(model.mixture.errors[PREDICTION], LEAST_NOISE), 1.0)
    size, coefficients = 1 + model.plan.coordinates + model.plan.kernels, weighting.coefficients[:]
    for j in range(size):
        coefficients[j] = row * ridge if j else 0.0
    fit_table(table, size, weights, stop, scratch[DENOMINATOR], factor, coefficients)
