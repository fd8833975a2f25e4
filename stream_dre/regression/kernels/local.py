"""A line fitted to the rows near the query, and the learning of what near should mean."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import cholesky_solve, dot
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    lane_max,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from stream_dre.regression.kernels.features import clip
from stream_dre.regression.kernels.history import GOLDEN, table_end
from stream_dre.regression.kernels.least_squares import fit_table
from stream_dre.regression.kernels.state import (
    COORDINATES,
    MAX_COORDINATES,
    NEIGHBOURS,
    ONE,
    STAMP,
    SWEEP,
    TARGET,
    TRUST,
    UNUSED,
    State,
)

RIDGES, AGE = MAX_COORDINATES, 2 * MAX_COORDINATES  # places among the settings
WEIGHT, NEARNESS, SPARE = 0, 1, COORDINATES + MAX_COORDINATES  # rows of the neighbours' table
TAIL = 8  # weights fall as (1 + squared distance) to this power: Gaussian nearby, never zero
NEGLIGIBLE = 0.3  # of the greatest nearness; such a row has under a ten-thousandth of the weight
RIDGE = 3.0  # rows' worth, where learning starts

# RMSprop on the settings, chosen on the real files of benchmarks.late_labels.
RATE, EARLY_BOOST, EARLY_LABELS = 0.03, 20.0, 100
GRADIENT_MEMORY, LARGEST_STEP = 100, 3.0
DECAY, AGE_DECAY, LARGEST_SETTING = 0.9997, 0.997, 6.0


@inline
def _square(x: Vector) -> Vector:
    return x * x


@inner
def _find_neighbours(state: State, table: Singles, now: int, near: Singles) -> int:
    """Copy the rows near `work.query`, of those stamped before `now`, and return their number.

    The columns are dealt into as many hands as there are neighbours, and each hand gives its
    nearest. That finds nearly all of the nearest rows with no sorting and no branch.
    """
    plan, local, work = state.model.plan, state.model.local, state.work
    least, column, stride = near[NEARNESS], near[SPARE], table.shape[1]
    for i in range(0, NEIGHBOURS, LANES):
        store(least, i, splat(UNUSED))
        store(column, i, splat(plan.start))
    age_weight, nearest = splat(local.age_weight * local.values[AGE]), splat(UNUSED)
    oldest = splat(now + state.model.schedule.scaled_at - work.ignored[0] + 0.5)
    for i in range(plan.start, table_end(state), SWEEP):
        a = b = c = d = splat(0.0)
        for j in range(plan.coordinates):
            at, centre = (COORDINATES + j) * stride + i, splat(work.query[(1 + j) & UNSIGNED])
            weight = splat(local.values[j])
            a += _square(load(table, at) - centre) * weight
            b += _square(load(table, at + LANES) - centre) * weight
            c += _square(load(table, at + 2 * LANES) - centre) * weight
            d += _square(load(table, at + 3 * LANES) - centre) * weight
        for k, square in enumerate((a, b, c, d)):
            at = i + k * LANES
            age, hand = now - load(table, STAMP * stride + at), at & (NEIGHBOURS - 1)
            square = where(minimum(age, oldest - age), square + age * age_weight, UNUSED)
            is_nearer, nearest = square < load(least, hand), minimum(square, nearest)
            store(column, hand, where(is_nearer, load(LANE_NUMBERS, 0) + at, load(column, hand)))
            store(least, hand, minimum(square, load(least, hand)))
    furthest, found = min((1 - lane_max(0.0 - nearest)) / NEGLIGIBLE, UNUSED / 2), 0
    for n in range(NEIGHBOURS):
        square = least[n]
        # `column` holds only the whole numbers that were stored above.
        work.chosen[found & UNSIGNED], least[found & UNSIGNED] = int(column[n]), square
        found += square + 1 < furthest
    # Column 0 is a recent input, which has no trust.
    work.neighbours = (found + LANES - 1) // LANES * LANES
    for n in range(found, work.neighbours):
        work.chosen[n], least[n] = 0, UNUSED
    for r in range(STAMP, COORDINATES + plan.coordinates):
        source, copy = table[r], near[r]
        for n in range(work.neighbours):
            copy[n] = source[work.chosen[n] & UNSIGNED]
    return found


@inner
def predict_locally(state: State, table: Singles, now: int, near: Singles, factor: Floats) -> float:
    """Predict at `work.query` from the rows stamped before `now`, or give NaN."""
    if not _find_neighbours(state, table, now, near):
        return math.nan
    work, count, nearness = state.work, state.model.plan.coordinates, near[NEARNESS]
    nearest = total = squares = splat(0.0)
    for i in range(0, work.neighbours, LANES):
        store(nearness, i, (load(nearness, i) < UNUSED) / (1.0 + load(nearness, i)))
        nearest = maximum(nearest, load(nearness, i))
    for i in range(0, work.neighbours, LANES):
        weight = _square(_square(_square(load(nearness, i) / lane_max(nearest))))
        weight *= load(near[TRUST], i)
        store(near[WEIGHT], i, weight)
        total, squares = total + weight, squares + weight * weight
    work.ridge, slopes = RIDGE * lane_sum(squares) / lane_sum(total), work.first[:]
    slopes[0] = 0.0
    for j in range(count):
        slopes[1 + j] = work.ridge * state.model.local.values[RIDGES + j]
    fit_table(near, 1 + count, near[WEIGHT], work.neighbours, near[SPARE], factor, slopes)
    return dot(slopes, work.query[:], 1 + count)


@inner
def tune_locally(state: State, table: Singles, delay: int, near: Singles, factor: Floats) -> None:
    """One gradient step on the squared miss at a recent label, had labels been `delay` late.

    The label is drawn from the last few hundred, since consecutive ones all pull the same way.
    """
    plan, local, work, labels = state.model.plan, state.model.local, state.work, state.counts.labels
    back = int(labels * GOLDEN % 1 * (min(labels, plan.history // 2) // 2))
    column, count = plan.start + (labels - 1 - back) % (plan.history // 2), plan.coordinates
    for j in range(1 + count):
        work.query[j] = table[ONE + j, column]
    now = max(labels - 1 - back - delay, (labels - back) // 2) - state.model.schedule.scaled_at
    miss = predict_locally(state, table, now, near, factor) - table[TARGET, column]
    if not (table[TRUST, column] > 0 and abs(miss) < UNUSED):
        return
    slopes, leverages = work.first, work.second[:]
    for j in range(1 + count):
        leverages[j] = work.query[j]
    cholesky_solve(factor, 1 + count, leverages)
    # The prediction moves with a row's squared distance as its leverage times its residual.
    pull = near[SPARE]
    for i in range(0, work.neighbours, LANES):
        residual, leverage = load(near[TARGET], i), splat(0.0)
        for j in range(1 + count):
            residual -= load(near[ONE + j], i) * slopes[j]
            leverage += load(near[ONE + j], i) * leverages[j]
        store(pull, i, residual * leverage * load(near[WEIGHT], i) * load(near[NEARNESS], i))

    rate = RATE * (1 + EARLY_BOOST / math.sqrt(labels + EARLY_LABELS))
    for k in range(2 * count + local.learns_age):
        j = k >> 1
        place = AGE if j == count else j + RIDGES * (k & 1)
        total = splat(0.0)
        if place == AGE:
            for i in range(0, work.neighbours, LANES):
                total += load(pull, i) * maximum(now - load(near[STAMP], i), 0.0)
            slope = TAIL * lane_sum(total) * local.age_weight
        elif place < RIDGES:
            for i in range(0, work.neighbours, LANES):
                gap = load(near[COORDINATES + j], i) - work.query[1 + j]
                total += load(pull, i) * gap * gap
            slope = TAIL * lane_sum(total)
        else:
            slope = work.ridge * leverages[1 + j] * slopes[1 + j]
        gradient = -miss * slope * local.values[place]
        if abs(gradient) < UNUSED:
            size = local.gradients[place]
            size += (gradient * gradient - size) * max(2 / (labels + 2), 1 / GRADIENT_MEMORY)
            local.gradients[place] = size + 1e-300
            step = rate * clip(gradient / math.sqrt(size + 1e-12), LARGEST_STEP)
            local.settings[place] = clip(
                local.settings[place] * (AGE_DECAY if place == AGE else DECAY) - step,
                LARGEST_SETTING,
            )
            local.values[place] = math.exp(local.settings[place]) / (count if place < RIDGES else 1)
