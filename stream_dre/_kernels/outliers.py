"""Scores rows against running per-channel levels and spreads."""

import math
from typing import Any

from stream_dre._kernels.jit import is_reading, kernel

WARM_UP = 100


@kernel
def run(
    state: Any, blame: Any, rows: Any, scores: Any, start: int, learn: bool, stop: float
) -> int:
    for row in range(start, len(rows)):
        worst = 0.0
        for channel in range(rows.shape[1]):
            value, blame[channel] = rows[row, channel], 0.0
            if not is_reading(value):
                continue
            count, level, variance = state[0, channel], state[1, channel], state[2, channel]
            gap = value - level
            if count >= WARM_UP and variance > 0:
                blame[channel] = abs(gap) / math.sqrt(variance)
                gap = math.copysign(min(abs(gap), 5 * math.sqrt(variance)), gap)
            worst = max(worst, blame[channel])
            if learn:
                rate = 1 / min(count + 1, 200)
                state[0, channel] += 1
                state[1, channel] += rate * gap
                state[2, channel] = (1 - rate) * (variance + rate * gap * gap)
        tail = min(1.0, rows.shape[1] * math.erfc(min(worst, 30.0) / math.sqrt(2)))
        scores[row] = -math.log10(tail)
        if scores[row] > stop:
            return row
    return len(rows)
