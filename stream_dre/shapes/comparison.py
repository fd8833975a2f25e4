"""How unlike some stored stretches of a waveform its present is: in shape, in RMS and in level."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import map_coordinates

from stream_dre._numerics.records import Floats
from stream_dre.shapes.kernels.state import STEPS, WINDOW
from stream_dre.shapes.subsequences import Sample, Subsequences

PRESENT = 512  # readings that are judged; those before them only supply neighbours
NEW_SHAPE = 0.2  # the mean log ratio, as benchmarks/shape_pages.py --choose finds it
GROSS_FACTOR = 2.5  # of the RMS, up or down
# Means of rows leave little of a fast wave, and what they leave hangs on its exact speed.
LEAST_VARIANCE_KEPT = 0.25
SAMPLE_SIZES = 32, 16, 8  # at each of the steps; coarse subsequences overlap more

# Multiples of the golden ratio are spread evenly, and yet keep in step with no cycle.
_AGO = (np.arange(max(SAMPLE_SIZES)) * (math.sqrt(5) - 1) / 2 % 1 * PRESENT).astype(np.int64)


@dataclass(eq=False)
class Specimen:
    """A stretch of a waveform that stands for one of its shapes.

    Attributes
    ----------
    speed
        The waveform's at the time, as a multiple of its first.
    incident, verdict
        The incident that it is from, and "normal" or "real" once a person has said so. One that
        was learnt has the number 0.
    is_growing
        Whether it still takes in the readings that follow it.
    """

    readings: Floats
    speed: float = 1.0
    incident: int = 0
    verdict: str | None = None
    is_growing: bool = True

    def at_speed(self, speed: float) -> Floats:
        """Its readings as they would be at another speed."""
        if speed == self.speed:
            return self.readings
        places = np.arange(0, len(self.readings) - 1, speed / self.speed)[:WINDOW]
        return map_coordinates(self.readings, [places], order=3, mode="nearest")


class Size(NamedTuple):
    """Of `PRESENT` readings. The RMS is about their mean."""

    mean: float
    rms: float
    low: float
    high: float


class Difference(NamedTuple):
    """From 1, each of the first three is enough to page. `usual` is the likest stored size."""

    shape: float
    rms: float
    level: float
    usual: Size

    @property
    def score(self) -> float:
        return max(self.shape, self.rms, self.level)


class Comparison:
    """The latest readings, ready to be compared."""

    def __init__(self, readings: Floats) -> None:
        self.size = Size(*_sizes(readings[-PRESENT:])[0].tolist())
        self._samples: dict[int, Sample] = {}
        for step, count in zip(STEPS, SAMPLE_SIZES, strict=True):
            present = Subsequences(readings, step)
            if step == 1 or present.values.var() > LEAST_VARIANCE_KEPT * readings.var():
                self._samples[step] = Sample(present, _AGO[:count])
        self._log_ratios: dict[tuple[Specimen, float], list[Floats]] = {}

    def with_all(self, specimens: Iterable[Specimen], speed: float) -> Difference:
        """Each subsequence may be like any of them, so a switch between two is nothing new."""
        ratios, sizes = [], []
        for specimen in specimens:
            ratios.append(self._ratios_over(specimen, speed))
            sizes.append(_sizes(specimen.readings))
        divergence = max(
            float((sample.weights * np.min(at_step, axis=0)).sum())
            for sample, *at_step in zip(self._samples.values(), *ratios, strict=True)
        )
        return Difference(divergence / NEW_SHAPE, *self._differences_of_size(np.vstack(sizes)))

    def _ratios_over(self, specimen: Specimen, speed: float) -> list[Floats]:
        if (specimen, speed) not in self._log_ratios:
            readings = specimen.at_speed(speed)
            self._log_ratios[specimen, speed] = [
                sample.log_ratios(Subsequences(readings, step))
                for step, sample in self._samples.items()
            ]
        return self._log_ratios[specimen, speed]

    def _differences_of_size(self, sizes: Floats) -> tuple[float, float, Size]:
        """They are squares, as a divergence is of a small difference."""
        means, rms, lows, highs = sizes.T
        with np.errstate(all="ignore"):
            moves = np.log(self.size.rms / rms) / math.log(GROSS_FACTOR)
            shifts = (self.size.mean - means) / (highs - lows)
            squares = np.nan_to_num(np.square([moves, shifts]))  # 0 over 0 is no difference
        likest = squares.max(axis=0).argmin()
        return squares.item(0, likest), squares.item(1, likest), Size(*sizes[likest].tolist())


def _sizes(readings: Floats) -> Floats:
    """A `Size` for each of their parts, which overlap by three quarters."""
    parts = sliding_window_view(readings, PRESENT)[:: PRESENT // 4]
    lows, highs = parts.min(axis=1), parts.max(axis=1)
    raised = parts - lows[:, None]  # so that a flat part has an RMS of exactly 0
    return np.column_stack([lows + raised.mean(axis=1), raised.std(axis=1), lows, highs])
