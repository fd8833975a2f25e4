"""Tell a row that is sent again from a new one.

A row is a copy when a remembered row has its time and its readings. While a stream both shares
stamps and repeats readings, equal rows in one run of a stamp are separate rows.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Integers, Records

Keys = NDArray[np.uint32]

# Three rings in one array mark every row, every 64th and every 1,024th. The sizes are what the
# memory of a one-channel stream allows.
RING_STRIDES = (1, 64, 1024)
RING_SIZES = (64, 64, 32)
RING_STARTS = (0, 64, 128)
MARKS = sum(RING_SIZES)
EXACT_ROWS = 1024  # the keys are those of so many rows, and then those of the marks

HABIT_STAMPS = 64  # for how long a sign of shared stamps or of repeated readings counts
RECENT_READINGS = 16


class Mark:
    time: float
    row: int


class Run:
    """The rows that have come in succession with one stamp, and the stream's habits."""

    time: float
    highest_time: float
    rows: int
    start: int  # the position of its first watched row
    matched: int  # the position after the one that its last copy matched
    digest: int  # of the latest row
    stamps: int
    shares_stamps_until: int
    repeats_until: int
    vouched_rows: int  # after a copy of a mark, the rows up to the next mark are copies too
    vouched_until: float
    recent_digests: Annotated[Integers, RECENT_READINGS]
    recent_times: Annotated[Floats, RECENT_READINGS]


@inline
def scramble(value: float, position: int) -> np.uint64:
    """Mix a number's bits, with the multipliers of SplitMix64."""
    bits = np.float64(value).view(np.uint64) + np.uint64(position + 1)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@inline
def key_of(time: float, digest: int) -> np.uint32:
    """Never 0, which stands for no row."""
    return np.uint32(scramble(time, digest) >> np.uint64(32)) | np.uint32(1)


@inline
def slot_of(position: int, ring: int) -> int:
    return RING_STARTS[ring] + position // RING_STRIDES[ring] % RING_SIZES[ring]


@inner
def is_copy(
    run: Run, marks: Records[Mark], keys: Keys, position: int, time: float, digest: int
) -> bool:
    """Judge the row that would be watched at `position`."""
    continues = time == run.time
    if not run.time <= time <= run.vouched_until:
        run.vouched_rows = 0
    copy = False
    if not continues:
        run.start, run.matched = position, 0
    if time <= run.highest_time:
        repeats = digest == run.digest or run.stamps < run.repeats_until
        counted = continues and repeats and run.stamps <= max(1, run.shares_stamps_until)
        copy = _is_remembered(run, marks, keys, position, key_of(time, digest), counted)
    if not copy:
        _note_habits(run, time, digest, continues)
    run.rows = run.rows + 1 if continues else 1
    run.time, run.digest = time, digest
    return copy


@inner
def _is_remembered(
    run: Run, marks: Records[Mark], keys: Keys, position: int, key: np.uint32, counted: bool
) -> bool:
    matches = 0
    for slot in range(len(keys)):
        matches += keys[slot] == key
    oldest = max(0, position - EXACT_ROWS)
    if matches:
        first, stop = (max(oldest, run.matched), run.start) if counted else (oldest, position)
        for earlier in range(first, stop):
            if keys[earlier % EXACT_ROWS] == key:
                run.matched, run.vouched_rows = earlier + 1, 0
                return True
        for ring in range(1, len(RING_SIZES)):
            stride = RING_STRIDES[ring]
            for back in range(RING_SIZES[ring]):
                earlier = ((position - 1) // stride - back) * stride
                is_old = 0 <= earlier < (min(oldest, run.start) if counted else oldest)
                if is_old and keys[EXACT_ROWS + slot_of(earlier, ring)] == key:
                    run.vouched_rows = stride - 1
                    run.vouched_until = marks[slot_of(earlier + stride, ring)].time
                    return True
    run.vouched_rows = max(run.vouched_rows - 1, -1)
    return run.vouched_rows >= 0


@inner
def _note_habits(run: Run, time: float, digest: int, continues: bool) -> None:
    same = digest == run.digest
    # Under a steady value, shared stamps show only when the next stamp has that value too.
    if not same if continues else same and (run.rows > 1 or run.stamps == 1):
        run.shares_stamps_until = run.stamps + HABIT_STAMPS
    slot = digest % RECENT_READINGS
    if same or run.recent_digests[slot] == digest and run.recent_times[slot] != time:
        run.repeats_until = run.stamps + HABIT_STAMPS
    run.recent_digests[slot], run.recent_times[slot] = digest, time
    run.stamps += not continues
    run.highest_time = max(run.highest_time, time)


@inner
def remember(
    marks: Records[Mark], keys: Keys, position: int, row: int, time: float, digest: int
) -> None:
    key = key_of(time, digest) if time == time else np.uint32(0)
    keys[position % EXACT_ROWS] = key
    for ring in range(len(RING_SIZES)):
        if position % RING_STRIDES[ring]:
            break
        slot = slot_of(position, ring)
        marks[slot].time, marks[slot].row, keys[EXACT_ROWS + slot] = time, row, key
