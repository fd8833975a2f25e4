"""Remembers what was predicted for each row, and finds it again when the label comes.

Tickets go round a ring. One in `SAMPLED` goes round a second ring, which therefore lasts far
longer, so that however late labels are, some are judged by what was known at the time.
"""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner, is_reading
from stream_dre._numerics.records import Floats, Records
from stream_dre.regression.kernels.state import FORECAST, LAG_VOTES, Channel, Ledger, State, Ticket

SAMPLED = 256  # also the length of the second ring, which comes first in the arrays
PATIENCE = 2 * SAMPLED  # labels in a row that may find no ticket before the search is given up
PROMPT = 2  # turns; a label no later than this may as well be fresh
SKETCH = 8  # channels by which similar rows are found
SIMILAR_WITHIN = 1024  # turns
LEAST_VOTES, CHANCE_VOTES = 2.5, 12.0  # a lag must have more than chance would give it, by far
FAR = 100.0  # a squared distance in deviations


@inline
def slot_of(capacity: int, turn: int) -> int:
    if turn % SAMPLED == SAMPLED - 1:
        return turn // SAMPLED % SAMPLED
    return SAMPLED + turn % capacity


@inner
def fingerprint(channels: Records[Channel], row: Floats) -> int:
    """Never 0. Missing values add nothing, so that a channel that comes later changes nothing."""
    key = np.int64(0)
    for j in range(len(row)):
        if is_reading(row[j]) and not channels[j].is_derived:
            bits = np.float64(row[j]).view(np.int64) * (2 * j + 1)
            key += (bits ^ (bits >> 29)) * 0x2545F4914F6CDD1D
    return int(key | 1)


@inner
def is_arrival(state: State, tickets: Records[Ticket], key: int) -> bool:
    """Whether a row that is only predicted may be a new one, whose label is to come.

    It is not while the caller's observed rows are waiting, nor if it was just asked about.
    """
    ledger = state.ledger
    if not ledger.turns or ledger.patience < PATIENCE:
        return ledger.capacity > 0
    newest = tickets[slot_of(ledger.capacity, ledger.turns - 1)]
    return newest.is_inferred and (newest.key != key or newest.labels != state.counts.labels)


@inner
def open_ticket(
    state: State,
    tickets: Records[Ticket],
    notes: Floats,
    row: Floats,
    key: int,
    number: int,
    is_inferred: bool,
) -> None:
    """Note `work.forecast` for the observed row `number`, or for one only predicted (-1)."""
    ledger = state.ledger
    slot = slot_of(ledger.capacity, ledger.turns)
    ticket = tickets[slot]
    ticket.key, ticket.turn, ticket.number = key, ledger.turns, number
    ticket.is_inferred = is_inferred
    ticket.labels, ticket.row, ticket.time = state.counts.labels, -1, math.nan
    for j in range(notes.shape[1]):
        notes[slot, j] = state.work.forecast[j] if j < FORECAST else row[j - FORECAST]
    ledger.turns, ledger.patience = ledger.turns + 1, PATIENCE


@inner
def _similar(
    ledger: Ledger, tickets: Records[Ticket], notes: Floats, channels: Records[Channel], row: Floats
) -> int:
    """The nearest waiting row, provided that it keeps being one of about the same age.

    Behind a scaler that goes on learning, a row never arrives twice with the same values.
    """
    count = min(len(row), SKETCH)
    best, least, waiting = -1, float(count), 0
    for turn in range(max(ledger.turns - min(SIMILAR_WITHIN, ledger.capacity), 0), ledger.turns):
        slot = slot_of(ledger.capacity, turn)
        if tickets[slot].key:
            distance, waiting = 0.0, waiting + 1
            for j in range(count):
                gap = (notes[slot, FORECAST + j] - row[j]) / channels[j].scale
                distance += min(gap * gap, FAR) if gap == gap else 0.0
            if distance < least:
                best, least = slot, distance
    if best < 0:
        return -1
    lag, votes = ledger.turns - 1 - tickets[best].turn, 0
    for i in range(LAG_VOTES):
        votes += abs(ledger.lags[i] - lag) <= 1
    ledger.lags[ledger.searches % LAG_VOTES] = lag
    ledger.searches += 1
    needed = min(LEAST_VOTES + CHANCE_VOTES * LAG_VOTES / waiting, 0.75 * LAG_VOTES)
    # A fresh label is often like the row just observed, without being its.
    return best if votes >= needed and (lag > PROMPT or tickets[best].is_inferred) else -1


@inner
def _identical(ledger: Ledger, tickets: Records[Ticket], key: int) -> int:
    """Of the waiting rows with these very values, the one whose delay is most like the last."""
    expected = max(ledger.turns - 1 - ledger.lag, 0)
    best, least = slot_of(ledger.capacity, expected), 1 << 62
    if tickets[best].key == key and tickets[best].turn == expected:
        return best
    best = -1
    for slot in range(len(tickets) if ledger.patience else 0):
        if tickets[slot].key == key and abs(tickets[slot].turn - expected) < least:
            best, least = slot, abs(tickets[slot].turn - expected)
    return best


@inner
def claim(
    ledger: Ledger, tickets: Records[Ticket], notes: Floats, channels: Records[Channel], row: Floats
) -> int:
    """Close the ticket that a label belongs to, and return its slot, or -1."""
    key, slot, ledger.chosen = fingerprint(channels, row), ledger.chosen, -1
    is_certain = slot >= 0
    if slot < 0 and ledger.turns:
        slot = _identical(ledger, tickets, key)
    if slot < 0 and ledger.patience:
        slot = _similar(ledger, tickets, notes, channels, row)
    ledger.late_for, ledger.patience = max(ledger.late_for - 1, 0), max(ledger.patience - 1, 0)
    if slot >= 0:
        ticket = tickets[slot]
        ledger.lag, ledger.patience = ledger.turns - 1 - ticket.turn, PATIENCE
        if ledger.lag >= ledger.capacity:
            ledger.late_for = PATIENCE
        elif ledger.lag and not is_certain and (ticket.key != key or ticket.is_inferred):
            ledger.late_for = LAG_VOTES
        ledger.infers = ticket.is_inferred and ledger.lag > PROMPT
        ticket.key = 0
        ledger.turns -= ledger.lag == 0  # so that prompt labels take no room
    return slot
