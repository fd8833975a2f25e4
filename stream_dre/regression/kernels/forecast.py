"""Every model's prediction for one row, and their mixture."""

import math
from typing import Any

from stream_dre._numerics.jit import inner
from stream_dre.regression.kernels.factor import nested_prediction, whiten
from stream_dre.regression.kernels.guard import ABSURD, usable, variance
from stream_dre.regression.kernels.history import encode
from stream_dre.regression.kernels.line import clear, predict_line
from stream_dre.regression.kernels.local import predict_locally
from stream_dre.regression.kernels.mixer import mix
from stream_dre.regression.kernels.state import (
    CORRECTED,
    FORGETTING,
    LABELLED,
    LAST_LABEL,
    LINES,
    LOCAL,
    LOCAL_RECENT,
    OBSERVED,
    QUERY,
    RECENT,
    WEIGHTED,
)


@inner
def needs_forecast(m: Any, row: Any) -> bool:
    """Make a row the query, and tell whether the last forecast will not do for it."""
    work, query = m.work[0], m.buffers[QUERY]
    for j in range(len(row)):
        value = usable(m.guards[OBSERVED, j + 1], row[j])
        if value != query[j] and not (math.isnan(value) and math.isnan(query[j])):
            query[j], work.fresh = value, 0
    return not work.fresh and m.plan[0].experts > 0


@inner
def make_forecast(m: Any) -> None:
    """Fill `work.forecast` for the query."""
    plan, core, work = m.plan[0], m.core[0], m.work[0]
    work.fresh = 1
    if core.labels == 0:
        clear(work.forecast[:])
        return
    query, guards = m.buffers[QUERY, : m.rows.shape[1]], m.guards[LABELLED]
    size, out, whitened = plan.size, work.candidates, work.vectors[0]
    encode(plan, core, m.direction, query, work.features[:])
    for f in range(len(m.factors)):
        factor = m.factors[f]
        whiten(factor, size, work.features[:], whitened)
        if f < plan.memories:
            place = FORGETTING + 3 * f + 1
            out[place - 1] = factor[0, size]
        else:
            place = WEIGHTED + 2 * (f - plan.memories)
        out[place] = nested_prediction(factor, size, whitened, 1 + plan.coordinates)
        out[place + 1] = nested_prediction(factor, size, whitened, size)
    for which in range(2):
        if plan.local[which]:
            place = LOCAL_RECENT if which == RECENT else LOCAL
            out[place] = predict_locally(plan, core, m.table, m.scratch, work, which, core.labels)
    for c in range(len(out)):
        out[c] = core.target_centre + core.target_scale * out[c]
    for k in range(len(m.lines)):
        out[LINES + k] = predict_line(m.lines[k], guards, query)
    out[LAST_LABEL] = guards[0].last
    out[CORRECTED] = out[LOCAL_RECENT] + core.bias

    # A mixture stays near the labels seen, so that no one expert can carry it off. One that
    # has been accurate may go further.
    target = guards[0]
    low, high = min(target.low, core.target_range[0]), max(target.high, core.target_range[1])
    accuracy = variance(target) / (core.errors[plan.experts] + 1e-300) if core.scored > 50 else 0.0
    reach = (high - low) * (min(max(accuracy / 20, 1.0), 5.0) if plan.mixes else ABSURD)
    for e in range(plan.experts):
        value = out[plan.candidate_of[e]]
        value = target.mean if math.isnan(value) else value
        work.forecast[e] = min(max(value, low - reach), high + reach)
    mix(plan, core, work.forecast[:])
