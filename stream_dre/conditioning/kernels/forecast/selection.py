"""Fitting the predictor by least squares, with forward selection of its terms."""

import math

import numpy as np

from stream_dre._numerics.jit import inline, inner
from stream_dre._numerics.linalg import add_scaled
from stream_dre._numerics.order import UNSIGNED
from stream_dre._numerics.records import Floats, Singles
from stream_dre._numerics.simd import LANE_NUMBERS, LANES, load, splat, store, where
from stream_dre.conditioning.kernels.forecast.predictor import LAGS, remember
from stream_dre.conditioning.kernels.forecast.state import Predictor

# The covariances, a copy for the sweeps, and in one more row the means.
GRAM_SHAPE = (2 * LANES + 1, LANES)
_COPY, _MEANS = LANES, 2 * LANES
_LEVEL, _TARGET = 0, LANES - 1  # columns
_BLOCK = 128  # rows whose products are summed in single precision
BLOCK_SIZE = (_BLOCK + LANES) * LANES

# Chi-squared levels that chance passes about once in 100 fits: for the best term, and for one.
_BEST_TERM, _LAG_ONE_ALONE = 11.0, 7.0
_ROWS_PER_TERM = 12
_RIDGE = 1e-5  # just above the rounding of the single-precision products
_NOTHING = 1e-12  # a sum of squares, in squared scales


@inline
def _covariances(
    predictor: Predictor, cleaned: Singles, count: int, block: Singles, gram: Floats
) -> None:
    """Centred products of the latest reading, and of the memory and the target less that reading.

    Differences keep smooth signals well conditioned, and make "no fixed level" one dropped column.
    """
    for i in range(LANES):
        for j in range(LANES):
            gram[i, j] = gram[_MEANS, j] = 0.0
    lanes, memory = load(LANE_NUMBERS, 0), load(predictor.memory, 0)
    products = block[_BLOCK * LANES :]
    for first in range(LAGS, count, _BLOCK):
        rows = min(_BLOCK, count - first)
        total = splat(0.0)
        for i in range(rows):
            value = cleaned[(first + i) & UNSIGNED]
            latest = cleaned[(first + i - 1) & UNSIGNED]
            row = where(lanes < _TARGET, memory, value) - (lanes > _LEVEL) * latest
            store(block, i * LANES, row)
            total += row
            memory = remember(memory, value)
        for j in range(0, LANES, 8):  # eight sums at once keep the multipliers busy
            a = b = c = d = e = f = g = h = splat(0.0)
            for i in range(rows):
                row, at = load(block, i * LANES), (i * LANES + j) & UNSIGNED
                a, b = a + row * block[at], b + row * block[at + 1]
                c, d = c + row * block[at + 2], d + row * block[at + 3]
                e, f = e + row * block[at + 4], f + row * block[at + 5]
                g, h = g + row * block[at + 6], h + row * block[at + 7]
            for k, sums in enumerate((a, b, c, d, e, f, g, h)):
                store(products, 0, sums)
                add_scaled(gram[j + k], 1.0, products, LANES)
        store(products, 0, total)
        add_scaled(gram[_MEANS], 1.0 / (count - LAGS), products, LANES)
    for i in range(LANES):
        gram[i, i] *= 1.0 + _RIDGE
        add_scaled(gram[i], (LAGS - count) * gram[_MEANS, i], gram[_MEANS], LANES)


@inner
def _sweep(gram: Floats, column: int) -> None:
    """The sweep operator: swept rows hold the inverse covariances, and last the coefficients."""
    pivot = gram[_COPY + column]
    inverse, pivot[column] = 1.0 / pivot[column], 1.0
    for j in range(LANES):
        pivot[j] *= inverse
    for i in range(LANES):
        if i != column:
            factor = gram[_COPY + i, column]
            add_scaled(gram[_COPY + i], -factor, pivot, LANES)
            gram[_COPY + i, column] = -factor * inverse


@inner
def _choose_columns(gram: Floats, rows: int, with_level: bool) -> tuple[int, int, float]:
    """Forward selection on the copy: the columns as bits, their count, and the squared error."""
    for i in range(LANES):
        for j in range(LANES):
            gram[_COPY + i, j] = gram[i, j]
    chosen = terms = 0
    floor = 0.1 * _RIDGE * gram[_TARGET, _TARGET] + _NOTHING
    best = _LEVEL if with_level and gram[_LEVEL, _LEVEL] > 1e3 * _NOTHING else -1
    while True:
        if best >= 0:
            _sweep(gram, best)
            chosen |= 1 << best
            terms += 1
        squares = max(gram[_COPY + _TARGET, _TARGET], floor)
        best, best_gain = -1, _BEST_TERM * squares / rows
        for column in range(_LEVEL + 1, _TARGET):
            left = gram[_COPY + column, column]
            if not chosen >> column & 1 and left > 3 * _RIDGE * gram[column, column] + _NOTHING:
                gain = gram[_COPY + column, _TARGET] * gram[_COPY + column, _TARGET] / left
                # Independent rows often seem to flee their running mean, as in a unit-root test.
                is_suspect = chosen == 1 and column >= LAGS and gram[_COPY + column, _TARGET] < 0
                if gain > best_gain and not is_suspect:
                    best, best_gain = column, gain
        if best < 0 or terms >= rows // _ROWS_PER_TERM:
            return chosen, terms, squares


@inner
def fit_predictor(
    predictor: Predictor,
    cleaned: Singles,
    count: int,
    block: Singles,
    gram: Floats,
    level_evidence: float,
) -> tuple[float, float]:
    """Fit a primed predictor. Returns the sizes of an error and of a step.

    A channel wanders when a fixed level improves the log-likelihood by under `level_evidence`.
    """
    rows = count - LAGS
    _covariances(predictor, cleaned, count, block, gram)
    chosen, terms, squares = _choose_columns(gram, rows, np.bool_(True))
    slope = gram[_COPY + _LEVEL, _TARGET]
    predictor.wanders = False
    if chosen == 0 or (chosen == 1 and rows * (1 + slope) * (1 + slope) < _LAG_ONE_ALONE):
        gram[_COPY + _LEVEL, _TARGET] = -1.0
        chosen, terms = 1, 0
    elif rows * slope * slope < 2.0 * level_evidence * squares * gram[_COPY + _LEVEL, _LEVEL]:
        chosen, terms, squares = _choose_columns(gram, rows, np.bool_(False))
        predictor.wanders, terms = True, terms + 1
    latest, intercept = 1.0, gram[_MEANS, _TARGET]
    for column in range(_TARGET):
        weight = gram[_COPY + column, _TARGET] if chosen >> column & 1 else 0.0
        predictor.weights[column] = weight
        intercept -= weight * gram[_MEANS, column]
        latest += -weight if column else weight
    predictor.weights[_LEVEL] = latest
    predictor.intercept, predictor.terms = intercept, terms
    return math.sqrt(squares / rows), math.sqrt(max(gram[_TARGET, _TARGET], 0.0) / rows)
