"""Every expert's prediction for one row, their mixture, and its interval."""

import math

from stream_dre._numerics.jit import inner
from stream_dre._numerics.linalg import dot
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import LANES, lane_sum, load, splat
from stream_dre.regression.kernels.features import clip
from stream_dre.regression.kernels.intervals import LEAST_SCORED
from stream_dre.regression.kernels.local import NEARNESS, predict_locally
from stream_dre.regression.kernels.mixture import TINY
from stream_dre.regression.kernels.state import (
    COEFFICIENTS,
    CORRECTED,
    ERROR,
    EXPERTS,
    FEATURES,
    LABELLED,
    LAST_LABEL,
    LEVEL,
    LOCAL,
    MAX_LINES,
    MIXTURE,
    ONE,
    PREDICTION,
    RADIUS,
    SCALE,
    SLOWLY_CORRECTED,
    WEIGHTED,
    State,
)

LEAST_REACH, GREATEST_REACH = 1.0, 5.0  # widths of the labels' range
ERROR_FOR_REACH = 0.05  # a squared error, over the label's variance, that earns the least reach
LABELS_TO_EXTRAPOLATE = 4  # for each feature
LARGEST_PREDICTION = 1e12  # deviations
# An error's expected size is that of the errors nearby, plus these shares of three others. They
# gave the narrowest intervals on the first rows of the files of benchmarks.intervals.
USUAL, RECENT, DISAGREEMENT = 0.5, 0.15, 0.3


@inner
def _nearby_error(near: Singles, stop: int, usual: float) -> float:
    """The mean of the neighbours' errors, where they are known."""
    mass = total = splat(0.0)
    for i in range(0, stop, LANES):
        weight = load(near[NEARNESS], i) * load(near[NEARNESS], i) * (load(near[ERROR], i) > 0.0)
        mass, total = mass + weight, total + weight * load(near[ERROR], i)
    return lane_sum(total) / lane_sum(mass) if lane_sum(mass) > 0 else usual


@inner
def forecast(
    state: State, grams: Floats, vectors: Floats, table: Singles, near: Singles, factor: Floats
) -> None:
    """Fill `work.forecast` for the features and for `work.query`, their point."""
    model, work, out = state.model, state.work, state.work.forecast
    plan, lines, target, mixture = model.plan, model.lines, model.target, model.mixture
    size, mixes = plan.features, plan.answer == MIXTURE
    for k in range(MAX_LINES if lines.count else 0):
        out[k] = dot(vectors[COEFFICIENTS + min(k, lines.count - 1)], vectors[FEATURES], size)
    out[WEIGHTED] = dot(model.weighting.coefficients[:], work.query[:], len(table) - ONE)
    calibration, nearby_error = model.calibration, model.calibration.usual_error
    if mixes or plan.answer == LOCAL:
        now = state.counts.labels - work.ignored[1] - model.schedule.scaled_at
        out[LOCAL] = predict_locally(state, table, now, near, factor)
        nearby_error = _nearby_error(near, work.neighbours, nearby_error)
    if mixes and lines.count:
        # The last label speaks only for rows with the same keys and categories as its own.
        last = plan.start + (state.counts.labels - 1) % (plan.history // 2)
        out[LAST_LABEL] = target.last[LABELLED]
        for j in range(plan.first_presence, 1 + plan.coordinates):
            if work.query[j] != table[ONE + j, last]:
                out[LAST_LABEL] = out[LOCAL]
        out[LEVEL] = grams[lines.count - 1, size, 0] / grams[lines.count - 1, 0, 0]
        out[CORRECTED] = out[LOCAL] + mixture.corrections[0]
        out[SLOWLY_CORRECTED] = out[LOCAL] + mixture.corrections[1]

    # A mixture stays near the labels seen, so that no one expert can carry it off. One that has
    # been accurate may go further. Other models are held only while they have few labels.
    reach = ERROR_FOR_REACH / (mixture.errors[MIXTURE] + TINY)
    reach = min(max(reach, LEAST_REACH), GREATEST_REACH) * (
        model.greatest_label - model.least_label
    )
    mixed = square = 0.0
    for e in range(EXPERTS):
        out[e] = target.centre + target.scale * clip(out[e], LARGEST_PREDICTION)
        if mixes or state.counts.learnt < LABELS_TO_EXTRAPOLATE * size:
            out[e] = min(max(out[e], model.least_label - reach), model.greatest_label + reach)
        if mixes:
            gap = clip((out[e] - out[0]) / target.scale, LARGEST_PREDICTION)
            mixed, square = (
                mixed + mixture.weights[e] * gap,
                square + mixture.weights[e] * gap * gap,
            )
    out[MIXTURE] = out[0] + mixed * target.scale
    out[PREDICTION] = out[0 if mixes and mixture.taken_over else plan.answer]

    expected = nearby_error + USUAL * calibration.usual_error + RECENT * calibration.recent_error
    out[SCALE] = target.scale * (expected + DISAGREEMENT * math.sqrt(max(square - mixed**2, 0.0)))
    out[RADIUS] = out[SCALE] * calibration.quantile * math.exp(calibration.stretch)
    if calibration.scored < LEAST_SCORED:
        out[SCALE], out[RADIUS] = math.nan, math.inf
