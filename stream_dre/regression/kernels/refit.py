"""Fits the models to the whole history again, when its features or its weights are out of date."""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre.regression.kernels.history import fit_features, set_ridges, tabulate
from stream_dre.regression.kernels.importance import flatten, weigh
from stream_dre.regression.kernels.line import COEFFICIENTS, clear
from stream_dre.regression.kernels.state import (
    LABELLED,
    MAX_COORDINATES,
    OBSERVED,
    STAMP,
    TRUST,
    WEIGHTS,
)
from stream_dre.regression.kernels.table import fit, table_end
from stream_dre.regression.kernels.validation import cut_folds, fit_and_validate

WEIGH_EVERY = 32  # rows, and as often again when inputs surprise
RESCALE_EVERY = 1024  # labels; at first, whenever their number has grown by a quarter
OFF_SCALE = 8.0  # a label or coordinate this many deviations out brings rescaling forward


@inline
def rescaling_is_due(plan: Any, core: Any, features: Any, row: Any) -> bool:
    wait = RESCALE_EVERY
    for j in range(plan.size + 1):
        if abs(features[j]) > OFF_SCALE:
            wait = 64
    for j in range(plan.coordinates):
        was_constant = core.channel_of[j] >= 0 and core.inverse_scale[j] == 0
        if was_constant and abs(row[core.channel_of[j]] - core.centre[j]) > 0:
            wait = 64
    return core.labels - core.rescaled_at >= min(core.rescaled_at // 4, wait)


@inline
def weighing_is_due(plan: Any, core: Any) -> bool:
    labels = core.labels - core.weighed_at[LABELLED]
    rows = max(labels, core.observed - core.weighed_at[OBSERVED])
    is_due = rows >= WEIGH_EVERY or core.surprised or core.rescaled
    return plan.weighs and core.labels > 0 and core.observed > 0 and is_due


@inner
def rescale(m: Any) -> None:
    """Make the features anew from the history, and with them the forgetting models."""
    plan, core, work = m.plan[0], m.core[0], m.work[0]
    core.rescaled = True
    first, last = plan.start, plan.start + core.stored
    if m.rows.shape[1] > MAX_COORDINATES:
        for j in range(m.rows.shape[1]):
            m.direction[0, j] = m.lines[-1, COEFFICIENTS, j + 1]
            m.direction[1, j] = m.guards[LABELLED, j + 1].mean
    rows, entries = m.rows[first:last], m.entries[first:last]
    fit_features(plan, core, m.direction, rows, entries, m.buffers, work.features[:])
    for i in range(last):
        tabulate(plan, core, m.direction, m.rows[i], m.entries[i], work.features[:], m.table[:, i])
    set_ridges(plan, core)
    weights, stop = m.scratch[WEIGHTS], table_end(plan, core)
    for f in range(plan.memories):
        decay = math.log(plan.keeps[f])
        for i in range(first, stop):
            power = decay * (-1.0 - m.table[STAMP, i])
            weights[i] = m.table[TRUST, i] * math.exp(power) if -30 < power <= 0 else 0.0
        fit(plan, m.table, stop, plan.size, weights, core.ridges[:], m.factors[f])


@inner
def reweigh(m: Any) -> None:
    """Weigh the history anew, refit the weighted models, and validate their flattenings."""
    plan, core = m.plan[0], m.core[0]
    core.credit -= core.surprised
    core.surprised = core.rescaled = False
    core.weighed_at[OBSERVED], core.weighed_at[LABELLED] = core.observed, core.labels
    set_ridges(plan, core)
    weigh(plan, core, m.table, m.scratch, m.work[0])
    weights, stop = m.scratch[WEIGHTS], table_end(plan, core)
    work, best, least = m.work[0], plan.flattenings // 2, math.inf
    cut_folds(plan, core, m.table, stop, work.cuts[:])
    for f in range(plan.flattenings):
        flatten(plan, core, m.table, plan.powers[f], weights)
        factor = m.factors[plan.memories + f]
        if plan.mixes:
            fit(plan, m.table, stop, plan.size, weights, core.ridges[:], factor)
        else:
            error = fit_and_validate(plan, core, m.table, weights, work, factor)
            if error < least:
                best, least = f, error
    if plan.flattenings and not plan.mixes:
        clear(core.weights[:])
        core.weights[best] = 1.0
        core.validated_error = least * core.target_scale**2
