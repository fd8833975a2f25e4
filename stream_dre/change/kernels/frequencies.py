"""Test whether things occur in a different share of the latest rows than of the earlier ones."""

from typing import Annotated

from stream_dre._numerics.jit import Single, inline, inner, is_reading, kernel
from stream_dre._numerics.records import Bytes, Floats, Records
from stream_dre._numerics.simd import (
    LANE_NUMBERS,
    LANES,
    first_lane_at,
    lane_max,
    lane_sum,
    load,
    splat,
)
from stream_dre.change.kernels.counts import log_likelihood_ratio, run_inflation

BLOCK = 32  # rows between tests
RECENT_BLOCKS = LANES  # blocks in the longest window; each length has a lane
LEAST_REFERENCE = 2  # blocks
# The age of an item that has not begun, and of one that begins with the next block.
NOT_STARTED, WAITING = -2, -1
# In a lasting change, each of the latest blocks shows this much of the window's difference.
LASTING_SHARE = 0.25
RELEASE_SCORE = 0.25  # below it, an item is back at its fixed reference
RUN_PENALTY = 2.0  # times the variance that runs add, to cover their tail, which is geometric
PRIOR_ONSETS = 2.0
MATURE_ONSETS = 5  # for each value of a column


class Item:
    """One thing that a row may have: a category, a sparse key, or a missing reading."""

    mask: int  # a bit for each row of the block that is being filled
    age: int  # blocks since it began
    counts: Annotated[Bytes, RECENT_BLOCKS]  # newest first
    block_onsets: Annotated[Bytes, RECENT_BLOCKS]  # rows that have it after one that has not
    earlier_count: Single  # before the recent blocks
    earlier_rows: Single
    earlier_onsets: Single
    onsets: Single
    expected: Single  # how many of them independent rows would have had
    past_expected: Single  # the part of that from before the latest change
    score: Single  # the evidence over its alarm level
    span: Single  # the blocks of the best window
    before: Single
    after: Single
    was_present: bool
    latched: bool  # it has left a fixed reference, and has not come back


class Test:
    rows: int
    level: float
    reference_rows: float
    fixed: bool
    pooled: bool  # the items are values of one column, and so come in runs alike
    lasting_blocks: int


@kernel
def advance(items: Records[Item], tests: Records[Test], rows: Floats) -> int:
    """Note which cells are missing, and test at each block's end.

    Returns the number of rows up to an alarm, or 0. Items that are marked by the caller are given
    rows with no columns.
    """
    test = tests[0]
    for i in range(len(rows)):
        bit = 1 << test.rows % BLOCK
        for column in range(rows.shape[1]):
            if not is_reading(rows[i, column]):
                items[column].mask |= bit
            elif items[column].age == NOT_STARTED:
                items[column].age = WAITING
        test.rows += 1
        if test.rows % BLOCK == 0 and _close_block(items, test):
            return i + 1
    return 0


@inner
def _close_block(items: Records[Item], test: Test) -> bool:
    expected = onsets = 0.0
    for item in items:
        if item.age >= 0:
            _push(item, test)
        item.age += item.age != NOT_STARTED
        item.mask = 0
        _count_onsets(item)
        expected += float(item.expected)
        onsets += float(item.onsets)
    least_stickiness = max(1.0, test.pooled * _stickiness(expected, onsets))
    alarm = False
    for item in items:
        stickiness = max(least_stickiness, _stickiness(item.expected, item.onsets))
        if item.expected == 0 and onsets >= MATURE_ONSETS * len(items):
            stickiness = 1.0  # so many runs have passed that a new value is news, in a run or not
        _judge(item, test, test.level * (1 + RUN_PENALTY * (run_inflation(1 / stickiness) - 1)))
        alarm |= float(item.score) >= 1 and not item.latched
    return alarm


@inline
def _bits(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@inner
def _push(item: Item, test: Test) -> None:
    is_full = item.earlier_rows >= test.reference_rows
    if item.age >= RECENT_BLOCKS and not (test.fixed and is_full):
        fading = 1 - BLOCK / item.earlier_rows if is_full else 1.0
        item.earlier_count = fading * item.earlier_count + item.counts[RECENT_BLOCKS - 1]
        item.earlier_rows = fading * item.earlier_rows + BLOCK
        item.earlier_onsets = fading * item.earlier_onsets + item.block_onsets[RECENT_BLOCKS - 1]
        item.past_expected *= fading
    for back in range(RECENT_BLOCKS - 1, 0, -1):
        item.counts[back] = item.counts[back - 1]
        item.block_onsets[back] = item.block_onsets[back - 1]
    item.counts[0] = _bits(item.mask)
    item.block_onsets[0] = _bits(item.mask & ~(2 * item.mask + item.was_present))
    item.was_present = item.mask >> (BLOCK - 1) > 0


@inner
def _count_onsets(item: Item) -> None:
    """A change looks like a long run, so the latest blocks are left out: all, once it has more."""
    count, rows = float(item.earlier_count), float(item.earlier_rows)
    item.onsets = item.earlier_onsets
    left_out = min(max(item.age - RECENT_BLOCKS, 2), RECENT_BLOCKS)
    for back in range(left_out, min(item.age, RECENT_BLOCKS)):
        count += item.counts[back]
        rows += BLOCK
        item.onsets += item.block_onsets[back]
    item.expected = item.past_expected + count * (rows - count) / max(rows, 1.0)


@inline
def _stickiness(expected: float, onsets: float) -> float:
    return (expected + PRIOR_ONSETS) / (onsets + PRIOR_ONSETS)


@inner
def _judge(item: Item, test: Test, level: float) -> None:
    """Find the window that differs most from the rows before it."""
    blocks, recent_count = min(item.age, RECENT_BLOCKS), 0
    for back in range(blocks):
        recent_count += item.counts[back]
    item.score = 0
    if item.earlier_count + recent_count == 0:
        return
    spans, recent = load(LANE_NUMBERS, 0) + 1.0, splat(0.0)
    for back in range(blocks):
        recent += (spans > back) * item.counts[back]
    count, rows = splat(item.earlier_count), splat(item.earlier_rows)
    if not (test.fixed and item.earlier_rows >= test.reference_rows):
        count, rows = count + (recent_count - recent), rows + (blocks - spans) * BLOCK
    evidence = log_likelihood_ratio(recent, spans * BLOCK, count + recent, rows + spans * BLOCK)
    evidence *= (spans > test.lasting_blocks - 1) * (spans < blocks + 1)
    evidence *= rows > LEAST_REFERENCE * BLOCK - 1
    best = lane_max(evidence)
    if best > 0:
        item.score, item.span = best / level, first_lane_at(evidence, best) + 1
        is_best = abs(spans - item.span) < 1
        item.before = lane_sum(count * is_best) / lane_sum(rows * is_best)
        item.after = lane_sum(recent * is_best) / (item.span * BLOCK)
    item.latched &= item.score > RELEASE_SCORE
    item.score *= _has_lasted(item, test.lasting_blocks)


@inline
def _has_lasted(item: Item, blocks: int) -> bool:
    mark = BLOCK * (item.before + LASTING_SHARE * (item.after - item.before))
    for back in range(blocks):
        if (item.counts[back] - mark) * (item.after - item.before) <= 0:
            return False
    return True
