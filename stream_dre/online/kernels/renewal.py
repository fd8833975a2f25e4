"""Prepares the next basis a little with every row, while the present one stays in use.

A cycle scales the channels and picks centres, tries each kernel width and ridge by two-fold
cross-validation of the squared error, and then sums the winner over the windows as they will be
when it takes over. Starting the sums afresh also discards their rounding errors.
"""

import math

from stream_dre._numerics.jit import inner
from stream_dre._numerics.linalg import add_scaled
from stream_dre._numerics.records import Floats
from stream_dre.online.kernels import basis, tracking, ulsif
from stream_dre.online.kernels.state import (
    FACTOR,
    FOLD_MEANS,
    FOLD_PRODUCTS,
    INVERSE,
    SCALING,
    SUMMING,
    TEST_MEANS,
    TRYING,
    VALIDATING,
    WORK,
    Estimate,
)
from stream_dre.online.kernels.windows import place_at

WIDTHS = (1.0, 0.6, 0.36)  # times the median distance between centres
KLIEP_NARROWING = 0.6  # with no negative coefficients, wide kernels cannot make a steep ratio
RIDGES = (0.1, 0.01, 0.001)
TIE = 1e-9  # losses closer than this differ only by rounding
ROWS_A_STEP = 2
STEPS_TO_SCALE = 32  # all channels, however many


@inner
def _enter(estimate: Estimate, matrices: Floats, vectors: Floats, stage: int, width: float) -> None:
    """Begin a pass over the windows."""
    windows, renewal = estimate.windows, estimate.renewal
    renewal.stage, renewal.cursor, estimate.fit.width[1 - estimate.fit.live] = stage, 0, width
    renewal.due = windows.count + (windows.reference + windows.test - 1) // ROWS_A_STEP + 1
    for fold in range(2):
        for j in range(vectors.shape[1]):
            vectors[FOLD_MEANS + fold, j] = 0
            for i in range(matrices.shape[1]):
                matrices[FOLD_PRODUCTS + fold, i, j] = 0


@inner
def _add_row(
    estimate: Estimate, matrices: Floats, vectors: Floats, values: Floats, fold: int
) -> None:
    settings, renewal = estimate.settings, estimate.renewal
    weight = settings.reference_weight
    if renewal.cursor >= estimate.windows.reference:
        weight = settings.test_weight
        add_scaled(vectors[FOLD_MEANS + fold], 1 / estimate.windows.test, values, len(values))
    if weight > 0 and (renewal.stage == TRYING or not settings.is_kliep):
        ulsif.add_row(matrices[FOLD_PRODUCTS + fold], values, weight, matrices.shape[1])


@inner
def _solve_fold(matrices: Floats, vectors: Floats, fold: int, ridge: float) -> None:
    products, means = matrices[FOLD_PRODUCTS + fold], vectors[FOLD_MEANS + fold]
    ulsif.solve(products, means, ridge, len(products), matrices[FACTOR], vectors[WORK])


@inner
def _validate_next(estimate: Estimate, matrices: Floats, vectors: Floats) -> None:
    settings, fit, renewal = estimate.settings, estimate.fit, estimate.renewal
    spare, ridge, loss = 1 - fit.live, settings.ridge or RIDGES[renewal.cursor], 0.0
    for fold in range(2):
        _solve_fold(matrices, vectors, 1 - fold, ridge / 2)
        products, means = matrices[FOLD_PRODUCTS + fold], vectors[FOLD_MEANS + fold]
        loss += ulsif.loss(products, means, len(products), vectors[WORK])
    if loss < renewal.best_loss - TIE:
        renewal.best_loss, renewal.best_width, fit.ridge[spare] = loss, fit.width[spare], ridge
    renewal.cursor += 1
    if settings.ridge or renewal.cursor == len(RIDGES):
        renewal.trial += 1
        if settings.width or renewal.trial == len(WIDTHS):
            stage, width = SUMMING, renewal.best_width
        else:
            stage, width = TRYING, renewal.widest * WIDTHS[renewal.trial]
        _enter(estimate, matrices, vectors, stage, width)


@inner
def _take_over(estimate: Estimate, features: Floats, matrices: Floats, vectors: Floats) -> None:
    fit, size = estimate.fit, matrices.shape[1]
    fit.live, estimate.renewal.stage, estimate.renewal.cursor = 1 - fit.live, SCALING, 0
    for k in range(vectors.shape[1]):
        vectors[TEST_MEANS, k] = vectors[FOLD_MEANS, k]
    if estimate.settings.is_kliep:
        tracking.start(estimate.windows, features[fit.live], vectors, size)
    else:
        _solve_fold(matrices, vectors, 0, fit.ridge[fit.live])
        ulsif.invert(matrices[FACTOR], size, matrices[INVERSE])


@inner
def advance(
    estimate: Estimate,
    rows: Floats,
    bases: Floats,
    features: Floats,
    matrices: Floats,
    vectors: Floats,
    at_once: bool,
) -> None:
    """Do one step of the cycle. With `at_once`, no rows will come between the steps."""
    windows, settings, renewal = estimate.windows, estimate.settings, estimate.renewal
    which = 1 - estimate.fit.live
    spare = bases[which]
    if renewal.stage == SCALING:
        for _ in range(min(1 + len(spare) // STEPS_TO_SCALE, len(spare) - renewal.cursor)):
            basis.choose_channel(windows, rows, spare, renewal.cursor, renewal.sample[:])
            renewal.cursor += 1
        if renewal.cursor == len(spare):
            median = basis.median_distance(spare, renewal.sample[:])
            narrowing = KLIEP_NARROWING if settings.is_kliep else 1.0
            renewal.widest = settings.width or narrowing * median
            renewal.trial, renewal.best_loss = 0, math.inf
            _enter(estimate, matrices, vectors, TRYING, renewal.widest)
    elif renewal.stage == VALIDATING:
        _validate_next(estimate, matrices, vectors)
    else:
        count, is_trial = windows.count if at_once else renewal.due, renewal.stage == TRYING
        for _ in range(min(ROWS_A_STEP, len(rows) - renewal.cursor)):
            place = place_at(windows, count, renewal.cursor)
            basis.evaluate(spare, estimate.fit.width[which], rows[place], features[which, place])
            _add_row(estimate, matrices, vectors, features[which, place], place % 2 * is_trial)
            renewal.cursor += 1
        if renewal.cursor == len(rows) and is_trial:
            renewal.stage, renewal.cursor = VALIDATING, 0
        elif renewal.cursor == len(rows):
            _take_over(estimate, features, matrices, vectors)
