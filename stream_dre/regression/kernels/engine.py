"""Observes, predicts and learns for the regressors that keep a history."""

import math
from typing import Any

from stream_dre._numerics.jit import inner, kernel
from stream_dre.regression.kernels.factor import absorb, discount, restore_ridge
from stream_dre.regression.kernels.forecast import make_forecast, needs_forecast
from stream_dre.regression.kernels.guard import screen, span
from stream_dre.regression.kernels.history import make_room, tabulate
from stream_dre.regression.kernels.ledger import claim, record
from stream_dre.regression.kernels.line import LEARN, OBSERVE, PREDICT, clear, learn_line
from stream_dre.regression.kernels.local import tune_locally
from stream_dre.regression.kernels.mixer import score
from stream_dre.regression.kernels.recent import is_surprising
from stream_dre.regression.kernels.refit import (
    WEIGH_EVERY,
    rescale,
    rescaling_is_due,
    reweigh,
    weighing_is_due,
)
from stream_dre.regression.kernels.state import (
    CLEAN,
    LABELLED,
    LEDGER_SIZE,
    OBSERVED,
    RECENT,
    TIMELESS,
    TRUST,
)

REBUILD = 8  # the action that follows a change of width


@inner
def _store(m: Any, column: int, clean: Any, stamp: int, trust: float, label: float) -> None:
    entry = m.entries[column]
    entry.stamp, entry.trust, entry.label = stamp, trust, label
    for j in range(len(clean)):
        m.rows[column, j] = clean[j]
    features = m.work[0].features[:]
    tabulate(m.plan[0], m.core[0], m.direction, clean, entry, features, m.table[:, column])


@inner
def _observe(m: Any, row: Any) -> None:
    plan, core, clean = m.plan[0], m.core[0], m.buffers[CLEAN, : len(row)]
    screen(m.guards[OBSERVED], row, 0.0, clean)
    _store(m, core.observed % plan.window, clean, core.observed, 1.0, math.nan)
    core.observed += 1
    m.work[0].fresh = 0
    core.credit = min(core.credit + 1 / WEIGH_EVERY, 6.0)
    core.surprised = core.credit >= 1 and is_surprising(plan, core, m.work[0].features[:])


@inner
def _forget_labels(m: Any) -> None:
    """Start again, because one of the first few rows has turned out to hold a spike."""
    core = m.core[0]
    core.refused += core.labels
    m.ledger[0].late_until = 0
    for place in range(LEDGER_SIZE):
        m.ledger[0].labels[place] = 0
    core.labels = core.stored = core.archived = core.scored = core.rescaled_at = 0
    core.weighed_at[LABELLED] = core.taken_over = core.bias = 0
    clear(m.table[TRUST])
    for k in range(len(m.lines)):
        for i in range(m.lines.shape[1]):
            clear(m.lines[k, i])


@inner
def _judge(m: Any, label: float, forecast: Any, known: int) -> None:
    """Score the newest label's forecast, made from the first `known` labels; 0 for no forecast."""
    plan, core = m.plan[0], m.core[0]
    limit = 2 * span(m.guards[LABELLED, 0])
    error = min(abs(forecast[plan.experts] - label), limit) ** 2
    m.entries[core.column].error = error if known > 2 * plan.coordinates + 8 else math.nan
    # What a model made of its first few labels says little about it now.
    if 4 * known >= core.labels:
        was_calm = not core.taken_over
        score(plan, core, forecast, label, limit, m.work[0])
        if was_calm and core.taken_over:
            discount(m.lines[0], m.rows.shape[1] + 1, 0.05)


@inner
def _learn(m: Any, row: Any, label: float) -> bool:
    """Put a label in the history and the forgetting models, unless it is refused."""
    plan, core, work = m.plan[0], m.core[0], m.work[0]
    guards, clean = m.guards[LABELLED], m.buffers[CLEAN, : len(row)]
    trust, work.fresh = screen(guards, row, label, clean), 0
    if trust <= 0:
        core.refused += 1
        if trust < 0:
            _forget_labels(m)
        return False
    for k in range(len(m.lines)):
        learn_line(m.lines[k], guards, clean, label, trust, plan.line_keeps[k], m.buffers)
    core.column = make_room(plan, core, m.rows, m.entries, m.table)
    _store(m, core.column, clean, core.labels, trust, label)
    core.labels += 1
    for f in range(plan.memories):
        spare = work.vectors[0]
        for j in range(plan.size + 1):
            spare[j] = work.features[j]
        absorb(m.factors[f], plan.size, spare, trust, plan.keeps[f], 0)
        restore_ridge(m.factors[f], plan.size, core.ridges[:], plan.keeps[f], spare)
    return True


@inner
def _local_model_to_tune(plan: Any, core: Any) -> int:
    """Or -1. The kernel basis takes its shape from the timeless one, so that needs it too."""
    if plan.mixes:
        turn = core.labels % (2 if core.labels < 1000 else 4)
        return turn if turn < 2 else -1
    if plan.local[RECENT]:
        return RECENT
    return TIMELESS if plan.local[TIMELESS] or plan.size > 1 + plan.coordinates else -1


@kernel
def run(m: Any, X: Any, y: Any, out: Any, actions: int) -> None:
    plan, core, work, ledger = m.plan[0], m.core[0], m.work[0], m.ledger[0]
    for t in range(len(X)):
        row, labelled = X[t], actions & LEARN != 0 and not math.isnan(y[t])
        observes = actions & OBSERVE != 0 or (actions & LEARN != 0 and not labelled)
        if observes:
            _observe(m, row)
            if weighing_is_due(plan, core):
                reweigh(m)
        if observes or actions & PREDICT:
            if needs_forecast(m, row):
                make_forecast(m)
            out[t] = work.forecast[plan.experts]
        if observes:
            place = record(ledger, row, core.observed - 1, core.labels)
            for e in range(plan.experts + 2):
                m.forecasts[place, e] = work.forecast[e]

        stale = actions == REBUILD
        if labelled:
            place = claim(ledger, m.guards[OBSERVED], row, core.labels, work.vectors[0])
            forecast, known, number = work.forecast[:], 0, -1
            if place >= 0:
                forecast, number = m.forecasts[place], ledger.row[place]
                known = ledger.labels[place]
            elif core.labels >= ledger.late_until:
                # Not a late label, so the row is news too.
                if needs_forecast(m, row):
                    make_forecast(m)
                known, number = core.labels, core.observed
                _observe(m, row)
            if number >= max(core.observed - plan.window, 0):
                m.entries[number % plan.window].label = y[t]
            if _learn(m, row, y[t]):
                _judge(m, y[t], forecast, known if plan.experts else 0)
                which = _local_model_to_tune(plan, core)
                if core.labels > 32 and which >= 0 and number >= 0:
                    known = max(known, core.labels // 2)
                    tune_locally(plan, core, m.table, m.scratch, work, which, known)
                stale = rescaling_is_due(plan, core, work.features[:], row)
        if stale:
            rescale(m)
        if (labelled or stale) and weighing_is_due(plan, core):
            reweigh(m)
