"""Blocks of dependent rows, long enough that they can be permuted as if independent."""

import math
from typing import NamedTuple

import numpy as np

from stream_dre._stream import Floats
from stream_dre.ratio.basis import Rows, ranker

MAX_BLOCKS = 4096
ENOUGH_BLOCKS = 32  # more add little power, and longer ones are safer
LEAST_ARRANGEMENTS = 100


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
        one, other = (min(self.within(total), 500) for total in totals)
        # With equal counts, an arrangement and its mirror image give the same statistic.
        ways = math.comb(one + other, one) // (1 + (one == other))
        return self.length == 1 or ways >= LEAST_ARRANGEMENTS


def memory(column: Floats) -> int:
    """How many rows a column takes to forget its level and its spread. Independent rows give 0."""
    ranks = ranker(column)(column) - 0.5
    series, longest = np.stack([ranks, np.abs(ranks)]), 0
    # Means of ever more rows bring out a slow drift that noise hides from single rows.
    for scale in 8 ** np.arange(12):
        count = series.shape[1]
        if scale > 1 and count < 48:
            break
        if count <= 2**15:
            spectrum = np.fft.rfft(series - series.mean(axis=1, keepdims=True), 2 * count)
            for products in np.fft.irfft(np.abs(spectrum) ** 2)[:, :count]:
                chance = (2 if scale == 1 else 3) * products[0] / np.sqrt(count)
                if products[1] > chance + 1e-12:
                    longest = max(longest, math.ceil(scale * _fading_time(products[1:])))
        series = series[:, : count // 8 * 8].reshape(2, -1, 8).mean(axis=2) if count > 7 else series
    return longest


def _fading_time(covariances: Floats) -> float:
    """Four half-lives of these lagged covariances, whose own tail is too noisy to read.

    A cycle's reach zero sooner than that.
    """
    half = covariances[0] / 2
    lag = np.argmax(covariances < half)
    half_life = lag - (half - covariances[lag]) / (covariances[lag - 1] - covariances[lag])
    return float(min(4 * half_life, np.argmax(covariances < 0)))


def choose_blocks(one: Floats, other: Floats) -> list[Blocks]:
    """Each column's blocks for a two-sample test: three times its memory, in few lengths."""
    memories = np.array([_shared_memory(*series) for series in zip(one.T, other.T, strict=True)])
    fewer = min(len(one), len(other))
    shortest = max(fewer // ENOUGH_BLOCKS, 1)
    options = (max(fewer // count, 1) for count in range(1, 7))
    longest = next((n for n in options if Blocks(n).suffice(len(one), len(other))), 1)
    # Rather than give up on a column, accept blocks that are a third shorter.
    lengths = np.where(2 * memories <= longest, np.minimum(3 * memories, longest), 3 * memories)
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
    if span and len(calm) >= 5 * span and _wander(restless, span) > 25 * _wander(calm, span):
        return min(memories)
    return max(memories)


def _wander(column: Floats, span: int) -> float:
    return column[Blocks(span).rows(len(column))].mean(axis=1).var()
