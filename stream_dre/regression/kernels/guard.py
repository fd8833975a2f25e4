"""Keeps missing values and spikes out of a fit, one channel at a time."""

import math
from typing import Any

import numpy as np

from stream_dre._numerics.jit import inline, inner, is_reading

SETTLING = 8  # readings before a channel's range can be trusted
FENCE = 5.0  # a value this many ranges outside the range is learnt only if such values go on
ABSURD = 1000.0  # and this far out, it is not even used to predict
RATE = 1 / 2048

GUARD = np.dtype(
    [
        ("count", "i8"),
        ("origin", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("second_low", "f8"),
        ("second_high", "f8"),
        ("mean", "f8"),
        ("last", "f8"),
        ("lead_of_last", "f8"),  # how much better the last value predicts than the mean does
        ("suspect", "f8"),
        ("suspicion", "f8"),
        ("absence", "f8"),  # the recent share of rows without a reading
    ]
)


@inline
def span(guard: Any) -> float:
    return guard.high - guard.low


@inline
def variance(guard: Any) -> float:
    """A rough variance that, unlike a running one, does not vanish while a sensor is stuck."""
    return (span(guard) / 6) ** 2


@inline
def excess(guard: Any, value: float) -> float:
    return max(guard.low - value, value - guard.high)


@inline
def guess(guard: Any) -> float:
    if guard.count == 0:
        return math.nan
    return guard.last if guard.lead_of_last > 0 else guard.mean


@inline
def usable(guard: Any, value: float) -> float:
    """The value to predict from. Changes nothing."""
    absurd = guard.count >= SETTLING and excess(guard, value) > ABSURD * span(guard)
    return value if is_reading(value) and not absurd else guess(guard)


@inner
def admit(guard: Any, value: float) -> bool:
    """Learn a value, unless it is missing or looks like a spike."""
    if not is_reading(value) or _is_suspect(guard, value):
        guard.absence += (1 - guard.absence) / 32
        return False
    guard.absence = max(guard.absence * (31 / 32), 0.01)
    if guard.count == 0:
        guard.origin = guard.low = guard.high = guard.mean = guard.last = value
        guard.second_low, guard.second_high = math.inf, -math.inf
        guard.lead_of_last = guard.suspicion = 0.0
    elif guard.count < SETTLING:
        guard.second_low = min(guard.second_low, max(guard.low, value))
        guard.second_high = max(guard.second_high, min(guard.high, value))
    guard.count += 1
    guard.mean += (value - guard.mean) * max(1 / guard.count, RATE)
    if value != guard.last:
        lead = abs(value - guard.mean) - abs(value - guard.last)
        guard.lead_of_last += (lead - guard.lead_of_last) / 64
        guard.low = min(value, guard.low + (guard.mean - guard.low) * RATE)
        guard.high = max(value, guard.high + (guard.mean - guard.high) * RATE)
        guard.last = value
    return True


@inline
def _is_suspect(guard: Any, value: float) -> bool:
    outside, width = excess(guard, value), span(guard)
    if guard.count < SETTLING or outside <= FENCE * width:
        if width > 0:
            guard.suspicion = max(guard.suspicion - 0.02, 0.0)
        return False
    # One far value over and over is more likely a code for "no reading" than a new level.
    is_code = value == guard.suspect and outside > 100 * width > 0
    guard.suspicion += 0.01 if is_code else 1.0
    guard.suspect = value
    # The wilder the value, the longer it has to last.
    needed = 2 * math.log10(outside / width) + 1 if width > 0 else 2.0
    if guard.suspicion < needed:
        return True
    guard.suspicion = 0.0
    return False


@inline
def _began_with_spike(guard: Any) -> bool:
    others = min(guard.second_high - guard.low, guard.high - guard.second_low)
    return guard.count == SETTLING and 0 < ABSURD * others < span(guard)


@inner
def screen(guards: Any, row: Any, label: float, clean: Any) -> float:
    """Learn a row, and write it to `clean` with guesses in its holes. Guard 0 is the label's.

    Returns the weight that the row deserves: 0 if its label is refused, little if a channel that
    is usually there is missing, and -1 if a spike turns out to have been learnt at the start.
    """
    trust = 1.0 if admit(guards[0], label) else 0.0
    for j in range(len(row)):
        guard = guards[j + 1]
        if admit(guard, row[j]):
            clean[j] = row[j]
        else:
            clean[j] = guess(guard)
            trust = min(trust, guard.absence)
    for j in range(len(guards)):
        if _began_with_spike(guards[j]):
            guards[j].count = 0
            trust = -1.0
    return trust
