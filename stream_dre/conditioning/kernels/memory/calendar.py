"""A channel's extremes in each half hour of the last three weeks.

With a `period`, read "cycle" for "day". Cells hold 16-bit codes that rise with the value.
"""

import math
from typing import Annotated

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Integers, Shorts

DAYS, SLOTS, WEEK = 22, 48, 7
KEPT = 4  # the first signals: the value and the jump, each with its twin
EMPTY = -32768
CODES_PER_E_FOLD = 1000.0  # so a code is good to 0.1% of its distance from the origin
FEWEST_DAYS = 3  # tune
WIDEST_REACH = 4  # slots on each side of now
VOTES_DAYS = 4  # tune
UNALIKE = 3.0  # tune


class Position:
    """Where a stream stands in the calendar. Days and slots count from `EPOCH_DAYS` ago."""

    days: Annotated[Integers, DAYS]  # the day that each row of the cells holds
    slot: int  # being written; 0 before the first
    boundary: int  # the nearest one between slots
    reach: int
    shift: int  # slots by which habits may have moved, when the clocks last changed
    shift_day: int


class Calendar:
    cells: Annotated[Shorts, DAYS, SLOTS, KEPT]
    pending: Annotated[Floats, KEPT]
    usual: Annotated[Floats, KEPT]  # the extremes around this time of day; NaN while unknown
    typical: float
    origin: float
    unit: float  # 0 until the channel has a range
    explained: float  # the share of the cells' variance that the time of day explains
    quiet_jump: float  # the largest jump in a quiet half hour
    alike: int  # a bit for each of the last seven days, set if it is of today's kind


@inner
def erase(calendar: Calendar, first_row: int, stop_row: int) -> None:
    for row in range(first_row, stop_row):
        for slot in range(SLOTS):
            for signal in range(KEPT):
                calendar.cells[row, slot, signal] = EMPTY


@inline
def _zero(calendar: Calendar, signal: int) -> float:
    return (calendar.origin, -calendar.origin, 0.0, 0.0)[signal]


@inner
def _decode(calendar: Calendar, signal: int, code: float) -> float:
    size = (math.exp(abs(code) / CODES_PER_E_FOLD) - 1) * calendar.unit
    return _zero(calendar, signal) + math.copysign(size, code)


@inner
def write(calendar: Calendar, slot: int) -> None:
    cell = calendar.cells[slot // SLOTS % DAYS, slot % SLOTS]
    for signal in range(KEPT):
        offset = calendar.pending[signal] - _zero(calendar, signal)
        if calendar.unit > 0 and slot and abs(offset) < math.inf:
            size = min(math.log(1 + abs(offset) / calendar.unit) * CODES_PER_E_FOLD, 32000.0)
            cell[signal] = max(cell[signal], int(np.ceil(math.copysign(size, offset))))
        calendar.pending[signal] = -math.inf


@inline
def _row(position: Position, day: int) -> int:
    """The row that holds this day, or -1."""
    return day % DAYS if position.days[day % DAYS] == day else -1


@inner
def _explained(calendar: Calendar, signal: int) -> float:
    """One-way analysis of variance, with the slots as groups."""
    count = total = squares = within = groups = 0.0
    for slot in range(SLOTS):
        n = sums = own_squares = 0.0
        for row in range(DAYS):
            code = float(calendar.cells[row, slot, signal])
            held = code != EMPTY
            n, sums, own_squares = n + held, sums + held * code, own_squares + held * code * code
        count, total, squares = count + n, total + sums, squares + own_squares
        within += own_squares - sums * sums / max(n, 1.0)
        groups += n > 0
    if count < 2 * groups or groups < 2:
        return 0.0
    return 1 - (within / (count - groups)) / ((squares - total * total / count) / (count - 1) + 1)


@inline
def _weekday_level(calendar: Calendar, position: Position, day: int, slot: int) -> float:
    """Twice the mean middle of this slot, on this day and those whole weeks before."""
    total = count = 0
    for weeks in range(DAYS // WEEK):
        row = _row(position, day - WEEK * weeks)
        if row >= 0 and calendar.cells[row, slot, 0] != EMPTY:
            total += np.int64(calendar.cells[row, slot, 0]) - calendar.cells[row, slot, 1]
            count += 1
    return total / count if count else math.nan


@inner
def survey(calendar: Calendar, position: Position, work: Floats) -> None:
    """Once a day: whether the channel follows the clock, and which weekdays are like today."""
    today = position.slot // SLOTS
    calendar.explained = max(_explained(calendar, 0), _explained(calendar, 1))
    closest = math.inf
    for slot in range(SLOTS):
        work[WEEK + slot] = _weekday_level(calendar, position, today - WEEK, slot)
    for back in range(1, WEEK):
        total = count = 0.0
        for slot in range(SLOTS):
            gap = abs(_weekday_level(calendar, position, today - back, slot) - work[WEEK + slot])
            if gap == gap:
                total, count = total + gap, count + 1
        work[back] = total / count if count else math.nan
        closest = min(closest, work[back]) if count else closest
    calendar.alike = 1
    for back in range(1, WEEK):
        # A tenth of the range is too little to tell days apart by.
        calendar.alike |= (not work[back] > max(UNALIKE * closest, 0.2 * CODES_PER_E_FOLD)) << back
    quietest = math.inf
    for first in range(0, SLOTS, 4):
        total = count = 0.0
        for row in range(DAYS):
            code = EMPTY
            for slot in range(first, first + 4):
                code = max(code, calendar.cells[row, slot, 2], calendar.cells[row, slot, 3])
            total, count = total + code * (code != EMPTY), count + (code != EMPTY)
        quietest = min(quietest, total / count) if count else quietest
    calendar.quiet_jump = _decode(calendar, 2, quietest)


@inner
def look_up(calendar: Calendar, position: Position, work: Floats) -> None:
    """Find the extremes that two days like today reached around this time.

    What the same weekday reached counts alone, as a weekly job's load does.
    """
    first, second, weekly, day = work[:KEPT], work[KEPT:], work[2 * KEPT :], work[3 * KEPT :]
    for i in range(3 * KEPT):
        work[i] = EMPTY
    days, middles = 0, 0.0
    for back in range(1, DAYS):
        if not calendar.alike >> back % WEEK & 1:
            continue
        centre = position.boundary - back * SLOTS
        shift = position.shift * (centre // SLOTS <= position.shift_day)
        for signal in range(KEPT):
            day[signal] = EMPTY
        for slot in range(
            centre - position.reach + min(shift, 0), centre + position.reach + max(shift, 0)
        ):
            row = _row(position, slot // SLOTS)
            for signal in range(KEPT if row >= 0 else 0):
                day[signal] = max(day[signal], calendar.cells[row, slot % SLOTS, signal])
        if day[0] != EMPTY:
            days, middles = days + 1, middles + day[0] - day[1]
            for signal in range(KEPT):
                second[signal] = max(second[signal], min(first[signal], day[signal]))
                first[signal] = max(first[signal], day[signal])
                if back % WEEK == 0 and signal != 1:
                    weekly[signal] = max(weekly[signal], day[signal])
    for signal in range(KEPT):
        code = max(second[signal], weekly[signal]) if days >= VOTES_DAYS else first[signal]
        known = days >= FEWEST_DAYS
        calendar.usual[signal] = _decode(calendar, signal, code) if known else math.nan
    calendar.typical = _decode(calendar, 0, middles / (2 * max(days, 1)))
