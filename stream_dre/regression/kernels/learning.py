"""What a label does: it enters the history and the lines, and judges the forecast made for it."""

import math

from stream_dre._numerics.jit import inner
from stream_dre._numerics.records import Floats, Records, Singles
from stream_dre.regression.kernels import features
from stream_dre.regression.kernels import state as layout
from stream_dre.regression.kernels.features import LARGEST_FEATURE, NOVEL, clip, fitness
from stream_dre.regression.kernels.history import make_room, store_row
from stream_dre.regression.kernels.intervals import note_error
from stream_dre.regression.kernels.least_squares import learn_lines
from stream_dre.regression.kernels.mixture import score
from stream_dre.regression.kernels.state import MIXTURE, PREDICTION, RADIUS, Channel, Entry, State

LARGEST_MISS = 2.0  # widths of the labels' range
RESTART = 0.05  # what the quickest line keeps of its past when it takes over
LABELS_PER_COORDINATE, LEAST_KNOWN = 2, 8  # behind a forecast whose error is kept
LEAST_KNOWN_SHARE = 0.25  # what a model made of its first few labels says little about it now


@inner
def _note_fitness(state: State, channels: Records[Channel], row: Floats, label: float) -> None:
    """Bring rescaling forward if the scales do not suit the labelled rows that are coming."""
    schedule, worst = state.model.schedule, fitness(state.model.target, label)
    for j in range(len(row)):
        worst = max(worst, fitness(channels[j], row[j]))
    schedule.has_novelty |= worst == NOVEL
    schedule.misfits = schedule.misfits + 1 if worst or schedule.has_novelty else 0


@inner
def learn(
    state: State,
    channels: Records[Channel],
    row: Floats,
    label: float,
    rows: Floats,
    entries: Records[Entry],
    table: Singles,
    grams: Floats,
    vectors: Floats,
) -> int:
    """Store a labelled row, learn it unless the label is a spike, and return its column."""
    model, counts, values = state.model, state.counts, vectors[layout.FEATURES]
    _note_fitness(state, channels, row, label)
    trust = features.encode(model, channels, row, layout.LABELLED, True, values)
    features.locate(model, values, vectors[layout.DIRECTION], state.work.query[:])
    column = make_room(state, rows, entries, table)
    store_row(state, row, column, rows, table)
    entry, cells, target = entries[column], table[:, column], model.target
    entry.stamp, entry.label, entry.error = counts.labels, label, math.nan
    cells[layout.STAMP], cells[layout.TRUST] = layout.UNUSED, 0.0
    cells[layout.ERROR], cells[layout.SCORE] = 0.0, math.nan
    counts.labels += 1
    state.work.is_fresh = False
    if not target.low <= label <= target.high:
        counts.refused += 1
        return column
    counts.learnt += 1
    model.least_label = min(model.least_label, label)
    model.greatest_label = max(model.greatest_label, label)
    value = features.standardise(target, label)
    values[model.plan.features] = target.last[layout.LABELLED] = cells[layout.TARGET] = value
    cells[layout.STAMP], cells[layout.TRUST] = entry.stamp - model.schedule.scaled_at, trust
    learn_lines(model, grams, vectors, trust, counts.learnt)
    return column


@inner
def judge(
    state: State, made: Floats, known: int, entry: Entry, cells: Singles, grams: Floats
) -> None:
    """Score a forecast that was made from the first `known` labels, for the row in `cells`."""
    model, misses = state.model, state.work.misses[:]
    plan, scale, mixture = model.plan, model.target.scale, model.mixture
    limit = LARGEST_MISS * (model.greatest_label - model.least_label)
    for e in range(MIXTURE + 1):
        misses[e] = clip(clip(made[e] - entry.label, limit) / scale, LARGEST_FEATURE)
    if known > LABELS_PER_COORDINATE * plan.coordinates + LEAST_KNOWN:
        miss, delay = misses[PREDICTION], entry.stamp - known
        entry.error, entry.scale = abs(miss) * scale, made[layout.SCALE]
        cells[layout.ERROR], cells[layout.SCORE] = abs(miss), entry.error / entry.scale
        is_missed = 1.0 * (entry.error > made[RADIUS]) if made[RADIUS] < math.inf else math.nan
        note_error(model.calibration, miss, is_missed, plan.miss_rate, delay)
    if known >= LEAST_KNOWN_SHARE * state.counts.labels:
        was_calm = not mixture.taken_over
        score(mixture, misses, state.work.slopes[:])
        if was_calm and mixture.taken_over and plan.answer == MIXTURE:
            for i in range(grams.shape[1]):
                for j in range(i + 1):
                    grams[0, i, j] *= RESTART
