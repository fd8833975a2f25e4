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
FEWEST_READINGS = 2 * PRESENT  # for a comparison
HOLD = 0.5  # the score from which a difference is said to go on; from 1 it is said to begin
# The mean log ratio that pages. It is the highest at which `benchmarks.shape_pages --choose` finds
# 95% of its faults, since real machines wander more than generated ones.
NEW_SHAPE = 0.2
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


class _Match(NamedTuple):
    """The present against one specimen."""

    log_ratios: list[Floats]  # of the present's subsequences, at each scale
    lost: float  # the mean log ratio of the specimen's, in the part that the present has most of
    sizes: Floats


class Comparison:
    """The latest readings, ready to be compared."""

    def __init__(self, readings: Floats) -> None:
        latest = readings[-FEWEST_READINGS:]
        self.size = Size(*_sizes(readings[-PRESENT:])[0].tolist())
        self._latest = Subsequences(latest, 1)
        self._samples: dict[int, Sample] = {}
        for step, count in zip(STEPS, SAMPLE_SIZES, strict=True):
            present = Subsequences(readings, step)
            kept = present.values[-FEWEST_READINGS:].var()
            if step == 1 or kept > LEAST_VARIANCE_KEPT * latest.var():
                self._samples[step] = Sample(present, _AGO[:count])
        self._matches: dict[tuple[Specimen, float], _Match] = {}

    def with_all(self, specimens: Iterable[Specimen], speed: float) -> Difference:
        """A shape differs if it has what no specimen has, or lacks what each of them has.

        Each subsequence may be like another specimen, so a switch between two is nothing new.
        """
        ratios, losses, sizes = zip(*(self._match(each, speed) for each in specimens), strict=True)
        gained = max(
            float((sample.weights * np.min(at_step, axis=0)).sum())
            for sample, *at_step in zip(self._samples.values(), *ratios, strict=True)
        )
        shape = max(gained, min(losses)) / NEW_SHAPE
        return Difference(shape, *self._differences_of_size(np.vstack(sizes)))

    def _match(self, specimen: Specimen, speed: float) -> _Match:
        if (specimen, speed) not in self._matches:
            readings = specimen.at_speed(speed)
            stored = {step: Subsequences(readings, step) for step in self._samples}
            ratios = [sample.log_ratios(stored[step]) for step, sample in self._samples.items()]
            match = _Match(ratios, self._lost(stored[1]), _sizes(specimen.readings))
            self._matches[specimen, speed] = match
        return self._matches[specimen, speed]

    def _lost(self, stored: Subsequences) -> float:
        """Noise is as near to any wave as to itself, so only this shows a wave that turns to it."""
        least = math.inf
        for before_end in range(0, len(stored) - PRESENT // 2, PRESENT):
            sample = Sample(stored, before_end + _AGO)
            least = min(least, float((sample.weights * sample.log_ratios(self._latest)).sum()))
            if least < HOLD * NEW_SHAPE:  # a lower one would decide nothing
                break
        return least

    def _differences_of_size(self, sizes: Floats) -> tuple[float, float, Size]:
        """They are squares, as a divergence is of a small difference."""
        means, rms, lows, highs = sizes.T
        with np.errstate(all="ignore"):
            moves = np.log(self.size.rms / rms) / math.log(GROSS_FACTOR)
            shifts = (self.size.mean - means) / np.maximum(
                highs - lows, self.size.high - self.size.low
            )
            squares = np.nan_to_num(np.square([moves, shifts]))  # 0 over 0 is no difference
        likest = squares.max(axis=0).argmin()
        return squares.item(0, likest), squares.item(1, likest), Size(*sizes[likest].tolist())


def _sizes(readings: Floats) -> Floats:
    """A `Size` for each of their parts. A flat one among others is a sensor that froze."""
    parts = sliding_window_view(readings, PRESENT)[:: PRESENT // 4]
    lows, highs = parts.min(axis=1), parts.max(axis=1)
    raised = parts - lows[:, None]  # so that a flat part has an RMS of exactly 0
    sizes = np.column_stack([lows + raised.mean(axis=1), raised.std(axis=1), lows, highs])
    return sizes[highs > lows] if (highs > lows).any() else sizes
