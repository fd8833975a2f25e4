"""The arrays of one change detector, and the kernel bound to them."""

import functools
import math
from typing import Any

import numpy as np

from stream_dre._kernels.change import run as kernels
from stream_dre._kernels.change.basis import FUNCTIONS, UNGRADED
from stream_dre._kernels.change.cycles import SHORTEST_CYCLE
from stream_dre._kernels.change.limits import limits
from stream_dre._kernels.change.predictor import GRAM_SIZE
from stream_dre._kernels.change.reference import WORK_ROWS
from stream_dre._kernels.change.state import (
    CHANNEL,
    LEAST_REFERENCE,
    LONGEST_WINDOW,
    NEIGHBOURS,
    SETTINGS,
    STREAM,
    aligned_zeros,
)
from stream_dre._kernels.jit import bind
from stream_dre._kernels.simd import LANES
from stream_dre._stream import Floats

K = np.array([2.0, 2.0, 2.0, 64, 10.0, 1.5, 2.0, 2.0, 12.0, 0.05, 0.01, 200, 0.07, 1, 0, 0])


@functools.lru_cache(maxsize=8)
def _scratch(window: int) -> tuple[np.ndarray, np.ndarray]:
    """Shared by all detectors, which is safe because kernels hold the interpreter lock."""
    return aligned_zeros((WORK_ROWS, max(window, 4096) + 80), np.float32), np.zeros(GRAM_SIZE)


class Engine:
    def __init__(
        self, width: int, interval: float, window: int, period: float | None, kliep: bool, fixed: bool
    ) -> None:
        cycle = round(period * math.ceil(SHORTEST_CYCLE / period)) if period else 0
        window = max(window, 6 * cycle)
        self.limits = limits(interval, width, kliep)
        self.settings = np.zeros(1, SETTINGS)
        self.settings[0] = (
            window,
            cycle,
            math.log10(interval * width / 40),
            self.limits.group_evidence,
            self.limits.joint_evidence,
            K,
            fixed,
            kliep,
            False,
        )
        self.stream = np.zeros(1, STREAM)
        self.channels = aligned_zeros((width,), CHANNEL)
        self.channels["spacing"] = 1
        self.channels["next_fit"] = LEAST_REFERENCE
        self.channels["pair_variances"] = 1
        self.rings = np.full((width, 1 << (window - 1).bit_length()), np.nan, np.float32)
        self.grades = np.full((width, LONGEST_WINDOW), UNGRADED, np.uint8)
        self._arguments = (
            self.stream,
            self.settings,
            self.channels,
            self.rings,
            self.grades,
            self.limits.schedule,
            np.zeros((3, NEIGHBOURS + width), np.float32),
            *_scratch(window),
        )

    def bound_to(self, rows: Floats, scores: Floats) -> Any:
        return bind(kernels.run, *self._arguments, rows, scores)

    def evidence(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The latest scores of each channel's functions, pairs and group term, by window."""
        width = len(self.channels)
        own = np.zeros((width, FUNCTIONS, LANES), np.float32)
        pairs = np.zeros((width, NEIGHBOURS, LANES), np.float32)
        pooled = np.zeros((width, LANES), np.float32)
        kernels.evidence(self.channels, self.limits.schedule, own, pairs, pooled)
        return own, pairs, pooled

    def restart(self, numbers: Any, changed_ticks: int) -> None:
        """Let these channels learn a new reference, from the next row on."""
        channels = self.channels
        for field in ("sums", "pair_sums", "pair_rows", "pair_slopes", "pair_slow_products"):
            channels[field][numbers] = 0
        for field in ("watching", "frozen", "readings", "reference_ticks", "latched_ticks"):
            channels[field][numbers] = 0
        channels["pair_variances"][numbers] = 1
        channels["next_fit"][numbers] = LEAST_REFERENCE
        channels["changed_ticks"][numbers] = changed_ticks
        self.grades[numbers] = UNGRADED
        for number in numbers:
            later = np.arange(number + 1, min(number + 1 + NEIGHBOURS, len(channels)))
            lanes = NEIGHBOURS - (later - number)
            for field in ("pair_sums", "pair_rows", "pair_slopes", "pair_slow_products"):
                channels[field][later, lanes] = 0
            channels["pair_variances"][later, lanes] = 1
