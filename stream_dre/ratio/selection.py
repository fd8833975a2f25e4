"""Model selection: held-out rows, and the loss by which a candidate is judged on them."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.records import Floats

Mask = NDArray[np.bool_]

# Settings are chosen on at most this many rows of a sample; the final fit uses them all.
SELECTION_ROWS = 4000
RIDGES = 10.0 ** np.arange(1, -6.1, -0.5)
# The charges below are checked on known ratios by benchmarks/ratio_accuracy.py.
UNSEEN_ROWS = 2
STANDARD_ERRORS = 0.5  # half of Breiman's one-standard-error rule
LEAST_RATIO = 1e-3  # one held-out row beyond every kernel must not decide a likelihood


def folds(rng: np.random.Generator, *lengths: int, count: int = 5) -> Iterator[list[Mask]]:
    """For each fold, a mask of the held-out rows of each sample."""
    count = min(count, *lengths)
    labels = [rng.permutation(length) % count for length in lengths]
    return ([label == fold for label in labels] for fold in range(count))


def grow(sizes: Sequence[int], risk: Callable[[int], float]) -> int:
    """The last of the sizes before the risk stops falling."""
    for size, larger in itertools.pairwise(sizes):
        if risk(larger) >= risk(size):
            return size
    return sizes[-1]


def descend(
    grids: Sequence[Floats], start: tuple[int, ...], risk: Callable[..., float]
) -> tuple[float, ...]:
    """A value from each grid such that no step along one grid lowers the risk."""

    def values(place: tuple[int, ...]) -> tuple[float, ...]:
        return tuple(float(grid[index]) for grid, index in zip(grids, place, strict=True))

    risk_at = functools.cache(lambda place: risk(*values(place)))
    while True:
        near = [
            (*start[:axis], index, *start[axis + 1 :])
            for axis, grid in enumerate(grids)
            for index in (start[axis] - 1, start[axis] + 1)
            if 0 <= index < len(grid)
        ]
        if (best := min([start, *near], key=risk_at)) == start:
            return values(start)
        start = best


def unseen_mass(slopes: Floats, denominator_rows: int) -> Floats:
    """What a held-out loss misses where the numerator has rows and the denominator has none.

    There a larger ratio looks better without limit, since the term that would punish it has no
    row to act on. So charge each candidate for a few more denominator rows, drawn like the
    numerator's. `slopes` is that term's slope in the log ratio, at the numerator's rows.
    """
    return UNSEEN_ROWS * slopes.mean(axis=0) / denominator_rows


def likelihood_risk(numerator: Floats, denominator: Floats) -> float:
    """KLIEP's loss for held-out ratios, raised by its standard error and the unseen mass."""
    logs = np.log(np.maximum(numerator, LEAST_RATIO))
    error = np.sqrt(logs.var() / len(logs) + denominator.var() / len(denominator))
    loss = denominator.mean() - logs.mean()
    return float(loss + STANDARD_ERRORS * error + unseen_mass(numerator, len(denominator)))
