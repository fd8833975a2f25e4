"""Decide which rows are watched, and give each its channels, its number and its time."""

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.jit import is_reading, kernel
from stream_dre._numerics.records import Bytes, Floats, Integers, Records
from stream_dre.conditioning.kernels.clock import Clock, advance
from stream_dre.monitor.kernels.copies import Keys, Mark, Run, is_copy, remember, scramble

# Verdicts. The detectors are given the rows up to EMPTY. The last two stop a batch.
FRESH, EMPTY, BEFORE_FIRST, DUPLICATE, LABEL_ONLY, NEW_CHANNEL, OLD_LABEL = range(7)

# What a column is, when it is not a channel with a position of its own.
UNSEEN, TARGET = -1, -2

# The rows of `clocks`, and of `counts`.
STAMP, BELIEVED = range(2)
NUMBER, MISSED = range(2)


class Progress:
    rows: int
    passed: int
    has_channel: bool
    label_checked: bool  # the next row's label has no waiting row, so the row is a new one
    clock: Clock
    run: Run


class Slot:
    last_seen: int  # the position of the channel's latest reading
    last_time: float
    is_word: bool  # only its presence is watched, as with any other sparse key


@kernel
def admit(
    progresses: Records[Progress],
    marks: Records[Mark],
    keys: Keys,
    slots: Records[Slot],
    roles: NDArray[np.int32],
    rows: Floats,
    times: Floats,
    extras: Integers,
    verdicts: Bytes,
    passed: Floats,
    clocks: Floats,
    counts: Integers,
) -> tuple[int, int]:
    """Judge each row, and write those that pass to the top of `passed`, `clocks` and `counts`.

    `extras` has a digest of each row's cells that are in no column: 0 for none, and negative if
    they are all text. A time that is no reading becomes NaN. Returns how many rows were judged,
    and how many passed. If it stopped early, the next verdict says why.
    """
    progress = progresses[0]
    clock = progress.clock
    count = 0
    for i in range(len(rows)):
        mixed = np.uint64(extras[i]) << np.uint64(32)
        has_reading = has_label = False
        times[i] = time = times[i] if is_reading(times[i]) else np.nan
        for channel in range(passed.shape[1]):
            passed[count, channel] = np.nan
        for column in range(len(roles)):
            value, role = rows[i, column], roles[column]
            if not is_reading(value):
                continue
            if role >= 0:
                passed[count, role] = 1.0 if slots[role].is_word else value
                slots[role].last_seen, slots[role].last_time = progress.passed, time
                has_reading = True
                mixed += scramble(value, role)
            elif role == TARGET:
                has_label = True
            else:
                verdicts[i] = NEW_CHANNEL
                return i, count
        progress.has_channel |= has_reading
        # Text beside a late label, such as the name of a sample, does not make it a new row.
        has_reading |= extras[i] > 0 or extras[i] < 0 and not (has_label and progress.has_channel)
        digest = np.int64(mixed >> np.uint64(32))

        verdict = FRESH if has_reading else EMPTY
        if has_label and not has_reading:
            verdict = LABEL_ONLY
        elif passed.shape[1] == 0:
            verdict = BEFORE_FIRST
        elif has_label and time < clock.time and not progress.label_checked:
            verdicts[i] = OLD_LABEL
            return i, count
        elif time == time and is_copy(progress.run, marks, keys, progress.passed, time, digest):
            verdict = DUPLICATE
        else:
            remember(marks, keys, progress.passed, progress.rows, time, digest)
            counts[NUMBER, count] = progress.rows
            advance(clock, time)
            counts[MISSED, count] = clock.missed
            clocks[STAMP, count] = time
            clocks[BELIEVED, count] = clock.time if time == time else np.nan
            progress.passed += 1
            count += 1
        verdicts[i] = verdict
        progress.rows += 1
        progress.label_checked = False
    return len(rows), count
