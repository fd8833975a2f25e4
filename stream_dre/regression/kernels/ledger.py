"""Remembers what was predicted for each observed row, and finds it again when the label comes.

Every row is kept for 1,024 rows, every 16th for 8,192 and every 256th for 131,072, so that
however late labels are, some of them can be scored against what was known at the time.
"""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import inner, is_reading
from stream_dre.regression.kernels.guard import variance
from stream_dre.regression.kernels.state import LEDGER_SIZE, LEDGER_TIERS, NEAR_LAGS, SKETCH

TIER_STEP = 16


@inner
def fingerprint(row: Any) -> int:
    """Never 0. Missing values add nothing, so that a channel that comes later changes nothing."""
    key = np.int64(0)
    for j in range(len(row)):
        if is_reading(row[j]):
            bits = np.float64(row[j]).view(np.int64) * (2 * j + 1)
            key += (bits ^ (bits >> 29)) * 0x2545F4914F6CDD1D
    return int(key | 1)


@inner
def place_of(turn: int) -> int:
    """Where a row is kept: in the last tier that its turn qualifies for."""
    first, tier = 0, 0
    while tier + 1 < len(LEDGER_TIERS) and turn % TIER_STEP == 0:
        first += LEDGER_TIERS[tier]
        turn //= TIER_STEP
        tier += 1
    return first + turn % LEDGER_TIERS[tier]


@inner
def record(ledger: Any, row: Any, number: int, labels: int) -> int:
    """Open a place for the observed row `number`, which was predicted from `labels` labels."""
    place = place_of(ledger.turns)
    ledger.open += ledger.key[place] == 0
    ledger.key[place], ledger.turn[place] = fingerprint(row), ledger.turns
    ledger.row[place], ledger.labels[place] = number, labels
    ledger.turns += 1
    for j in range(min(len(row), SKETCH)):
        ledger.sketch[j, place] = row[j]
    return place


@inner
def _identical(ledger: Any, key: int) -> int:
    """Of the open rows with these very values, the one whose delay is most like the last."""
    expected = ledger.turns - 1 - ledger.lag
    place = place_of(max(expected, 0))
    if ledger.key[place] == key and ledger.turn[place] == expected:
        return place
    best, least = -1, 1 << 62
    for place in range(LEDGER_SIZE):
        if ledger.key[place] == key and abs(ledger.turn[place] - expected) < least:
            best, least = place, abs(ledger.turn[place] - expected)
    return best


@inner
def _similar(ledger: Any, guards: Any, row: Any, scales: Any) -> int:
    """The nearest open row, provided that it keeps being one of about the same age.

    Behind a scaler that goes on learning, a row never arrives twice with the same values.
    """
    count = min(len(row), SKETCH)
    for j in range(count):
        spread = variance(guards[j + 1])
        scales[j] = 1 / spread if spread > 0 else 0.0
    best, least = -1, math.inf
    for place in range(LEDGER_SIZE):
        if ledger.key[place]:
            distance = 0.0
            for j in range(count):
                gap = scales[j] * (ledger.sketch[j, place] - row[j]) ** 2
                distance += gap if gap < 100 else 100.0
            if distance < least:
                best, least = place, distance
    lag = ledger.turns - 1 - ledger.turn[best]
    agreeing = 0
    for i in range(NEAR_LAGS):
        agreeing += abs(ledger.near_lags[i] - lag) <= 1
    ledger.near_lags[ledger.searches % NEAR_LAGS] = lag
    ledger.searches += 1
    by_chance = 3 * NEAR_LAGS / ledger.open
    return (
        best
        if agreeing >= min(2.5 + 4 * by_chance, 0.75 * NEAR_LAGS) and lag > 2 and least < count
        else -1
    )


@inner
def claim(ledger: Any, guards: Any, row: Any, labels: int, spare: Any) -> int:
    """The place of the observed row that a label belongs to, or -1."""
    if ledger.open == 0:
        return -1
    place, patience = _identical(ledger, fingerprint(row)), 0
    if place < 0:
        place, patience = _similar(ledger, guards, row, spare), NEAR_LAGS
    if place >= 0:
        ledger.key[place] = 0
        ledger.open -= 1
        ledger.lag = ledger.turns - 1 - ledger.turn[place]
        # For a while, labels that find no row are taken to be late ones whose row was missed.
        if ledger.lag >= LEDGER_TIERS[0]:
            patience = 2 * TIER_STEP**2
        ledger.late_until = max(ledger.late_until, labels + patience)
    return place
