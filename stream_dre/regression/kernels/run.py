"""Observes, predicts and learns, row by row, for every streaming regressor."""

import math

from stream_dre._numerics.jit import inner, is_reading, kernel
from stream_dre._numerics.records import Floats, Records, Singles
from stream_dre.regression.kernels.features import encode, locate
from stream_dre.regression.kernels.forecast import forecast
from stream_dre.regression.kernels.history import store_row, table_end
from stream_dre.regression.kernels.importance import fit_weighted, is_surprising, weigh
from stream_dre.regression.kernels.intervals import calibrate
from stream_dre.regression.kernels.learning import judge, learn
from stream_dre.regression.kernels.least_squares import solve_lines
from stream_dre.regression.kernels.ledger import (
    SAMPLED,
    claim,
    fingerprint,
    is_arrival,
    open_ticket,
)
from stream_dre.regression.kernels.local import tune_locally
from stream_dre.regression.kernels.state import (
    DIRECTION,
    FEATURES,
    FORECAST_FOR,
    OBSERVED,
    PREDICTION,
    RADIUS,
    SCALE,
    TRUST,
    Channel,
    Entry,
    State,
    Ticket,
)

OBSERVE, PREDICT, LEARN = 1, 2, 4
PEEK = 8  # predict, and leave no ticket
SOLVE = 16  # the lines, and nothing else
RESUME = 32  # skip the first row's arrival

MOST_CREDIT = 6.0  # weighings ahead of time, in a row
TUNE_EVERY, TUNE_AFTER, TUNE_RARELY_AFTER = 4, 32, 1000  # labels; chosen on benchmarks.late_labels


@inner
def _weigh_if_due(state: State, table: Singles, scratch: Singles, factor: Floats) -> None:
    model, counts = state.model, state.counts
    schedule, stop = model.schedule, table_end(state)
    rows = max(counts.observed - schedule.weighed_at[0], counts.labels - schedule.weighed_at[1])
    is_due = rows >= model.plan.weigh_every or schedule.is_surprised
    if is_due and model.plan.weigh_every and counts.learnt and counts.observed:
        schedule.weighed_at[0], schedule.weighed_at[1] = counts.observed, counts.labels
        schedule.is_surprised, schedule.needs_validation = False, model.plan.validates
        state.work.is_fresh = False
        weigh(state, table, stop, scratch, factor)
        fit_weighted(model, table, stop, scratch, factor)
        calibrate(model, table, stop)


@inner
def _observe(
    state: State, row: Floats, rows: Floats, entries: Records[Entry], table: Singles
) -> None:
    model, counts = state.model, state.counts
    schedule, column = model.schedule, counts.observed % model.plan.window
    store_row(state, row, column, rows, table)
    entries[column].stamp, entries[column].label = counts.observed, math.nan
    entries[column].error = math.nan
    counts.observed += 1
    schedule.credit = min(schedule.credit + 1 / max(model.plan.weigh_every, 1), MOST_CREDIT)
    if schedule.credit >= 1 and is_surprising(model, state.work.query[:]):
        schedule.credit, schedule.is_surprised = schedule.credit - 1, True


@kernel
def run(
    states: Records[State],
    channels: Records[Channel],
    rows: Floats,
    entries: Records[Entry],
    table: Singles,
    grams: Floats,
    vectors: Floats,
    scratch: Singles,
    factor: Floats,
    tickets: Records[Ticket],
    notes: Floats,
    X: Floats,
    y: Floats,
    out: Floats,
    actions: int,
) -> int:
    """Write each row's prediction and radius. Returns 0, unless it stops for upkeep.

    A row has two steps, its arrival and its label. A stop returns one more than the steps done.
    """
    state = states[0]
    model, counts, ledger, work = state.model, state.counts, state.ledger, state.work
    plan, schedule = model.plan, model.schedule
    features, made_for = vectors[FEATURES], vectors[FORECAST_FOR]
    if actions == SOLVE:
        solve_lines(model, grams, vectors, 0, factor)
        return 0
    for step in range(1 if actions & RESUME else 0, 2 * len(X)):
        row, label, is_label = X[step >> 1], y[step >> 1], step & 1 == 1
        known, number, slot, key, made = counts.labels, -1, -1, 0, work.forecast[:]
        learns = actions & LEARN != 0 and label == label
        observes = actions & OBSERVE != 0 or (actions & LEARN != 0 and not learns)
        if is_label and not learns:
            continue
        if schedule.needs_validation and (is_label or observes):
            return step + 1
        if is_label:
            slot = work.claimed = claim(ledger, tickets, notes, channels, row)
            if slot >= 0:
                known, number, made = tickets[slot].labels, tickets[slot].number, notes[slot]
            # A label that finds no ticket is not late, and brings news of its row too.
            forecasts = slot < 0 and not ledger.late_for and ledger.capacity > 0
            observes = forecasts or (slot >= 0 and number < 0)
            known *= forecasts or slot >= 0
        else:
            forecasts = observes or actions & (PREDICT | PEEK) != 0
            if forecasts and actions != PEEK and ledger.capacity:
                key = fingerprint(channels, row)
                key *= observes or is_arrival(state, tickets, key)
                observes |= key != 0 and ledger.infers

        if observes or forecasts:
            encode(model, channels, row, OBSERVED, observes, features)
            locate(model, features, vectors[DIRECTION], work.query[:])
        if observes:
            number = counts.observed
            _observe(state, row, rows, entries, table)
        if not is_label:
            _weigh_if_due(state, table, scratch, factor)
        if forecasts:
            for j in range(plan.features):
                work.is_fresh &= features[j] == made_for[j]
                made_for[j] = features[j]
            if not work.is_fresh:
                forecast(state, grams, vectors, table, scratch, factor)
                work.is_fresh = True
        if observes:
            entries[number % plan.window].scale = made[SCALE]
        if not is_label and forecasts:
            out[step >> 1, 0], out[step >> 1, 1] = made[PREDICTION], made[RADIUS]
            if key:
                open_ticket(state, tickets, notes, row, key, number, actions == PREDICT)

        if is_label and not is_reading(label):
            counts.refused += 1
        elif is_label:
            column = learn(state, channels, row, label, rows, entries, table, grams, vectors)
            if table[TRUST, column]:
                solve_lines(model, grams, vectors, counts.learnt, factor)
                if known and model.target.scale:
                    judge(state, made, known, entries[column], table[:, column], grams)
                pause = TUNE_EVERY if counts.labels > TUNE_RARELY_AFTER else TUNE_EVERY // 2
                if model.local.is_run and counts.labels > TUNE_AFTER and counts.labels % pause == 0:
                    delay = counts.labels - 1 - known if ledger.capacity else 0
                    tune_locally(state, table, delay, scratch, factor)
            if number >= max(counts.observed - plan.window, 0):
                recent = entries[number % plan.window]
                recent.label, recent.error = label, entries[column].error
            _weigh_if_due(state, table, scratch, factor)
        if (
            counts.labels >= schedule.scale_at
            or schedule.misfits >= schedule.patience
            or (schedule.needs_validation and is_label)
            or len(tickets) - SAMPLED <= ledger.turns < ledger.capacity
        ):
            return step + 2
    return 0
