"""Turns strangeness into a score: minus the decimal log of the share of rows that are as strange.

The share is read from a histogram of past rows, and beyond its last well-filled bin from a
generalised Pareto tail.
"""

import math
from typing import Any

from stream_dre._numerics.jit import inline, inner
from stream_dre.outliers.kernels.state import BINS

ANCHOR_ROWS = 16  # past rows beyond the point where the fitted tail takes over
TAIL_ROWS = 64  # past rows that the tail is fitted to
LEAST_SCALE = 0.15
BLUR = 0.25
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples spread evenly


@inline
def _position(core: Any, strangeness: float) -> float:
    return (BINS - 2) * strangeness / (strangeness + core.pivot)


@inline
def _strangeness_at(core: Any, position: float) -> float:
    return core.pivot * position / max(BINS - 2 - position, 0.25)


@inline
def _share_beyond(core: Any, place: int) -> float:
    """The floor makes a value that keeps recurring count as common, wherever in its bin it is."""
    return max(core.above[place + 1], core.above[place] / 3)


@inline
def score(core: Any, strangeness: float) -> float:
    if strangeness >= core.anchor:
        excess = core.tail_shape * (strangeness - core.anchor) / core.tail_scale
        return core.anchor_score + math.log10(1 + excess) / core.tail_shape
    position = _position(core, strangeness)
    place = int(position)
    share = core.above[place]
    share += (_share_beyond(core, place) - share) * (position - place)
    return abs(math.log10(share))


@inner
def strangeness_of(core: Any, wanted: float) -> float:
    """The inverse of `score`, in the fitted tail."""
    growth = 10 ** (core.tail_shape * max(wanted - core.anchor_score, 0.0)) - 1
    return core.anchor + core.tail_scale * growth / core.tail_shape


@inline
def count(core: Any, strangeness: float, weight: float) -> None:
    # A recurring value drifts a little as the model learns. Blurred, it cannot seem a record.
    phase = core.seen * GOLDEN_RATIO % 1
    strangeness += BLUR * min(4 * core.repeats, 1.0) * (2 * phase - 1) * (1 - 1 / strangeness)
    core.counts[int(_position(core, strangeness))] += weight
    core.counted += weight


@inner
def fade(core: Any, keep: float) -> None:
    core.counted *= keep
    for place in range(BINS):
        core.counts[place] = core.counts[place] * keep if core.counts[place] > 1e-9 else 0.0


@inner
def tabulate(core: Any) -> None:
    """Sum the histogram from the top, and fit the tail."""
    if core.counted < 1:
        return
    anchor_share = min(ANCHOR_ROWS / core.counted, 0.1)
    tail_share = min(TAIL_ROWS / core.counted, 0.25)
    total, anchor, base = 0.0, 0, 0
    for place in range(BINS - 1, -1, -1):
        total += core.counts[place] / core.counted
        core.above[place] = total
        if total < anchor_share:
            anchor = place
        if total < tail_share:
            base = place
    core.anchor = _strangeness_at(core, anchor)
    core.anchor_score = abs(math.log10(_share_beyond(core, anchor - 1)))

    start, excess = _strangeness_at(core, base), 0.0
    for place in range(base, BINS):
        excess += core.counts[place] * min(_strangeness_at(core, place + 0.5) - start, 4 * start)
    mean_excess = max(excess / core.counted / max(core.above[base], tail_share / 2), LEAST_SCALE)
    mean_excess *= 1 + 3 / math.sqrt(core.counted)  # few rows understate a tail
    # So few rows cannot give the shape directly. A power law shows in a large relative excess,
    # or, where other channels hide that, in one channel's own tail.
    least_shape = min(max(0.1 * (core.heaviest_tail - 0.5), 0.01), 0.2)
    core.tail_shape = min(max(mean_excess / start - 0.2, least_shape), 0.5)
    core.tail_scale = mean_excess * (1 - core.tail_shape) + core.tail_shape * (core.anchor - start)


@inner
def clear(core: Any, width: int) -> None:
    fade(core, 0.0)
    core.pivot = 2 + math.sqrt(2 * width)
    core.anchor, core.tail_scale, core.tail_shape = math.inf, 1.0, 0.5
    for place in range(BINS):
        core.above[place] = 1
