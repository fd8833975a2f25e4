"""A line fitted around the query, and the learning of what "around" should mean."""

import math
from typing import Any

from stream_dre._numerics.jit import inner
from stream_dre._numerics.simd import (
    LANES,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    store,
)
from stream_dre.regression.kernels.factor import (
    back_substitute,
    nested_prediction,
    solve,
    whiten,
)
from stream_dre.regression.kernels.state import (
    COORDINATES,
    DISTANCES,
    FEATURES,
    MAX_COORDINATES,
    RATIO_KERNELS,
    RECENT,
    STAMP,
    TRUST,
    WEIGHTS,
)
from stream_dre.regression.kernels.table import (
    distances,
    fit,
    table_end,
)

RIDGES, AGE = MAX_COORDINATES, 2 * MAX_COORDINATES  # places in a local model's settings
TAIL = 8  # weights fall as (1 + squared distance) to this power: Gaussian nearby, never zero
RIDGE, AGE_WEIGHT = 3.0, 1e-3  # where learning starts


@inner
def _end(plan: Any, core: Any, which: int) -> int:
    """In a mixture, the model that discounts age saves time by leaving out the older half."""
    end = table_end(plan, core)
    if plan.mixes and which == RECENT:
        return min(end, plan.start + (plan.capacity // 2 + LANES - 1) // LANES * LANES)
    return end


@inner
def _age_weight(plan: Any, core: Any, which: int) -> float:
    if which != RECENT:
        return 0.0
    if plan.local_keep:
        return -math.log(plan.local_keep) / TAIL
    return AGE_WEIGHT * math.exp(core.local_settings[which, AGE])


@inner
def predict_locally(
    plan: Any, core: Any, table: Any, scratch: Any, work: Any, which: int, labels: int
) -> float:
    """Predict at `work.features`, in the table's units, from the first `labels` labels only."""
    count, start, stop = plan.coordinates, plan.start, _end(plan, core, which)
    settings, metric, ridges = core.local_settings[which], work.vectors[0], work.vectors[1]
    nearness, weights = scratch[DISTANCES], scratch[WEIGHTS]
    for j in range(count):
        metric[j] = math.exp(settings[j]) / count
    distances(table, count, work.features[1:], metric, stop, nearness)

    now, age_weight = splat(labels - core.rescaled_at), splat(_age_weight(plan, core, which))
    nearest = splat(1e-30)
    for i in range(start, stop, LANES):
        age = now - load(table[STAMP], i)
        known = (age > 0.0) * (load(table[TRUST], i) > 0.0)
        near = known / (1.0 + load(nearness, i) + age_weight * abs(age))
        store(nearness, i, near)
        nearest = maximum(nearest, near)
    scale = splat(1 / lane_max(nearest))
    total = squares = splat(1e-30)
    for i in range(start, stop, LANES):
        near = load(nearness, i) * scale
        weight = near * (near > 0.02)
        weight *= weight
        weight *= weight
        weight *= weight * load(table[TRUST], i)
        store(weights, i, weight)
        total, squares = total + weight, squares + weight * weight

    typical_weight = lane_sum(squares) / lane_sum(total)
    ridges[0] = 0.0
    for j in range(count):
        ridges[1 + j] = RIDGE * typical_weight * math.exp(settings[RIDGES + j])
    fit(plan, table, stop, count + 1, weights, ridges, work.factor[:])
    whiten(work.factor[:], count + 1, work.features[:], work.vectors[2])
    return nested_prediction(work.factor[:], count + 1, work.vectors[2], count + 1)


@inner
def _step(core: Any, which: int, place: int, gradient: float) -> None:
    """RMSprop, at a rate that falls at first, with a faint pull back to the start."""
    size = core.local_gradients[which, place]
    size += (gradient * gradient - size) * max(2 / (core.labels + 2), 0.01)
    core.local_gradients[which, place] = size + 1e-300
    rate = 0.015 * (1 + 20 / math.sqrt(core.labels + 100))
    step = rate * min(max(gradient / math.sqrt(size + 1e-12), -3.0), 3.0)
    setting = core.local_settings[which, place] * 0.9997 - step
    core.local_settings[which, place] = min(max(setting, -6.0), 6.0)


@inner
def tune_locally(
    plan: Any, core: Any, table: Any, scratch: Any, work: Any, which: int, labels: int
) -> None:
    """One gradient step on the error that the first `labels` labels make on the newest one."""
    count, start, stop = plan.coordinates, plan.start, _end(plan, core, which)
    prediction = predict_locally(plan, core, table, scratch, work, which, labels)
    error = prediction - work.features[plan.size]
    metric, ridges = work.vectors[0], work.vectors[1]
    reach, slopes = work.vectors[2], work.vectors[3]
    if work.factor[0, 0] <= 0:
        return
    solve(work.factor[:], count + 1, slopes)
    for j in range(count + 1):
        reach[j] /= work.factor[j, j]
    back_substitute(work.factor[:], count + 1, reach)

    # How the prediction moves with each row's squared distance: leverage times residual.
    pull, now = scratch[RATIO_KERNELS], splat(labels - core.rescaled_at)
    by_age = splat(0.0)
    for i in range(start, stop, LANES):
        residual, leverage = load(table[FEATURES + plan.size], i), splat(0.0)
        for j in range(count + 1):
            values = load(table[FEATURES + j], i)
            residual -= values * slopes[j]
            leverage += values * reach[j]
        moves = residual * leverage * load(scratch[WEIGHTS], i) * load(scratch[DISTANCES], i)
        store(pull, i, moves)
        by_age += moves * (now - load(table[STAMP], i))
    by_age_weight = -TAIL * lane_sum(by_age) * _age_weight(plan, core, which)
    _step(core, which, AGE, error * by_age_weight)
    for j in range(count):
        along, centre, total = table[COORDINATES + j], splat(work.features[1 + j]), splat(0.0)
        for i in range(start, stop, LANES):
            gap = load(along, i) - centre
            total += load(pull, i) * gap * gap
        _step(core, which, j, -error * TAIL * lane_sum(total) * metric[j])
        _step(core, which, RIDGES + j, -error * ridges[1 + j] * reach[1 + j] * slopes[1 + j])
