"""Blocks of dependent rows, long enough that they can be permuted as if independent."""

import math
from typing import NamedTuple

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.ratio.basis import ROUNDING, Rows, deviation, ranker

MAX_BLOCKS = 4096
ENOUGH_BLOCKS = 32  # more add little power, and longer ones are safer
LEAST_ARRANGEMENTS = 100  # allow a p-value of 0.01
# These are checked for the tests' level by benchmarks/permutation_levels.py.
MEMORIES = 3  # in a block
HALF_LIVES = 4  # in a memory, after which a correlation is down to 6%
CHANCE_OF_ROWS, CHANCE_OF_MEANS = 2, 3  # the standard errors beyond which a correlation is real
COARSENING = 8
LEAST_MEANS, MOST_MEANS = 48, 2**15
LEAST_SPANS = 5
RESTLESS = 25  # times the other sample's wander: an F ratio that chance gives once in 100


class Blocks(NamedTuple):
    """Runs of `length` rows. Each drops its last `gap` rows, so that neighbours are unrelated."""

    length: int
    gap: int = 0

    def within(self, total: int) -> int:
        return min((total + self.gap) // self.length, MAX_BLOCKS)

    def rows(self, total: int) -> Rows:
        """The kept rows of a sample, a block to a line. The blocks are spread over all of it."""
        kept, count = self.length - self.gap, self.within(total)
        starts = np.arange(count) * (total - kept) // max(count - 1, 1)
        return starts[:, None] + np.arange(kept)

    def suffice(self, *totals: int) -> bool:
        """Whether two samples of these lengths can be arranged in enough ways for a test."""
        one, other = (min(self.within(total), LEAST_ARRANGEMENTS) for total in totals)
        # With equal counts, an arrangement and its mirror image give the same statistic.
        ways = math.comb(one + other, one) // (1 + (one == other))
        return self.length == 1 or ways >= LEAST_ARRANGEMENTS


def memory(column: Floats) -> int:
    """How many rows a column takes to forget its level and its spread. Independent rows give 0."""
    present = column[~np.isnan(column)]
    ranks = ranker(present)(present) - 0.5
    series, scale, longest = np.stack([ranks, np.abs(ranks)]), 1, 0.0
    # Means of ever more rows bring out a slow drift that noise hides from single rows.
    while (count := series.shape[1]) >= (2 if scale == 1 else LEAST_MEANS):
        if count <= MOST_MEANS:
            spectrum = np.fft.rfft(series - series.mean(axis=1, keepdims=True), 2 * count)
            for products in np.fft.irfft(np.abs(spectrum) ** 2)[:, :count]:
                errors = CHANCE_OF_ROWS if scale == 1 else CHANCE_OF_MEANS
                if products[1] > errors * products[0] / np.sqrt(count) + ROUNDING:
                    longest = max(longest, scale * _fading_time(products[1:]))
        groups = count // COARSENING
        series = series[:, : groups * COARSENING].reshape(2, groups, COARSENING).mean(axis=2)
        scale *= COARSENING
    return math.ceil(longest * len(column) / len(present))


def _fading_time(covariances: Floats) -> float:
    """A few half-lives of these lagged covariances, whose own tail is too noisy to read.

    A cycle's reach zero sooner than that.
    """
    half = covariances[0] / 2
    lag = np.argmax(covariances < half)
    half_life = lag - (half - covariances[lag]) / (covariances[lag - 1] - covariances[lag])
    return float(min(HALF_LIVES * half_life, np.argmax(covariances < 0)))


def choose_blocks(one: Floats, other: Floats) -> list[Blocks]:
    """Each column's blocks for a two-sample test: a few times its memory, in few lengths."""
    memories = np.array([_shared_memory(*series) for series in zip(one.T, other.T, strict=True)])
    fewer = min(len(one), len(other))
    shortest = max(fewer // ENOUGH_BLOCKS, 1)
    options = (max(fewer // count, 1) for count in range(1, 7))
    longest = next((n for n in options if Blocks(n).suffice(len(one), len(other))), 1)
    # Rather than give up on a column, accept blocks that are one memory shorter.
    lengths = MEMORIES * memories
    lengths = np.where(lengths - memories <= longest, np.minimum(lengths, longest), lengths)
    lengths = np.maximum(lengths, shortest)
    classes = np.ceil(np.log(lengths / shortest) / np.log(3))
    classes[lengths > longest] = -lengths[lengths > longest]
    layouts = {}
    for size in set(classes):
        length = int(lengths[classes == size].max())
        layouts[size] = Blocks(length, min(2 * int(memories[classes == size].max()), length // 3))
    return [layouts[size] for size in classes]


def _shared_memory(one: Floats, other: Floats) -> int:
    """The longer of the two memories, unless only one sample wanders at all.

    Samples of one law share its memory. So that would be a change within the sample, which should
    count as a difference and not as a reason to give up.
    """
    memories = memory(one), memory(other)
    calm, restless = (one, other) if memories[0] < memories[1] else (other, one)
    span = max(memories) // 2
    can_tell = span and len(calm) >= LEAST_SPANS * span
    if can_tell and _wander(restless, span) > np.sqrt(RESTLESS) * _wander(calm, span):
        return min(memories)
    return max(memories)


def _wander(column: Floats, span: int) -> float:
    levels = np.nan_to_num(column - np.nanmedian(column))
    return float(deviation(levels[Blocks(span).rows(len(column))].mean(axis=1)))
