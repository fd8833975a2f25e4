"""Turns strangeness into rarity: minus the decimal log of the share of rows that are as strange.

The share is read from a histogram of past rows. Beyond the last few of them it follows Hill's
Pareto tail, widened for the doubt that so few rows leave about its index.
"""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.order import select
from stream_dre._numerics.records import Floats
from stream_dre.outliers.kernels.state import BINS, Calibration

DEFAULT_RARITY = 3.0
FARTHEST = 40.0  # no strangeness is beyond this either way
FINE = 0.4  # half of the bins are for strangeness within this of 0
# From the false-flag benchmark.
TAIL_SHARE, LEAST_TAIL_ROWS, MOST_TAIL_ROWS = 0.1, 4.0, 40.0  # that the tail is fitted to
LEAST_EXCESS = 0.01  # mean, of the tail: a value that recurs must not leave it with no width
PRIOR_EXCESS = 0.4  # over the number of channels, added to its total: few channels, long tails
COMMON_ROWS = 4  # stored inliers that make a strangeness common, whatever the histogram says
DRIFT = 0.02  # of a recurring value's strangeness between fits
GROSS_MARGIN = 0.5  # of rarity, past the threshold or the default one


@inline
def _position(strangeness: float) -> float:
    """From 0 to under BINS - 1, whatever the argument."""
    bounded = max(strangeness, -FARTHEST) if strangeness < FARTHEST else FARTHEST
    return (BINS - 1) / 2 * (1 + bounded / (FINE + abs(bounded)))


@inline
def _strangeness_at(position: float) -> float:
    centred = 2 * position / (BINS - 1) - 1
    return FINE * centred / max(1 - abs(centred), FINE / FARTHEST)


@inner
def rarity(calibration: Calibration, strangeness: float) -> float:
    if strangeness >= calibration.anchor:
        excess = (strangeness - calibration.anchor) / calibration.tail_excess
        return calibration.anchor_rarity + calibration.tail_rows * math.log10(1 + excess)
    position = _position(strangeness)
    place = int(position)
    share = calibration.shares[place]
    share += (calibration.shares[place + 1] - share) * (position - place)
    return min(abs(math.log10(share)), calibration.anchor_rarity)


@inner
def _strangeness_of(calibration: Calibration, wanted: float) -> float:
    """The inverse of `rarity`, by bisection."""
    low, high = -FARTHEST, FARTHEST
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (low, middle) if rarity(calibration, middle) > wanted else (middle, high)
    return high


@inline
def count(calibration: Calibration, strangeness: float) -> None:
    calibration.counts[int(_position(strangeness))] += 1


@inner
def note_fit(calibration: Calibration, stored: Floats, starts_over: bool) -> None:
    """Take in the strangeness of the clean rows that a new fit was made from."""
    for place in range(BINS if starts_over else 0):
        calibration.counts[place] = 0
    for i in range(len(stored) if starts_over else 0):
        count(calibration, stored[i])
    calibration.common = select(stored, 0, len(stored), len(stored) - COMMON_ROWS) + DRIFT
    calibration.common_share = COMMON_ROWS / len(stored)


@inner
def tabulate(calibration: Calibration, keep: float, width: int) -> None:
    """Fade the histogram by `keep`, and fit the tail."""
    counts, total = calibration.counts, 0.0
    for place in range(BINS):
        counts[place] = counts[place] * keep if counts[place] > 1e-9 else 0.0  # no subnormals
        total += counts[place]
    if total < 1:
        return
    tail_rows = min(max(TAIL_SHARE * total, LEAST_TAIL_ROWS), MOST_TAIL_ROWS)
    common = int(_position(calibration.common))
    above, anchor, excess = 0.0, BINS - 1, 0.0
    for place in range(BINS - 1, -1, -1):
        above += counts[place]
        least = calibration.common_share if place <= common else 0.0
        calibration.shares[place] = max(above / total, least)
        if above < tail_rows:
            anchor = place
            excess += (above - counts[place] / 2) * (
                _strangeness_at(place + 1) - _strangeness_at(place)
            )
    calibration.tail_rows = tail_rows
    calibration.tail_excess = max(excess, LEAST_EXCESS * tail_rows) + PRIOR_EXCESS / width
    calibration.anchor_rarity = -math.log10(min(tail_rows / total, 1.0))
    if calibration.shares[anchor] > tail_rows / total:
        anchor = common + 1
    calibration.anchor = _strangeness_at(anchor)
    calibration.limit = _strangeness_of(calibration, calibration.threshold)
    gross_rarity = GROSS_MARGIN - math.log10(calibration.screening_rate)
    calibration.gross_limit = _strangeness_of(calibration, gross_rarity)
