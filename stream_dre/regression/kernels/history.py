"""The stored rows: the recent inputs, and then the labelled history."""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Records, Singles
from stream_dre._numerics.simd import LANES
from stream_dre.regression.kernels.state import ONE, Entry, State

THINNING = 8  # of the rows that leave the newer half of a full history, one in this many is kept
GOLDEN = (math.sqrt(5) - 1) / 2  # steps of this size spread evenly, and follow no cycle


@inline
def table_end(state: State) -> int:
    return state.model.plan.start + (state.counts.stored + LANES - 1) // LANES * LANES


@inner
def store_row(state: State, row: Floats, column: int, rows: Floats, table: Singles) -> None:
    """Keep a row whose point is `work.query`."""
    for j in range(len(row)):
        rows[column, j] = row[j]
    for j in range(len(table) - ONE):
        table[ONE + j, column] = state.work.query[j]


@inner
def make_room(state: State, rows: Floats, entries: Records[Entry], table: Singles) -> int:
    """The column for the next label. Half of the history is the newest rows; half reaches back."""
    plan, counts = state.model.plan, state.counts
    newer = plan.history // 2
    column = plan.start + counts.labels % newer
    is_wanted = not counts.held or entries[column].stamp < counts.held
    if counts.labels < newer:
        counts.stored += 1
    elif counts.stored < plan.history or (counts.labels * GOLDEN % 1 < 1 / THINNING and is_wanted):
        place = plan.start + newer + counts.archived % (plan.history - newer)
        counts.archived += 1
        counts.stored = min(counts.stored + 1, plan.history)
        entries[place] = entries[column]  # type: ignore[index]
        for j in range(rows.shape[1]):
            rows[place, j] = rows[column, j]
        for j in range(len(table)):
            table[j, place] = table[j, column]
    return column
