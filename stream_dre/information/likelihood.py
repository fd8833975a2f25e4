"""Maximum-likelihood mutual information (Suzuki, Sugiyama, Sese and Kanamori, 2008)."""

from typing import Any

import numpy as np

from stream_dre._stream import Floats
from stream_dre.information.product_basis import (
    SELECTION_ROWS,
    WIDTHS,
    Pair,
    draw_rows,
    factors,
    factors_in_chunks,
    take,
)
from stream_dre.information.variables import read_pair
from stream_dre.ratio.basis import Design, Rows
from stream_dre.ratio.selection import folds
from stream_dre.ratio.solvers import maximise_likelihood


def mutual_information(x: Any, y: Any, *, random_state: Any = 0) -> float:
    """The mean of log p(x, y) / (p(x) p(y)) in nats, with the ratio fitted by KLIEP.

    Each of `x` and `y` is one or more columns of numbers, or one column of class labels.

    >>> rng = np.random.default_rng(0)
    >>> x, noise = rng.normal(size=(2, 1000))
    >>> round(mutual_information(x, x + 3**0.5 * noise), 1)  # correlation 0.5
    0.1
    """
    pair, rng = read_pair(x, y), np.random.default_rng(random_state)
    few = take(pair, draw_rows(pair, SELECTION_ROWS, rng))
    centres = take(few, draw_rows(few, 100, rng))
    splits = [held for (held,) in folds(rng, len(few[0]), count=4)]
    _, optimism, width = max(
        (*_cross_validate(factors(few, centres, width), splits), width) for width in WIDTHS[1:]
    )
    design = Design(
        np.arange(len(pair[0])), lambda rows: _products(factors(take(pair, rows), centres, width))
    )
    sums = sum(np.sum(piece, axis=1) for piece in factors_in_chunks(pair, centres, width))
    masses = np.prod(np.divide(sums, len(design)), axis=0)
    fitted = np.log(design @ maximise_likelihood(design, masses, 1 / len(design))).mean()
    # The fitted value is as far above the truth as the held-out one is below it.
    return max(float(fitted - optimism / 2 * len(few[0]) / len(design)), 0.0)


def _products(kernels: Pair) -> Floats:
    return kernels[0] * kernels[1]


def _masses(kernels: Pair) -> Floats:
    return kernels[0].mean(axis=0) * kernels[1].mean(axis=0)


def _cross_validate(kernels: Pair, splits: list[Rows]) -> tuple[float, float]:
    """The held-out mean log ratio, and how much a fit to all the rows would overstate it."""
    scores, fit = [], None
    for held in splits:
        kept, unseen = take(kernels, ~held), take(kernels, held)
        fit = maximise_likelihood(Design(_products(kept)), _masses(kept), 1 / len(kept[0]), fit)
        scores.append([_attained(fit, unseen), _attained(fit, kept)])
    held_out, fitted = np.mean(scores, axis=0)
    return held_out, max(fitted - held_out, 0) * (1 - 1 / len(splits))


def _attained(fit: Floats, kernels: Pair) -> float:
    return np.log(np.maximum(_products(kernels) @ fit, 1e-2)).mean() - np.log(
        _masses(kernels) @ fit
    )
