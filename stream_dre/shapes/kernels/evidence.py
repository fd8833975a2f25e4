"""Weighs each split of a channel's window as the place of a change.

While the shape stays the same, a subsequence's nearest neighbour is as likely to be any other. A
change multiplies the odds of one on its own side by the density ratio of the two sides. Each split
has the log likelihood ratio of those two accounts, by the earlier neighbours of the subsequences
after it and by the later neighbours of those before it. One clean stretch is the neighbour of
many, but it moves these two in opposite directions.
"""

import math

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Integers
from stream_dre.shapes.kernels.neighbours import correlate, count_trivial, match_strides
from stream_dre.shapes.kernels.state import SPLITS, STRIDE, WINDOW, Scale, Scratch, Settings

# These were set by hand, on the series and the quiet streams of benchmarks/shape_settings.py.
OLDEST_SPLIT = SPLITS // 4  # older ones have too little before them to tell a change by
SHORTEST_SEGMENT = 160  # readings before a split
# A slow wave's rise and fall are no change, so the old shape must have lasted two cycles.
SLOPES_IN_A_SEGMENT, SLOPE_FADING = 4, 1.0  # the second is in readings a search
# Means of rows alias a fast wave into one that drifts, so they only speak of a slow one.
LEAST_COARSE_SLOPE = 12
# One noisy stretch is no one's neighbour, so later neighbours count half after this many strides.
TRUSTED_STRIDES = 30
# So many subsequences share each one's later neighbour, itself included, on an ordinary wave.
USUAL_SHARING = 4.0
# The score follows the evidence over this many searches, in which the best split settles.
SMOOTHING = 8
RECENCY_KEPT = 1 - 1 / SPLITS  # at each neighbour, so the sums span about half a window
TIE = 1e-4 / SPLITS  # of correlation for each stride: near ties go to the farther match


@inner
def search(scale: Scale, settings: Settings, step: int, scratch: Scratch) -> None:
    """Match the last subsequence of each width with the others, and weigh the splits anew."""
    start = WINDOW - scale.length
    scale.longest_slope = max(scale.longest_slope - SLOPE_FADING, 0.0)
    # A shape that drifts always resembles its recent past most. That is then what chance gives.
    scale.recency_odds[-1] = max((scale.older + 1) / (scale.newer + 1), 1.0)
    scale.evidence[:] = 0
    for place, width in enumerate(settings.widths):
        if scale.length <= 2 * width:
            continue
        inverse_norms = scale.inverse_norms[place][start + width - 1 :]
        correlate(scale.readings[start:], inverse_norms, width, scratch)
        correlations = scratch.correlations[: len(inverse_norms)]
        trivial = count_trivial(correlations) if inverse_norms[-1] else 0
        scale.longest_slope = max(scale.longest_slope, trivial)
        matches = scratch.matches[: (len(correlations) - max(trivial + 1, width)) // STRIDE]
        match_strides(correlations, matches)
        # Subsequences that overlap say much the same, and each direction counts half.
        first, weight = (start + width // 2) // STRIDE, math.sqrt(STRIDE / width) / 2
        if len(matches):
            _weigh_earlier_neighbour(scale, matches, first, settings.odds, weight)
        _update_later_neighbours(scale, place, width, matches, first)
        weight *= _independence(scale.later_lags[place][first:], scratch.votes)
        _weigh_later_neighbours(scale, place, width, first, settings.odds, weight, scratch)
    segment = max(SHORTEST_SEGMENT, int(SLOPES_IN_A_SEGMENT * scale.longest_slope))
    oldest = max((start + segment) // STRIDE, OLDEST_SPLIT)
    if step > 1 and scale.longest_slope < LEAST_COARSE_SLOPE:
        oldest = SPLITS
    scale.evidence[:oldest] = 0
    best = 0.0
    for split in range(oldest, SPLITS):
        scale.evidence[split] += scale.backward_evidence[split]
        best = max(best, scale.evidence[split])
    scale.best_evidence += (best - scale.best_evidence) / SMOOTHING


@inner
def _weigh_earlier_neighbour(
    scale: Scale, matches: Floats, first: int, odds: float, weight: float
) -> None:
    """Add what the last subsequence's neighbour says. `matches` start at the stride `first`."""
    count, neighbour = len(matches), 0
    for stride in range(count):
        if matches[stride] - TIE * stride > matches[neighbour] - TIE * neighbour:
            neighbour = stride
    share = (neighbour + 0.5) / count
    scale.older = RECENCY_KEPT * scale.older + share
    scale.newer = RECENCY_KEPT * scale.newer + 1 - share
    for split in range(max(first + 1, OLDEST_SPLIT), first + count):
        before = split - first
        after = (count - before) * scale.recency_odds[split]
        ratio = (odds if neighbour >= before else 1.0) * (before + after) / (before + odds * after)
        scale.backward_evidence[split] += weight * math.log(ratio)


@inner
def _update_later_neighbours(
    scale: Scale, place: int, width: int, matches: Floats, first: int
) -> None:
    best, lags = scale.later_matches[place][first:], scale.later_lags[place][first:]
    for stride in range(len(matches)):
        best[stride] -= TIE
        if matches[stride] > best[stride]:
            best[stride], lags[stride] = matches[stride], last_stride(width) - first - stride


@inner
def _independence(lags: Integers, votes: Floats) -> float:
    """From 0 to 1. Subsequences with one later neighbour cross a split together, and count less.

    Where a cycle is a whole number of rows, its least noisy copies are the neighbours of all.
    """
    votes[:] = 0
    for stride in range(len(lags)):
        if lags[stride]:
            votes[stride + lags[stride]] += 1
    total = squares = 0.0
    for count in votes:
        total, squares = total + count, squares + count * count
    return min(USUAL_SHARING * total / squares, 1.0) if total else 1.0


@inner
def _weigh_later_neighbours(
    scale: Scale, place: int, width: int, first: int, odds: float, weight: float, scratch: Scratch
) -> None:
    """Add what the old subsequences' neighbours say. Any may move, so this is not cumulative."""
    gap, last, crossings = least_lag(width), last_stride(width), scratch.crossings
    crossings[:] = 0  # as differences from one split to the next
    for stride in range(first, SPLITS):
        lag = scale.later_lags[place, stride]
        if lag > gap:
            crossings[stride + gap + 1] += 1
            crossings[stride + lag + 1] -= 1
    crossed = 0.0
    for split in range(first + gap + 1, last + 1):
        crossed += crossings[split]
        if split >= OLDEST_SPLIT:
            # The old strides have 1, 2, ... `most` candidates before the split.
            after, most = (last - split + 1) / scale.recency_odds[split], split - first - gap
            ratio = _sum_of_logs(after, most) - _sum_of_logs(after / odds, most)
            trust = (SPLITS - split) / (SPLITS - split + TRUSTED_STRIDES)
            scale.evidence[split] += weight * trust * (ratio - crossed * math.log(odds))


@inline
def last_stride(width: int) -> int:
    """That of the last subsequence."""
    return SPLITS - width // 2 // STRIDE


@inline
def least_lag(width: int) -> int:
    """The strides between two subsequences that cannot overlap."""
    return width // STRIDE + 1


@inline
def _sum_of_logs(base: float, count: int) -> float:
    """log(base + 1) + ... + log(base + count), as an integral."""
    low, high = base + 0.5, base + count + 0.5
    return high * math.log(high) - low * math.log(low) - count
