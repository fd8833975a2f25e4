"""Channels of two values, such as a classifier's errors.

Ranks would blur them, and they need none: each window's count of ones is tested against all the
regime's other rows.
"""

import math

import numpy as np

from stream_dre._numerics.jit import Single, inline, inner
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import (
    LANES,
    first_lane_at,
    lane_max,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
)
from stream_dre.change.kernels.counts import NEARLY_ZERO, log_likelihood_ratio, run_inflation
from stream_dre.change.kernels.limits import KEEP, SHORTEST_WINDOW
from stream_dre.change.kernels.state import LONGEST_WINDOW, Channel, Indicator
from stream_dre.conditioning.kernels.forecast.ring import slot
from stream_dre.conditioning.kernels.forecast.state import Forecast

MANY_VALUES = 3
_SHORT, _LONG = 0, 1
_BLOCK = 32  # ticks that are one tick of the long windows
_MOST_ROWS = 2.0 * _BLOCK * LONGEST_WINDOW
_FEWEST_OTHERS = 16
# A window k times as long has a k-th of the chances to alarm falsely, and is given most of that.
_LONG_CREDIT, _CREDIT_ROWS = 0.7, 128
_LEAST_INDEPENDENCE = 0.6  # below it, the forecast does better
_FEWEST_SWITCHES = 4  # a channel with fewer is fitted as a constant


@inline
def forget_values(channel: Channel) -> None:
    indicator, windows = channel.indicator, channel.indicator_windows
    indicator.values = 0
    indicator.ones = indicator.rows = indicator.switches = 0.0
    indicator.block_ones = indicator.block_rows = indicator.long_evidence = indicator.score = 0.0
    indicator.block_independence = indicator.earlier_independence = 0.0
    indicator.is_active = indicator.was_one = indicator.has_resumed = False
    for at in (_SHORT * LANES, _LONG * LANES):
        store(windows.ones, at, splat(0.0))
        store(windows.rows, at, splat(0.0))


@inner
def _advance(
    channel: Channel, which: int, new_ones: Single, new_rows: Single, now: Singles
) -> tuple[Single, Single]:
    """Add to one set of windows. Returns the best log-likelihood ratio, and its signed length."""
    indicator, windows, at = channel.indicator, channel.indicator_windows, which * LANES
    keep = load(now, KEEP * LANES)
    ones, rows = load(windows.ones, at) * keep + new_ones, load(windows.rows, at) * keep + new_rows
    store(windows.ones, at, ones)
    store(windows.rows, at, rows)
    if not indicator.is_active:
        return np.float32(0.0), np.float32(0.0)
    share = indicator.ones / indicator.rows
    others = indicator.rows - rows
    evidence = log_likelihood_ratio(ones, rows, indicator.ones, indicator.rows)
    if which == _LONG:
        evidence += _LONG_CREDIT * log(maximum(minimum(rows, others) / _CREDIT_ROWS, 1.0))
    evidence *= (rows > SHORTEST_WINDOW - 1) * (others > _FEWEST_OTHERS - 1)
    best = lane_max(evidence)
    lane = first_lane_at(evidence, best)
    length = windows.rows[which, lane]
    return best, length if windows.ones[which, lane] > share * length else -length


@inline
def _count(indicator: Indicator, value: Single) -> bool:
    """Tally a reading, and say whether it is the second of the two values."""
    if not indicator.values:
        indicator.zero, indicator.values = value, 1
    is_one = value != indicator.zero
    if is_one and (indicator.values == 1 or value != indicator.one):
        indicator.one = value
        indicator.values += 1
    keep = 1.0 - (indicator.rows >= _MOST_ROWS) / _MOST_ROWS
    indicator.rows = indicator.rows * keep + 1
    indicator.ones = indicator.ones * keep + is_one
    indicator.switches = indicator.switches * keep + (is_one != indicator.was_one)
    indicator.was_one = is_one
    return is_one


@inline
def resume(
    indicator: Indicator, forecast: Forecast, values: Singles, ticks: int, independence: Single
) -> None:
    """Begin the new regime with the later half of the `ticks` that showed it."""
    stop = forecast.ring.position
    for tick in range(stop - min(ticks // 2, forecast.ring.stored), stop):
        value = values[slot(values, tick)]
        if not math.isnan(value):
            _count(indicator, value)
    indicator.block_independence = indicator.earlier_independence = independence
    indicator.has_resumed = True


@inline
def _independence(indicator: Indicator) -> float:
    """One less the correlation of a row with the next, with a standard error given to chance."""
    if indicator.values < 2:
        return 0.0
    expected = 2.0 * indicator.ones * (1.0 - indicator.ones / indicator.rows)
    return min(indicator.switches / max(expected, NEARLY_ZERO) + 1 / math.sqrt(indicator.rows), 1.0)


@inline
def advance_indicator(
    channel: Channel, forecast: Forecast, schedule: Singles, level: Single
) -> None:
    """Take the latest tick, and set the indicator's score."""
    indicator, tick = channel.indicator, channel.history.clock - 1
    is_reading = not forecast.ring.gap
    is_one = is_reading and _count(indicator, forecast.ring.last_value)
    # A large change looks like one long run, so it is enough that earlier rows were independent.
    independence = _independence(indicator)
    if tick % _BLOCK == 0:
        indicator.earlier_independence = indicator.block_independence
        indicator.block_independence = independence * (indicator.switches >= _FEWEST_SWITCHES)
    independence = max(independence, float(indicator.earlier_independence))
    is_ready = channel.is_watched or indicator.has_resumed
    may_score = is_ready and not (forecast.fit.is_held or forecast.cycle.length)
    indicator.is_active = may_score and indicator.values == 2 and independence > _LEAST_INDEPENDENCE
    ones, rows = np.float32(is_one), np.float32(is_reading)
    now = schedule[tick & (LONGEST_WINDOW - 1)]
    evidence, length = _advance(channel, np.int64(_SHORT), ones, rows, now)
    indicator.block_ones += ones
    indicator.block_rows += rows
    if tick % _BLOCK == 0:
        now = schedule[tick // _BLOCK & (LONGEST_WINDOW - 1)]
        indicator.long_evidence, indicator.long_length = _advance(
            channel, np.int64(_LONG), indicator.block_ones, indicator.block_rows, now
        )
        indicator.block_ones = indicator.block_rows = 0.0
    if indicator.long_evidence > evidence:
        evidence, length = indicator.long_evidence, indicator.long_length
    indicator.score = indicator.is_active * evidence / (run_inflation(independence) * level)
    indicator.length = abs(length)
    indicator.is_falling = indicator.is_active and (length < 0) == (indicator.one > indicator.zero)
