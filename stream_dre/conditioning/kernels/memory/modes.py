"""A channel's usual range in each operating mode, which the channel most like it tells apart."""

import math
from typing import Annotated

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats, Singles

BINS = 14  # of the partner's range, with one more at each end for what lies just beyond it
SNAPSHOTS = 64  # rows that partners are chosen by
FEWEST_EPOCHS = 8  # with one partner; after fewer, chance correlations of slow channels mislead
PENDING, RECORD, USUAL = range(3)


class Modes:
    extremes: Annotated[Floats, 3, BINS + 2, 2]  # the value, and its negated twin
    snapshots: Annotated[Singles, SNAPSHOTS]  # as shares of the range from the level
    partner: int  # -1 for none
    start: float  # of the first bin
    width: float  # of a bin
    epochs: int


@inner
def reset(modes: Modes, plane_stop: int) -> None:
    for plane in range(plane_stop):
        for mode in range(BINS + 2):
            modes.extremes[plane, mode, 0] = modes.extremes[plane, mode, 1] = -math.inf


@inline
def mode_of(modes: Modes, partner_value: float) -> int:
    """The bin, or -1 where the partner has no reading or one far from its range."""
    place = (partner_value - modes.start) / modes.width
    return int(place) if 0 <= place < BINS + 2 else -1


@inline
def add(modes: Modes, mode: int, value: float) -> None:
    pending = modes.extremes[PENDING, mode]
    pending[0], pending[1] = max(pending[0], value), max(pending[1], -value)


@inner
def close(modes: Modes, fading: float) -> None:
    """End an epoch. A reading vouches for the bins beside its own, and two epochs make it usual."""
    extremes = modes.extremes
    for mode in range(BINS + 2):
        for side in range(2):
            reached = -math.inf
            for near in range(max(mode - 1, 0), min(mode + 2, BINS + 2)):
                reached = max(reached, extremes[PENDING, near, side])
            record, usual = extremes[RECORD, mode, side], extremes[USUAL, mode, side]
            if reached > -math.inf and usual > -math.inf:
                record -= fading * max(record - reached, 0.0)
                usual -= fading * max(usual - reached, 0.0)
            extremes[USUAL, mode, side] = max(usual, min(record, reached))
            extremes[RECORD, mode, side] = max(record, reached)
    reset(modes, RECORD)
    modes.epochs += 1


@inner
def correlation(a: Modes, b: Modes) -> float:
    """Its size, over the snapshots."""
    x = y = xx = yy = xy = 0.0
    for i in range(SNAPSHOTS):
        p, q = a.snapshots[i], b.snapshots[i]
        x, y, xx, yy, xy = x + p, y + q, xx + p * p, yy + q * q, xy + p * q
    variances = (xx - x * x / SNAPSHOTS) * (yy - y * y / SNAPSHOTS)
    return abs(xy - x * y / SNAPSHOTS) / math.sqrt(variances) if variances > 1e-6 else 0.0
