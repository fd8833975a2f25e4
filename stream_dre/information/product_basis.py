"""The model of p(x, y) / (p(x) p(y)): products of a kernel on x and a kernel on y.

A product's mean under p(x) p(y) is the product of its factors' means, so all n² pairings of the
rows cost no more than the n that were observed.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_dre._stream import Floats
from stream_dre.ratio.basis import Rows, chunks, gaussian, squared_distances, subsample

Pair = Sequence[Floats]

WIDTHS = 2.0 ** np.array([1, 0, -0.67, -1.33, -2, -3])  # of normalised variables
SELECTION_ROWS = 2000


def draw_rows(pair: Pair, most: int, rng: np.random.Generator) -> Rows:
    """The positions of at most `most` rows."""
    return subsample(np.arange(len(pair[0])), most, rng)


def take(pair: Pair, rows: Rows) -> list[Floats]:
    return [variable[rows] for variable in pair]


def factors(pair: Pair, centres: Pair, width: float) -> list[Floats]:
    """Each variable's kernels, and last a constant."""
    kernels = (gaussian(squared_distances(*own), width) for own in zip(pair, centres, strict=True))
    return [np.column_stack([own, np.ones(len(own))]) for own in kernels]


def factors_in_chunks(pair: Pair, centres: Pair, width: float) -> Iterator[list[Floats]]:
    return (factors(piece, centres, width) for piece in zip(*map(chunks, pair), strict=True))
