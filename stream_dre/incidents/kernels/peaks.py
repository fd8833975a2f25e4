"""How high some signals have lately gone, in blocks of a few readings.

The long memory keeps each day's extremes, which one fault can set. The mean of many short blocks'
peaks stays as it was.
"""

import math
from typing import Annotated

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.records import Floats
from stream_dre.conditioning.kernels.memory.signals import JUMP, RESIDUAL

BLOCK, STRETCH = 16, 144  # readings
USUAL_BLOCKS, TYPICAL_STRETCHES = 128.0, 28.0
RECENT_BLOCKS = 32.0  # over which a recent peak fades
JUMPS, RESIDUALS, STRAYING = 0, 2, 4  # the first two have their negated twins after them
PEAKS = 5


class Stretches:
    """For a signal that is mostly 0, and so needs longer blocks."""

    pending: float
    typical: float  # the mean of their peaks
    filled: int
    count: int


class Peaks:
    pending: Annotated[Floats, PEAKS]  # of the block under way
    latest: Annotated[Floats, PEAKS]  # of the last, which may hold the start of the present fault
    recent: Annotated[Floats, PEAKS]  # of those before it, fading
    usual: Annotated[Floats, STRAYING]  # their geometric mean
    filled: int
    blocks: int
    straying: Stretches


@inner
def forget(peaks: Peaks) -> None:
    peaks.filled = peaks.blocks = peaks.straying.count = 0
    peaks.straying.pending = peaks.straying.typical = 0.0
    for i in range(PEAKS):
        peaks.pending[i] = peaks.latest[i] = peaks.recent[i] = 0.0


@inline
def follow(stretches: Stretches, value: float, may_close: bool) -> None:
    stretches.pending, stretches.filled = max(stretches.pending, value), stretches.filled + 1
    if may_close and stretches.filled >= STRETCH:
        stretches.filled, stretches.count = 0, stretches.count + 1
        rate = 1 / min(stretches.count, TYPICAL_STRETCHES)
        stretches.typical += (stretches.pending - stretches.typical) * rate
        stretches.pending = 0.0


@inner
def _close(peaks: Peaks, resolution: float) -> None:
    """No peak counts as less than the channel's resolution."""
    peaks.filled, peaks.blocks = 0, peaks.blocks + 1
    rate = 1 / min(peaks.blocks, USUAL_BLOCKS)
    for i in range(len(peaks.usual)):
        peak, usual = peaks.pending[i] + resolution, peaks.usual[i]
        peaks.usual[i] = usual * math.pow(peak / usual, rate) if usual > 0 and peak > 0 else peak
    for i in range(PEAKS):
        peaks.recent[i] = max(peaks.recent[i] * (1 - 1 / RECENT_BLOCKS), peaks.latest[i])
        peaks.latest[i], peaks.pending[i] = peaks.pending[i], 0.0


@inline
def add(peaks: Peaks, signals: Floats, straying: float, resolution: float, may_close: bool) -> None:
    pending = peaks.pending
    for side in range(2):
        pending[JUMPS + side] = max(pending[JUMPS + side], signals[JUMP + side])
        pending[RESIDUALS + side] = max(pending[RESIDUALS + side], signals[RESIDUAL + side])
    pending[STRAYING], peaks.filled = max(pending[STRAYING], straying), peaks.filled + 1
    follow(peaks.straying, straying, may_close)
    if may_close and peaks.filled >= BLOCK:
        _close(peaks, resolution)
