"""Importance-weighted conformal intervals (Tibshirani, Barber, Candès and Ramdas, 2019).

A row's score is its error over the size that was expected of it. The radius is the present
expected size, times the quantile of past scores weighted by their rows' importance. A stream is
not exchangeable, and a burst of errors would widen the intervals long after it. So the part of that
quantile which the plain one shares is replaced by a level that follows the misses (Angelopoulos,
Candès and Tibshirani, 2023).
"""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Singles
from stream_dre._numerics.simd import LANES, lane_sum, load, splat
from stream_dre.regression.kernels.mixture import fading_mean
from stream_dre.regression.kernels.state import IMPORTANCE, SCORE, Calibration, Model

LEAST_SCORE, GREATEST_SCORE, BISECTIONS = 2.0**-6, 2.0**10, 10
EVEN_ROWS = 5.0  # chosen on the first rows of the files of benchmarks.intervals
GREATEST_AGREEMENT = 0.99
ALL = 0.9999  # of a float32 sum
LEAST_SCORED = 20  # labels before there is an interval
RECENT_LABELS, USUAL_LABELS = 10, 1000
# Late labels make the stretch overshoot, so its rate falls with their delay.
STRETCH_RATE, LEAST_DELAY, GREATEST_STRETCH = 0.5, 100, 3.0


@inline
def run_length(agreement: float) -> float:
    """About how many consecutive errors are worth one independent one."""
    correlation = math.sin(math.pi / 2 * min(max(agreement, 0.0), GREATEST_AGREEMENT))
    return (1 + correlation) / (1 - correlation)


@inline
def even_weight(agreement: float, rows: float) -> float:
    """What each row gets beside its importance.

    Errors that come in bursts say more about when they came than about where.
    """
    return min(EVEN_ROWS * run_length(agreement) ** 2 / rows, 1.0)


@inner
def _weighted_quantile(
    table: Singles, stop: int, scale: float, even: float, needed: float
) -> float:
    """The score below which `scale` times the importances, each plus `even`, sum to `needed`."""
    low, high = LEAST_SCORE, GREATEST_SCORE
    for _ in range(BISECTIONS):
        middle, mass = math.sqrt(low * high), splat(0.0)
        for i in range(0, stop, LANES):
            weight = load(table[IMPORTANCE], i)
            mass += (weight * scale + even) * (weight > 0.0) * (load(table[SCORE], i) < middle)
        low, high = (low, middle) if lane_sum(mass) >= needed else (middle, high)
    return high


@inner
def calibrate(model: Model, table: Singles, stop: int) -> None:
    """Compare the weighted quantile of the scores with the plain one."""
    masses = squares = counts = splat(0.0)
    for i in range(0, stop, LANES):
        is_scored = (load(table[SCORE], i) < GREATEST_SCORE) * (load(table[IMPORTANCE], i) > 0.0)
        weight = load(table[IMPORTANCE], i) * is_scored
        masses, squares, counts = masses + weight, squares + weight * weight, counts + is_scored
    rows, level = lane_sum(counts), 1 - model.plan.miss_rate
    if rows >= LEAST_SCORED:
        # In these units an importance counts in rows. The query's is 1, and lies at infinity.
        scale, even = (
            lane_sum(masses) / lane_sum(squares),
            even_weight(model.calibration.agreement, rows),
        )
        total = lane_sum(masses) * scale + even * rows
        needed = min(level * (total + 1), ALL * total)
        weighted = _weighted_quantile(table, stop, scale, even, needed)
        plain = _weighted_quantile(table, stop, 0.0, 1.0, level * rows)
        model.calibration.quantile = model.plan.normal_quantile * weighted / plain


@inner
def note_error(
    calibration: Calibration, miss: float, is_missed: float, miss_rate: float, delay: int
) -> None:
    """`is_missed` is NaN for a row that had no interval."""
    calibration.scored += 1
    count, error, sign = calibration.scored, abs(miss), math.copysign(1.0, miss)
    agreement, calibration.last_sign = sign * calibration.last_sign, sign
    calibration.agreement = fading_mean(calibration.agreement, agreement, count, USUAL_LABELS)
    calibration.recent_error = fading_mean(calibration.recent_error, error, count, RECENT_LABELS)
    calibration.usual_error = fading_mean(calibration.usual_error, error, count, USUAL_LABELS)
    if is_missed == is_missed:
        stretch = calibration.stretch + STRETCH_RATE / (delay + LEAST_DELAY) * (
            is_missed - miss_rate
        )
        calibration.stretch = min(max(stretch, -GREATEST_STRETCH), GREATEST_STRETCH)
        calibration.intervals += 1
        step = 1 - is_missed - calibration.coverage
        calibration.coverage += step / min(calibration.intervals, USUAL_LABELS)
