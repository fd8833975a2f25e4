"""What is measured of each reading: its value, its jump, its running mean, and its runs."""

from typing import Annotated

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.order import median_of_three
from stream_dre._numerics.records import Floats

# Each is remembered by its largest value, so a signal with two sides has a negated twin after it.
VALUE, JUMP, MEAN = 0, 2, 4
MOVEMENT, REPEATS, ABSENCE, STAY = 6, 7, 8, 9  # the stays are two: high, then low
SIGNALS = 11

MEAN_ROWS = 16.0  # tune
MOVEMENT_ROWS = 6.0  # tune
LONG_ROWS = 1024.0  # behind the level, the noise and the shares


class Signals:
    latest: Annotated[Floats, SIGNALS]
    recent: Annotated[Floats, 5]  # readings, the newest first
    readings: int
    moves: int  # readings that differed from the one before
    stays: int  # crossings from a low state to a high one, or back
    level: float
    noise: float  # the mean size of a move
    between: float  # the share of readings in the middle third of the range


@inline
def _median_of_five(v: Floats) -> float:
    return median_of_three(
        v[4], max(min(v[0], v[1]), min(v[2], v[3])), min(max(v[0], v[1]), max(v[2], v[3]))
    )


@inner
def resume(signals: Signals, value: float) -> None:
    """After a pause, nothing says how the channel came to this value."""
    for i in range(5):
        signals.recent[i] = value


@inline
def measure(signals: Signals, value: float, low: float, high: float) -> None:
    """`low` and `high` bound what the running means take in, so that they soon recover."""
    latest, recent = signals.latest, signals.recent
    signals.readings += 1
    jump, move = value - _median_of_five(recent), min(abs(value - recent[0]), high - low)
    for i in range(4, 0, -1):
        recent[i] = recent[i - 1]
    signals.moves += value != recent[0]
    latest[REPEATS] = latest[REPEATS] + 1 if value == recent[0] else 0
    recent[0] = value
    start = 1 / signals.readings
    mean = latest[MEAN] + (min(max(value, low), high) - latest[MEAN]) * max(start, 1 / MEAN_ROWS)
    latest[MOVEMENT] += (move - latest[MOVEMENT]) * max(start, 1 / MOVEMENT_ROWS)
    latest[VALUE], latest[VALUE + 1] = value, -value
    latest[JUMP], latest[JUMP + 1] = jump, -jump
    latest[MEAN], latest[MEAN + 1] = mean, -mean
    latest[ABSENCE] = 0


@inline
def follow_state(signals: Signals, low: float, high: float) -> None:
    """Count the rows of the present stay in the top or the bottom third of the range."""
    latest, third = signals.latest, (high - low) * (1 / 3)
    is_high, is_low = latest[VALUE] > high - third, latest[VALUE] < low + third
    signals.between += (1e-9 + (is_high == is_low) - signals.between) * (1 / LONG_ROWS)
    signals.stays += (is_high & (latest[STAY + 1] > 0)) | (is_low & (latest[STAY] > 0))
    latest[STAY] = (latest[STAY] + is_high) * (not is_low)
    latest[STAY + 1] = (latest[STAY + 1] + is_low) * (not is_high)


@inline
def learn_level(signals: Signals) -> None:
    rate = 1 / min(signals.readings, LONG_ROWS)
    signals.level += (signals.latest[MEAN] - signals.level) * rate
    signals.noise += (signals.latest[MOVEMENT] - signals.noise) * rate
