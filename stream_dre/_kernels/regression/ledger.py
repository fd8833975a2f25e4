"""Remembers what was predicted for each observed row, and finds it again when the label comes.

Every row is kept for 1,024 rows, every 16th for 8,192 and every 256th for 131,072, so that
however late labels are, some of them can be scored against what was known at the time.
"""

import math
from typing import Any

import numpy as np

from stream_dre._kernels.jit import inner, is_reading
from stream_dre._kernels.regression.guard import variance
from stream_dre._kernels.regression.state import LEDGER_SIZE, LEDGER_TIERS, SKETCH

TIER_STEP = 16


@inner
def fingerprint(row: Any) -> int:
    """Never 0. Missing values add nothing, so that a channel that comes later changes nothing."""
    key = 0
    for j in range(len(row)):
        if is_reading(row[j]):
            bits = np.float64(row[j]).view(np.int64) * (2 * j + 1)
            key += (bits ^ (bits >> 29)) * 0x2545F4914F6CDD1D
    return key | 1


@inner
def place_of(number: int) -> int:
    """Where an observed row is kept: in the last tier that its number qualifies for."""
    first, tier = 0, 0
    while tier + 1 < len(LEDGER_TIERS) and number % TIER_STEP == 0:
        first += LEDGER_TIERS[tier]
        number //= TIER_STEP
        tier += 1
    return first + number % LEDGER_TIERS[tier]


@inner
def record(ledger: Any, row: Any, number: int, labels: int) -> int:
    place = place_of(number)
    ledger.open += ledger.key[place] == 0
    ledger.key[place], ledger.row[place], ledger.labels[place] = fingerprint(row), number, labels
    for j in range(min(len(row), SKETCH)):
        ledger.sketch[j, place] = row[j]
    return place


@inner
def _identical(ledger: Any, key: int, newest: int) -> int:
    """Of the open rows with these very values, the one whose delay is most like the last."""
    expected = newest - ledger.lag
    place = place_of(max(expected, 0))
    if ledger.key[place] == key and ledger.row[place] == expected:
        return place
    best, least = -1, 1 << 62
    for place in range(LEDGER_SIZE):
        if ledger.key[place] == key and abs(ledger.row[place] - expected) < least:
            best, least = place, abs(ledger.row[place] - expected)
    return best


@inner
def _similar(ledger: Any, guards: Any, row: Any, newest: int, scales: Any) -> int:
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
    lag = newest - ledger.row[best]
    steady = lag > 2 and abs(lag - ledger.near_lag) <= 2
    ledger.near_lag, ledger.near_streak = lag, ledger.near_streak + 1 if steady else 0
    return best if ledger.near_streak >= 2 else -1


@inner
def claim(ledger: Any, guards: Any, row: Any, newest: int, labels: int, spare: Any) -> int:
    """The place of the observed row that a label belongs to, or -1."""
    if ledger.open == 0:
        return -1
    place, patience = _identical(ledger, fingerprint(row), newest), 2 * TIER_STEP**2
    if place < 0:
        place, patience = _similar(ledger, guards, row, newest, spare), 64
    if place >= 0:
        ledger.key[place] = 0
        ledger.open -= 1
        ledger.lag = newest - ledger.row[place]
        if ledger.lag > 0:
            ledger.late_until = labels + patience
    return place
