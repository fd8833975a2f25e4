"""Observes, predicts and learns for the regressors that keep a history."""

import math
from typing import Any

from stream_dre._kernels.jit import inner, kernel
from stream_dre._kernels.regression.factor import absorb, nested_prediction, restore_ridge, whiten
from stream_dre._kernels.regression.guard import ABSURD, screen, span, usable
from stream_dre._kernels.regression.history import encode, make_room, rescale, tabulate
from stream_dre._kernels.regression.importance import flatten, weigh, weighted_error
from stream_dre._kernels.regression.ledger import claim, record
from stream_dre._kernels.regression.line import (
    COEFFICIENTS,
    LEARN,
    OBSERVE,
    PREDICT,
    clear,
    learn_line,
    predict_line,
)
from stream_dre._kernels.regression.local import predict_locally, tune_locally
from stream_dre._kernels.regression.mixer import score
from stream_dre._kernels.regression.state import (
    CLEAN,
    CORRECTED,
    FORGETTING,
    LABELLED,
    LOCAL,
    LOCAL_RECENT,
    MAX_FLATTENINGS,
    OBSERVED,
    QUERY,
    RECENT,
    STAMP,
    TIMELESS,
    TRUST,
    WEIGHTED,
    WEIGHTS,
    WIDE,
)
from stream_dre._kernels.regression.table import fit, table_end

REBUILD = 8  # the action that follows a change of width
WEIGH_EVERY = 16  # rows
RESCALE_EVERY = 1024  # labels; at first, whenever their number has grown by a quarter
OFF_SCALE = 12.0  # a label or coordinate this many deviations out brings rescaling forward


@inner
def _predict_candidates(m: Any, clean: Any) -> None:
    plan, core, work = m.plan[0], m.core[0], m.work[0]
    size, out, whitened = plan.size, work.candidates, work.vectors[0]
    encode(plan, core, m.direction, clean, work.features[:])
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
        out[WIDE + k] = predict_line(m.lines[k], m.guards[LABELLED], clean)
    for k in range(2):
        out[CORRECTED + k] = out[LOCAL] + core.bias[k]


@inner
def _forecast(m: Any, row: Any) -> None:
    """Leave each expert's prediction and then the model's in `work.forecast`."""
    plan, core, work = m.plan[0], m.core[0], m.work[0]
    query = m.buffers[QUERY, : len(row)]
    for j in range(len(row)):
        value = usable(m.guards[OBSERVED, j + 1], row[j])
        if value != query[j]:
            query[j], work.fresh = value, 0
    if work.fresh or plan.experts == 0:
        return
    work.fresh = 1
    if core.labels == 0:
        clear(work.forecast[:])
        return
    _predict_candidates(m, query)
    target = m.guards[LABELLED, 0]
    reach = span(target) * (1.0 if plan.mixes else ABSURD)
    total = weight = 0.0
    for e in range(plan.experts):
        value = work.candidates[plan.candidate_of[e]]
        value = target.mean if math.isnan(value) else value
        work.forecast[e] = min(max(value, target.low - reach), target.high + reach)
        total += core.weights[e] * (work.forecast[e] - target.mean)
        weight += core.weights[e]
    work.forecast[plan.experts] = target.mean + total / weight if weight else work.forecast[0]


@inner
def _store(m: Any, column: int, clean: Any, stamp: int, trust: float, label: float) -> None:
    entry = m.entries[column]
    entry.stamp, entry.trust, entry.label = stamp, trust, label
    for j in range(len(clean)):
        m.rows[column, j] = clean[j]
    features = m.work[0].features[:]
    tabulate(m.plan[0], m.core[0], m.direction, clean, entry, features, m.table[:, column])


@inner
def _rescale(m: Any) -> None:
    """Make the features anew from the history, and with them the forgetting models."""
    plan, core, work = m.plan[0], m.core[0], m.work[0]
    first, last = plan.start, plan.start + core.stored
    if len(m.lines):
        for j in range(m.rows.shape[1]):
            m.direction[0, j] = m.lines[0, COEFFICIENTS, j + 1]
            m.direction[1, j] = m.guards[LABELLED, j + 1].mean
    rows, entries = m.rows[first:last], m.entries[first:last]
    rescale(plan, core, m.direction, rows, entries, m.buffers, work.features[:])
    for i in range(last):
        tabulate(plan, core, m.direction, m.rows[i], m.entries[i], work.features[:], m.table[:, i])
    weights = m.scratch[WEIGHTS]
    for f in range(plan.memories):
        decay = math.log(plan.keeps[f])
        for i in range(first, table_end(plan, core)):
            power = decay * (-1.0 - m.table[STAMP, i])
            weights[i] = m.table[TRUST, i] * math.exp(power) if -30 < power <= 0 else 0.0
        fit(plan, core, m.table, plan.size, weights, core.ridges[:], m.factors[f])


@inner
def _reweigh(m: Any) -> None:
    """Weigh the history anew, refit the weighted models, and validate their flattenings."""
    plan, core = m.plan[0], m.core[0]
    core.weighed_at[OBSERVED], core.weighed_at[LABELLED] = core.observed, core.labels
    weigh(plan, core, m.table, m.scratch, m.work[0])
    weights = m.scratch[WEIGHTS]
    for f in range(plan.flattenings):
        flatten(plan, core, m.table, plan.powers[f], weights)
        fit(plan, core, m.table, plan.size, weights, core.ridges[:], m.factors[plan.memories + f])
    if plan.flattenings > 1 and not plan.mixes:
        best, least = plan.flattenings // 2, math.inf
        for f in range(plan.flattenings):
            error = weighted_error(plan, core, m.table, m.entries, f)
            if error < least:
                best, least = f, error
        clear(core.weights[:])
        core.weights[best] = 1.0


@inner
def _observe(m: Any, row: Any) -> None:
    plan, core, clean = m.plan[0], m.core[0], m.buffers[CLEAN, : len(row)]
    screen(m.guards[OBSERVED], row, 0.0, clean)
    _store(m, core.observed % plan.window, clean, core.observed, 1.0, math.nan)
    core.observed += 1


@inner
def _forget_labels(m: Any) -> None:
    core = m.core[0]
    core.refused += core.labels + 1
    core.labels = core.stored = core.archived = core.scored = core.rescaled_at = 0
    core.weighed_at[LABELLED] = 0
    clear(m.table[TRUST])
    for k in range(len(m.lines)):
        for i in range(m.lines.shape[1]):
            clear(m.lines[k, i])


@inner
def _learn(m: Any, row: Any, label: float, forecast: Any, known: int) -> None:
    """`forecast` was made from the first `known` labels; if that is 0, it is not to be scored."""
    plan, core, work = m.plan[0], m.core[0], m.work[0]
    guards, clean = m.guards[LABELLED], m.buffers[CLEAN, : len(row)]
    trust = screen(guards, row, label, clean)
    if trust <= 0:
        if trust < 0:
            _forget_labels(m)
        else:
            core.refused += 1
        return
    for k in range(len(m.lines)):
        learn_line(m.lines[k], guards, clean, label, trust, plan.line_keeps[k], m.buffers)

    core.column = make_room(plan, core, m.rows, m.entries, m.table)
    _store(m, core.column, clean, core.labels, trust, label)
    scored = 0 < known <= core.labels and plan.experts > 0
    errors, limit = m.entries[core.column].errors, 2 * span(guards[0])
    for e in range(MAX_FLATTENINGS + 1):
        predicted = forecast[plan.experts if e == MAX_FLATTENINGS else min(e, plan.experts)]
        seasoned = scored and known > 2 * plan.coordinates + 8
        errors[e] = min(abs(predicted - label), limit) ** 2 if seasoned else math.nan
    if scored:
        score(plan, core, forecast, label, limit)
        which = core.labels % 2 if plan.mixes else RECENT if plan.local[RECENT] else TIMELESS
        if known > 16 and (plan.local[which] or plan.size > 1 + plan.coordinates):
            tune_locally(plan, core, m.table, m.scratch, work, which, known)
    core.labels += 1

    since, farthest = core.labels - core.rescaled_at, 0.0
    for j in range(plan.size + 1):
        farthest = max(farthest, abs(work.features[j]))
    if since >= min(core.rescaled_at // 4, 32 if farthest > OFF_SCALE else RESCALE_EVERY):
        _rescale(m)
        return
    for f in range(plan.memories):
        spare = work.vectors[0]
        for j in range(plan.size + 1):
            spare[j] = work.features[j]
        absorb(m.factors[f], plan.size, spare, trust, plan.keeps[f], 0)
        restore_ridge(m.factors[f], plan.size, core.ridges[:], plan.keeps[f], spare)


@inner
def _keep_weights_fresh(m: Any) -> None:
    plan, core = m.plan[0], m.core[0]
    m.work[0].fresh = 0
    labels = core.labels - core.weighed_at[LABELLED]
    due = max(labels, core.observed - core.weighed_at[OBSERVED]) >= WEIGH_EVERY
    outdated = core.rescaled_at > core.weighed_at[LABELLED]
    if plan.weighs and core.labels and core.observed and (due or outdated):
        _reweigh(m)


@kernel
def run(m: Any, X: Any, y: Any, out: Any, actions: int) -> None:
    plan, core, work, ledger = m.plan[0], m.core[0], m.work[0], m.ledger[0]
    if actions == REBUILD:
        _rescale(m)
        core.weighed_at[LABELLED] = 0
        _keep_weights_fresh(m)
    for t in range(len(X)):
        row, labelled = X[t], actions & LEARN != 0 and not math.isnan(y[t])
        observes = actions & OBSERVE != 0 or (actions & LEARN != 0 and not labelled)
        if observes:
            _observe(m, row)
            _keep_weights_fresh(m)
        if observes or actions & PREDICT:
            _forecast(m, row)
            out[t] = work.forecast[plan.experts]
        if observes:
            place = record(ledger, row, core.observed - 1, core.labels)
            for e in range(plan.experts + 1):
                m.forecasts[place, e] = work.forecast[e]
        if not labelled:
            continue

        place = claim(ledger, m.guards[OBSERVED], row, core.observed - 1, core.labels, m.buffers[0])
        forecast, known, number = work.forecast[:], 0, -1
        if place >= 0:
            forecast, known, number = m.forecasts[place], ledger.labels[place], ledger.row[place]
        elif core.labels >= ledger.late_until:
            # Not a late label, so the row is news too.
            _forecast(m, row)
            known, number = core.labels, core.observed
            _observe(m, row)
        if number >= max(core.observed - plan.window, 0):
            m.entries[number % plan.window].label = y[t]
        _learn(m, row, y[t], forecast, known)
        _keep_weights_fresh(m)
